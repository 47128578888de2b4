//! Plays a scenario: the model, Bailiff's processes, the network between them, and everyone else.
//!
//! The command runs under faults, and again after each kill. Once the faults have stopped and nothing is on its
//! way, the closing commands run. A server instead has its requests taken off, and is then stopped.

mod feeds;
mod machines;
mod outsiders;
mod processes;
mod requests;
mod stages;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use feeds::FeedId;
use jiff::Timestamp;
use machines::{Running, Turn};
use processes::{Process, Role};
use requests::{Exchange, Fault};
use stages::Stage;

use super::Failure;
use super::dice::Dice;
use super::history::{Actor, Entry, Event, History, STALEST_LIST};
use super::scenario::{Disturbance, EPOCH, Interruption, LATE_NODE, Mishap, Scenario};
use crate::plan::doubts::Lean;
use crate::plan::model::Model;
use crate::plan::model::server::Reply;
use crate::view::{Item, Kind, Node, Pod, Update};
use crate::{Drain, Pick, Snapshot};

/// How long a case may go on after its faults have stopped. Several reservations may have to lapse in turn, at two
/// minutes each.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

/// More than a case takes that waits all that time.
const MAX_TICKS: u32 = 5000;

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
    Machine(Turn),
    /// An operator deletes the pod.
    Retire(Arc<Pod>),
    /// An operator makes the pod again.
    Recreate(Arc<Pod>),
    /// The case goes on to its next stage, if it can.
    Review,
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
    /// By the position at which each began.
    tasks: BTreeMap<usize, Running>,
    /// Those that have not struck yet, by the node's name.
    mishaps: BTreeMap<&'static str, Mishap>,
    /// The names of the nodes on which the user's check fails.
    failing_checks: BTreeSet<String>,
    stage: Stage,
    ticks: u32,
}

impl World<'_> {
    /// It fails if the case does not come to an end.
    pub fn play(scenario: &Scenario, dice: Dice, history: &mut History) -> Result<(), Failure> {
        let job = scenario.command.task.job().expect("no case is only an abort");
        let mut snapshot = Snapshot::only_for(job, &scenario.command.policies()).unwrap();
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
            tasks: BTreeMap::new(),
            mishaps: scenario.mishaps.clone(),
            failing_checks: BTreeSet::new(),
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
            Occurrence::Machine(turn) => self.take_turn(turn),
            Occurrence::Retire(pod) => self.model.delete_pod(&pod),
            Occurrence::Recreate(pod) => self.model.recreate_pod(&pod),
            Occurrence::Review => self.review(),
        }
        self.publish(Actor::Outsider);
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
