//! A node whose action is proven, until it is back in service.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use super::health::{Checks, ailment};
use super::{Settling, Visit, failed, pod};
use crate::engine::cordon::{CordonWriter, Goal};
use crate::engine::node::followed::Followed;
use crate::engine::node::{DrainSpec, Life, Stop};
use crate::engine::write::Purpose;
use crate::engine::{Tick, after};
use crate::view::{Items, Node};
use crate::{DryRun, NodeState, Proof, Reason, wit};

/// How long a Ready node gets for its own pods to be created, or for its kubelet to report on them anew.
const REPORTING_TIME: Duration = Duration::from_secs(15);

pub struct Recovering {
    /// When its time to return began to run.
    since: Timestamp,
    proven: Timestamp,
    /// When its reboot began, and for how long a pod's readiness from before that is doubted.
    reboot: Option<(Timestamp, Duration)>,
    ready_since: Option<Timestamp>,
    well_since: Option<Timestamp>,
    checks: Checks,
    uncordon: Option<CordonWriter>,
}

impl Recovering {
    pub(super) fn new(visit: &Visit, acted: Timestamp, since: Timestamp, now: Timestamp) -> Self {
        // A machine that is slow to boot is slow to report on its pods.
        let doubt = (now.duration_since(acted).unsigned_abs() / 5).min(REPORTING_TIME);
        let reboot = (visit.maintenance.until == Proof::Rebooted).then_some((acted, doubt));
        let (ready_since, well_since, checks, uncordon) = Default::default();
        Self { since, proven: now, reboot, ready_since, well_since, checks, uncordon }
    }

    pub fn resumed(visit: &Visit, now: Timestamp) -> Self {
        Self::new(visit, visit.mark.at, now, now)
    }

