//! A roll of a large fleet, with no faults: what it costs for each node must not grow with the fleet.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, fmt};

use super::scenario::{self, EPOCH};
use super::setting;
use crate::engine::tasks::{Abilities, Order};
use crate::engine::{Effects, Engine};
use crate::plan::doubts::Lean;
use crate::plan::feeds::Feeds;
use crate::plan::model::Model;
use crate::view::marks::{Mark, Rolled};
use crate::view::{Item, Kind, LINGER};
use crate::{Conclusion, Job, Policies, Proof, Roll, Snapshot};

/// The size of the larger fleet. The smaller one has a tenth of that.
const SIZE: &str = "BAILIFF_SIMULATOR_FLEET";

/// What a request, or the news of a change, takes.
const LATENCY: Duration = Duration::from_millis(20);

const REBOOT: Duration = Duration::from_secs(2);

/// Several times what a node takes that goes alone.
const PATIENCE_FOR_EACH_NODE: Duration = Duration::from_secs(120);

/// The ends of a roll differ from its middle, and weigh more in a small fleet.
const TOLERANCE: f64 = 1.3;

/// What a whole roll took.
#[derive(Default)]
struct Costs {
    nodes: u64,
    /// In the engine's ticks, its policies included.
    time: Duration,
    ticks: u64,
    writes: u64,
    reads: u64,
    /// What those reads listed.
    objects: u64,
    fuel: u64,
}

struct Driver<'a> {
    engine: Engine,
    model: Model<'a>,
    feeds: Feeds,
    costs: Costs,
}

impl Costs {
    /// Reboots a fleet of this size, five nodes at a time.
    fn of_roll(nodes: u64) -> Self {
        let mut job = Roll::new(scenario::whole_pool(), Proof::Rebooted);
        job.drain.ignore_daemonsets = true;
        job.name = Some("kernel".to_owned());
        job.max_nodes = Some("5".parse().unwrap());

        let fuel = Arc::new(AtomicU64::new(0));
        let burnt = fuel.clone();
        let policies = Policies::standard().unwrap().observed_by(move |evaluation| {
            burnt.fetch_add(evaluation.costs.iter().map(|cost| cost.fuel).sum(), Ordering::Relaxed);
        });
        let mut snapshot = Snapshot::only_for(Job::Roll(&job), &policies).unwrap();
        scenario::fleet(nodes as usize).into_iter().try_for_each(|object| snapshot.add(object)).unwrap();

        let abilities = Abilities { has_action: true, has_check: false };
        let (by, runner) = ("user".to_owned(), "runner".to_owned());
        let mut driver = Driver {
            engine: Engine::roll(job.clone(), &policies, abilities, by, runner, EPOCH).unwrap(),
            model: Model::new(&snapshot, &job.drain, EPOCH, Lean::Likely, 0),
            feeds: Feeds::default(),
            costs: Self { nodes, ..Self::default() },
        };
        assert_eq!(driver.run(), Conclusion::Done);
        let stored = driver.model.store().all(&Kind::NODE).filter_map(Item::node);
        let rolled = stored.filter(|node| !node.unschedulable && Rolled::on(&node.meta).is_some());
        assert_eq!(rolled.count() as u64, nodes);
        Self { fuel: fuel.load(Ordering::Relaxed), ..driver.costs }
    }

    /// Those that are the same on any machine.
    fn for_each_node(&self) -> [(&'static str, f64); 5] {
        let Self { nodes, ticks, writes, reads, objects, fuel, .. } = *self;
        [("ticks", ticks), ("writes", writes), ("reads", reads), ("objects listed", objects), ("fuel", fuel)]
            .map(|(what, total)| (what, total as f64 / nodes as f64))
    }
}

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let milliseconds = self.time.as_secs_f64() * 1000.0 / self.nodes as f64;
        write!(f, "{} nodes, each for {milliseconds:.1} ms of ticking", self.nodes)?;
        self.for_each_node().iter().try_for_each(|(what, amount)| write!(f, ", {amount:.1} {what}"))
    }
}

impl Driver<'_> {
    fn run(&mut self) -> Conclusion {
        let limit = EPOCH + PATIENCE_FOR_EACH_NODE * self.costs.nodes as u32;
        loop {
            assert!(self.model.now < limit, "the roll of {} nodes does not end", self.costs.nodes);
            let began = Instant::now();
            let effects = self.engine.tick(self.model.now);
            self.costs.time += began.elapsed();
            self.costs.ticks += 1;
            if let Some(end) = effects.end {
                return end.unwrap().conclusion;
            }
            self.carry_out(effects);
        }
    }

    /// Runs the model until the engine has something to see, or has asked to be woken.
    fn carry_out(&mut self, effects: Effects) {
        let Self { engine, model, feeds, costs } = self;
        let unread = feeds.want(engine, effects.wants, model.now);
        let mut has_news = !(effects.writes.is_empty() && effects.orders.is_empty() && unread.is_empty());
        let wake = effects.wake.into_iter().chain(effects.retry).fold(model.now + LINGER, Ord::min);
        model.advance_to(model.now + LATENCY);
        for write in effects.writes {
            costs.writes += 1;
            for (ticket, outcome) in model.execute(write) {
                engine.record(ticket, outcome, model.now);
            }
        }
        for order in effects.orders {
            if let Order::Start(task) = order {
                model.reboot(&task.node.meta.name, REBOOT);
                engine.record_task(task.id, Ok(()));
            }
        }
        has_news |= feeds.deliver(engine, model);
        for query in unread {
            costs.reads += 1;
            costs.objects += model.store().answer(&query).map_or(0, |items| items.len() as u64);
            feeds.read(engine, model, query);
        }
        while !has_news && model.now < wake {
            model.advance_to(model.next_happening().map_or(wake, |time| time.min(wake)));
            has_news = feeds.deliver(engine, model);
        }
    }
}

#[test]
fn a_node_costs_no_more_in_a_larger_fleet() {
    let large = setting(SIZE, 120);
    let small = if env::var_os(SIZE).is_some() { large / 10 } else { 30 };
    let [small, large] = [small, large].map(Costs::of_roll);
    println!("\nrolled {small}\nrolled {large}");
    for ((what, few), (_, many)) in small.for_each_node().into_iter().zip(large.for_each_node()) {
        assert!(few > 0.0, "no {what} counted");
        assert!(
            many <= few * TOLERANCE,
            "{what} for each node: {few:.1} in the small fleet, {many:.1} in the large"
        );
    }
}
