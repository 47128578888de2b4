//! Plays a scenario: the model, Bailiff's processes, the network between them, and everyone else.
//!
//! The command runs under faults, and again after each kill. Once the faults have stopped and nothing is on its
//! way, it runs a last time. A server instead has its requests taken off, and is then stopped.

mod feeds;
mod outsiders;
mod processes;
mod requests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use feeds::FeedId;
use jiff::Timestamp;
use processes::{Process, Role};
use requests::{Exchange, Fault};

use super::Failure;
use super::dice::Dice;
use super::history::{Actor, Entry, Event, History, STALEST_LIST};
use super::scenario::{Disturbance, EPOCH, Interruption, LATE_NODE, Scenario, Task};
use crate::plan::doubts::Lean;
use crate::plan::model::Model;
use crate::plan::model::server::Reply;
use crate::view::marks::{Cordoned, DRAIN_REQUEST, Mark, Phase};
use crate::view::{Item, Kind, Node, Pod, Update};
use crate::{Drain, Pick, Snapshot};

/// How long a case may go on after its faults have stopped. Several reservations may have to lapse in turn, at two
/// minutes each.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

/// More than a case takes that waits all that time.
const MAX_TICKS: u32 = 5000;

const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

enum Occurrence {
    Start(Role),
    Tick {
        run: usize,
    },
    /// The server answers a list that began at `begun`, as things were this long ago.
    List {
        feed: FeedId,
        begun: Timestamp,
        age: Duration,
    },
    /// An update reaches its engine, which then sees the feed as it was at this position.
    Deliver {
        feed: FeedId,
        update: Update,
        position: usize,
    },
    /// A request reaches the server.
    Arrive(Exchange, Option<Fault>),
    /// What became of it reaches the client.
    Hear(Exchange, Reply),
    Disturb(Disturbance),
    /// An operator deletes the pod.
    Retire(Arc<Pod>),
    /// An operator makes the pod again.
    Recreate(Arc<Pod>),
    /// The case goes on to its next stage, if it can.
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    First,
    /// A server's requests have been taken off.
    CallingOff,
    Last,
    Over,
}

pub struct World<'a> {
    scenario: &'a Scenario,
    history: &'a mut History,
    model: Model<'a>,
    dice: Dice,
    /// In order of time, then of entry.
    agenda: BTreeMap<(Timestamp, u64), Occurrence>,
    /// Numbers the agenda, feeds and new nodes.
    counter: u64,
    /// Those that are alive, by run.
    processes: BTreeMap<usize, Process>,
    runs_started: usize,
    /// Those that no run has been given yet.
    interruptions: std::slice::Iter<'a, Interruption>,
    stage: Stage,
    ticks: u32,
}

