//! Rules about nodes: which wait, in what order they go, and which need a drain.

mod asks;

use bailiff_guest::objects::seconds;
use bailiff_guest::selection::{Extent, MaxNodes, NodeCandidate, Stage, Verdict, WhenCleared};
use bailiff_guest::{Reason, Selection};
use serde::Deserialize;

use crate::condition::{Condition, Failure};
use crate::variables::{self, Variable};
use crate::{Cel, no_rule_applies};

/// Longer than for a pod, since each call parses every node of the fleet.
const RECHECK: i64 = seconds(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeRule {
    pub name: String,
    pub when: Condition,
    pub action: NodeAction,
    message: Option<String>,
    remedy: Option<String>,
    rank: Option<i32>,
    priority: Option<i32>,
    deadline_seconds: Option<u32>,
    max_nodes: Option<MaxNodes>,
    when_cleared: Option<WhenCleared>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum NodeAction {
    Wait,
    Rank,
    Drain,
}

/// A rule, and whether it is true of a node or why that cannot be told.
type Finding<'a> = (&'a NodeRule, Result<bool, Reason>);

impl NodeRule {
    /// A key that does not suit a rule about nodes with this action, and why.
    pub fn mistake(&self) -> Option<(&'static str, &'static str)> {
        if self.when.variables().any(|variable| matches!(variable, Variable::Pod | Variable::Namespace)) {
            return Some(("when", "a rule about nodes has no pod and no namespaceObject"));
        }
        if self.rank.is_some() != (self.action == NodeAction::Rank) {
            return Some(("rank", "the action rank needs it, and no other takes it"));
        }
        let for_drains = [
            ("priority", self.priority.is_some()),
            ("deadlineSeconds", self.deadline_seconds.is_some()),
            ("maxNodes", self.max_nodes.is_some()),
            ("whenCleared", self.when_cleared.is_some()),
        ];
        let (key, _) =
            for_drains.into_iter().find(|&(_, is_given)| is_given && self.action != NodeAction::Drain)?;
        Some((key, "only the action drain takes it"))
    }

    fn reason(&self, node: NodeCandidate<'_>) -> Reason {
        crate::applies(&self.name, self.message.as_deref(), self.remedy.as_deref(), node)
    }
}

impl Selection for Cel {
    fn pick(&self, node: NodeCandidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        let fleet = node.fleet();
        let may_ask = fleet.extent() == Extent::All && *node.stage() != Stage::Aside;
        let is_read =
            |rule: &&NodeRule| if rule.action == NodeAction::Drain { may_ask } else { node.is_waiting() };
        let mut variables = self.node_rules().filter(is_read).flat_map(|rule| rule.when.variables());
        let until = variables.any(|variable| variable == Variable::Now).then(|| node.now() + RECHECK);

        let all_asks = may_ask.then(|| fleet.once("", || asks::of_fleet(self, fleet)));
        let ask = all_asks.and_then(|all| all.get(&node.meta.uid).cloned());
        let about_turns =
            self.node_rules().filter(|rule| node.is_waiting() && rule.action != NodeAction::Drain);
        let (mut wait, mut rank) = (None::<Reason>, None::<i32>);
        for (rule, finding) in evaluate(about_turns, node) {
            match finding {
                Ok(true) if rule.action == NodeAction::Rank => rank = rank.max(rule.rank),
                Ok(true) => wait = wait.or_else(|| Some(rule.reason(node))),
                Ok(false) => {}
                Err(failure) => wait = wait.or(Some(failure)),
            }
        }
        let verdict = match wait {
            Some(reason) => Verdict::wait(reason),
            None if rank.is_none() && ask.is_none() && until.is_none() => return None,
            None => Verdict::start(no_rule_applies()),
        };
        Some(Verdict { rank, ask, until, ..verdict })
    }
}

/// Parses the node once for all the rules, and not at all for none.
fn evaluate<'a>(rules: impl Iterator<Item = &'a NodeRule>, node: NodeCandidate<'_>) -> Vec<Finding<'a>> {
    let mut context = None;
    let findings = rules.map(|rule| {
        let is_blind =
            node.meta.json.is_none() && rule.when.variables().any(|variable| variable == Variable::Node);
        let finding = if is_blind {
            Err(Failure::unreadable("node", "its JSON is missing"))
        } else {
            rule.when.evaluate(context.get_or_insert_with(|| variables::of_candidate(node)))
        };
        (rule, finding.map_err(|failure| failure.reason(&rule.name, node)))
    });
    findings.collect()
}

#[cfg(test)]
mod tests;
