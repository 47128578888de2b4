//! The mark that a node gets before its cordon.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Acting, Visit, displaced};
use crate::engine::Tick;
use crate::engine::node::followed::Followed;
use crate::engine::node::{DrainSpec, Life, Stop};
use crate::view::marks::{Displaced, Mark, RollStep, Rolling, SHIELD_ANNOTATIONS, SHIELD_LABEL};
use crate::view::{Node, Pod};
use crate::{Conclusion, Proof, Reason};

pub struct Marking {
    /// Those that have not been counted yet.
    leaving: Vec<Arc<Pod>>,
    since: Timestamp,
}

impl Marking {
    pub fn new(leaving: Vec<Arc<Pod>>, since: Timestamp) -> Self {
        Self { leaving, since }
    }

    pub(in crate::engine::node) fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        spec: &DrainSpec,
        visit: &mut Visit,
        followed: &mut Followed,
    ) -> Result<Option<Life>, Stop> {
        let Some(node) = followed.current(tick)? else { return Ok(None) };
        if followed.is_deleted {
            return Ok(Some(Life::cordoning(spec, None, Vec::new())));
        }
        let until = visit.maintenance.until;
        // An action that was about to be repeated may give its proof at the last moment.
        let is_proven = |stored: &Rolling| until == Proof::Rebooted && stored.has_rebooted(&node.boot_id);
        if let Some(stored) = Rolling::on(&node.meta).filter(|it| it.name == visit.mark.name && is_proven(it))
        {
            visit.mark = Rolling { runner: visit.mark.runner.take(), challenger: None, ..stored };
            return Ok(Some(Life::Acting(Acting::resumed(tick.now).into())));
        }
        if until == Proof::Rebooted && node.boot_id.is_empty() {
            let reason = Reason::new("no-boot-id", "it reports no boot ID, so nothing could prove a reboot");
            return Err(Stop::Ended(Conclusion::Blocked, Some(reason)));
        }
        let Some(found) = displaced::count(tick, &self.leaving, self.since)? else { return Ok(None) };
        self.leaving.clear();
        Displaced::merge(&mut visit.mark.displaced, found);

        visit.mark.reach(RollStep::Draining, tick.now);
        (visit.mark.failure, visit.mark.pod) = (None, None);
        // A replacement may well be an autoscaler's doing.
        visit.mark.shields = if until == Proof::Replaced { Vec::new() } else { shields_for(&node) };
        Ok(visit.store(tick, followed, &node)?.then(|| Life::cordoning(spec, None, Vec::new())))
    }
}

/// Those that nobody else has set, and that are ours to take off again.
fn shields_for(node: &Node) -> Vec<String> {
    let own = Rolling::on(&node.meta).map(|stored| stored.shields).unwrap_or_default();
    let is_set = |key: &str| node.meta.annotation(key).or(node.meta.label(key)).is_some();
    let all = SHIELD_ANNOTATIONS.into_iter().chain([SHIELD_LABEL]).map(str::to_owned);
    all.filter(|key| own.contains(key) || !is_set(key)).collect()
}
