//! Reports where each pod of a node stands, and counts those that keep it from being done.

use super::roots::Roots;
use super::survey::Survey;
use crate::DryRun;
use crate::engine::Tick;
use crate::engine::progress::{Mode, Progress};
use crate::event::{Reason, State, Subject};
use crate::wit::drain::Decision;

/// The pods that keep a node from being done.
#[derive(Default)]
pub struct Tally {
    /// Those of the current wave that may yet go.
    pub moving: usize,
    /// In a dry run: those that a real drain would wait for.
    pub waiting: usize,
    pub blocked: usize,
    pub failed: usize,
}

/// `progress` is that of the pods that are to be evicted.
pub fn report_pods(
    tick: &mut Tick<'_>,
    mode: &Mode,
    survey: &Survey,
    roots: &mut Roots,
    progress: Vec<Progress>,
) -> Tally {
    let wave = survey.wave().unwrap_or_default();
    let is_dry_run = mode.dry_run != DryRun::None;
    let mut progress = progress.into_iter();
    let mut tally = Tally::default();
    for each in survey.pods() {
        tick.board.warn_all(each.warnings());
        let is_due = is_dry_run || each.ruling.wave == wave;
        let progress = each.ruled.and_then(|_| progress.next());
        let has_settled = is_dry_run && !matches!(progress, Some(Progress::Queued | Progress::Trying(_)));
        let (state, reason) = match (each.decision(), progress) {
            (Decision::Leave, _) => (State::Left, Some(each.reason())),
            (Decision::Block, _) => (State::Blocked, Some(each.reason())),
            (Decision::Wait, _) | (Decision::Evict, None) => (State::Waiting, Some(each.reason())),
            (_, Some(Progress::Going)) if is_dry_run => (mode.removed(), None),
            (_, Some(Progress::Waiting(reason))) if mode.dry_run == DryRun::Server => {
                (State::Blocked, Some(reason))
            }
            (_, Some(Progress::Going | Progress::Queued)) if each.pod.is_terminating() => {
                (State::Terminating, Some(each.reason()))
            }
            (_, Some(Progress::Going)) => mode.describe(Progress::Trying(None)),
            (_, Some(_)) if !is_due => {
                let message =
                    format!("it is in wave {}, which starts when wave {wave} is gone", each.ruling.wave);
                (State::Waiting, Some(Reason::new("later-wave", message)))
            }
            (_, Some(progress)) => mode.describe(progress),
        };
        match state {
            State::Failed => tally.failed += 1,
            State::Blocked => tally.blocked += 1,
            State::Waiting if has_settled => tally.waiting += 1,
            _ if is_due && !has_settled && state != State::Left => tally.moving += 1,
            _ => {}
        }
        let reason = match (reason, each.ruled) {
            (Some(wait), Some(ruled)) if state == State::Waiting => Some(roots.follow(tick, ruled, wait)),
            (reason, _) => reason,
        };
        tick.report(Subject::of_pod(each.pod), state, reason);
    }
    tally
}

pub fn pods(number: usize) -> String {
    if number == 1 { "1 pod".to_owned() } else { format!("{number} pods") }
}

pub fn blocked_by(number: usize) -> String {
    format!("{} block{} it", pods(number), if number == 1 { "s" } else { "" })
}
