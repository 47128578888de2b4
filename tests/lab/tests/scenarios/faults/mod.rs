//! Seeded drains under faults. `cargo xtask test faulted --cases 200` is the long run.
//!
//! A seed fixes the scene, the route, the faults and the write at which each strikes. The timing between
//! processes is the machine's, so a failure may need a few repeats.

mod plan;
mod run;
mod saboteur;
mod scene;

use std::cell::Cell;
use std::io::{self, Write};

use bailiff_lab::*;
use futures::future::join_all;
use futures::{StreamExt, stream};

use self::plan::{Plan, Trouble};
use self::run::{Record, drain};
use self::scene::Scene;

const DRAINS_AT_ONCE: usize = 6;
/// A restart is slow and hits everyone, so the drains that are due one share it.
const DRAINS_PER_RESTART: usize = 10;

#[tokio::test]
async fn faulted_drains_keep_budgets_spare_bystanders_and_finish() {
    let plans = seeds(Trouble::ALL.len() as u64).map(Plan::new);
    let (mut restarted, others): (Vec<_>, Vec<_>) = plans.partition(Plan::restarts_the_server);

    let lab = Lab::start().await;
    let cases = stream::iter(&others).map(|plan| drain_alone(&lab, plan));
    let mut records: Vec<_> = cases.buffer_unordered(DRAINS_AT_ONCE).collect().await;

    // The controllers back off for longer after each outage, up to a minute, so a lab has only one.
    let mut unspoilt = Some(lab);
    for plans in restarted.chunks_mut(DRAINS_PER_RESTART) {
        let lab = match unspoilt.take() {
            Some(lab) => lab,
            None => Lab::start().await,
        };
        Plan::share_a_restart(plans);
        records.extend(drain_across_a_restart(&lab, plans).await);
    }

    // Not `eprintln!`, whose output is shown only if the test fails.
    writeln!(io::stderr(), "{}", tally(&records)).expect("cannot print the tally");
    for trouble in others.iter().chain(&restarted).map(Plan::main_trouble) {
        assert!(struck(&records, trouble) > 0, "{trouble:?} was planned, but never struck");
    }
}

async fn drain_alone(lab: &Lab, plan: &Plan) -> Record {
    let scene = Scene::set(lab, plan).await;
    let witness = lab.witness().await;
    let record = drain(&scene, &Cell::new(false)).await;
    scene.judge(&witness.history().await, &record);
    scene.clear().await;
    record
}

async fn drain_across_a_restart(lab: &Lab, plans: &[Plan]) -> Vec<Record> {
    let scenes = join_all(plans.iter().map(|plan| Scene::set(lab, plan))).await;
    let witness = lab.witness().await;
    let server_was_killed = Cell::new(false);
    let revive = async {
        wait_until("a drain has had the API server killed", async || server_was_killed.get()).await;
        lab.start_api_server().await;
    };
    let drains = join_all(scenes.iter().map(|scene| drain(scene, &server_was_killed)));
    let (records, ()) = tokio::join!(drains, revive);

    let history = witness.history().await;
    for (scene, record) in scenes.iter().zip(&records) {
        scene.judge(&history, record);
    }
    records
}

/// How often `trouble` really met a drain.
fn struck(records: &[Record], trouble: Trouble) -> usize {
    records.iter().flat_map(|record| &record.struck).filter(|&&each| each == trouble).count()
}

fn tally(records: &[Record]) -> String {
    let faulted = records.iter().filter(|record| !record.struck.is_empty()).count();
    let faults = Trouble::ALL.map(|trouble| format!("{} {}", struck(records, trouble), trouble.plural()));
    let reruns: usize = records.iter().map(|record| record.runs.len() - 1).sum();
    let lapsed: usize = records.iter().map(|record| record.lapsed_units).sum();
    format!(
        "{} drains, {faulted} faulted: {}; {reruns} reruns; {lapsed} stranded budget units lapsed early",
        records.len(),
        faults.join(", "),
    )
}
