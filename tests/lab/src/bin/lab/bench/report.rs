//! The samples, summed up as Markdown tables.

use std::collections::BTreeMap;
use std::{fs, thread};

use super::contender::{Contender, Sample};
use super::workload::Workload;

/// What a table has a column for.
#[derive(Clone, Copy)]
pub enum Measure {
    Seconds,
    FewestReady,
    Requests,
    Writes,
    Mebibytes,
}

impl Measure {
    fn of(self, sample: &Sample) -> Option<f64> {
        match self {
            Self::Seconds => Some(sample.time.as_secs_f64()),
            Self::FewestReady => sample.fewest_ready.map(|pods| pods as f64),
            Self::Requests => Some(sample.requests as f64),
            Self::Writes => Some(sample.writes as f64),
            Self::Mebibytes => sample.peak_kib.map(|kib| kib as f64 / 1024.0),
        }
    }

    /// `value` with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value < 1.0 => format!("{:.1} ms", value * 1000.0),
            Self::Seconds => format!("{value:.2} s"),
            Self::FewestReady | Self::Requests | Self::Writes => value.to_string(),
            Self::Mebibytes => format!("{value:.1} MiB"),
        }
    }
}

pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    /// None if there are no values.
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let (least, most) = (*values.first()?, *values.last()?);
        let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        Some(Self { median, least, most })
    }

    pub fn show(&self, measure: Measure) -> String {
        self.show_as(|value| measure.show(value))
    }

    pub fn show_as(&self, show: impl Fn(f64) -> String) -> String {
        let [median, least, most] = [self.median, self.least, self.most].map(show);
        if least == most { median } else { format!("{median} ({least} to {most})") }
    }
}

#[derive(Default)]
pub struct Results(BTreeMap<(Workload, Contender), Vec<Sample>>);

impl Results {
    pub fn add(&mut self, workload: Workload, contender: Contender, sample: Sample) {
        self.0.entry((workload, contender)).or_default().push(sample);
    }

    /// None if it was not measured.
    pub fn spread(&self, workload: Workload, contender: Contender, measure: Measure) -> Option<Spread> {
        let samples = self.0.get(&(workload, contender))?;
        Spread::of(samples.iter().filter_map(|sample| measure.of(sample)))
    }

    pub fn median(&self, workload: Workload, contender: Contender, measure: Measure) -> Option<f64> {
        self.spread(workload, contender, measure).map(|spread| spread.median)
    }

    /// The median in seconds of the faster pace of the contender's floor.
    pub fn floor(&self, workload: Workload, contender: Contender) -> Option<f64> {
        let paces = contender.floors();
        paces.into_iter().filter_map(|pace| self.median(workload, pace, Measure::Seconds)).reduce(f64::min)
    }

    pub fn table(&self, workload: Workload) -> String {
        let mut lines = vec![
            "| Contender | Runs | Time | Fewest Ready | Against the floor | Requests | Writes | Peak memory |".to_owned(),
            "|---|--:|--:|--:|--:|--:|--:|--:|".to_owned(),
        ];
        lines.extend(Contender::ALL.into_iter().filter_map(|contender| self.row(workload, contender)));
        lines.join("\n")
    }

    fn row(&self, workload: Workload, contender: Contender) -> Option<String> {
        let runs = self.0.get(&(workload, contender))?.len();
        let time = self.median(workload, contender, Measure::Seconds)?;
        let cell = |measure: Measure| {
            self.spread(workload, contender, measure).map(|spread| spread.show(measure)).unwrap_or_default()
        };
        let cells = [
            contender.title().to_owned(),
            runs.to_string(),
            cell(Measure::Seconds),
            cell(Measure::FewestReady),
            self.floor(workload, contender).map(|floor| format!("{:.2}×", time / floor)).unwrap_or_default(),
            cell(Measure::Requests),
            cell(Measure::Writes),
            cell(Measure::Mebibytes),
        ];
        Some(format!("| {} |", cells.join(" | ")))
    }
}

pub fn preamble() -> String {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let model = model.map_or("an unknown processor", |(_, model)| model.trim());
    format!(
        "Medians, with the least and the most in brackets, on {cores} cores of {model}, which the control plane \
         shares.\nPods take 1 s to start and 1 s to stop unless stated. Requests include writes. The floor has \
         connected, listed and begun to watch before its clock and its count start."
    )
}
