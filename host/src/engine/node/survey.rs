//! What the policies make of a node and its pods at one moment.

use std::sync::Arc;

use jiff::Timestamp;

use super::roster::Roster;
use crate::engine::Tick;
use crate::engine::memo::{Memo, wake_time};
use crate::engine::ruled::{self, Permission, RuledPod, Rulings};
use crate::event::Reason;
use crate::policy::{DrainRuling, JobPolicies, NodePlan, Nodes, PodBatch, PolicyError, Sources};
use crate::view::{Items, Node, Pod, Query, Trace};
use crate::wit::drain::{Decision, Site};
use crate::wit::{self, History};
use crate::{Drain, Error, guard};

pub struct Survey {
    pub plan: Arc<NodePlan>,
    /// In the order of `plan.pods`, each with its rulings if it is to be evicted.
    pods: Vec<(Arc<Pod>, Option<RuledPod>)>,
}

/// One pod of a survey.
#[derive(Clone, Copy)]
pub struct Surveyed<'a> {
    pub pod: &'a Pod,
    pub ruling: &'a DrainRuling,
    pub ruled: Option<&'a RuledPod>,
}

impl Surveyed<'_> {
    pub fn decision(&self) -> Decision {
        *self.ruling.ruling.decision
    }

    pub fn reason(&self) -> Reason {
        self.ruling.ruling.reason.clone()
    }

    pub fn warnings(&self) -> Vec<Reason> {
        self.ruling
            .warnings
            .iter()
            .chain(self.ruled.iter().flat_map(|it| &it.ruling().warnings))
            .cloned()
            .collect()
    }

    /// Why this pod will never go, if that is known without trying.
    pub fn blocker(&self) -> Option<Reason> {
        match self.ruled.map(|ruled| &ruled.permission) {
            Some(Permission::Denied(reason)) => Some(reason.clone()),
            _ => (self.decision() == Decision::Block).then(|| self.reason()),
        }
    }

    /// Why the pod will wait until someone changes its budget, unless it is prepared for.
    pub fn closed_budget(&self) -> Option<Reason> {
        let ruling = self.ruled?.ruling();
        let mut claims =
            ruling.claims.iter().filter(|_| ruling.preparation.is_none() && ruling.release.is_none());
        let claim = claims.find(|claim| claim.when_full.code == "budget-never-opens")?;
        let reason = claim.explain(&claim.when_full);
        let message = format!("pods of node {} will wait: {}", self.pod.node_name.as_ref()?, reason.message);
        Some(Reason { message, ..reason })
    }
}

impl Survey {
    pub fn pods(&self) -> impl Iterator<Item = Surveyed<'_>> {
        let both = self.pods.iter().zip(&self.plan.pods);
        both.map(|((pod, ruled), ruling)| Surveyed { pod, ruling, ruled: ruled.as_ref() })
    }

    /// The lowest wave with a pod that must go. None once every pod may stay.
    pub fn wave(&self) -> Option<i32> {
        self.pods().filter(|each| each.decision() != Decision::Leave).map(|each| each.ruling.wave).min()
    }

    /// Whether the pod with this UID is going, or is to be evicted in the current wave.
    pub fn is_next(&self, uid: &str) -> bool {
        self.pods().find(|each| each.pod.meta.uid == uid).is_some_and(|each| {
            each.pod.is_terminating() || (each.ruled.is_some() && Some(each.ruling.wave) == self.wave())
        })
    }
}

/// All that a survey follows from, beside the policies and what it looks up in the view.
#[derive(PartialEq)]
struct Premises {
    pods: Vec<Arc<Pod>>,
    /// In the order of `pods`.
    histories: Vec<History>,
    node: wit::Node,
    home: Query,
    times: [Option<Timestamp>; 3],
    deadline: Option<i64>,
}

struct Answers {
    plan: Arc<NodePlan>,
    /// For the pods that it evicts.
    rulings: Vec<Rulings>,
}

struct Last {
    premises: Premises,
    trace: Trace,
    survey: Arc<Survey>,
}

/// Surveys one node again and again, asking the policies only when something has changed.
#[derive(Default)]
pub struct Surveyor {
    pub roster: Roster,
    /// When this run first saw the node cordoned.
    pub cordoned: Option<Timestamp>,
    /// When the node's turn came.
    pub began: Option<Timestamp>,
    /// That of the node's own request.
    pub deadline: Option<i64>,
    answers: Memo<PodBatch, Site, Answers>,
    last: Option<Last>,
}

impl Surveyor {
    pub fn new(job: &Drain) -> Self {
        let selector = job.pod_selector.as_deref().unwrap_or_default().parse();
        Self { roster: Roster::new(selector.expect("the job has been checked")), ..Self::default() }
    }

