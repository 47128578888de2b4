//! What a schedule says at one moment, of a pod or a node alike.

use std::fmt::Display;

use bailiff_guest::Reason;
use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::wording::time;

use crate::schedule::Schedule;

/// What an opening must leave before a deadline to be worth waiting for. `serve` starts a node this long before.
const TIME_TO_DRAIN: i64 = seconds(15 * 60);

pub struct Gate {
    pub is_open: bool,
    pub reason: Reason,
    pub until: Timestamp,
}

impl Gate {
    /// None if it is open for ever.
    pub fn at(
        schedule: &Schedule<'_>,
        now: Timestamp,
        deadline: Option<Timestamp>,
        subject: impl Display,
    ) -> Option<Self> {
        let moment =
            jiff::Timestamp::from_millisecond(now).expect("the time is within 9999 years of the epoch");
        let opens = schedule.next_opening(moment).as_millisecond();
        if opens == now {
            let until = schedule.earliest_closing(moment)?.as_millisecond();
            return Some(Self {
                is_open: true,
                reason: Reason::new("window-open", "its schedule lets it go"),
                until,
            });
        }
        if let Some(deadline) = deadline.filter(|&deadline| deadline < opens + TIME_TO_DRAIN) {
            let message =
                format!("{subject} must go by {}, which cannot wait for its schedule", time(deadline));
            return Some(Self {
                is_open: true,
                reason: Reason::new("deadline-first", message),
                until: opens,
            });
        }
        let (code, cause) = match schedule.freeze_at(moment) {
            Some((name, _)) => ("frozen", format!("under freeze {name}")),
            None => ("outside-window", "outside its maintenance windows".to_owned()),
        };
        let message = format!("{subject} is {cause}, and may go at {}", time(opens));
        Some(Self { is_open: false, reason: Reason::new(code, message), until: opens })
    }
}
