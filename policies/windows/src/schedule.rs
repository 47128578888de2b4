//! The windows and freezes of one pod or node, taken together.

use jiff::Timestamp;

use crate::calendar::{Period, Window, Zone};

pub struct Schedule<'a> {
    pub zone: &'a Zone,
    /// With none, only freezes keep it.
    pub windows: Vec<&'a Window>,
    /// Those that are not over, by name.
    pub freezes: Vec<(&'a str, Period)>,
}

impl<'a> Schedule<'a> {
    pub fn freeze_at(&self, time: Timestamp) -> Option<&(&'a str, Period)> {
        self.freezes.iter().find(|(_, period)| period.contains(&time))
    }

    /// The first moment from `time` on that is inside a window and outside every freeze.
    pub fn next_opening(&self, mut time: Timestamp) -> Timestamp {
        loop {
            let thaw = self.freeze_at(time).map(|(_, period)| period.end);
            let window = self.occurrences(time).map(|period| period.start).min();
            match thaw.max(window) {
                Some(later) if later > time => time = later,
                _ => return time,
            }
        }
    }

    /// When a schedule that is open at `time` may close. None if it never will.
    pub fn earliest_closing(&self, time: Timestamp) -> Option<Timestamp> {
        let window =
            self.occurrences(time).filter(|period| period.contains(&time)).map(|period| period.end).max();
        self.freezes.iter().map(|(_, period)| period.start).chain(window).min()
    }

    fn occurrences(&self, time: Timestamp) -> impl Iterator<Item = Period> {
        self.windows.iter().filter_map(move |window| window.current_or_next(time, self.zone))
    }
}
