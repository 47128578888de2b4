//! One node's way through a drain: checked, cordoned, emptied, confirmed.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use super::survey::{Survey, Surveyed, Surveyor};
use super::tally::report_pods;
use crate::engine::cordon::{Command, CordonWriter, Goal, Signature};
use crate::engine::evictor::{Entry, Evictor, Progress};
use crate::engine::write::{Note, Purpose, Severity};
use crate::engine::{Tick, after};
use crate::event::{Conclusion, NodeState, Reason, State, Subject};
use crate::policy::JobPolicies;
use crate::view::{Item, Kind, Node, Query};
use crate::wit::drain::NodeDecision;
use crate::{Drain, DryRun, Error, Pick, wit};

/// How long a pod may take to land: one that the scheduler placed before it saw the cordon, or a replacement
/// that ignores the cordon.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

/// How long the other nodes wait for one that has just started, which may have a better claim on a budget.
const JOINING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The policies are asked whether anything blocks it, before it is touched.
    Checking,
    Cordoning,
    /// Cordoned, and waiting for its turn.
    Queued,
    Draining,
    Ended(Conclusion),
}

pub struct NodeDrain {
    pub name: String,
    pub scope: String,
    pub stage: Stage,
    dry_run: DryRun,
    /// Whether it records Events. A drain on request has its own, which span its retries.
    takes_notes: bool,
    node_query: Query,
    pods_query: Query,
    /// As last seen.
    node: Option<Arc<Node>>,
    /// Whether the user named it, so that it is a mistake if there is no such node.
    is_named: bool,
    is_deleted: bool,
    cordon: CordonWriter,
    /// When the cordon was known to be stored.
    cordoned: Option<Timestamp>,
    job_start: Timestamp,
    /// When its time began to run.
    started: Option<Timestamp>,
    surveyor: Surveyor,
    /// The last survey, and whether it is of this step.
    survey: Option<(Survey, bool)>,
    /// Since when it has looked done.
    looks_done: Option<Timestamp>,
    /// When its turn comes at the latest, as the policies said in its check.
    pub start_by: Option<Timestamp>,
}

impl NodeDrain {
    /// Only the nodes that are drained first are watched from the outset.
    pub fn new(
        name: String,
        job: &Drain,
        policies: &JobPolicies,
        signature: &Signature,
        job_start: Timestamp,
        is_first: bool,
    ) -> Self {
        let follow = is_first && job.dry_run != DryRun::Client;
        let pod_selector = job.pod_selector.as_deref().unwrap_or_default().parse();
        let goal = Goal::Drain {
            signature: signature.clone(),
            leave_load_balancers: job.load_balancer_hold.is_some(),
        };
        Self {
            scope: signature.command.scope(&name),
            takes_notes: signature.command == Command::Drain && job.dry_run == DryRun::None,
            stage: Stage::Checking,
            dry_run: job.dry_run,
            node_query: policies.nodes().named(&name).following(follow),
            pods_query: policies.subjects(Kind::POD).on_node(&name).following(follow),
            node: None,
            is_named: matches!(job.nodes, Pick::Names(_)),
            is_deleted: false,
            cordon: CordonWriter::new(goal, job.dry_run),
            cordoned: None,
            job_start,
            started: is_first.then_some(job_start),
            surveyor: Surveyor::new(pod_selector.expect("the job has been checked")),
            survey: None,
            looks_done: None,
            start_by: None,
            name,
        }
    }

    /// None until it has ended.
    pub fn conclusion(&self) -> Option<Conclusion> {
        if let Stage::Ended(conclusion) = self.stage { Some(conclusion) } else { None }
    }

    pub fn is_over(&self) -> bool {
        self.conclusion().is_some()
    }

    /// Whether the pod may be among the next to leave the node.
    pub fn awaits(&self, pod: &str) -> bool {
        !self.is_over()
            && self.survey.as_ref().is_none_or(|(survey, _)| self.has_pod(pod) && survey.is_next(pod))
    }

    pub fn has_pod(&self, pod: &str) -> bool {
        self.surveyor.roster.contains(pod)
    }

    /// Drops what earlier policies have said, and reads what these need.
    pub fn ask_anew(&mut self, policies: &JobPolicies) {
        self.node_query.json = policies.nodes().json;
        self.pods_query.json = policies.subjects(Kind::POD).json;
        self.surveyor.forget_rulings();
    }

