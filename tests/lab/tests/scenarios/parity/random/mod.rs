//! The promise that a drain which kubectl finishes, Bailiff finishes too, with no more harm, unless
//! `docs/kubectl.md` names the difference. `cargo xtask parity --cases 200` is the long run.
//!
//! Each seed's cluster is built twice, and each tool drains one twin. A seed fixes the objects, their
//! places and the flags, but not the timing.

mod app;
mod case;
mod known;
mod outcome;
mod tally;
mod trial;
mod twin;

use std::cell::RefCell;
use std::io::{self, Write};

use bailiff_lab::*;
use futures::future::join_all;
use futures::{StreamExt, stream};

use self::case::Case;
use self::tally::Tally;
use self::trial::Trial;

const DEFAULT_CASES: u64 = 6;
/// A drain mostly waits, so many run at once. A new lab for each batch costs less than clearing the old one.
const CASES_PER_LAB: usize = 10;
const LABS_AT_ONCE: usize = 2;

// The kubelets and the stand-ins get threads of their own, so that they keep up while the cases are busy.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_kubectl_finishes_bailiff_finishes_with_no_more_harm() {
    known::assert_documented();
    let seeds: Vec<_> = seeds(DEFAULT_CASES).collect();
    let tally = RefCell::new(Tally::default());

    stream::iter(seeds.chunks(CASES_PER_LAB))
        .for_each_concurrent(LABS_AT_ONCE, |batch| run_batch(batch, &tally))
        .await;

    tally.borrow().assert_promise_kept();
}

async fn run_batch(seeds: &[u64], tally: &RefCell<Tally>) {
    let lab = Lab::start().await;
    // With a cold cache, every drain of the batch would compile the policies.
    lab.add_nodes(["idle"]).await;
    lab.bailiff("drain idle --dry-run=client").await.assert_success();

    let trials = join_all(seeds.iter().map(|&seed| Trial::run(&lab, Case::new(seed)))).await;

    let mut tally = tally.borrow_mut();
    for trial in trials {
        if trial.breaks_promise() {
            report(&trial.to_string());
        }
        tally.add(trial);
    }
    report(&tally.to_string());
}

/// Not `eprintln!`, whose output is shown only at the end, and only if the test fails.
fn report(text: &str) {
    writeln!(io::stderr(), "{text}").expect("cannot print a report");
}
