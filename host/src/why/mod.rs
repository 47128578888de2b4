//! Why a node is stuck, whoever drains it. See [`Policies::why`].

// The rest of the node's drain is played as a plan, which also keeps what each pod waits for.

mod answer;
mod chains;

use std::time::SystemTime;

pub use answer::{Answer, Chain, Explanation};

use crate::plan::{Assumption, Options};
use crate::view::{Item, Kind, Node};
use crate::{Drain, Error, Job, Pick, Policies, Policy, Snapshot, cores};

/// Autoscalers need not cordon a node that they remove. They taint it with these.
const KARPENTER_TAINTS: [&str; 2] = ["karpenter.sh/disrupted", "karpenter.sh/disruption"];
const CLUSTER_AUTOSCALER_TAINT: &str = "ToBeDeletedByClusterAutoscaler";

/// Which nodes to explain, and on what terms.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Question {
    /// By name. If there are none: every node that is cordoned, or that an autoscaler is removing.
    pub nodes: Vec<String>,
    /// The unknowns that are taken to go well.
    pub assume: Vec<Assumption>,
    /// Added to the policies for a node that Karpenter is removing, to stand for Karpenter's own rules.
    pub for_karpenter: Option<Policy>,
}

impl Question {
    /// An empty snapshot that keeps only what this question needs, as [`Snapshot::only_for`] gives.
    pub fn empty_snapshot(&self, policies: &Policies) -> Result<Snapshot, Error> {
        Snapshot::only_for(Job::Drain(&drain_of(&self.nodes)), &self.with_karpenter(policies))
    }

    pub(crate) fn with_karpenter(&self, policies: &Policies) -> Policies {
        self.for_karpenter.iter().cloned().fold(policies.clone(), Policies::with)
    }
}

/// The drain that others make: it evicts all but the pods that belong to the node.
pub(crate) fn drain_of(nodes: &[String]) -> Drain {
    let job = Drain::new(Pick::Names(nodes.to_vec()));
    Drain { force: true, ignore_daemonsets: true, delete_emptydir_data: true, ..job }
}

fn is_karpenters(node: &Node) -> bool {
    node.taints.iter().any(|taint| KARPENTER_TAINTS.contains(&taint.key.as_str()))
}

fn is_leaving(node: &Node) -> bool {
    node.unschedulable
        || is_karpenters(node)
        || node.taints.iter().any(|taint| taint.key == CLUSTER_AUTOSCALER_TAINT)
}

impl Policies {
    /// Says what each node's pods wait for, and whether waiting will help. It answers for the time that the
    /// snapshot was taken, or for `now` if that does not say. It blocks while the policies run, on
    /// every core.
    pub fn why(&self, question: &Question, snapshot: &Snapshot, now: SystemTime) -> Result<Answer, Error> {
        let start = snapshot.marker.as_ref().and_then(|marker| marker.taken).map_or(now, SystemTime::from);
        let options = Options { keeps_waits: true, ..Options::assuming(question.assume.iter().copied()) };
        let explained = cores::try_map(&chosen(&question.nodes, snapshot)?, |node| {
            let policies = if is_karpenters(node) { question.with_karpenter(self) } else { self.clone() };
            let job = drain_of(std::slice::from_ref(&node.meta.name));
            let plan = policies.plan_with(&job, snapshot, start, &options);
            plan.map(|plan| Explanation::new(node.meta.name.clone(), is_leaving(node), plan))
        });
        explained.map(Answer::new)
    }
}

/// By name, each once.
fn chosen<'a>(names: &[String], snapshot: &'a Snapshot) -> Result<Vec<&'a Node>, Error> {
    if let Some(name) = names.iter().find(|name| snapshot.store.get(&Kind::NODE, "", name).is_none()) {
        return Err(Error::NotFound(format!("Node {name}")));
    }
    let nodes: Vec<&Node> =
        snapshot.store.all(&Kind::NODE).filter_map(Item::node).map(|node| &**node).collect();
    // Files of pods alone would otherwise pass for a cluster in which nothing is stuck.
    if nodes.is_empty() && snapshot.may_lack(&Kind::NODE) {
        return Err(Error::Invalid("there is no node among the objects".to_owned()));
    }
    let is_chosen =
        |node: &&Node| if names.is_empty() { is_leaving(node) } else { names.contains(&node.meta.name) };
    Ok(nodes.into_iter().filter(is_chosen).collect())
}
