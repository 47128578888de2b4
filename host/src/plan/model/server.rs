//! The API server, as the executor uses it: what becomes of the engine's writes, request by request.

use std::sync::Arc;

use super::{Model, set};
use crate::Subject;
use crate::engine::write::{
    Conditions, Cordoning, Marking, Outcome, Scaling, ScalingPurpose, Taint, Ticket, Write,
};
use crate::plan::Action;
use crate::view::marks::{self, Cordoned, EXCLUDE_FROM_LOAD_BALANCERS, Mark, RollStep, Rolling, Scaled};
use crate::view::{Item, Node, Pod, Target};
use crate::wit::{self, Meta};

/// One of the requests that a write is made of. Others can act between two of them.
#[derive(Clone, Debug)]
pub enum Step {
    /// For most writes, also the last.
    First,
    /// The patch of a workload, pinned to the version that was just read.
    Resize { version: String },
    /// The reservation in one of a batch's budgets, which go in name order.
    Reserve { budget: usize },
    /// The mark on one of a batch's pods.
    Mark { pod: usize },
    /// Its delete, with the version that the mark made.
    Delete { pod: usize, version: String },
}

impl Step {
    /// Those of its write's tickets that get their outcome if the write goes no further than this.
    pub fn settles<'t>(&self, tickets: &'t [Ticket]) -> &'t [Ticket] {
        match self {
            Self::Mark { pod } | Self::Delete { pod, .. } => std::slice::from_ref(&tickets[*pod]),
            Self::First | Self::Resize { .. } | Self::Reserve { .. } => tickets,
        }
    }
}

/// What the answer to a request leads to.
pub enum Reply {
    /// These requests, side by side.
    Next(Vec<Step>),
    Last(Outcome),
}

/// The error is the outcome of a request that was not stored.
pub(super) type Served = Result<Reply, Outcome>;

pub(super) fn accepted(grace: u32) -> Served {
    Ok(Reply::Last(Outcome::Accepted { grace }))
}

fn is_recovering(node: &Node) -> bool {
    Rolling::on(&node.meta).is_some_and(|mark| mark.step == RollStep::Recovering)
}

