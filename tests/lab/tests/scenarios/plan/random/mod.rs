//! Plans of seeded random clusters, each held against a real drain of the same cluster.
//! `cargo xtask test forecasts --cases 200` is the long run.
//!
//! A seed fixes the objects and the flags, but not the scheduler's choice between equal nodes. So a cluster
//! on which the two disagree is saved as a snapshot.

mod app;
pub mod case;
pub mod drain;
pub mod stillness;
mod tally;
mod trial;

use std::cell::RefCell;
use std::io::{self, Write};

use bailiff_lab::*;
use futures::future::join_all;

use self::case::Case;
use self::tally::Tally;
use self::trial::Trial;

const DEFAULT_CASES: u64 = 6;
/// The drains are timed, so a lab has one case at a time. More labs than this would keep two cores so busy that
/// drains slow down.
const MAX_LABS: usize = 6;
const CASES_BETWEEN_TALLIES: usize = 20;

// The kubelets get threads of their own, so that their delays hold while the cases are busy.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn forecasts_of_random_clusters_agree_with_real_drains() {
    let seeds: Vec<_> = seeds(DEFAULT_CASES).collect();
    let total = seeds.len();
    let labs = join_all((0..total.div_ceil(2).min(MAX_LABS)).map(|_| Lab::start())).await;

    let queue = RefCell::new(seeds.into_iter());
    let next = || queue.borrow_mut().next();
    let tally = RefCell::new(Tally::default());
    let record = |trial: Trial| {
        let mut tally = tally.borrow_mut();
        tally.add(trial);
        if tally.cases() == total || tally.cases().is_multiple_of(CASES_BETWEEN_TALLIES) {
            report(&tally.to_string());
        }
    };
    let (next, record) = (&next, &record);
    join_all(labs.iter().map(|lab| async move {
        while let Some(seed) = next() {
            record(Trial::run(lab, &Case::new(seed)).await);
        }
    }))
    .await;

    tally.borrow().assert_good_enough();
}

/// Not `eprintln!`, whose output is shown only at the end, and only if the test fails.
pub fn report(text: &str) {
    writeln!(io::stderr(), "{text}").expect("cannot print a report");
}