    /// None until the node has been read.
    pub fn uid(&self) -> Option<&str> {
        self.node.as_ref().map(|node| node.meta.uid.as_str())
    }

    pub fn check(&mut self, tick: &mut Tick<'_>, policies: &JobPolicies) -> Result<(), Error> {
        let pods = tick.require(&self.pods_query);
        let (Some(found), Some(pods)) = (tick.require(&self.node_query)?, pods?) else { return Ok(()) };
        let Some(node) = found.first().and_then(Item::node) else { return self.end_missing(tick) };
        self.node = Some(node.clone());
        let Some(survey) = self.surveyor.survey(tick, policies, node, &self.pods_query, pods)? else {
            return Ok(());
        };
        let blockers: Vec<_> = survey.pods().filter_map(|each| Some((each.pod, each.blocker()?))).collect();
        if blockers.is_empty() {
            // Warnings come before the cordon, while there is most to gain from them.
            for warning in survey.pods().flat_map(|each| &each.ruling.warnings) {
                tick.board.warn(warning);
            }
            for warning in survey.pods().filter_map(|each| each.closed_budget()) {
                tick.board.warn(&warning);
            }
            self.start_by = survey.plan.node.start_by.as_ref().map(|time| wit::time(**time));
            self.stage = Stage::Cordoning;
            return Ok(());
        }
        // The first list may have come from a cache that is behind.
        if tick.require_since(&self.pods_query, self.job_start)?.is_none() {
            return Ok(());
        }
        let message = format!("{} it, so it was left untouched", pods_that(blockers.len(), "block"));
        for (pod, reason) in blockers {
            tick.report(Subject::of_pod(pod), State::Blocked, Some(reason));
        }
        self.end(tick, Conclusion::Blocked, Some(Reason::new("blocked", message)));
        Ok(())
    }

    /// Ends a node that was gone before it could be checked.
    fn end_missing(&mut self, tick: &mut Tick<'_>) -> Result<(), Error> {
        if self.is_named {
            return Err(Error::NotFound(self.node_query.to_string()));
        }
        let Some(pods) = tick.require_since(&self.pods_query, self.job_start)? else { return Ok(()) };
        if pods.first().is_none() {
            self.notice_deletion(tick);
            self.end(tick, Conclusion::Done, None);
        } else {
            let reason = Reason::new("node-deleted", "it was deleted before its check, and still has pods");
            self.end(
                tick,
                Conclusion::Failed,
                Some(reason.remedy(format!("bailiff sweep --node {}", self.name))),
            );
        }
        Ok(())
    }

    fn notice_deletion(&mut self, tick: &mut Tick<'_>) {
        self.is_deleted = true;
        tick.board
            .warn(&Reason::new("node-deleted", format!("node {} was deleted during the drain", self.name)));
    }

    pub fn cordon(&mut self, tick: &mut Tick<'_>) -> Result<(), Error> {
        let Some(node) = self.current_node(tick)? else { return Ok(()) };
        if self.is_deleted {
            (self.stage, self.cordoned) = (Stage::Queued, Some(tick.now));
            return Ok(());
        }
        match self.cordon.poll(tick, &self.node_query, &node) {
            Poll::Pending => {}
            Poll::Ready(Err(reason)) => self.end(tick, Conclusion::Failed, Some(reason)),
            Poll::Ready(Ok(state)) => {
                tick.report_node(&self.name, state, None);
                self.stage = Stage::Queued;
                self.cordoned = Some(tick.now);
            }
        }
        Ok(())
    }

    /// Takes it as far as it can go, where it waits for no other node.
    pub fn advance_alone(
        &mut self,
        tick: &mut Tick<'_>,
        policies: &JobPolicies,
        evictor: &Evictor,
    ) -> Result<(), Error> {
        if self.stage == Stage::Checking {
            self.check(tick, policies)?;
        }
        if self.stage == Stage::Cordoning {
            self.cordon(tick)?;
        }
        if self.stage == Stage::Queued {
            self.start(tick);
        }
        if self.stage == Stage::Draining {
            self.look(tick, policies, evictor)?;
        }
        Ok(())
    }

    /// Keeps the feeds of a node that is about to be drained from being dropped while it waits for others.
    pub fn stand_by(&self, tick: &Tick<'_>) {
        if self.started.is_some() {
            tick.view.read(&self.node_query);
            tick.view.read(&self.pods_query);
        }
    }

