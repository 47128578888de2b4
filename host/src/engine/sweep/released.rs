//! Released pods that their drain has left behind.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::preparation::drained_node;
use crate::engine::{Tick, after};
use crate::view::marks::{Mark, Released};
use crate::view::{Items, Pod};
use crate::{DryRun, Reason};

/// A drain that is at work gets this long to give its own pod back.
const MARGIN: Duration = Duration::from_secs(60);

/// The pods to give back: those whose wait has run out, or whose drain has lost its cordon. It warns of the others.
pub fn forgotten<'a>(
    tick: &mut Tick<'_>,
    pods: &'a Items,
    nodes: &Items,
    dry_run: DryRun,
) -> Vec<&'a Arc<Pod>> {
    let mut forgotten = Vec::new();
    for (pod, mark) in
        pods.pods().filter(|pod| pod.is_active()).filter_map(|it| Some((it, Released::on(&it.meta)?)))
    {
        let node = drained_node(&mark.scope).and_then(|name| nodes.node(name));
        let until = after(mark.at, Duration::from_secs(mark.wait_seconds.into()) + MARGIN);
        let fate = match tick.now >= until || node.is_some_and(|node| !node.unschedulable) {
            true if dry_run == DryRun::None => {
                forgotten.push(pod);
                continue;
            }
            true => "would be given back".to_owned(),
            false => format!("is left to that until {until}"),
        };
        let message = format!("pod {} was released for a handover, and {fate}", pod.meta);
        tick.board.warn(
            &Reason::new("released", message).remedy("if no drain is at work, drain its node or uncordon it"),
        );
    }
    forgotten
}
