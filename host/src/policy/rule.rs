//! From the policies' answers to a question, to a ruling for each of its subjects.

use std::collections::HashMap;

use super::any_verdict::AnyVerdict;
use super::combine::{
    Attributed, DeletionRuling, DrainRuling, EvictionRuling, NodeRuling, Opinions, SelectionRuling,
    SweepRuling,
};
use super::question::{Judge, PickNodes, PlanNode, Prescribe, Question, Select};
use super::{Author, Fault, PolicyError, Verdict};
use crate::Subject;
use crate::wit::{self, drain};

pub trait Rule: Question {
    type Rulings;

    /// Checks the answers against the contract, and combines them.
    fn rule(&self, answers: Opinions<Self::Answer>) -> Result<Self::Rulings, PolicyError>;

    /// The rulings as the library's users see them.
    fn publish(&self, rulings: &Self::Rulings) -> Vec<Verdict>;
}

/// The rulings for a node and for each of its pods.
#[derive(Clone, Debug)]
pub struct NodePlan {
    pub pods: Vec<DrainRuling>,
    pub node: NodeRuling,
}

fn pods(batch: &wit::Batch) -> impl Iterator<Item = Subject> {
    batch.pods.iter().map(|candidate| Subject::of_pod(&candidate.pod))
}

impl Rule for Judge<'_> {
    type Rulings = Vec<EvictionRuling>;

    fn rule(&self, mut answers: Opinions<Self::Answer>) -> Result<Self::Rulings, PolicyError> {
        sort(self, &mut answers)?
            .iter()
            .zip(self.subjects())
            .map(|(opinions, pod)| opinions.combine(pod))
            .collect()
    }

    fn publish(&self, rulings: &Self::Rulings) -> Vec<Verdict> {
        pods(self.batch).zip(rulings).map(|(pod, ruling)| Verdict::of_eviction(pod, ruling)).collect()
    }
}

impl Rule for Prescribe<'_> {
    type Rulings = Vec<DeletionRuling>;

    fn rule(&self, mut answers: Opinions<Self::Answer>) -> Result<Self::Rulings, PolicyError> {
        let own_grace =
            self.batch.pods.iter().map(|candidate| candidate.pod.grace_seconds).chain(std::iter::repeat(0));
        let opinions = sort(self, &mut answers)?;
        let each = opinions.iter().zip(self.subjects().zip(own_grace));
        each.map(|(opinions, (subject, grace))| {
            opinions.combine(subject, grace, self.batch.request.options.cascade)
        })
        .collect()
    }

    fn publish(&self, rulings: &Self::Rulings) -> Vec<Verdict> {
        let others =
            self.others.iter().map(|other| Subject::new(&other.api_version, &other.kind, &other.meta));
        pods(self.batch)
            .chain(others)
            .zip(rulings)
            .map(|(object, ruling)| Verdict::of_deletion(object, ruling))
            .collect()
    }
}

impl Rule for PlanNode<'_> {
    type Rulings = NodePlan;

    fn rule(&self, mut answers: Opinions<Self::Answer>) -> Result<NodePlan, PolicyError> {
        let pods = sort(self, &mut answers)?.iter().map(|opinions| opinions.combine()).collect();
        let silence = silent_on(&answers.base.by, &self.site.node.meta);
        let for_node =
            |answer: Attributed<drain::Plan>| answer.value.node.map(|value| explained(&answer.by, value));
        let base = for_node(answers.base).unwrap_or(Err(silence))?;
        let added = answers.added.into_iter().filter_map(for_node).collect::<Result<_, _>>()?;
        Ok(NodePlan { pods, node: Opinions { base, added }.combine() })
    }

    fn publish(&self, plan: &NodePlan) -> Vec<Verdict> {
        let node = Verdict::of_node(Subject::new("v1", "Node", &self.site.node.meta), &plan.node);
        pods(self.batch)
            .zip(&plan.pods)
            .map(|(pod, ruling)| Verdict::of_drain(pod, ruling))
            .chain([node])
            .collect()
    }
}

impl Rule for Select<'_> {
    type Rulings = Vec<SweepRuling>;

    fn rule(&self, mut answers: Opinions<Self::Answer>) -> Result<Self::Rulings, PolicyError> {
        Ok(sort(self, &mut answers)?.iter().map(|opinions| opinions.combine()).collect())
    }

    fn publish(&self, rulings: &Self::Rulings) -> Vec<Verdict> {
        pods(self.batch).zip(rulings).map(|(pod, ruling)| Verdict::of_sweep(pod, ruling)).collect()
    }
}

impl Rule for PickNodes<'_> {
    type Rulings = Vec<SelectionRuling>;

    fn rule(&self, mut answers: Opinions<Self::Answer>) -> Result<Self::Rulings, PolicyError> {
        Ok(sort(self, &mut answers)?.iter().map(|opinions| opinions.combine()).collect())
    }

    fn publish(&self, rulings: &Self::Rulings) -> Vec<Verdict> {
        self.fleet
            .nodes
            .iter()
            .zip(rulings)
            .map(|(node, ruling)| Verdict::of_selection(node, ruling))
            .collect()
    }
}

/// Sorts the policies' verdicts by subject, and refuses any that break the contract.
fn sort<Q: Question>(
    question: &Q,
    answers: &mut Opinions<Q::Answer>,
) -> Result<Vec<Opinions<Q::Verdict>>, PolicyError> {
    let subjects: Vec<_> = question.subjects().collect();
    let places: HashMap<_, _> =
        subjects.iter().enumerate().map(|(place, meta)| (meta.uid.as_str(), place)).collect();
    let align = |answer: &mut Attributed<Q::Answer>| {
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
        for (opinions, verdict) in sorted.iter_mut().zip(align(answer)?) {
            opinions.added.extend(verdict);
        }
    }
    Ok(sorted)
}

fn explained<V: AnyVerdict>(policy: &Author, verdict: V) -> Result<Attributed<V>, PolicyError> {
    let nonsense = |what: &str| Err(policy.fail(Fault::Nonsense(what.to_owned())));
    let is_blank = |reason: &wit::Reason| reason.code.is_empty() || reason.message.is_empty();
    if is_blank(verdict.reason()) || verdict.further_reasons().into_iter().any(is_blank) {
        return nonsense("a verdict without a reason");
    }
    if let Some((name, _)) = verdict.other().iter().find(|(name, _)| !V::WISHES.contains(&name.as_str())) {
        return nonsense(&format!("a verdict that asks for {name:.80}, which this release does not have"));
    }
    Ok(Attributed { by: policy.clone(), value: verdict })
}

fn silent_on(base: &Author, subject: &wit::Meta) -> PolicyError {
    base.fail(Fault::Nonsense(format!(
        "no verdict for {subject}, though the base policy must always give one"
    )))
}

#[cfg(test)]
mod tests;
