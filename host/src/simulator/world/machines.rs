//! Actions and checks, as commands or pods, and what they do to the machines.

use std::sync::Arc;
use std::time::Duration;

use super::{Occurrence, World};
use crate::engine::tasks::{Errand, Task, TaskId};
use crate::simulator::history::{Actor, Event, Origin, TaskEnd};
use crate::simulator::scenario::{Mishap, Symptom};
use crate::view::{Node, Pod};
use crate::{Maintenance, Proof};

/// By this long after its boot, a node has its DaemonSet pods and none of them is Ready yet.
const WARM_UP: Duration = Duration::from_millis(300);

/// An action or a check that has not ended.
#[derive(Clone)]
pub struct Running {
    run: usize,
    errand: Errand,
    node: Arc<Node>,
    carrier: Carrier,
    mishap: Mishap,
}

#[derive(Clone)]
enum Carrier {
    Command(TaskId),
    Pod(Arc<Pod>),
}

/// Something that is ahead of a machine.
pub enum Turn {
    /// The task that began at this position gets to its work.
    Work(usize),
    GoDown(Arc<Node>, Mishap),
    /// The node of this name is up again, or its replacement is.
    Return(String, Mishap),
    Crash(String),
    PassChecks(String),
}

impl<'a> World<'a> {
    pub(super) fn run_command(&mut self, task: Task, origin: Origin) {
        self.begin(task.errand, task.node, Carrier::Command(task.id), origin);
    }

    /// The pod of the node's action has just been stored.
    pub(super) fn run_pod(&mut self, node: &str, origin: Origin) {
        let (node, pod) = self.node(node).zip(self.model.action_on(node)).expect("the pod is on its node");
        self.begin(Errand::Action, node, Carrier::Pod(pod), origin);
    }

    fn begin(&mut self, errand: Errand, node: Arc<Node>, carrier: Carrier, origin: Origin) {
        let (began, run) = (self.history.position(), origin.run);
        self.record(Event::TaskBegan { errand, node: node.clone(), origin });
        let mishap =
            if errand == Errand::Action { self.mishaps.remove(node.meta.name.as_str()) } else { None };
        if let Some(mishap) = mishap {
            self.record(Event::Fault { run, what: format!("task #{began}: {mishap:?}") });
        }
        self.tasks
            .insert(began, Running { run, errand, node, carrier, mishap: mishap.unwrap_or(Mishap::None) });
        let delay = self.dice.millis(20..=if errand == Errand::Action { 1500 } else { 200 });
        self.after(delay, Occurrence::Machine(Turn::Work(began)));
    }

    /// One that has not got to its work never will.
    pub(super) fn stop_commands(&mut self, run: usize, is_meant: impl Fn(TaskId) -> bool) {
        let is_stopped =
            |task: &Running| task.run == run && matches!(task.carrier, Carrier::Command(id) if is_meant(id));
        let stopped: Vec<_> = self.tasks.extract_if(.., |_, task| is_stopped(task)).collect();
        for (began, _) in stopped {
            self.record(Event::TaskEnded { began, how: TaskEnd::Stopped });
        }
    }

    pub(super) fn take_turn(&mut self, turn: Turn) {
        match turn {
            Turn::Work(began) => self.work(began),
            Turn::GoDown(node, mishap) => self.go_down(&node, mishap),
            Turn::Return(name, mishap) => {
                let heir = self
                    .nodes()
                    .into_iter()
                    .find(|it| self.model.predecessor(&it.meta.name) == Some(name.as_str()));
                self.come_back(heir.as_ref().map_or(&name, |heir| &heir.meta.name), mishap);
            }
            // A node that is back in service has had all its mishaps.
            Turn::Crash(name) if self.node(&name).is_some_and(|node| node.unschedulable) => {
                self.model.reboot(&name, self.dice.millis(500..=3000));
            }
            Turn::Crash(_) => {}
            Turn::PassChecks(name) => {
                self.failing_checks.remove(&name);
            }
        }
    }

