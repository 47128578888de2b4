//! Asks `serve` to drain the nodes that show a condition or a taint, unless too many do.

mod presets;
mod trigger;

use bailiff_guest::objects::seconds;
use bailiff_guest::selection::{Ask, Extent, Fleet, MaxNodes, NodeCandidate, Stage, Verdict, WhenCleared};
use bailiff_guest::{Needs, Policy, Reason, Request, Selection, SettingsError};

use crate::presets::Preset;
use crate::trigger::{Cause, Due, OnCondition, OnTaint};

/// Bailiff's own work puts these on a node, so that as triggers they would never clear.
const OWN_TAINTS: [&str; 2] = ["node.kubernetes.io/unschedulable", "bailiff/waiting"];

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Triggers {
    presets: Vec<Preset>,
    conditions: Vec<OnCondition>,
    taints: Vec<OnTaint>,
    max_nodes: MaxNodes,
    when_cleared: WhenCleared,
}

impl Policy for Triggers {
    const NAME: &str = "triggers";
    const SETTINGS_HELP: &str = "\
presets: any of node-problem-detector, aws-node-termination-handler and gke
conditions: a node that has one of these is drained
  type, status: such as KernelDeadlock and \"True\"
  forSeconds: how long it must have had that status (0)
taints: as is a node that has one of these
  key, value, effect: what it must be (any value, any effect)
Each condition and taint may also have:
  priority: higher goes first (0)
  deadlineSeconds: how soon after the request the node must be empty (no deadline)
  breaker: whether maxNodes can hold it back (true)
maxNodes: a number or a share; with more nodes triggered or taken out, no more are taken (25%)
whenCleared: stay or return, for a node whose drain has begun when its cause clears (stay)";

    fn validate(&self) -> Result<(), SettingsError> {
        let mistake = |list: &str, index: usize, key: &str, message: &str| {
            Err(SettingsError::at([list, index.to_string().as_str(), key], message))
        };
        if self.presets.is_empty() && self.conditions.is_empty() && self.taints.is_empty() {
            return Err(SettingsError::at([""; 0], "it needs presets, conditions or taints"));
        }
        if let Some(index) = self.conditions.iter().position(|trigger| trigger.kind.is_empty()) {
            return mistake("conditions", index, "type", "it must not be empty");
        }
        if let Some(index) = self.taints.iter().position(|trigger| trigger.key.is_empty()) {
            return mistake("taints", index, "key", "it must not be empty");
        }
        if let Some(index) = self.taints.iter().position(|trigger| OWN_TAINTS.contains(&trigger.key.as_str()))
        {
            return mistake(
                "taints",
                index,
                "key",
                "a drain puts this taint on a node, so it would never clear",
            );
        }
        Ok(())
    }

    fn needs(&self, request: &Request) -> Needs {
        if request.is_on_request() { Needs::default().idle_nodes() } else { Needs::default() }
    }
}

impl Selection for Triggers {
    fn pick(&self, node: NodeCandidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        if node.fleet().extent() != Extent::All {
            return None;
        }
        let causes = self.causes(node);
        let until = causes.iter().filter_map(|cause| cause.due_after(node.now())).min();
        let verdict = match self.ask(node, causes) {
            Some(ask) => Verdict::drain(ask),
            None => until
                .map(|_| Verdict::start(Reason::new("not-yet", format!("the fault of {node} may pass"))))?,
        };
        Some(Verdict { until, ..verdict })
    }
}

impl Triggers {
    /// What is wrong with the node now, however briefly it has been. A node that another drainer has begun on is
    /// left to it, and is no sign of a wider fault as it goes down.
    fn causes(&self, node: NodeCandidate<'_>) -> Vec<Cause> {
        let is_taken = node.request_of(Self::NAME).is_some() && node.stage().is_out();
        if *node.stage() == Stage::Aside || (node.has_other_drainer() && !is_taken) {
            return Vec::new();
        }
        let presets = node.fleet().once("", || presets::expand(&self.presets));
        let conditions =
            self.conditions.iter().chain(&presets.conditions).filter_map(|each| each.cause(node));
        conditions
            .chain(self.taints.iter().chain(&presets.taints).filter_map(|each| each.cause(node)))
            .collect()
    }

    fn ask(&self, node: NodeCandidate<'_>, causes: Vec<Cause>) -> Option<Ask> {
        let is_kept = !causes.is_empty() || self.when_cleared.keeps(node.stage());
        let standing = node.request_of(Self::NAME).filter(|_| is_kept).map(Ask::from);
        let is_taken = standing.is_some();
        let fresh = causes.into_iter().filter_map(|cause| match cause.due {
            Due::At(time) if time > node.now() => None,
            Due::Unknown => Some(since_unknown(cause.reason)),
            Due::At(_) if cause.breaker && !is_taken && self.is_breaker_open(node.fleet()) => {
                Some(self.breaker_open(cause.reason))
            }
            Due::At(_) => {
                let deadline = cause.deadline_seconds.map(|time| node.now() + seconds(time));
                Some(Ask::new(cause.reason).with_priority(cause.priority).by(deadline))
            }
        });
        // A deadline that is counted from now is never earlier than the one that stands for the same trigger.
        Ask::most_urgent(standing.into_iter().chain(fresh))
    }

    /// Faults that have not lasted long enough count too. Otherwise the first nodes of an outage would be drained
    /// before the last ones opened the breaker.
    fn is_breaker_open(&self, fleet: &Fleet) -> bool {
        let counts = |node: &NodeCandidate<'_>| {
            node.request_of(Self::NAME).is_some() || !self.causes(*node).is_empty()
        };
        *fleet.once("", || fleet.nodes().filter(counts).count() > self.max_nodes.of(fleet.size()))
    }

    fn breaker_open(&self, cause: Reason) -> Ask {
        let message = format!(
            "{}, but more nodes than maxNodes ({}) are triggered or taken out, so the fault is probably not theirs",
            cause.message, self.max_nodes
        );
        let remedy = "look for a common cause, put drained nodes back or delete them, or raise maxNodes";
        Ask::new(Reason::new("breaker-open", message).remedy(remedy)).withholding()
    }
}

fn since_unknown(cause: Reason) -> Ask {
    let reason = Reason::new("since-unknown", format!("{}, which does not say since when", cause.message));
    Ask::new(reason.remedy("have its writer set lastTransitionTime, or leave forSeconds out")).withholding()
}

bailiff_guest::export!(Triggers: Selection);

#[cfg(test)]
mod tests;