    pub fn start(&mut self, tick: &mut Tick<'_>) {
        let follow = self.dry_run != DryRun::Client;
        self.node_query.follow = follow;
        self.pods_query.follow = follow;
        self.started.get_or_insert(tick.now);
        self.stage = Stage::Draining;
        self.surveyor.began = Some(tick.now);
        tick.report_node(&self.name, NodeState::Draining, None);
        self.note(tick, Severity::Normal, "DrainStarted", "Bailiff is draining the node".to_owned());
    }

    /// Ends the node if its time is up. The clock of one that is not among the first starts with its turn.
    pub fn keep_time(&mut self, tick: &mut Tick<'_>, timeout: Duration) {
        let started = self.started.or((self.stage != Stage::Queued).then_some(self.job_start));
        if !self.is_over() && started.is_some_and(|started| tick.reached(after(started, timeout))) {
            let reason = Reason::new("timeout", format!("its timeout of {timeout:?} ran out"));
            self.end(tick, Conclusion::TimedOut, Some(reason));
        }
    }

    /// Looks at a node that is being drained, and ends it if its cordon is gone.
    pub fn look(
        &mut self,
        tick: &mut Tick<'_>,
        policies: &JobPolicies,
        evictor: &Evictor,
    ) -> Result<(), Error> {
        if let Some((_, is_current)) = &mut self.survey {
            *is_current = false;
        }
        let pods = tick.require(&self.pods_query)?;
        let (Some(node), Some(pods)) = (self.current_node(tick)?, pods) else { return Ok(()) };
        self.surveyor.roster.update(tick, evictor, pods);
        if self.dry_run == DryRun::None {
            if !node.unschedulable && !self.is_deleted {
                // The view may only be behind our own write.
                let ticket = Purpose::Cordon.of(&node.meta.uid);
                let is_sure = self.surveyor.cordoned.is_some()
                    || !tick.attempts(&ticket).may_have_landed()
                    || tick.has_reread(&ticket, &self.node_query);
                if is_sure {
                    let reason = Reason::new("uncordoned", "someone uncordoned it, so the drain stopped");
                    self.end(tick, Conclusion::Blocked, Some(reason));
                }
                return Ok(());
            }
            self.surveyor.cordoned = self.cordoned;
        }
        if let Some(survey) = self.surveyor.survey(tick, policies, &node, &self.pods_query, pods)? {
            self.survey = Some((survey, true));
        }
        Ok(())
    }

    /// Whether it has just started, and its pods are not known yet.
    pub fn is_joining(&self, tick: &mut Tick<'_>) -> bool {
        self.stage == Stage::Draining
            && self.survey.is_none()
            && self.surveyor.began.is_some_and(|began| !tick.reached(began + JOINING_TIME))
    }

