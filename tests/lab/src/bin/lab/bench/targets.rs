//! The speed targets, each judged wherever both of its sides were measured.

use clap::ValueEnum;

use super::contender::Contender;
use super::report::{Measure, Results};
use super::workload::Workload;

const FLOOR_FACTOR: f64 = 1.15;
const FLOOR_ALLOWANCE_SECONDS: f64 = 0.5;
const REQUESTS_PER_NODE: usize = 25;
const CROWD_TOLERANCE: f64 = 0.2;

/// Whether a target was met in one place, and the figures that say so.
type Verdict = (bool, String);
type Judge = fn(&Results, Workload, Contender) -> Option<Verdict>;

const ROUTES: &[Contender] = &[Contender::Api, Contender::Direct];
const HANDOVER: &[Contender] = &[Contender::Handover];

const TARGETS: [(&str, Judge, &[Contender]); 9] = [
    ("Within 1.15 times the floor plus 0.5 s", near_the_floor, ROUTES),
    ("No slower than the binary of `--beside`", no_slower, ROUTES),
    ("A handover is within 1.15 times its own floor plus 0.5 s", near_the_floor, HANDOVER),
    ("A handover loses no replica, in every run", no_replica_lost, HANDOVER),
    ("At most one write per pod plus 25 requests per node, in every run", few_requests, ROUTES),
    ("An empty node, start-up included, is no slower than with kubectl", quick_to_start, ROUTES),
    ("A one-node drain's peak memory is below kubectl's", small, ROUTES),
    ("10,000 pods on other nodes change the time by under 20%", time_ignores_the_crowd, ROUTES),
    ("10,000 pods on other nodes change the peak memory by under 20%", memory_ignores_the_crowd, ROUTES),
];

/// A Markdown list.
pub fn verdicts(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    for (target, judge, routes) in TARGETS {
        let mut items = Vec::new();
        // A first run ever is reported, but the targets are about everyday ones.
        for &workload in Workload::value_variants().iter().filter(|&&workload| workload != Workload::Cold) {
            for &route in routes {
                let Some((is_met, figures)) = judge(results, workload, route) else { continue };
                items.push(verdict(is_met, &format!("`{}`, {}: {figures}", workload.name(), route.title())));
            }
        }
        lines.extend(list(target, items, "not measured"));
    }
    lines
}

/// An item of a Markdown list.
pub fn verdict(is_met: bool, figures: &str) -> String {
    format!("- {}: {figures}", if is_met { "met" } else { "**MISSED**" })
}

/// A target with its verdicts under it, or with `otherwise` if there are none.
pub fn list(target: &str, items: Vec<String>, otherwise: &str) -> Vec<String> {
    let heading = if items.is_empty() { format!("- {target}: {otherwise}") } else { format!("- {target}") };
    std::iter::once(heading).chain(items.into_iter().map(|item| format!("  {item}"))).collect()
}

fn near_the_floor(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    let time = results.median(workload, route, Measure::Seconds)?;
    Some(near(results.floor(workload, route)?, time))
}

/// Whether a time is near enough to the floor's. Both are in seconds.
pub fn near(floor: f64, time: f64) -> Verdict {
    let limit = floor * FLOOR_FACTOR + FLOOR_ALLOWANCE_SECONDS;
    (time <= limit, against(Measure::Seconds, time, limit))
}

fn no_slower(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    let other = Contender::ALL.into_iter().find(|other| other.is_other() && other.chosen_as() == route)?;
    let time = results.median(workload, route, Measure::Seconds)?;
    let limit = results.median(workload, other, Measure::Seconds)?;
    Some((time <= limit, against(Measure::Seconds, time, limit)))
}

fn no_replica_lost(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    let fewest = results.spread(workload, route, Measure::FewestReady)?.least;
    let replicas = f64::from(workload.shape().replicas);
    Some((fewest >= replicas, against(Measure::FewestReady, fewest, replicas)))
}

fn few_requests(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    let most = results.spread(workload, route, Measure::Requests)?.most;
    let shape = workload.shape();
    let limit = (shape.pods() + REQUESTS_PER_NODE * shape.nodes) as f64;
    (route == Contender::Api).then(|| (most <= limit, against(Measure::Requests, most, limit)))
}

fn quick_to_start(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    let time = results.median(workload, route, Measure::Seconds)?;
    let limit = results.median(workload, Contender::Kubectl, Measure::Seconds)?;
    (workload == Workload::Empty).then(|| (time <= limit, against(Measure::Seconds, time, limit)))
}

fn small(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    let peak = results.median(workload, route, Measure::Mebibytes)?;
    let limit = results.median(workload, Contender::Kubectl, Measure::Mebibytes)?;
    (workload.shape().nodes == 1).then(|| (peak < limit, against(Measure::Mebibytes, peak, limit)))
}

fn time_ignores_the_crowd(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    ignores_the_crowd(results, route, Measure::Seconds).filter(|_| workload == Workload::Crowded)
}

fn memory_ignores_the_crowd(results: &Results, workload: Workload, route: Contender) -> Option<Verdict> {
    ignores_the_crowd(results, route, Measure::Mebibytes).filter(|_| workload == Workload::Crowded)
}

fn ignores_the_crowd(results: &Results, route: Contender, measure: Measure) -> Option<Verdict> {
    let alone = results.median(Workload::Plain, route, measure)?;
    let crowded = results.median(Workload::Crowded, route, measure)?;
    let change = crowded / alone - 1.0;
    let figures = format!("{}, {:+.0}%", against(measure, crowded, alone), change * 100.0);
    Some((change.abs() < CROWD_TOLERANCE, figures))
}

fn against(measure: Measure, value: f64, other: f64) -> String {
    format!("{} against {}", measure.show(value), measure.show(other))
}
