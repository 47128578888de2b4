//! A base policy and those added to it, asked together.

use std::fmt;
use std::sync::Arc;

use super::combine::{Attributed, DeletionRuling, EvictionRuling, Opinions, SelectionRuling, SweepRuling};
use super::loaded::IDLE_NODES;
use super::question::{Judge, PickNodes, PlanNode, Prescribe, Question, Select};
use super::rule::{NodePlan, Rule};
use super::{Cost, Evaluation, Fact, Fault, Interface, Policy, PolicyError, Recorder, Sandbox};
use crate::view::Kind;
use crate::wit::metadata::{Lookups, Needs};
use crate::wit::{self, Operation, drain, selection};
use crate::{Error, Grant, Reason};

/// The policies that decide a job, and what the user has granted them. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Policies {
    base: Policy,
    /// Sorted, so that the order they were given in cannot matter.
    added: Vec<Policy>,
    grants: Vec<Grant>,
    recorder: Option<Recorder>,
    observer: Option<Observer>,
}

#[derive(Clone)]
struct Observer(Arc<dyn Fn(&Evaluation) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

impl Policies {
    /// A set with this base, which gives a verdict for everything.
    pub fn new(base: Policy) -> Self {
        Self { base, added: Vec::new(), grants: Vec::new(), recorder: None, observer: None }
    }

    /// The shipped `standard` policy alone: Kubernetes' and kubectl's rules.
    pub fn standard() -> Result<Self, PolicyError> {
        Sandbox::default().load("standard").map(Self::new)
    }

    /// Adds a policy, which sees the base's verdicts and states its own or abstains.
    #[must_use]
    pub fn with(mut self, policy: Policy) -> Self {
        self.added.push(policy);
        self.added
            .sort_by(|a, b| (a.name(), a.digest(), a.settings()).cmp(&(b.name(), b.digest(), b.settings())));
        self
    }

    /// Permits something dangerous.
    #[must_use]
    pub fn allow(mut self, grant: Grant) -> Self {
        self.grants.push(grant);
        self
    }

    /// Has every call's input and verdicts kept, for [`Recording`](crate::Recording) to replay.
    #[must_use]
    pub fn recorded_by(self, recorder: Recorder) -> Self {
        Self { recorder: Some(recorder), ..self }
    }

    /// Has `observe` see the verdicts and costs each time that a job asks the policies. The job waits for it.
    #[must_use]
    pub fn observed_by(self, observe: impl Fn(&Evaluation) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Observer(Arc::new(observe))), ..self }
    }

    /// The base, then the added policies by name.
    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        std::iter::once(&self.base).chain(&self.added)
    }

    /// The one that loaded the base.
    pub(crate) fn sandbox(&self) -> &Sandbox {
        self.base.sandbox()
    }

    pub(crate) fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// All that the policies need to see for this request, and what they warn of, once the base is known to be
    /// fit for it.
    pub(crate) fn needs(&self, request: &wit::Request) -> Result<(Needs, Vec<Reason>), Error> {
        self.check_base(&request.operation)?;
        let mut warnings = Vec::new();
        let mut all = Needs {
            lookups: Lookups::empty(),
            peer_labels: Vec::new(),
            kinds: Vec::new(),
            other: Vec::new(),
        };
        for policy in self.iter() {
            let needs = policy.needs_for(request)?;
            for other in &needs.other {
                if other == IDLE_NODES {
                    all.other.push(other.clone());
                    continue;
                }
                if let Some(fact) = Fact::asked_by(other) {
                    all.lookups |= fact.lookups();
                    all.other.push(other.clone());
                    continue;
                }
                let Some((code, message)) = other.strip_prefix("warning:").and_then(|it| it.split_once(':'))
                else {
                    let what = format!("it needs the lookup {other:.80}, which this release does not have");
                    return Err(policy.fail(Fault::Nonsense(what)).into());
                };
                warnings
                    .push(Reason { policy: Some(policy.name().to_owned()), ..Reason::new(code, message) });
            }
            for asked in &needs.kinds {
                check_read(request, asked).map_err(|fault| policy.fail(fault))?;
            }
            all.lookups |= needs.lookups;
            all.peer_labels.extend(needs.peer_labels);
            for asked in needs.kinds {
                if !all
                    .kinds
                    .iter()
                    .any(|known| known.api_version == asked.api_version && known.kind == asked.kind)
                {
                    all.kinds.push(asked);
                }
            }
        }
        if all.lookups.intersects(Lookups::AUTOSCALERS | Lookups::OWNER_PEERS) {
            all.lookups |= Lookups::OWNER_CHAIN;
        }
        all.peer_labels.sort();
        all.peer_labels.dedup();
        all.other.sort();
        all.other.dedup();
        if let Some(recorder) = &self.recorder {
            recorder.start(self.iter(), &all);
        }
        Ok((all, warnings))
    }

    fn check_base(&self, operation: &Operation) -> Result<(), PolicyError> {
        let needed: &[_] = match operation {
            Operation::Drain => &[Interface::Drain, Interface::Eviction, Interface::Deletion],
            Operation::Evict => &[Interface::Eviction, Interface::Deletion],
            Operation::Delete => &[Interface::Deletion],
            Operation::Sweep => &[Interface::Sweep],
            Operation::Review => &[Interface::Eviction],
            Operation::Other(_) => &[],
        };
        let exported = self.base.interfaces();
        let lacking = needed.iter().find(|interface| !exported.contains(interface));
        lacking.map_or(Ok(()), |interface| Err(self.base.fail(Fault::Lacks(*interface))))
    }

    pub(crate) fn judge(&self, batch: &wit::Batch) -> Result<Vec<EvictionRuling>, PolicyError> {
        self.decide(&Judge { batch })
    }

    /// The rulings for the batch's pods, then for `others`.
    pub(crate) fn prescribe(
        &self,
        batch: &wit::Batch,
        others: &[wit::Object],
    ) -> Result<Vec<DeletionRuling>, PolicyError> {
        self.decide(&Prescribe { batch, others })
    }

    pub(crate) fn plan_node(&self, batch: &wit::Batch, site: &drain::Site) -> Result<NodePlan, PolicyError> {
        self.decide(&PlanNode { batch, site })
    }

    pub(crate) fn select(&self, batch: &wit::Batch) -> Result<Vec<SweepRuling>, PolicyError> {
        self.decide(&Select { batch })
    }

    /// A ruling for each node of the fleet, in its order.
    pub(crate) fn pick(&self, fleet: &selection::Fleet) -> Result<Vec<SelectionRuling>, PolicyError> {
        self.decide(&PickNodes { fleet })
    }

    fn decide<Q: Rule>(&self, question: &Q) -> Result<Q::Rulings, PolicyError> {
        let mut costs = Vec::new();
        let rulings = question.rule(self.ask(question, &mut costs)?)?;
        if let Some(Observer(observe)) = &self.observer {
            observe(&Evaluation { verdicts: question.publish(&rulings), costs, order: Vec::new() });
        }
        Ok(rulings)
    }

    /// Adds the cost of each call to `costs`.
    pub(crate) fn ask<Q: Question>(
        &self,
        question: &Q,
        costs: &mut Vec<Cost>,
    ) -> Result<Opinions<Q::Answer>, PolicyError> {
        let answers = self.ask_each(question, costs);
        if let Some(recorder) = &self.recorder {
            recorder.call(question, &answers);
        }
        answers
    }

    fn ask_each<Q: Question>(
        &self,
        question: &Q,
        costs: &mut Vec<Cost>,
    ) -> Result<Opinions<Q::Answer>, PolicyError> {
        let mut ask = |policy: &Policy, base: &Q::Answer| -> Result<_, PolicyError> {
            let (mut value, cost) = policy.ask(question, base)?;
            costs.push(cost);
            question.discard_unread(policy, &mut value)?;
            Ok(Attributed { by: policy.author().clone(), value })
        };
        let (nothing, base_answers) = (Q::no_answer(), self.base.answers::<Q>());
        let default = if base_answers { None } else { question.default_answer() };
        let base = match default {
            Some(value) => Attributed { by: self.base.author().clone(), value },
            None => ask(&self.base, &nothing)?,
        };
        let shown = if base_answers { &base.value } else { &nothing };
        let added = self.added.iter().filter(|policy| policy.answers::<Q>()).map(|policy| ask(policy, shown));
        Ok(Opinions { added: added.collect::<Result<_, _>>()?, base })
    }
}

fn check_read(request: &wit::Request, asked: &wit::metadata::Kind) -> Result<(), Fault> {
    if Kind::new(&asked.api_version, &asked.kind).is_secret() {
        return Err(Fault::Nonsense("it asks to read Secrets, which no policy may".to_owned()));
    }
    let grant = Grant::Read(asked.kind.clone());
    if request.allows(&grant) {
        return Ok(());
    }
    Err(Fault::NotGranted { action: format!("asks to read every {}", asked.kind), grant })
}