    /// The pods that are to be evicted, in the order of the survey.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let Some((survey, is_current)) = self.survey.as_ref().filter(|_| self.stage == Stage::Draining)
        else {
            return Vec::new();
        };
        let wave = survey.wave();
        let is_due = |each: &Surveyed<'_>| {
            *is_current && (self.dry_run != DryRun::None || Some(each.ruling.wave) == wave)
        };
        let entry = |each| Some(Entry { is_due: is_due(&each), case: each.case?, scope: &self.scope });
        survey.pods().filter_map(entry).collect()
    }

    /// Reports where each pod stands, and ends the node if that is the end. `progress` is that of `entries`.
    pub fn conclude(
        &mut self,
        tick: &mut Tick<'_>,
        evictor: &Evictor,
        progress: Vec<Progress>,
    ) -> Result<(), Error> {
        let Some((survey, true)) = self.survey.as_ref().filter(|_| self.stage == Stage::Draining) else {
            return Ok(());
        };
        let tally = report_pods(tick, evictor, survey, progress, self.dry_run);
        let ruling = &survey.plan.node.ruling;
        let (decision, reason) = (*ruling.decision, ruling.reason.clone());
        if tally.moving > 0 || tally.failed > 0 || tally.blocked > 0 || decision != NodeDecision::Done {
            self.looks_done = None;
        }
        if tally.moving > 0 || !self.surveyor.roster.departures.is_empty() {
            tick.report_node(&self.name, NodeState::Draining, None);
        } else if tally.failed > 0 {
            let reason = Reason::new("failed", format!("requests for {} failed", pods(tally.failed)));
            self.end(tick, Conclusion::Failed, Some(reason));
        } else if tally.blocked > 0 {
            let reason = Reason::new("blocked", format!("{} it", pods_that(tally.blocked, "block")));
            self.end(tick, Conclusion::Blocked, Some(reason));
        } else if self.dry_run != DryRun::None {
            if tick.require_since(&self.pods_query, self.job_start)?.is_some() {
                let reason = (tally.waiting > 0).then(|| {
                    let reason = Reason::new("would-wait", format!("{} cannot go yet", pods(tally.waiting)));
                    reason.remedy("bailiff plan says whether the wait ends")
                });
                self.end(tick, Conclusion::Done, reason);
            }
        } else {
            match decision {
                NodeDecision::Block => self.end(tick, Conclusion::Blocked, Some(reason)),
                NodeDecision::Wait => tick.report_node(&self.name, NodeState::Waiting, Some(reason)),
                NodeDecision::Done if self.is_confirmed(tick)? => self.end(tick, Conclusion::Done, None),
                NodeDecision::Done => {}
            }
        }
        Ok(())
    }

    /// Whether consistent reads show what the watches did, at a time when no late pod can still land.
    fn is_confirmed(&mut self, tick: &mut Tick<'_>) -> Result<bool, Error> {
        let since = match (self.looks_done, self.cordoned) {
            (Some(since), _) => since,
            (None, None) => return Ok(false),
            (None, Some(cordoned)) => {
                // A bind can only be in flight while some pod has no node.
                let unscheduled = Query::all(Kind::POD).on_node("").following(false);
                let is_quiet = tick.reached(cordoned + QUIET_PERIOD)
                    || matches!(tick.view.read_since(&unscheduled, cordoned), Some(Ok(pods)) if pods.first().is_none());
                let doubt = self.surveyor.roster.last_doubtful_departure;
                if !is_quiet || doubt.is_some_and(|since| !tick.reached(since + QUIET_PERIOD)) {
                    return Ok(false);
                }
                *self.looks_done.insert(tick.now)
            }
        };
        let pods = tick.require_since(&self.pods_query, since)?;
        let node = tick.require_since(&self.node_query, since)?;
        Ok(pods.is_some() && node.is_some())
    }

    /// The node or, once it is gone, what it last was: its pods still have to go. None while it is being read,
    /// and if a new node has its name, which ends its drain.
    fn current_node(&mut self, tick: &mut Tick<'_>) -> Result<Option<Arc<Node>>, Error> {
        let Some(found) = tick.require(&self.node_query)? else { return Ok(None) };
        match found.first().and_then(Item::node) {
            None => self.notice_deletion(tick),
            Some(node) if self.uid().is_none_or(|uid| uid == node.meta.uid) => self.node = Some(node.clone()),
            Some(_) => {
                self.node = None;
                let reason = Reason::new(
                    "node-deleted",
                    "it was deleted during the drain, and a new node has its name",
                );
                self.end(tick, Conclusion::Failed, Some(reason));
            }
        }
        Ok(self.node.clone())
    }

    pub fn end(&mut self, tick: &mut Tick<'_>, conclusion: Conclusion, reason: Option<Reason>) {
        let state = match conclusion {
            Conclusion::Done => NodeState::Drained,
            Conclusion::Blocked => NodeState::Blocked,
            Conclusion::TimedOut => NodeState::TimedOut,
            Conclusion::Failed => NodeState::Failed,
            Conclusion::Interrupted => NodeState::Interrupted,
        };
        if self.stage == Stage::Draining {
            match &reason {
                None => {
                    self.note(tick, Severity::Normal, "Drained", "Bailiff has drained the node".to_owned());
                }
                Some(reason) => self.note(
                    tick,
                    Severity::Warning,
                    "DrainFailed",
                    format!("Bailiff did not drain the node: {}", reason.message),
                ),
            }
        }
        if reason.is_some() {
            tick.board.flush();
        }
        tick.report_node(&self.name, state, reason);
        self.stage = Stage::Ended(conclusion);
        self.surveyor = Surveyor::default();
        self.survey = None;
    }

    fn note(&self, tick: &mut Tick<'_>, severity: Severity, reason: &'static str, message: String) {
        if let Some(node) = self.node.as_ref().filter(|_| self.takes_notes) {
            tick.note(Note { target: node.target(), severity, reason, message });
        }
    }
}

fn pods(number: usize) -> String {
    if number == 1 { "1 pod".to_owned() } else { format!("{number} pods") }
}

fn pods_that(number: usize, verb: &str) -> String {
    format!("{} {verb}{}", pods(number), if number == 1 { "s" } else { "" })
}
