//! A base policy and those added to it, asked together.

use std::collections::HashMap;

use super::combine::{DeletionRuling, DrainRuling, EvictionRuling, Opinions, Ruling, Said, SweepRuling};
use super::question::{Judge, PlanNode, Prescribe, Question, Select, Verdict};
use super::{Fault, Policy, PolicyError, Sandbox};
use crate::view::Kind;
use crate::wit::metadata::{Lookups, Needs};
use crate::wit::{self, Operation, drain};
use crate::{Error, Grant};

/// The policies that decide a job, and what the user has granted them. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Policies {
    base: Policy,
    /// Sorted, so that the order they were given in cannot matter.
    added: Vec<Policy>,
    grants: Vec<Grant>,
}

/// The rulings for a node and for each of its pods.
#[derive(Clone, Debug)]
pub struct NodePlan {
    pub pods: Vec<DrainRuling>,
    pub node: Ruling<drain::NodeDecision>,
}

impl Policies {
    /// A set with this base, which gives a verdict for everything.
    pub fn new(base: Policy) -> Self {
        Self { base, added: Vec::new(), grants: Vec::new() }
    }

    /// The shipped `standard` policy alone: Kubernetes' and kubectl's rules.
    pub fn standard() -> Result<Self, PolicyError> {
        Sandbox::default().load("standard", &serde_json::Value::Null).map(Self::new)
    }

    /// Adds a policy, which sees the base's verdicts and states its own or abstains.
    #[must_use]
    pub fn with(mut self, policy: Policy) -> Self {
        self.added.push(policy);
        self.added.sort_by(|a, b| a.identity().cmp(&b.identity()));
        self
    }

    /// Permits something dangerous.
    #[must_use]
    pub fn allow(mut self, grant: Grant) -> Self {
        self.grants.push(grant);
        self
    }

    pub(crate) fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// All that the policies need to see for this request, once the base is known to be fit for it.
    pub(crate) fn needs(&self, request: &wit::Request) -> Result<Needs, Error> {
        self.check_base(&request.operation)?;
        let mut all = Needs { lookups: Lookups::empty(), peer_labels: Vec::new(), kinds: Vec::new() };
        for policy in std::iter::once(&self.base).chain(&self.added) {
            let needs = policy.needs(request)?;
            for asked in &needs.kinds {
                check_read(request, asked).map_err(|fault| policy.fail(fault))?;
            }
            all.lookups |= needs.lookups;
            all.peer_labels.extend(needs.peer_labels);
            all.kinds.extend(needs.kinds);
        }
        if all.lookups.intersects(Lookups::AUTOSCALERS | Lookups::OWNER_PEERS) {
            all.lookups |= Lookups::OWNER_CHAIN;
        }
        all.peer_labels.sort();
        all.peer_labels.dedup();
        Ok(all)
    }

    fn check_base(&self, operation: &Operation) -> Result<(), PolicyError> {
        fn require<Q: Question>(base: &Policy, is_needed: bool) -> Result<(), PolicyError> {
            if is_needed && !base.answers::<Q>() {
                Err(base.fail(Fault::Lacks(Q::INTERFACE)))
            } else {
                Ok(())
            }
        }
        use Operation::{Delete, Drain, Evict, Review, Sweep};
        require::<PlanNode<'_>>(&self.base, *operation == Drain)?;
        require::<Judge<'_>>(&self.base, matches!(operation, Drain | Evict | Review))?;
        require::<Prescribe<'_>>(&self.base, matches!(operation, Drain | Evict | Delete))?;
        require::<Select<'_>>(&self.base, *operation == Sweep)
    }

    pub(crate) fn judge(&self, batch: &wit::Batch) -> Result<Vec<EvictionRuling>, PolicyError> {
        let question = Judge { batch };
        let opinions = sort(&question, &mut self.ask(&question)?)?;
        opinions.iter().zip(question.subjects()).map(|(opinions, pod)| opinions.combine(pod)).collect()
    }

