//! Puts the plays of all the nodes together, and makes findings of their causes.

use std::collections::BTreeMap;

use super::causes::{Cause, Causes, Key, drop_downtime_of_blocked, note};
use super::objects::named;
use super::play::Play;
use super::{Audit, Finding, Fix, NodeCounts, Undecided, inspection};
use crate::view::{Kind, Store};
use crate::{Reason, Subject};

pub fn causes(store: &Store, plays: &[Play]) -> Causes {
    let mut causes = inspection::budgets_without_pods(store);
    for (key, cause) in plays.iter().flat_map(|play| &play.causes) {
        note(&mut causes, key.clone(), cause.clone());
    }
    drop_downtime_of_blocked(&mut causes);
    causes
}

/// All but the findings.
pub fn summary(plays: &[Play]) -> Audit {
    let blocked = plays.iter().filter(|play| play.is_blocked()).count();
    let unknown = plays.iter().filter(|play| !play.is_blocked() && !play.unknowns.is_empty()).count();
    let played = plays.len();
    // A check gives no times.
    let assumptions = plays.iter().flat_map(|play| &play.assumptions).filter(|it| it.code != "estimates");
    // Nor does it tell the order in which pods would go.
    let warnings = plays.iter().flat_map(|play| &play.warnings).filter(|it| it.code != "wave-yields");
    Audit {
        nodes: NodeCounts { played, drainable: played - blocked - unknown, blocked, unknown },
        is_made_up: false,
        findings: Vec::new(),
        unknowns: unknowns(plays),
        assumptions: first_of_each(assumptions, |it| (&it.code, Some(&it.message))),
        // A policy may warn of the same thing for every pod of the cluster.
        warnings: first_of_each(warnings, |it| (&it.code, it.policy.as_ref())),
    }
}

fn first_of_each<'a>(
    reasons: impl Iterator<Item = &'a Reason>,
    sort: impl Fn(&'a Reason) -> (&'a String, Option<&'a String>),
) -> Vec<Reason> {
    let mut firsts = BTreeMap::new();
    for reason in reasons {
        firsts.entry(sort(reason)).or_insert(reason);
    }
    firsts.into_values().cloned().collect()
}

fn unknowns(plays: &[Play]) -> Vec<Undecided> {
    let mut merged = BTreeMap::new();
    for Undecided { reason, objects, nodes } in plays.iter().flat_map(|play| &play.unknowns) {
        let first = || Undecided { reason: reason.clone(), objects: Vec::new(), nodes: Vec::new() };
        let known = merged.entry((&reason.code, &reason.message)).or_insert_with(first);
        known.objects.extend_from_slice(objects);
        known.nodes.extend_from_slice(nodes);
    }
    for unknown in merged.values_mut() {
        unknown.objects.sort_by_cached_key(named);
        unknown.objects.dedup();
    }
    merged.into_values().collect()
}

/// It is not accepted, and knows nothing of manifests.
pub fn finding(store: &Store, key: &Key, cause: &Cause, fixes: Vec<Fix>) -> Finding {
    let workload = cause.workload().map(|workload| workload.subject.clone());
    let budgets: Vec<_> = cause.budgets.iter().map(|budget| Subject::of(budget.target())).collect();
    let mut objects = cause.workloads.values().map(|workload| &workload.subject).chain(&budgets);
    let namespace = objects.find_map(|object| object.namespace.clone());

    let home = namespace.as_ref().and_then(|name| store.get(&Kind::NAMESPACE, "", name));
    let own = workload.iter().chain(&budgets).find_map(|object| store.find(object));
    let labels = home.into_iter().chain(own).flat_map(|item| item.meta().labels.iter().cloned());

    let texts: Vec<_> = fixes.iter().map(|fix| fix.text.as_str()).collect();
    Finding {
        code: key.code.name,
        severity: key.code.severity,
        message: cause.message.clone(),
        labels: labels.collect(),
        namespace,
        workload,
        budgets,
        nodes: cause.nodes.clone(),
        remedy: if fixes.is_empty() { cause.advice.clone() } else { Some(texts.join(", or ")) },
        is_remedy_tried: !fixes.is_empty(),
        fixes,
        accepted: None,
        is_new: None,
        origin: None,
    }
}

/// The nodes and the API server of a cluster that was made up would mean nothing to a reader.
pub fn forget_nodes(audit: &mut Audit, nodes: &[String]) {
    audit.is_made_up = true;
    audit.assumptions.retain(|assumption| assumption.code != "admission-files");
    // The longest first, since one name may begin with another.
    let mut phrases: Vec<_> = nodes.iter().map(|name| format!("node {name}")).collect();
    phrases.sort_by_key(|phrase| std::cmp::Reverse(phrase.len()));
    let forget = |message: &mut String| {
        for phrase in &phrases {
            *message = message.replace(phrase.as_str(), "its node");
        }
    };
    for finding in &mut audit.findings {
        finding.nodes.clear();
        forget(&mut finding.message);
    }
    for unknown in &mut audit.unknowns {
        unknown.nodes.clear();
    }
    for warning in &mut audit.warnings {
        forget(&mut warning.message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_of_how_a_drain_goes_on_is_no_note() {
        let lasting = Reason::new("daemonset-unreadable", "it is taken to exist");
        let play = Play {
            causes: Causes::default(),
            doubted: Causes::default(),
            unknowns: Vec::new(),
            assumptions: Vec::new(),
            warnings: vec![Reason::new("wave-yields", "those go now"), lasting.clone()],
        };

        assert_eq!(summary(&[play]).warnings, [lasting]);
    }
}
