//! Tells a pod's own team, by an Event in its namespace, that the pod holds a drain up.

use std::collections::HashMap;

use jiff::Timestamp;

use super::conditions::LONG_WAIT;
use crate::engine::Tick;
use crate::engine::write::{Note, Severity};
use crate::view::{Kind, Target};
use crate::{Reason, State};

/// Since when each pod has been held, by UID. None once it has had its Event.
#[derive(Default)]
pub struct HeldPods(HashMap<String, Option<Timestamp>>);

impl HeldPods {
    pub fn tell(&mut self, tick: &mut Tick<'_>, node: &str) {
        let holds = |reason: &&Reason| {
            reason.code != "terminating" && (reason.policy.is_some() || reason.code.starts_with("budget-"))
        };
        let waiting =
            tick.board.pods_on(node).filter(|pod| matches!(pod.state, State::Waiting | State::Blocked));
        let untold = waiting.filter(|pod| self.0.get(&pod.object.uid) != Some(&None));
        let held: Vec<_> =
            untold.filter(|pod| pod.reason.as_ref().filter(holds).is_some()).cloned().collect();
        for pod in held {
            let since = self.0.entry(pod.object.uid.clone()).or_insert(Some(tick.now));
            let is_due =
                pod.state == State::Blocked || since.is_some_and(|since| tick.reached(since + LONG_WAIT));
            let Some(reason) = pod.reason.filter(|_| is_due && tick.may_write()) else { continue };
            *since = None;
            let target = Target::unknown(&Kind::POD, pod.object.namespace.as_deref(), &pod.object.name);
            let message = format!("The pod holds up the drain of node {node}: {reason}");
            let target = Target { uid: pod.object.uid, ..target };
            tick.note(Note { target, severity: Severity::Warning, reason: "EvictionHeld", message });
        }
    }
}
