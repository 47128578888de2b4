//! The simulator: the real engine and the shipped policies against the plan's model, on a virtual clock, with a
//! faulty network between them.
//!
//! A seed gives a [`Scenario`]. The [`World`] plays it and leaves a [`History`], which the [`checker`] judges.
//! [`fleet`] measures a large roll with no faults, and [`reviews`] plays the webhook's replicas.

mod checker;
mod dice;
mod fleet;
mod history;
mod reviews;
mod scenario;
mod tally;
mod world;

use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{env, thread};

use dice::Dice;
use history::History;
use scenario::Scenario;
use tally::Tally;
use world::World;

/// Seeds that once found faults. They are played too, unless a seed or a count is given.
const PAST_FINDS: [u64; 8] = [708, 1168, 1506, 1554, 1761, 5449, 6096, 6396];

/// A promise that was not kept.
#[derive(Debug)]
struct Failure {
    /// Such as `budget` or `no-end`.
    kind: &'static str,
    message: String,
}

/// One seed, played and judged.
struct Case {
    scenario: Scenario,
    history: History,
    failure: Option<Failure>,
}

impl Case {
    fn play(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        let (scenario, mut history) = (Scenario::draw(&mut dice), History::default());
        let played = catching(|| World::play(&scenario, dice, &mut history));
        // What the checker finds is often why a run never ended.
        let failure = catching(|| checker::check(&history, scenario.lags)).and(played).err();
        Self { scenario, history, failure }
    }

    fn timeline(&self) -> String {
        format!("{}\n{}", self.scenario, self.history)
    }
}

fn catching(work: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| (*text).to_owned());
        let message = text.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap_or_default();
        Err(Failure { kind: "panic", message })
    })
}

fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = env::var(name) else { return default };
    text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
}

/// Plays the cases on all cores.
fn play_all(first_seed: u64, cases: u64) -> Tally {
    let next = AtomicU64::new(0);
    let work = || {
        let mut tally = Tally::default();
        let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in places.take_while(|place| *place < cases).map(|place| first_seed.wrapping_add(place)) {
            tally.count(seed, Case::play(seed));
        }
        tally
    };
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).fold(Tally::default(), Tally::merge)
    })
}

#[test]
fn jobs_keep_their_promises_under_faults() {
    let names = ["BAILIFF_SIMULATOR_SEED", "BAILIFF_SIMULATOR_CASES"];
    let (first_seed, cases) = (setting(names[0], 1), setting(names[1], 300));
    let began = Instant::now();
    let mut tally = play_all(first_seed, cases);
    if names.iter().all(|name| env::var_os(name).is_none()) {
        for seed in PAST_FINDS {
            tally.count(seed, Case::play(seed));
        }
    }
    println!();
    if let Some(seed) = tally.failures.keys().next() {
        println!("cargo xtask simulate --seed {seed} --cases 1\n\n{}", Case::play(*seed).timeline());
    }
    for (seed, Failure { kind, message }) in &tally.failures {
        println!("seed {seed}: {kind}: {message}");
    }
    println!("simulated {tally} in {:.0} s", began.elapsed().as_secs_f64());
    assert!(tally.failures.is_empty(), "{} cases failed", tally.failures.len());
}

#[test]
fn one_seed_gives_one_history() {
    for seed in 1..=12 {
        let [first, second] = [(); 2].map(|()| Case::play(seed).timeline());
        let difference = first.lines().zip(second.lines()).find(|(first, second)| first != second);
        assert_eq!((difference, first.len()), (None, second.len()), "seed {seed}");
    }
}