    fn work(&mut self, began: usize) {
        let Some(Running { errand, node, carrier, mishap, .. }) = self.tasks.get(&began).cloned() else {
            return;
        };
        if let Carrier::Pod(pod) = &carrier
            && self.model.store().current(&pod.meta).is_none_or(|pod| !pod.is_active())
        {
            return self.end_task(began, TaskEnd::Stopped);
        }
        let name = &node.meta.name;
        match mishap {
            _ if !self.is_up(&node) => self.end_task(began, TaskEnd::Failed),
            _ if errand == Errand::Check => {
                let how =
                    if self.failing_checks.contains(name) { TaskEnd::Failed } else { TaskEnd::Succeeded };
                self.end_task(began, how);
            }
            Mishap::Fails => self.end_task(began, TaskEnd::Failed),
            Mishap::Hangs => {}
            Mishap::CutOff => {
                self.go_down(&node, mishap);
                self.end_task(began, TaskEnd::Failed);
            }
            Mishap::Lingers => self.go_down(&node, mishap),
            _ if self.maintenance().until == Proof::Exit => {
                // The harm shows before the proof does, or the node would seem well for a moment.
                self.come_back(name, mishap);
                self.publish(Actor::Outsider);
                self.end_task(began, TaskEnd::Succeeded);
                if mishap == Mishap::StaysDown {
                    self.go_down(&node, mishap);
                }
            }
            // As `shutdown` does, it returns while the node still looks well.
            _ => {
                self.end_task(began, TaskEnd::Succeeded);
                let delay = self.dice.millis(0..=1500);
                self.after(delay, Occurrence::Machine(Turn::GoDown(node, mishap)));
            }
        }
    }

    fn end_task(&mut self, began: usize, how: TaskEnd) {
        let Some(Running { run, carrier, .. }) = self.tasks.remove(&began) else { return };
        self.record(Event::TaskEnded { began, how });
        let succeeds = how == TaskEnd::Succeeded;
        match carrier {
            Carrier::Pod(_) if how == TaskEnd::Stopped => {}
            Carrier::Pod(pod) => self.model.end_pod(&pod, succeeds),
            Carrier::Command(id) => {
                let Some(process) = self.processes.get_mut(&run) else { return };
                let result = if succeeds { Ok(()) } else { Err("it exited with status 1".to_owned()) };
                process.engine.record_task(id, result);
                self.wake(run);
            }
        }
    }

    fn go_down(&mut self, node: &Node, mishap: Mishap) {
        if !self.is_up(node) {
            return;
        }
        let name = &node.meta.name;
        let down = if mishap == Mishap::StaysDown { self.too_long() } else { self.dice.millis(500..=4000) };
        if self.maintenance().until == Proof::Replaced {
            self.model.replace_node(name, down);
        } else {
            self.model.reboot(name, down);
        }
        self.after(down + WARM_UP, Occurrence::Machine(Turn::Return(name.clone(), mishap)));
    }

    /// The action has cured the node's condition, and perhaps done it other harm.
    fn come_back(&mut self, node: &str, mishap: Mishap) {
        self.show_symptom(node, Symptom::Condition, false);
        let outage = if self.dice.chance(50) { Duration::from_secs(4) } else { self.too_long() };
        match mishap {
            Mishap::SickDaemons => self.model.fail_daemons(node, outage),
            Mishap::FailsCheck => {
                self.failing_checks.insert(node.to_owned());
                self.after(outage, Occurrence::Machine(Turn::PassChecks(node.to_owned())));
            }
            Mishap::Crashes => {
                let delay = self.dice.millis(1..=3000);
                self.after(delay, Occurrence::Machine(Turn::Crash(node.to_owned())));
            }
            _ => {}
        }
    }

    fn is_up(&self, node: &Node) -> bool {
        self.node(&node.meta.name).is_some_and(|stored| stored.meta.uid == node.meta.uid && stored.ready)
    }

    /// Longer than the job waits for a node.
    fn too_long(&self) -> Duration {
        self.maintenance().return_timeout + Duration::from_secs(10)
    }

    fn maintenance(&self) -> &'a Maintenance {
        self.scenario.command.task.maintenance().expect("only such a job has tasks")
    }
}
