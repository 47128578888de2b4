//! What the user is told of a roll as a whole.

use super::course::Course;
use crate::engine::Tick;
use crate::{Change, Conclusion, Reason, RollProgress};

const CUT_SHORT: [(Conclusion, &str, &str); 3] = [
    (Conclusion::TimedOut, "deadline", "the deadline came first"),
    (Conclusion::Interrupted, "interrupted", "the roll was interrupted"),
    (Conclusion::Failed, "roll-ended", "the roll had to end"),
];

/// Why a node ends with its job.
pub fn cut_short(why: Conclusion) -> Reason {
    let (_, code, message) = CUT_SHORT.into_iter().find(|(each, ..)| *each == why).unwrap_or(CUT_SHORT[2]);
    Reason::new(code, message)
}

/// Such a node has not failed: its action may be going on.
pub fn is_cut_short(reason: &Reason) -> bool {
    CUT_SHORT.iter().any(|(_, code, _)| reason.code == *code)
}

/// The counts that were last told.
#[derive(Default)]
pub struct Teller(Option<[usize; 4]>);

impl Teller {
    pub fn tell(&mut self, tick: &mut Tick<'_>, name: &str, course: &Course, width: usize) {
        let counts = [course.done, course.active.len(), course.waiting.len(), course.failed.len()];
        if self.0.replace(counts) == Some(counts) {
            return;
        }
        let [done, active, waiting, failed] = counts;
        let seconds_left = course.taken.0.checked_div(course.taken.1).map(|each| {
            let rests = course.active.iter().map(|node| {
                let spent = node.since.map(|since| tick.now.duration_since(since).unsigned_abs());
                each.saturating_sub(spent.unwrap_or_default())
            });
            let last = rests.clone().chain((waiting > 0).then_some(each)).max().unwrap_or_default();
            let work = rests.fold(each * waiting as u32, |sum, rest| sum + rest);
            (work / width as u32).max(last).as_secs_f64().round() as u64
        });
        let (name, placeholders) = (name.to_owned(), course.placeholders.clone());
        let progress = RollProgress { name, done, active, waiting, failed, seconds_left, placeholders };
        tick.board.tell(Change::Progress(progress));
    }
}
