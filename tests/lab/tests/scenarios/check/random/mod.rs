//! Checks of seeded random clusters, each held against real drains. `cargo xtask test audits --cases 200` is the
//! long run. The clusters are those of `plan::random`.

mod cluster;
mod tally;
mod trial;

use bailiff_lab::*;
use futures::future::join_all;
use futures::{StreamExt, stream};

use self::tally::Tally;
use crate::plan::random::report;

const DEFAULT_CASES: u64 = 3;
/// A case mostly waits, so many run side by side. A check reads its whole lab, so they are spread over several.
const MAX_LABS: usize = 2;
const CASES_IN_A_LAB: usize = 3;
const CASES_BETWEEN_TALLIES: usize = 20;

// The kubelets get threads of their own, so that their delays hold while the cases are busy.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn audits_of_random_clusters_agree_with_real_drains() {
    let seeds: Vec<_> = seeds(DEFAULT_CASES).collect();
    let total = seeds.len();
    let labs = join_all((0..total.div_ceil(CASES_IN_A_LAB).min(MAX_LABS)).map(|_| Lab::start())).await;

    let trials = seeds.into_iter().zip(labs.iter().cycle()).map(|(seed, lab)| trial::run(lab, seed));
    let mut trials = stream::iter(trials).buffer_unordered(MAX_LABS * CASES_IN_A_LAB);
    let mut tally = Tally::default();
    while let Some(outcomes) = trials.next().await {
        tally.add(outcomes);
        if tally.cases == total || tally.cases.is_multiple_of(CASES_BETWEEN_TALLIES) {
            report(&tally.to_string());
        }
    }

    tally.assert_good_enough();
}