    pub(in crate::engine::node) fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        spec: &DrainSpec,
        visit: &mut Visit,
        followed: &mut Followed,
    ) -> Result<Option<Life>, Stop> {
        let settling = |visit: &Visit, now| Some(Life::Settling(Settling::new(visit, now).into()));
        let pods = tick.require_since(&followed.pods_query, self.proven)?;
        let Poll::Ready(found) = followed.namesake(tick)? else { return Ok(None) };
        let Some(node) = found else {
            return match visit.maintenance.until {
                // That may be just what its action was for.
                Proof::Exit => Ok(settling(visit, tick.now)),
                _ => self.wait(tick, visit, followed, "it was deleted"),
            };
        };
        if !followed.is(&node) {
            visit.adopt(followed, &node);
            (self.ready_since, self.well_since, self.uncordon) = (None, None, None);
            self.checks.reset(tick, visit);
        }
        let is_back = self.uncordon.is_some()
            && !node.unschedulable
            && tick.attempts(&Purpose::Uncordon.of(&node.meta.uid)).may_have_landed();
        let (true, Some(pods)) = (visit.store(tick, followed, &node)?, pods) else { return Ok(None) };
        if visit.mark.lacks_cordon {
            return cordon_anew(tick, spec, visit, followed, &node).map(|()| None);
        }
        if !is_back && !self.is_fit(tick, visit, followed, &node, pods)? {
            return Ok(None);
        }
        let goal = Goal::Uncordon { only: Some(spec.signature.command) };
        let writer = self.uncordon.get_or_insert_with(|| CordonWriter::new(goal, DryRun::None));
        let written = writer.poll(tick, &followed.node_query, &node).map_err(failed)?;
        let Poll::Ready(state) = written else { return Ok(None) };
        if state != NodeState::AlreadyUncordoned {
            tick.report_node(&followed.name, state, None);
        }
        // What destroys a machine may well have more to do, such as to save its state.
        if visit.maintenance.until != Proof::Replaced {
            visit.stop_tasks(tick);
        }
        Ok(settling(visit, tick.now))
    }

    /// Whether it has been well for long enough.
    fn is_fit(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        followed: &Followed,
        node: &Arc<Node>,
        pods: &Items,
    ) -> Result<bool, Stop> {
        let soak = visit.maintenance.soak;
        // A create cannot be pinned. One that landed after the pod had gone would run the action again.
        let creation = tick.attempts(&Purpose::RunPod.of(&node.meta.uid));
        let lingering =
            if creation.in_flight || creation.may_land_until.is_some_and(|until| !tick.reached(until)) {
                Some("a request for the pod of its action is still unanswered".to_owned())
            } else {
                pod::remove_pod(tick, node, &visit.mark, self.proven)?.lingering()
            };
        let objection =
            || visit.objection.as_ref().map(|why| format!("a policy still asks for its drain: {why}"));
        self.ready_since = node.ready.then(|| self.ready_since.unwrap_or(tick.now));
        let mut complaint = ailment(node, pods).or(lingering).or_else(objection);
        let doubt = self.doubt(tick, visit, pods).filter(|_| complaint.is_none());
        if complaint.is_some() || doubt.is_some() {
            self.checks.reset(tick, visit);
        } else {
            complaint = self.checks.poll(tick, visit, node, self.well_since.map(|since| after(since, soak)));
        }
        self.well_since =
            (complaint.is_none() && doubt.is_none()).then(|| self.well_since.unwrap_or(tick.now));
        if let Some(complaint) = complaint {
            return self.wait(tick, visit, followed, &complaint).map(|_| false);
        }
        let is_soaked = self.well_since.map(|since| after(since, soak)).is_some_and(|end| {
            soak.is_zero()
                || (tick.reached(end) && (!visit.abilities.has_check || self.checks.has_passed_since(end)))
        });
        if !is_soaked {
            let soaking = || Reason::new("soaking", format!("it is well, and must stay so for {soak:?}"));
            tick.report_node(&followed.name, NodeState::Recovering, Some(doubt.unwrap_or_else(soaking)));
        }
        Ok(is_soaked)
    }

    /// Why it is too early to go by its own pods.
    fn doubt(&self, tick: &Tick<'_>, visit: &Visit, pods: &Items) -> Option<Reason> {
        let (ready_since, daemons) = (self.ready_since?, || pods.pods().filter(|pod| pod.is_part_of_node()));
        if daemons().count() < visit.mark.daemon_pods as usize && !tick.reached(ready_since + REPORTING_TIME)
        {
            return Some(Reason::new("daemon-pods", "it has fewer DaemonSet and static pods than before"));
        }
        let (acted, doubt) = self.reboot?;
        let is_old = daemons().filter_map(|pod| pod.ready_since).any(|since| wit::time(since) <= acted);
        (is_old && !tick.reached(ready_since + doubt)).then(|| {
            Reason::new(
                "daemon-pods",
                "its DaemonSet and static pods have not been reported on since the reboot",
            )
        })
    }

    fn wait(
        &self,
        tick: &mut Tick<'_>,
        visit: &Visit,
        followed: &Followed,
        complaint: &str,
    ) -> Result<Option<Life>, Stop> {
        if tick.reached(visit.deadline(self.since)) {
            return Err(visit.overdue("unhealthy", complaint));
        }
        tick.report_node(&followed.name, NodeState::Recovering, Some(Reason::new("unhealthy", complaint)));
        Ok(None)
    }
}

/// Keeps pods off a new Node object until it has been seen to be well.
fn cordon_anew(
    tick: &mut Tick<'_>,
    spec: &DrainSpec,
    visit: &mut Visit,
    followed: &Followed,
    node: &Node,
) -> Result<(), Stop> {
    let mut writer = CordonWriter::new(Goal::Cordon(spec.signature.clone()), DryRun::None);
    if writer.poll(tick, &followed.node_query, node).map_err(failed)?.is_pending() {
        return Ok(());
    }
    // Until the view shows the cordon, there would seem to be none to lift.
    if node.unschedulable || tick.has_reread(&Purpose::Cordon.of(&node.meta.uid), &followed.node_query) {
        visit.mark.lacks_cordon = false;
        tick.again();
    }
    Ok(())
}