impl World<'_> {
    /// It fails if the case does not come to an end.
    pub fn play(scenario: &Scenario, dice: Dice, history: &mut History) -> Result<(), Failure> {
        let mut snapshot =
            Snapshot::only_for(scenario.command.task.job(), &scenario.command.policies()).unwrap();
        scenario.cluster.objects().into_iter().try_for_each(|object| snapshot.add(object)).unwrap();
        // The model follows the budgets of the pods that its job is about, and here that must be all.
        let everything = Drain::new(Pick::Selector(String::new()));
        let mut world = World {
            scenario,
            history,
            model: Model::new(&snapshot, &everything, EPOCH, Lean::Likely, 0),
            dice,
            agenda: BTreeMap::new(),
            counter: 0,
            processes: BTreeMap::new(),
            runs_started: 0,
            interruptions: scenario.interruptions.iter(),
            stage: Stage::First,
            ticks: 0,
        };
        world.set_up();
        world.run()
    }

    fn set_up(&mut self) {
        let scenario = self.scenario;
        self.model.lags = scenario.lags;
        if let Some(node) = self.node(LATE_NODE) {
            self.model.delete_node(&node);
        }
        self.model.changes.clear();
        let store = self.model.store();
        self.history.objects = store.kinds().flat_map(|kind| store.all(kind)).cloned().collect();

        for &(at, disturbance) in &scenario.disturbances {
            self.after(at, Occurrence::Disturb(disturbance));
        }
        self.after(STALEST_LIST, Occurrence::Start(Role::Main));
        if let Some((at, _)) = scenario.rival {
            self.after(at, Occurrence::Start(Role::Rival));
        }
        self.after(scenario.weather.calm, Occurrence::Review);
    }

    fn run(&mut self) -> Result<(), Failure> {
        while self.stage != Stage::Over {
            if self.ticks > MAX_TICKS {
                return Err(Failure {
                    kind: "spin",
                    message: format!("it has taken over {MAX_TICKS} ticks"),
                });
            }
            if self.model.now > EPOCH + self.scenario.weather.calm + PATIENCE {
                let (stage, runs) = (self.stage, Vec::from_iter(self.processes.keys()));
                let message =
                    format!("runs {runs:?} go on in stage {stage:?}, {PATIENCE:?} after the last fault");
                return Err(Failure { kind: "no-end", message });
            }
            let next = self.agenda.first_entry().expect("a review is always ahead");
            let (due, _) = *next.key();
            if let Some(time) = self.model.next_happening().filter(|time| *time <= due) {
                self.model.advance_to(time);
                self.publish(Actor::Cluster);
            } else {
                let occurrence = next.remove();
                self.model.advance_to(due);
                self.occur(occurrence);
            }
        }
        self.record(Event::Over);
        Ok(())
    }

    fn occur(&mut self, occurrence: Occurrence) {
        match occurrence {
            Occurrence::Start(role) => self.start(role),
            Occurrence::Tick { run } => self.tick(run),
            Occurrence::List { feed, begun, age } => self.answer_list(&feed, begun, age),
            Occurrence::Deliver { feed, update, position } => self.deliver(&feed, update, position),
            Occurrence::Arrive(exchange, fault) => self.arrive(exchange, fault),
            Occurrence::Hear(exchange, reply) => self.hear(&exchange, reply),
            Occurrence::Disturb(disturbance) => self.disturb(disturbance),
            Occurrence::Retire(pod) => self.model.delete_pod(&pod),
            Occurrence::Recreate(pod) => self.model.recreate_pod(&pod),
            Occurrence::Review => self.review(),
        }
        self.publish(Actor::Outsider);
    }

    fn review(&mut self) {
        let is_quiet = self.agenda.values().all(|ahead| matches!(ahead, Occurrence::Tick { .. }));
        self.after(REVIEW_INTERVAL, Occurrence::Review);
        if !is_quiet {
            return;
        }
        match self.stage {
            Stage::First
                if self.is_serving() && self.processes.len() == 1 && self.has_answered_requests() =>
            {
                for node in self.nodes().iter().filter(|node| node.meta.annotation(DRAIN_REQUEST).is_some()) {
                    self.model.annotate_node(node, DRAIN_REQUEST, None);
                }
                self.stage = Stage::CallingOff;
            }
            Stage::First if self.processes.is_empty() && !self.has_pods_in_motion() => {
                self.stage = Stage::Last;
                self.start(Role::Last);
            }
            Stage::CallingOff if self.nodes().iter().all(|node| is_called_off(node)) => {
                self.stage = Stage::Last;
                for run in Vec::from_iter(self.processes.keys().copied()) {
                    self.cancel(run);
                }
            }
            Stage::Last if self.processes.is_empty() => self.stage = Stage::Over,
            _ => {}
        }
    }

    /// A drain may rightly be blocked by one, such as a pod that has lost its controller on its way out.
    fn has_pods_in_motion(&self) -> bool {
        let mut pods = self.model.store().all(&Kind::POD).filter_map(Item::pod);
        pods.any(|pod| pod.is_terminating() || pod.node_name.is_none())
    }

    fn is_serving(&self) -> bool {
        matches!(self.scenario.command.task, Task::Serve(_))
    }

    /// Whether each requested node has got as far as it can be expected to.
    fn has_answered_requests(&self) -> bool {
        let has_timeout = self.scenario.command.task.drain().is_some_and(|job| job.timeout.is_some());
        let is_answered = |node: &Arc<Node>| match node.drain_status.as_ref().map(|status| status.phase) {
            Some(Phase::Drained | Phase::Uncordoned) => true,
            Some(Phase::TimedOut) => has_timeout,
            Some(Phase::Blocked | Phase::Failed) => !self.scenario.is_drainable(),
            _ => false,
        };
        self.nodes().iter().filter(|node| node.meta.annotation(DRAIN_REQUEST).is_some()).all(is_answered)
    }

    /// Takes the model's changes into the history, and has the watches and the operators see them.
    fn publish(&mut self, by: Actor) {
        for (before, after) in std::mem::take(&mut self.model.changes) {
            if let (Some(Item::Pod(pod)), None) = (&before, &after) {
                self.notice_gone(pod);
            }
            let position = self.history.position();
            self.record(Event::Changed { by, before, after });
            self.broadcast(position);
        }
    }

    fn record(&mut self, event: Event) {
        self.history.entries.push(Entry { at: self.model.now, event });
    }

    fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn at(&mut self, time: Timestamp, occurrence: Occurrence) {
        let place = (time, self.count());
        self.agenda.insert(place, occurrence);
    }

    fn after(&mut self, delay: Duration, occurrence: Occurrence) {
        self.at(self.model.now + delay, occurrence);
    }

    fn is_calm(&self) -> bool {
        self.model.now >= EPOCH + self.scenario.weather.calm
    }

    /// Whether a fault that is this likely happens now.
    fn strikes(&mut self, percent: u32) -> bool {
        !self.is_calm() && self.dice.chance(percent)
    }

    /// What a message takes on a sound network.
    fn latency(&mut self) -> Duration {
        self.dice.millis(1..=12)
    }

    fn nodes(&self) -> Vec<Arc<Node>> {
        self.model.store().all(&Kind::NODE).filter_map(Item::node).cloned().collect()
    }

    fn node(&self, name: &str) -> Option<Arc<Node>> {
        self.model.store().get(&Kind::NODE, "", name).and_then(Item::node).cloned()
    }
}

fn is_called_off(node: &Node) -> bool {
    Cordoned::on(&node.meta).is_none_or(|mark| mark.command != "serve")
        && node.drain_status.as_ref().is_none_or(|status| status.phase == Phase::CalledOff)
}
