//! Whether anything blocks a node, asked before it is touched.

use std::sync::Arc;

use jiff::Timestamp;

use super::followed::Followed;
use super::survey::Surveyor;
use super::tally::blocked_by;
use super::{DrainSpec, Stop};
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::event::{Conclusion, Reason, State, Subject};
use crate::view::{Item, Pod};
use crate::{Error, Pick, wit};

/// What the check of a node that nothing blocks has found.
pub struct Cleared {
    /// When the node must have a place at the latest, as the policies say.
    pub start_by: Option<Timestamp>,
    /// The pods that are to be evicted.
    pub leaving: Vec<Arc<Pod>>,
}

/// None while something is being read. A node is only ended on a consistent read since `started`, as the first
/// list may have come from a cache that is behind.
pub(super) fn check(
    tick: &mut Tick<'_>,
    spec: &DrainSpec,
    followed: &mut Followed,
    surveyor: &mut Surveyor,
    started: Timestamp,
) -> Result<Option<Cleared>, Stop> {
    let pods = tick.require(&followed.pods_query);
    let (Some(found), Some(pods)) = (tick.require(&followed.node_query)?, pods?) else { return Ok(None) };
    let Some(node) = found.first().and_then(Item::node) else {
        if matches!(spec.job.nodes, Pick::Names(_)) && spec.signature.command == Command::Drain {
            return Err(Error::NotFound(followed.node_query.to_string()).into());
        }
        let pods = tick.require_since(&followed.pods_query, started)?;
        return pods.map_or(Ok(None), |pods| Err(end_missing(tick, followed, pods.first().is_some())));
    };
    followed.node = Some(node.clone());
    let Some(survey) = surveyor.survey(tick, &spec.policies, node, &followed.pods_query, pods)? else {
        return Ok(None);
    };
    let blockers: Vec<_> = survey.pods().filter_map(|each| Some((each.pod, each.blocker()?))).collect();
    if blockers.is_empty() {
        // Warnings come before the cordon, while there is most to gain from them.
        tick.board.warn_all(survey.pods().flat_map(|each| each.warnings()));
        tick.board.warn_all(survey.pods().filter_map(|each| each.closed_budget()));
        let start_by = survey.plan.node.start_by.as_ref().map(|time| wit::time(**time));
        let leaving = survey.pods().filter_map(|each| Some(each.ruled?.pod.clone())).collect();
        return Ok(Some(Cleared { start_by, leaving }));
    }
    if tick.require_since(&followed.pods_query, started)?.is_none() {
        return Ok(None);
    }
    let message = format!("{}, so it was left untouched", blocked_by(blockers.len()));
    for (pod, reason) in blockers {
        tick.report(Subject::of_pod(pod), State::Blocked, Some(reason));
    }
    Err(Stop::because(Conclusion::Blocked, "blocked", message))
}

/// Ends a selected node that was gone before it could be checked.
fn end_missing(tick: &mut Tick<'_>, followed: &mut Followed, has_pods: bool) -> Stop {
    if !has_pods {
        followed.notice_deletion(tick);
        return Stop::Ended(Conclusion::Done, None);
    }
    let reason = Reason::new("node-deleted", "it was deleted before its check, and still has pods");
    Stop::Ended(Conclusion::Failed, Some(reason.remedy(format!("bailiff sweep --node {}", followed.name))))
}
