//! Runs the actions and health checks that the engine orders.

use std::any::Any;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::{AbortHandle, JoinSet};

use super::actions::{Actions, DrainedNode};
use super::input::Input;
use crate::engine::tasks::{Task, TaskId, TaskResult};

/// Dropping it stops them all.
pub struct Errands {
    actions: Actions,
    inputs: UnboundedSender<Input>,
    tasks: JoinSet<()>,
    running: HashMap<TaskId, AbortHandle>,
}

impl Errands {
    pub fn new(actions: Actions, inputs: UnboundedSender<Input>) -> Self {
        Self { actions, inputs, tasks: JoinSet::new(), running: HashMap::new() }
    }

    pub fn start(&mut self, Task { id, errand, node, roll }: Task) {
        while self.tasks.try_join_next().is_some() {}
        self.running.retain(|_, task| !task.is_finished());

        let (action, node) =
            (self.actions.get(errand), DrainedNode { node, roll, inputs: self.inputs.clone() });
        let task = self.tasks.spawn(async move {
            let work = async {
                let Some(action) = &action else { return Err("there is nothing to run".to_owned()) };
                action.start(&node).await.map_err(|error| error.to_string())
            };
            let result: TaskResult =
                AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| Err(explain(&*panic)));
            let _ = node.inputs.send(Input::TaskEnded(id, result));
        });
        self.running.insert(id, task);
    }

    pub fn stop(&mut self, id: TaskId) {
        if let Some(task) = self.running.remove(&id) {
            task.abort();
        }
    }

    /// Returns once each has been dropped, so that none outlives its job's report.
    pub async fn stop_all(&mut self) {
        self.tasks.shutdown().await;
    }
}

fn explain(panic: &(dyn Any + Send)) -> String {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    message.map_or_else(|| "it panicked".to_owned(), |message| format!("it panicked: {message}"))
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use serde_json::json;
    use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

    use super::super::actions::NodeAction;
    use super::*;
    use crate::engine::tasks::{Errand, Tasks};
    use crate::view::{Item, Kind};

    /// Does what its node is called.
    struct Obedient;

    impl NodeAction for Obedient {
        async fn run(&self, node: &DrainedNode) -> Result<(), Box<dyn Error + Send + Sync>> {
            node.print(node.roll());
            match node.name() {
                "panics" => panic!("no power"),
                "hangs" => std::future::pending().await,
                _ => Err("it refused".into()),
            }
        }
    }

    /// Returns once the action has printed its line.
    async fn start(name: &str) -> (Errands, TaskId, UnboundedReceiver<Input>) {
        let item = Item::from_json(&Kind::NODE, &json!({"metadata": {"name": name, "uid": name}})).unwrap();
        let (node, (sender, mut inputs)) = (item.node().unwrap().clone(), unbounded_channel());
        let id = Tasks::default().start(Errand::Action, &node, "kernel");
        let mut errands = Errands::new(Actions::default().with_action(Obedient), sender);
        errands.start(Task { id, errand: Errand::Action, node, roll: "kernel".to_owned() });
        assert!(
            matches!(inputs.recv().await, Some(Input::Printed(it)) if it.node == name && it.line == "kernel")
        );
        (errands, id, inputs)
    }

    #[tokio::test]
    async fn an_error_and_a_panic_both_fail_the_task() {
        for (name, expected) in [("refuses", "it refused"), ("panics", "it panicked: no power")] {
            let (_errands, _, mut inputs) = start(name).await;
            let ending = inputs.recv().await;
            assert!(matches!(ending, Some(Input::TaskEnded(_, Err(why))) if why == expected), "{name}");
        }
    }

    #[tokio::test]
    async fn a_task_that_is_stopped_is_dropped_and_has_no_result() {
        let (mut errands, id, mut inputs) = start("hangs").await;
        errands.stop(id);
        assert!(errands.tasks.join_next().await.unwrap().unwrap_err().is_cancelled());
        assert!(inputs.try_recv().is_err());
    }
}
