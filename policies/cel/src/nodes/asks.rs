//! The drains that rules ask for. Each rule has room for only so many nodes.

use std::collections::BTreeMap;

use bailiff_guest::Policy;
use bailiff_guest::objects::seconds;
use bailiff_guest::selection::{Ask, DrainRequest, Fleet, NodeCandidate, Stage};

use super::{Finding, NodeAction, NodeRule, evaluate};
use crate::Cel;

/// How many nodes each rule has, by its name.
type Taken = BTreeMap<String, usize>;

/// The ask for each node that gets one, by UID. The oldest nodes get a rule's room first.
pub fn of_fleet(policy: &Cel, fleet: &Fleet) -> BTreeMap<String, Ask> {
    let mut nodes: Vec<_> = fleet.nodes().filter(|node| *node.stage() != Stage::Aside).collect();
    nodes.sort_by_key(|node| node.meta.created);

    let mut taken = Taken::new();
    for request in nodes.iter().filter_map(|node| node.request_of(Cel::NAME)) {
        *taken.entry(request.reason.code.clone()).or_default() += 1;
    }
    let mut asks = BTreeMap::new();
    for node in nodes {
        let findings = evaluate(policy.node_rules().filter(|rule| rule.action == NodeAction::Drain), node);
        let Some(ask) = most_urgent(node, findings, &taken) else { continue };
        if !ask.withheld && request_of_rule(node, &ask.reason.code).is_none() {
            *taken.entry(ask.reason.code.clone()).or_default() += 1;
        }
        asks.insert(node.meta.uid.clone(), ask);
    }
    asks
}

fn most_urgent(node: NodeCandidate<'_>, findings: Vec<Finding<'_>>, taken: &Taken) -> Option<Ask> {
    let has_room = |rule: &NodeRule| {
        taken.get(&rule.name).copied().unwrap_or(0)
            < rule.max_nodes.unwrap_or_default().of(node.fleet().size())
    };
    let (mut standing, mut fresh) = (None::<Ask>, Vec::new());
    for (rule, finding) in findings {
        match (request_of_rule(node, &rule.name), finding) {
            (Some(_), Ok(false)) if !rule.when_cleared.unwrap_or_default().keeps(node.stage()) => {}
            // A rule that fails must not pass for false, and put the node back.
            (Some(request), _) => standing = Some(Ask::from(request)),
            (None, Ok(true)) if has_room(rule) && !node.has_other_drainer() => {
                let deadline = rule.deadline_seconds.map(|time| node.now() + seconds(time));
                fresh
                    .push(Ask::new(rule.reason(node)).with_priority(rule.priority.unwrap_or(0)).by(deadline));
            }
            (None, Ok(_)) => {}
            (None, Err(failure)) => fresh.push(Ask::new(failure).withholding()),
        }
    }
    Ask::most_urgent(standing.into_iter().chain(fresh))
}

fn request_of_rule<'a>(node: NodeCandidate<'a>, rule: &str) -> Option<&'a DrainRequest> {
    node.request_of(Cel::NAME).filter(|request| request.reason.code == rule)
}
