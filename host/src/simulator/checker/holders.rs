//! Two rolls over the same nodes do not both act, since neither takes a node that the other is at work on.

use std::time::Duration;

use super::nodes::{NodeWrite, has_finished};
use super::past::Past;
use super::{Finding, ensure};
use crate::simulator::history::runner;
use crate::simulator::scenario::Task;
use crate::view::marks::{RollStep, Rolling};

/// How long a runner gets to answer a challenge.
const ANSWER_TIME: Duration = Duration::from_secs(3);

/// Whether the node's action may have begun, and it has not been seen through or given up.
pub fn is_in_action(mark: &Rolling) -> bool {
    matches!(mark.step, RollStep::Acting | RollStep::Recovering) && mark.failure.is_none()
}

/// A roll changes another roll's mark only if that has stopped where it does no harm, and another runner's only after
/// a challenge. It does not mark a node that has finished it.
pub fn respects_marks(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let (run, node) = (write.run, &write.after.meta);
    if !matches!(past.runs[run].command.task, Task::Roll(..)) {
        return Ok(());
    }
    if let Some(mark) = write.start().filter(|mark| has_finished(write.before, &mark.name)) {
        return Err(format!("node {node} starts roll {}, which it has finished", mark.name));
    }
    let unchallenged = |mark: &Option<Rolling>| mark.clone().map(|mark| Rolling { challenger: None, ..mark });
    let Some(was) = unchallenged(&write.was).filter(|was| Some(was) != unchallenged(&write.mark).as_ref())
    else {
        return Ok(());
    };
    if write.mark.as_ref().is_some_and(|mark| mark.name != was.name) {
        let is_out = was.step > RollStep::Waiting && write.before.unschedulable;
        return ensure(was.runner.is_none() && !is_in_action(&was) && !is_out, || {
            format!("node {node} is taken from roll {}, which is at work on it", was.name)
        });
    }
    let own = Some(runner(run));
    let is_challenge = |earlier: &NodeWrite<'_>| {
        earlier.mark.as_ref().is_some_and(|mark| mark.challenger == own)
            && past.time(earlier.sent) + ANSWER_TIME <= write.at
    };
    ensure(
        was.runner.is_none() || was.runner == own || past.node_writes_until(write.position).any(is_challenge),
        || format!("run {run} takes node {node} from a runner that has had no time to answer"),
    )
}
