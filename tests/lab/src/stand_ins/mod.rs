//! Small stand-ins for the operators and webhooks that answer a drain, and for what reboots machines.
//!
//! Each keeps to one namespace or pool, or to the nodes that it is asked about, so several cases can share a lab.

mod autoscaler;
mod budget_operator;
mod custom_controller;
mod datacenter;
mod disk_pressure;
mod finalizer_owner;
mod migrator;
mod recreator;
mod relabeller;
mod scope;

use std::{future, thread};

pub use self::datacenter::{Aftermath, Datacenter};
pub use self::migrator::Migration;
pub use self::recreator::Comeback;
use crate::task::Task;
use crate::webhook::Webhook;

/// An operator that is at work until this is dropped.
#[must_use = "the stand-in stops when this is dropped"]
pub struct StandIn {
    task: Task,
    _webhook: Option<Webhook>,
}

impl StandIn {
    fn spawn(webhook: Option<Webhook>, work: impl Future<Output = ()> + Send + 'static) -> Self {
        // The task outlasts its work, so only a panic ends it.
        let task = Task::spawn(async move {
            work.await;
            future::pending::<()>().await;
        });
        Self { task, _webhook: webhook }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        assert!(thread::panicking() || !self.task.has_ended(), "a stand-in has panicked");
    }
}
