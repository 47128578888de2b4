//! What a roll has its driver run outside the cluster: a node's action and its health check.

use std::collections::HashMap;
use std::sync::Arc;

use crate::view::Node;

/// Which tasks the driver can run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub has_action: bool,
    pub has_check: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    Action,
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u64);

#[derive(Debug)]
pub struct Task {
    pub id: TaskId,
    pub errand: Errand,
    pub node: Arc<Node>,
    /// The roll's name.
    pub roll: String,
}

/// The driver also stops every task when the engine has ended.
#[derive(Debug)]
pub enum Order {
    Start(Task),
    /// It may have ended already.
    Stop(TaskId),
}

/// The error says how a task failed, as in "it exited with status 1".
pub type TaskResult = Result<(), String>;

#[derive(Default)]
pub struct Tasks {
    started: u64,
    /// None while it runs.
    results: HashMap<TaskId, Option<TaskResult>>,
    pub(super) orders: Vec<Order>,
}

impl Tasks {
    pub fn start(&mut self, errand: Errand, node: &Arc<Node>, roll: &str) -> TaskId {
        self.started += 1;
        let id = TaskId(self.started);
        self.results.insert(id, None);
        self.orders.push(Order::Start(Task { id, errand, node: node.clone(), roll: roll.to_owned() }));
        id
    }

    /// None while it runs.
    pub fn result(&self, id: TaskId) -> Option<&TaskResult> {
        self.results.get(&id)?.as_ref()
    }

    /// Stops it if it still runs, and forgets it.
    pub fn stop(&mut self, id: TaskId) {
        if self.results.remove(&id) == Some(None) {
            self.orders.push(Order::Stop(id));
        }
    }

    pub(super) fn record(&mut self, id: TaskId, result: TaskResult) {
        self.results.entry(id).and_modify(|known| *known = Some(result));
    }
}
