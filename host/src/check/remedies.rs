//! Plays the changes that might mend each cause, and keeps those that do.

use std::collections::{BTreeMap, HashMap};

use super::candidates::{Candidate, Ladder, Trial, ladders};
use super::causes::{Cause, Key};
use super::codes::STAYS_PENDING;
use super::play::{Play, Stage};
use super::{Fix, Undecided};
use crate::view::Item;
use crate::{Drain, Error, Grant, Policies, Via, cores};

/// A change is played on no more of a blocker's nodes than this. Warnings are many, so each gets one node.
const MAX_NODES: usize = 3;

/// A large cluster may have downtime on every node. Warnings beyond this many get advice that is not tried.
const MAX_WARNINGS: usize = 200;

const HANDOVER: &str = "handover";

struct Case<'a> {
    key: &'a Key,
    cause: &'a Cause,
    nodes: &'a [String],
    ladders: Vec<Ladder>,
}

struct Trials<'a> {
    stage: Stage<'a>,
    /// Each node's play with no change.
    plays: &'a HashMap<&'a str, Play>,
    /// None if a handover is not to be tried.
    handing_over: Option<Policies>,
}

/// The fixes of each cause. The causes come in order of importance, blockers first.
pub fn find<'a>(
    stage: Stage<'a>,
    plays: &'a HashMap<&'a str, Play>,
    causes: impl Iterator<Item = (&'a Key, &'a Cause)>,
    is_made_up: bool,
) -> Result<BTreeMap<Key, Vec<Fix>>, Error> {
    let (mut cases, mut warnings) = (Vec::new(), 0);
    for (key, cause) in causes {
        if warnings == MAX_WARNINGS {
            break;
        }
        let first = |count: usize| &cause.nodes[..cause.nodes.len().min(count)];
        let ladders = ladders(&stage.snapshot.store, key.code, cause, first(MAX_NODES), is_made_up);
        let nodes = first(if key.is_blocker() { MAX_NODES } else { 1 });
        if ladders.iter().any(|ladder| !ladder.is_empty()) {
            warnings += usize::from(!key.is_blocker());
            cases.push(Case { key, cause, nodes, ladders });
        }
    }
    let mut candidates = cases.iter().flat_map(|case| case.ladders.iter().flatten());
    let wants_handover = candidates.any(|candidate| matches!(candidate.trial, Trial::HandedOver));
    let handing_over = if wants_handover { with_handover(&stage)? } else { None };
    let trials = Trials { stage, plays, handing_over };
    let fixes = cores::try_map(&cases, |case| trials.fixes(case))?;
    Ok(cases.iter().map(|case| case.key.clone()).zip(fixes).collect())
}

/// What `--handover` makes of the policies. None if it would change nothing.
fn with_handover(stage: &Stage<'_>) -> Result<Option<Policies>, Error> {
    let is_loaded = stage.policies.iter().any(|policy| policy.name() == HANDOVER);
    if is_loaded || stage.manner.via == Via::Delete {
        return Ok(None);
    }
    let handover = stage.policies.sandbox().load(HANDOVER)?;
    Ok(Some(stage.policies.clone().with(handover).allow(Grant::Release)))
}

impl Trials<'_> {
    fn fixes(&self, case: &Case<'_>) -> Result<Vec<Fix>, Error> {
        let mut fixes = Vec::new();
        for ladder in &case.ladders {
            for candidate in ladder {
                if self.mends(case, candidate)? {
                    fixes.push(candidate.fix.clone());
                    break;
                }
            }
        }
        Ok(fixes)
    }

    /// To hand over all of a node's workloads would show the policies all their pods. So only the cause's own is
    /// drained, if every pod of the node is known to find a place. Otherwise the others may take the room it needs.
    fn manner_of_handover(&self, cause: &Cause, before: &Play) -> Drain {
        if before.is_blocked() || !before.unknowns.is_empty() {
            return self.stage.manner.clone();
        }
        let workload = cause.workload().and_then(|it| self.stage.snapshot.store.find(&it.subject));
        let own = workload.and_then(Item::pod_selector).map(ToString::to_string);
        let terms = self.stage.manner.pod_selector.clone().into_iter().chain(own);
        let terms: Vec<_> = terms.filter(|terms| !terms.is_empty()).collect();
        Drain { pod_selector: Some(terms.join(",")), ..self.stage.manner.clone() }
    }

    fn mends(&self, case: &Case<'_>, candidate: &Candidate) -> Result<bool, Error> {
        for node in case.nodes {
            let before = &self.plays[node.as_str()];
            let after = match (&candidate.trial, &self.handing_over) {
                (Trial::Altered(alteration), _) => self.stage.play(node, Some(alteration))?,
                (Trial::HandedOver, Some(policies)) => {
                    let manner = &self.manner_of_handover(case.cause, before);
                    Stage { policies, manner, ..self.stage }.play(node, None)?
                }
                (Trial::HandedOver, None) => return Ok(false),
            };
            if !is_mended(case, before, &after) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether the cause is gone, with no new blocker or doubt for its workloads. Other workloads have findings of
/// their own, but a change must not take the room that they need.
fn is_mended(Case { key, cause, .. }: &Case<'_>, before: &Play, after: &Play) -> bool {
    let is_setback = |(other_key, other): (&Key, &Cause)| {
        let is_about_these =
            other.workloads.is_empty() || other.workloads.values().any(|it| cause.bears_on(&it.subject));
        other_key.is_blocker()
            && !before.meets(other_key)
            && (is_about_these || other_key.code == STAYS_PENDING)
    };
    let casts_doubt = |unknown: &Undecided| {
        let is_about_these =
            unknown.objects.is_empty() || unknown.objects.iter().any(|it| cause.bears_on(it));
        is_about_these && !before.unknowns.contains(unknown)
    };
    !after.meets(key)
        && !after.causes.iter().chain(&after.doubted).any(is_setback)
        && !after.unknowns.iter().any(casts_doubt)
}