    /// The rulings for the batch's pods, then for `others`.
    pub(crate) fn prescribe(
        &self,
        batch: &wit::Batch,
        others: &[wit::Object],
    ) -> Result<Vec<DeletionRuling>, PolicyError> {
        let question = Prescribe { batch, others };
        let opinions = sort(&question, &mut self.ask(&question)?)?;
        let own_grace =
            batch.pods.iter().map(|candidate| candidate.pod.grace_seconds).chain(std::iter::repeat(0));
        let subjects = question.subjects().zip(own_grace);
        opinions
            .iter()
            .zip(subjects)
            .map(|(opinions, (subject, grace))| opinions.combine(subject, grace))
            .collect()
    }

    pub(crate) fn plan_node(&self, batch: &wit::Batch, site: &drain::Site) -> Result<NodePlan, PolicyError> {
        let question = PlanNode { batch, site };
        let mut answers = self.ask(&question)?;
        let pods = sort(&question, &mut answers)?;
        let for_node =
            |answer: Said<drain::Plan>| answer.value.node.map(|value| explained(&answer.by, value));
        let base = for_node(answers.base).unwrap_or_else(|| Err(silent_on(&self.base, &site.node.meta)))?;
        let added = answers.added.into_iter().filter_map(for_node).collect::<Result<_, _>>()?;
        let pods = pods.iter().map(|opinions| opinions.combine()).collect();
        Ok(NodePlan { pods, node: Opinions { base, added }.combine() })
    }

    pub(crate) fn select(&self, batch: &wit::Batch) -> Result<Vec<SweepRuling>, PolicyError> {
        let question = Select { batch };
        Ok(sort(&question, &mut self.ask(&question)?)?.iter().map(|opinions| opinions.combine()).collect())
    }

    fn ask<Q: Question>(&self, question: &Q) -> Result<Opinions<Q::Answer>, PolicyError> {
        let ask = |policy: &Policy, base| Ok(Said { by: policy.clone(), value: policy.ask(question, base)? });
        let nothing = Q::no_answer();
        let base = ask(&self.base, &nothing)?;
        let added = self.added.iter().filter(|policy| policy.answers::<Q>()).map(|policy| ask(policy, &base));
        Ok(Opinions { added: added.collect::<Result<_, PolicyError>>()?, base })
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

/// Sorts the policies' verdicts by subject, and refuses any that break the contract.
fn sort<Q: Question>(
    question: &Q,
    answers: &mut Opinions<Q::Answer>,
) -> Result<Vec<Opinions<Q::Verdict>>, PolicyError> {
    let subjects: Vec<_> = question.subjects().collect();
    let places: HashMap<_, _> =
        subjects.iter().enumerate().map(|(place, meta)| (meta.uid.as_str(), place)).collect();
    let align = |answer: &mut Said<Q::Answer>| {
        let nonsense = |what| answer.by.fail(Fault::Nonsense(what));
        let mut aligned: Vec<_> = subjects.iter().map(|_| None).collect();
        for verdict in Q::verdicts(&mut answer.value).drain(..) {
            let uid = verdict.uid();
            let place = *places
                .get(uid)
                .ok_or_else(|| nonsense(format!("a verdict for {uid:.80}, which it was not shown")))?;
            if aligned[place].replace(explained(&answer.by, verdict)?).is_some() {
                return Err(nonsense(format!("two verdicts for {}", subjects[place])));
            }
        }
        Ok(aligned)
    };

    let mut sorted = Vec::with_capacity(subjects.len());
    for (verdict, subject) in align(&mut answers.base)?.into_iter().zip(&subjects) {
        sorted.push(Opinions {
            base: verdict.ok_or_else(|| silent_on(&answers.base.by, subject))?,
            added: Vec::new(),
        });
    }
    for answer in &mut answers.added {
        sorted.iter_mut().zip(align(answer)?).for_each(|(opinions, verdict)| opinions.added.extend(verdict));
    }
    Ok(sorted)
}

fn explained<V: Verdict>(policy: &Policy, verdict: V) -> Result<Said<V>, PolicyError> {
    if verdict.reason().code.is_empty() || verdict.reason().message.is_empty() {
        return Err(policy.fail(Fault::Nonsense("a verdict without a reason".to_owned())));
    }
    Ok(Said { by: policy.clone(), value: verdict })
}

fn silent_on(base: &Policy, subject: &wit::Meta) -> PolicyError {
    base.fail(Fault::Nonsense(format!(
        "no verdict for {subject}, though the base policy must always give one"
    )))
}
