//! Brings a case to its end, once its faults have stopped.

use std::sync::Arc;
use std::time::Duration;

use super::processes::Role;
use super::{Occurrence, World};
use crate::OnRequest;
use crate::simulator::scenario::{Added, Symptom, Task, Triggers};
use crate::view::marks::{Cordoned, DRAIN_REQUEST, Mark, Phase, RollStep, Rolling, Triggered, WAITING_TAINT};
use crate::view::{Item, Kind, Node};

const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    First,
    /// A server's requests have been taken off, and its nodes healed.
    CallingOff,
    /// This many of the closing commands have been started.
    Closing(usize),
    Over,
}

impl World<'_> {
    pub(super) fn review(&mut self) {
        let is_quiet = self.agenda.values().all(|ahead| matches!(ahead, Occurrence::Tick { .. }));
        self.after(REVIEW_INTERVAL, Occurrence::Review);
        if !is_quiet {
            return;
        }
        let scenario = self.scenario;
        match (self.stage, &scenario.command.task) {
            (Stage::First, Task::Serve(job))
                if self.processes.len() == 1 && self.has_answered_requests(job) =>
            {
                self.call_off();
            }
            (Stage::CallingOff, _) => self.stop_once_called_off(),
            _ if !self.processes.is_empty() => {}
            (Stage::First, _) => self.close(0),
            (Stage::Closing(started), _) => self.close(started),
            (Stage::Over, _) => {}
        }
    }

    fn close(&mut self, place: usize) {
        if place == self.scenario.closing.len() {
            self.stage = Stage::Over;
        } else if self.is_at_rest() {
            self.mishaps.clear();
            self.stage = Stage::Closing(place + 1);
            self.start(Role::Closing(place));
        }
    }

    /// A drain may rightly be blocked by a pod in motion, such as one that has lost its controller on its way out.
    /// A roll may also fail for a node or a pod that is not well yet.
    fn is_at_rest(&self) -> bool {
        let mut pods = self.model.store().all(&Kind::POD).filter_map(Item::pod);
        !pods.any(|pod| pod.is_terminating() || pod.node_name.is_none())
            && (self.scenario.command.task.maintenance().is_none() || self.model.next_happening().is_none())
    }

    /// Whether each node that needs a drain has got as far as it can be expected to.
    fn has_answered_requests(&self, job: &OnRequest) -> bool {
        let (command, nodes) = (&self.scenario.command, self.nodes());
        let has_failed =
            |node: &Node| matches!(phase(node), Some(Phase::Blocked | Phase::Failed | Phase::TimedOut));
        let has_limit = job.max_out_of_service.is_some()
            || job.maintenance.is_some()
            || command.added.contains(&Added::Zones);
        // One that was deleted during its reboot counts as failed.
        let has_lost_one = self.scenario.cluster.pool.iter().any(|name| self.node(name).is_none());
        let has_failed_visit =
            |node: &Arc<Node>| node.server_visit().is_some_and(|mark| mark.failure.is_some());
        let is_halted = job.maintenance.is_some() && (has_lost_one || nodes.iter().any(has_failed_visit));
        let is_answered = |node: &Arc<Node>| match phase(node) {
            Some(Phase::Queued | Phase::Blocked) if is_halted => true,
            Some(Phase::Uncordoned) => true,
            Some(Phase::Drained) => job.maintenance.is_none(),
            Some(Phase::Failed | Phase::TimedOut) if job.maintenance.is_some() => true,
            Some(Phase::TimedOut) => job.drain.timeout.is_some(),
            Some(Phase::Blocked | Phase::Failed) => !self.scenario.is_drainable(),
            Some(Phase::Queued) => {
                let mut others = nodes.iter().filter(|other| other.meta.uid != node.meta.uid);
                has_limit && others.any(|other| other.unschedulable || has_failed(other))
            }
            _ => false,
        };
        let triggers = command.triggers.filter(|_| !job.only_reports);
        nodes.iter().filter(|node| is_requested(node)).all(is_answered)
            && triggers.is_none_or(|triggers| has_taken_the_sick(triggers, &nodes))
    }

    fn call_off(&mut self) {
        for node in self.nodes() {
            let name = &node.meta.name;
            if node.meta.annotation(DRAIN_REQUEST).is_some() {
                self.set_request(name, None);
            }
            for symptom in Symptom::ALL {
                self.show_symptom(name, symptom, false);
            }
        }
        self.stage = Stage::CallingOff;
    }

    fn stop_once_called_off(&mut self) {
        let nodes = self.nodes();
        if nodes.iter().all(|node| is_called_off(node)) {
            self.stage = Stage::Closing(0);
            for run in Vec::from_iter(self.processes.keys().copied()) {
                self.cancel(run);
            }
            return;
        }
        // These wait for a person.
        let stays = self.scenario.command.triggers.is_some_and(|triggers| !triggers.returns);
        for node in nodes.iter().filter(|node| Triggered::on(&node.meta).is_some()) {
            if node.server_visit().is_some_and(|mark| mark.failure.is_some() && mark.step > RollStep::Acting)
            {
                self.model.annotate_node(node, [(Triggered::KEY, None)]);
            } else if stays {
                self.set_cordon(&node.meta.name, false);
            }
        }
    }
}

fn phase(node: &Node) -> Option<Phase> {
    node.drain_status.as_ref().map(|status| status.phase)
}

fn is_requested(node: &Node) -> bool {
    node.meta.annotation(DRAIN_REQUEST).is_some() || Triggered::on(&node.meta).is_some()
}

/// Whether every sick node has a request, unless there are too many for that.
fn has_taken_the_sick(triggers: Triggers, nodes: &[Arc<Node>]) -> bool {
    let counted = nodes.iter().filter(|node| Symptom::any_on(node) || Triggered::on(&node.meta).is_some());
    counted.count() > triggers.max_nodes
        || nodes.iter().all(|node| is_requested(node) || !Symptom::any_on(node))
}

fn is_called_off(node: &Node) -> bool {
    Cordoned::on(&node.meta).is_none_or(|mark| mark.command != "serve")
        && matches!(phase(node), None | Some(Phase::CalledOff | Phase::Completed))
        && !is_requested(node)
        && Rolling::on(&node.meta).is_none()
        && node.taints.iter().all(|taint| taint.key != WAITING_TAINT)
}