impl Model<'_> {
    /// Serves all the requests of a write, with nothing in between.
    pub fn execute(&mut self, write: Write) -> Vec<(Ticket, Outcome)> {
        let (tickets, mut outcomes) = (write.tickets(), Vec::new());
        let mut steps = vec![Step::First];
        while let Some(step) = steps.pop() {
            match self.serve(&write, &step) {
                Reply::Next(next) => steps.extend(next.into_iter().rev()),
                Reply::Last(outcome) => {
                    outcomes.extend(step.settles(&tickets).iter().map(|it| (it.clone(), outcome.clone())));
                }
            }
        }
        outcomes
    }

    pub fn serve(&mut self, write: &Write, step: &Step) -> Reply {
        let served = match write {
            Write::Evict(removal) => self.evict(removal),
            Write::EvictDirectly(pods) => self.evict_directly(pods, step),
            Write::Delete(removal) => self.mark_and_delete(removal, step),
            Write::Cordon(cordoning) => self.cordon(cordoning),
            Write::Mark(marking) => self.mark_node(marking),
            Write::RunPod(pod) => self.run_pod(pod),
            Write::Scale(scaling) => self.scale(scaling, step),
            Write::Release(pod, mark) => self.release(pod, mark),
            Write::GiveBack(pod, mark) => self.give_back(pod, mark),
            Write::DeleteFirst(pod) => self.delete_first(pod),
            Write::KeepFinalizers(target, kept) => self.keep_finalizers(target, kept),
            Write::Recount(budget) => self.ask_for_count(budget),
            Write::SetConditions(conditions) => self.set_conditions(conditions),
            // An Event has no precondition, and nothing in a cluster acts on one.
            Write::Note(_) => accepted(0),
        };
        served.unwrap_or_else(Reply::Last)
    }

    /// The object, for a request that is pinned to its UID.
    pub(super) fn stored(&self, target: &Target) -> Result<Item, Outcome> {
        let found = self.store.get(&target.kind, &target.namespace, &target.name);
        let found = found.filter(|item| item.meta().uid == target.uid).cloned();
        found.ok_or_else(|| Outcome::Stale(format!("{} is gone", target.name)))
    }

    /// The object, for a request that is also pinned to this version.
    pub(super) fn stored_at(&self, target: &Target, version: &str) -> Result<Item, Outcome> {
        let item = self.stored(target)?;
        if item.target().version == version { Ok(item) } else { Err(changed(target)) }
    }

    pub(super) fn stored_pod(&self, target: &Target, pin: Option<&str>) -> Result<Arc<Pod>, Outcome> {
        let item = pin.map_or_else(|| self.stored(target), |version| self.stored_at(target, version))?;
        item.pod().cloned().ok_or_else(|| changed(target))
    }

    /// Stores a node, and lets the scheduler know.
    pub(super) fn put_node(&mut self, mut node: Node) {
        tell_readiness(&mut node, self.now.as_millisecond());
        let node = Arc::new(node);
        let has_opened = self.scheduler.update_node(&node);
        self.put(Item::Node(node.clone()));
        if has_opened {
            self.retry_pending_on(&node.meta.name);
        }
    }

    fn mark_node(&mut self, Marking { target, annotations, labels, taints }: &Marking) -> Served {
        let Item::Node(node) = self.stored_at(target, &target.version)? else { return Err(changed(target)) };
        let mut node = Arc::unwrap_or_clone(node);
        let was_recovering = is_recovering(&node);
        for (key, value) in annotations {
            set(&mut node.record.meta.annotations, key, value.clone());
        }
        for (key, value) in labels {
            set(&mut node.record.meta.labels, key, value.clone());
        }
        if let Some(taints) = taints {
            node.record.taints.clear();
            node.taints_added.clear();
            for Taint { key, value, effect, time_added } in taints {
                let (key, value, effect) = (key.clone(), value.clone(), effect.clone());
                node.taints_added
                    .extend(time_added.clone().map(|time| ((key.clone(), effect.clone()), time)));
                node.record.taints.push(wit::Taint { key, value, effect });
            }
        }
        // No event tells of the proof if the node is well at once.
        if !was_recovering && is_recovering(&node) {
            self.journal(Action::Proven, Subject::of(node.target()), String::new());
        }
        self.put_node(node);
        accepted(0)
    }

    fn cordon(&mut self, cordoning: &Cordoning) -> Served {
        let Cordoning { target, unschedulable, mark, exclude_from_load_balancers } = cordoning;
        let Item::Node(node) = self.stored_at(target, &target.version)? else { return Err(changed(target)) };
        let mut node = Node::clone(&node);
        let Meta { labels, annotations, .. } = &mut node.record.meta;
        set(annotations, Cordoned::KEY, mark.as_ref().map(Mark::encode));
        if let Some(exclude) = exclude_from_load_balancers {
            set(labels, EXCLUDE_FROM_LOAD_BALANCERS, exclude.then(|| marks::MANAGER.to_owned()));
        }
        if node.unschedulable != *unschedulable {
            node.record.unschedulable = *unschedulable;
            node.cordon_managers = Vec::from_iter(unschedulable.then(|| marks::MANAGER.to_owned()));
            let action = if *unschedulable { Action::Cordon } else { Action::Uncordon };
            self.journal(action, Subject::of(node.target()), String::new());
        }
        self.put_node(node);
        accepted(0)
    }

    fn set_conditions(&mut self, Conditions { target, drain_status, .. }: &Conditions) -> Served {
        let Item::Node(mut node) = self.stored(target)? else { return Err(changed(target)) };
        Arc::make_mut(&mut node).drain_status = Some(drain_status.clone());
        self.put(Item::Node(node));
        accepted(0)
    }

    /// The workload is read and compared by value, and the patch is pinned to what was read.
    fn scale(&mut self, Scaling { target, from, to, purpose }: &Scaling, step: &Step) -> Served {
        let Step::Resize { version } = step else {
            let workload = self.stored(target)?;
            let mark = Scaled::on(workload.meta());
            let is_as_decided = match purpose {
                ScalingPurpose::Surge(_) => !mark.is_some_and(|mark| mark.stands_on(&workload)),
                ScalingPurpose::Restore(expected) => mark == *expected,
                ScalingPurpose::Reap => true,
            };
            if !is_as_decided || workload.replicas() != Some(*from) {
                return Err(changed(target));
            }
            return Ok(Reply::Next(vec![Step::Resize { version: workload.target().version }]));
        };
        let mut workload = self.stored_at(target, version)?;
        let mark = if let ScalingPurpose::Surge(mark) = purpose { Some(mark) } else { None };
        let Meta { labels, annotations, .. } = workload.meta_mut();
        set(annotations, Scaled::KEY, mark.map(Mark::encode));
        set(labels, Scaled::KEY, mark.map(|_| "true".to_owned()));
        self.journal(Action::Scale, Subject::of_item(&workload), format!("from {from} to {to} replicas"));
        self.resize(workload, i64::from(*to) - i64::from(*from));
        accepted(0)
    }

    fn keep_finalizers(&mut self, target: &Target, kept: &[String]) -> Served {
        let mut item = self.stored_at(target, &target.version)?;
        item.meta_mut().finalizers = kept.to_vec();
        self.put(item.clone());
        let is_overdue =
            item.meta().termination.as_ref().is_some_and(|it| wit::time(it.deadline) <= self.now);
        match item {
            Item::Pod(pod) if is_overdue => self.stop(&pod),
            item if is_overdue && kept.is_empty() => self.changes.push((self.store.remove(&item), None)),
            _ => {}
        }
        accepted(0)
    }

    /// The request's own message is not stored. A rehearsal would take it for a change, and never find that
    /// nothing moves.
    fn ask_for_count(&mut self, target: &Target) -> Served {
        let Item::Budget(budget) = self.stored_at(target, &target.version)? else {
            return Err(changed(target));
        };
        self.recount_in_time(&budget);
        accepted(0)
    }
}

/// Makes the node's condition `Ready` say what `ready` does.
fn tell_readiness(node: &mut Node, now: i64) {
    let says_ready = node.conditions.iter().any(|each| each.type_ == "Ready" && each.status == "True");
    if says_ready == node.ready {
        return;
    }
    let (status, reason) =
        if node.ready { ("True", "KubeletReady") } else { ("Unknown", "NodeStatusUnknown") };
    node.record.ready_changed = Some(now);
    node.conditions.retain(|each| each.type_ != "Ready");
    node.conditions.push(wit::selection::Condition {
        type_: "Ready".to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        changed: Some(now),
    });
    node.conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
}

pub(super) fn changed(target: &Target) -> Outcome {
    Outcome::Stale(format!("{} {} has changed", target.kind.name, target.name))
}
