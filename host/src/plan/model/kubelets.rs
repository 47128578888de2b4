//! Pods start and stop.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::machines::is_action;
use super::precedents::Precedent;
use super::{Doubt, Happening, Model};
use crate::plan::Action;
use crate::view::{Item, Kind, Pod};
use crate::{Subject, wit};

/// For a workload with no pod that shows how long it takes.
const USUAL_START: Duration = Duration::from_secs(10);

/// A pod that has not been Ready for this long is taken to stay so.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// The kubelet too forgets a container's crashes once it has run for this long.
const CRASH_MEMORY: Duration = Duration::from_secs(10 * 60);

/// A pod that was this far past its grace when it was read is taken to be stuck.
const OVERDUE: Duration = Duration::from_secs(60);

/// Kubernetes' own controllers take these off promptly.
const PROMPT_FINALIZERS: [&str; 3] = ["batch.kubernetes.io/job-tracking", "foregroundDeletion", "orphan"];

const TIMING: &str = "the drain has a time limit, and pods may start slower or stop sooner than estimated";

impl Model<'_> {
    /// How long before the snapshot was taken a time is.
    fn age(&self, time: i64) -> Duration {
        let taken = self.snapshot.marker.as_ref().and_then(|marker| marker.taken);
        taken
            .or(self.snapshot.details.last_heartbeat)
            .unwrap_or(self.journal.start)
            .duration_since(wit::time(time))
            .try_into()
            .unwrap_or_default()
    }

    pub(super) fn is_on_ready_node(&self, pod: &Pod) -> bool {
        let node = pod.node_name.as_ref().and_then(|name| self.stored_node(name));
        node.is_none_or(|node| node.ready || node.is_out_of_service())
    }

    /// Takes up what a pod of the snapshot was in the middle of.
    pub(super) fn resume(&mut self, pod: &Arc<Pod>) {
        if let Some(termination) = &pod.meta.termination {
            if self.age(termination.deadline) < OVERDUE && self.is_on_ready_node(pod) {
                let left =
                    wit::time(termination.deadline).duration_since(self.now).try_into().unwrap_or_default();
                let grace = Duration::from_secs(termination.grace_seconds.into());
                self.after(grace.min(left), Happening::Stop(pod.clone()));
            }
        } else if pod.node_name.is_some()
            && !pod.is_healthy()
            && !pod.is_finished()
            && !self.is_broken(pod)
            && self.likely(Doubt::Readiness, "some pods are still starting, and may not become Ready", pod)
        {
            let left = self.start_time(pod).saturating_sub(self.age(pod.meta.created));
            self.after(left, Happening::Ready(pod.clone()));
        }
    }

    /// Whether a pod of the snapshot is not Ready, and shows no sign of becoming so.
    pub(super) fn is_broken(&self, pod: &Pod) -> bool {
        pod.ready_since.is_none()
            && (self.is_failing(pod)
                || self.age(self.details(pod).unready_since.unwrap_or(pod.meta.created)) > PATIENCE
                || !self.is_on_ready_node(pod))
    }

    /// Whether a container of an unfinished pod keeps crashing, or cannot be started.
    fn is_failing(&self, pod: &Pod) -> bool {
        let details = self.details(pod);
        !pod.is_finished() && (details.cannot_start || self.is_looping(details.last_restart))
    }

    fn is_looping(&self, last_restart: Option<Timestamp>) -> bool {
        last_restart.is_some_and(|time| self.age(time.as_millisecond()) < CRASH_MEMORY)
    }

    fn precedent(&self, pod: &Pod) -> Precedent {
        self.baseline.precedents.of(self.snapshot, pod.meta.controller_uid().unwrap_or_default())
    }

    fn start_time(&mut self, pod: &Pod) -> Duration {
        let median = self.precedent(pod).start_time.unwrap_or(USUAL_START);
        let is_slow = self.has_time_limit() && !self.doubts.likely(Doubt::Timing, TIMING, None);
        if is_slow { median * 3 / 2 + Duration::from_secs(1) } else { median }
    }

    /// Starts a pod that has just got its node.
    pub(super) fn start(&mut self, pod: &Arc<Pod>, delay: Duration) {
        if self.waits_for_volume(pod) {
            return;
        }
        let precedent = self.precedent(pod);
        let will_start = if precedent.has_ready {
            true
        } else if precedent.cannot_start || self.is_looping(precedent.last_restart) {
            false
        } else {
            self.likely(
                Doubt::Readiness,
                "some workloads have no Ready pod, so a new one may not become Ready",
                pod,
            )
        };
        if will_start && self.is_on_ready_node(pod) {
            let time = self.start_time(pod);
            self.after(delay + time, Happening::Ready(pod.clone()));
        }
    }

    /// Takes a pod up again whose node has just booted.
    pub(super) fn restart(&mut self, pod: &Arc<Pod>) {
        if !pod.is_active() {
            if pod.is_terminating() {
                self.stop(pod);
            }
            return;
        }
        let original = &self.snapshot.store;
        let node = pod.node_name.as_ref().and_then(|name| original.get(&Kind::NODE, "", name));
        let was_up = node.and_then(Item::node).is_some_and(|node| node.ready);
        match original.current(&pod.meta) {
            Some(was) if was.is_ready() => {
                let time = self.start_time(pod);
                self.after(time, Happening::Ready(pod.clone()));
            }
            // A reboot mends only what the node's being down explains.
            Some(was) if self.is_failing(was) || (was_up && self.is_broken(was)) => {}
            _ => self.start(pod, Duration::ZERO),
        }
    }

    pub(super) fn become_ready(&mut self, pod: &Pod) {
        let current = self.store.current(&pod.meta);
        let Some(pod) = current.filter(|pod| pod.is_active() && self.is_on_ready_node(pod)) else { return };
        let pod = Pod::clone(pod);
        self.journal(Action::Ready, Subject::of_pod(&pod), String::new());
        let pod = self.put_running(pod);
        self.fill_vacancies_beside(&pod);
    }

    /// Stores the pod as one that has just become Ready.
    pub(super) fn put_running(&mut self, mut pod: Pod) -> Arc<Pod> {
        let now = Some(self.now.as_millisecond());
        pod.record = wit::Pod {
            phase: "Running".into(),
            ready_since: now,
            started: now,
            running_containers: 1,
            ..pod.record
        };
        self.put_pod(pod)
    }

    /// The grace that the server grants.
    pub(super) fn grace(pod: &Pod, asked: Option<u32>) -> u32 {
        if pod.is_finished() || pod.node_name.is_none() { 0 } else { asked.unwrap_or(pod.grace_seconds) }
    }

    pub(super) fn terminate(&mut self, pod: &Pod, asked: Option<u32>) {
        if pod.is_going_within(asked) {
            return;
        }
        let (was_going, grace_seconds) = (pod.is_terminating(), Self::grace(pod, asked));
        let mut pod = pod.clone();
        let deadline = self.now.as_millisecond() + i64::from(grace_seconds) * 1000;
        pod.record.meta.termination = Some(wit::Termination { deadline, grace_seconds });
        let pod = self.put_pod(pod);
        if !was_going {
            self.on_terminating(&pod);
        }
        let is_reporting =
            pod.node_name.as_ref().is_some_and(|node| !self.snapshot.details.silent_nodes.contains(node));
        let message = "some nodes are not Ready, but their kubelets may still stop pods";
        if grace_seconds == 0
            || self.is_on_ready_node(&pod)
            || (is_reporting && self.luckily(Doubt::Readiness, message, &pod))
        {
            let is_quick = self.has_time_limit() && self.doubts.luckily(Doubt::Timing, TIMING, None);
            let seconds = if is_quick { 0 } else { grace_seconds };
            self.after(Duration::from_secs(seconds.into()), Happening::Stop(pod));
        }
    }

    /// Its containers have stopped.
    pub(super) fn stop(&mut self, pod: &Pod) {
        let Some(pod) = self.store.current(&pod.meta).cloned() else { return };
        let mut slow = pod.meta.finalizers.iter().filter(|name| !PROMPT_FINALIZERS.contains(&name.as_str()));
        if slow.all(|name| {
            self.likely(Doubt::Finalizer, format!("some program must take finalizer {name} off"), &pod)
        }) {
            self.remove(&pod);
        }
    }

    pub(super) fn remove(&mut self, pod: &Arc<Pod>) {
        if !is_action(pod) {
            self.journal(Action::Gone, Subject::of_pod(pod), String::new());
        }
        self.take_pod_out(pod);
        self.on_gone(pod);
        // One that has finished gave its room up then.
        if !pod.is_finished() {
            self.vacate(pod);
        }
    }

    /// Its containers exit, unless they have already.
    pub fn end_pod(&mut self, pod: &Pod, succeeds: bool) {
        let Some(pod) = self.store.current(&pod.meta).filter(|pod| !pod.is_finished()) else { return };
        let mut pod = Pod::clone(pod);
        let phase = if succeeds { "Succeeded" } else { "Failed" }.to_owned();
        pod.record = wit::Pod { phase, ready_since: None, running_containers: 0, ..pod.record };
        let pod = self.put_pod(pod);
        self.vacate(&pod);
    }
}