    pub fn forget_rulings(&mut self) {
        self.answers = Memo::default();
        self.last = None;
    }

    /// `pods` is the answer to `home`. None while anything else is being read.
    pub fn survey(
        &mut self,
        tick: &Tick<'_>,
        policies: &JobPolicies,
        node: &Node,
        home: &Query,
        pods: &Items,
    ) -> Result<Option<Arc<Survey>>, Error> {
        let pods = self.roster.members(tick, pods);
        let premises = Premises {
            histories: pods.iter().map(|pod| self.history(tick, pod)).collect(),
            pods,
            node: node.record.clone(),
            home: home.clone(),
            times: [self.cordoned, self.began, self.roster.last_departure],
            deadline: self.deadline,
        };
        if let Some(survey) = self.reuse(tick, &premises) {
            return Ok(Some(survey));
        }
        self.last = None;
        let (survey, trace) = tick.view.tracing(|| self.survey_anew(tick, policies, &premises));
        let Some(survey) = survey?.map(Arc::new) else { return Ok(None) };
        self.last = Some(Last { premises, trace, survey: survey.clone() });
        Ok(Some(survey))
    }

    fn history(&self, tick: &Tick<'_>, pod: &Pod) -> History {
        History { returns: self.roster.returns(pod), ..ruled::history(tick, pod) }
    }

    /// The last survey, if a new one would be the same. Most news is about few of the nodes in play.
    fn reuse(&self, tick: &Tick<'_>, premises: &Premises) -> Option<Arc<Survey>> {
        let last = self.last.as_ref()?;
        let stands = self.answers.is_fresh(tick.now)
            && last.premises == *premises
            && tick.view.is_unchanged(&last.trace);
        if !stands {
            return None;
        }
        tick.view.want_again(&last.trace);
        self.answers.keep_wish(tick);
        Some(last.survey.clone())
    }

    fn survey_anew(
        &mut self,
        tick: &Tick<'_>,
        policies: &JobPolicies,
        premises: &Premises,
    ) -> Result<Option<Survey>, Error> {
        let Premises { pods, node, home, .. } = premises;
        let sources = Sources { nodes: Nodes::ByName { follow: home.follow }, follow: home.follow };
        let attachments = policies.attachments(&tick.view, &node.meta.name);
        let gathered = policies.gather(&tick.view, pods.clone(), sources, |pod| self.history(tick, pod));
        let (Some(mut gathered), Some(attachments)) = (gathered, attachments) else { return Ok(None) };
        for (candidate, pod) in gathered.batch.pods.iter_mut().zip(pods) {
            let facts = [
                ("drain-started", self.began.map(|began| began.as_millisecond().to_string())),
                ("former-controller", self.roster.former_controller(pod).map(str::to_owned)),
            ];
            candidate
                .other
                .extend(facts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        }

        gathered.batch.request.deadline = gathered.batch.request.deadline.or(self.deadline);

        let site = Site {
            node: node.clone(),
            cordoned: self.cordoned.map(Timestamp::as_millisecond),
            last_departure: self.roster.last_departure.map(Timestamp::as_millisecond),
            attachments,
            other: Vec::new(),
        };
        let (gathered, Answers { plan, rulings }) =
            self.answers
                .get(tick, gathered, site, |gathered, site| ask(policies, gathered, site, tick.now))?;

        let places = (0..pods.len()).filter(|place| is_evicted(plan, *place));
        let Some(ruled_pods) = ruled::check(tick, gathered, places.zip(rulings), |_| home.clone())? else {
            return Ok(None);
        };
        let mut ruled_pods = ruled_pods.into_iter();
        let pods = (pods.iter().cloned().enumerate())
            .map(|(place, pod)| (pod, is_evicted(plan, place).then(|| ruled_pods.next()).flatten()));
        Ok(Some(Survey { pods: pods.collect(), plan: plan.clone() }))
    }
}

fn is_evicted(plan: &NodePlan, place: usize) -> bool {
    *plan.pods[place].ruling.decision == Decision::Evict
}

/// Returns when to ask again too.
fn ask(
    policies: &JobPolicies,
    gathered: &mut PodBatch,
    site: &Site,
    now: Timestamp,
) -> Result<(Answers, Option<Timestamp>), PolicyError> {
    let plan = policies.set.plan_node(&gathered.batch, site)?;
    guard::check_start(&gathered.batch.request, &site.node.meta, &plan.node)?;
    let wishes = plan.pods.iter().map(|pod| pod.ruling.until).chain([plan.node.ruling.until]);
    let (rulings, until) =
        gathered.with_only(|place| is_evicted(&plan, place), |batch| ruled::ask(policies, batch, now))?;
    let until = wake_time(now, wishes).into_iter().chain(until).min();
    Ok((Answers { plan: Arc::new(plan), rulings }, until))
}
