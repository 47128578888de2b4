//! Windows and freezes as they are written, in wall-clock time, and the moments that they stand for.

use std::ops::Range;
use std::str::FromStr;

use bailiff_guest::Scope;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ToSpan};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub type Period = Range<Timestamp>;

/// Yesterday, today and two weeks: a change of the clocks can swallow one week's occurrence whole.
const DAYS_TO_SEARCH: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Window {
    #[serde(default, rename = "match")]
    pub scope: Scope,
    time_zone: Option<Zone>,
    #[serde(default = "Day::all")]
    pub days: Vec<Day>,
    #[serde(deserialize_with = "time_of_day")]
    start: Time,
    #[serde(deserialize_with = "time_of_day")]
    end: Time,
}

impl Window {
    /// The first occurrence that is not over at `time`.
    pub fn current_or_next(&self, time: Timestamp, default: &Zone) -> Option<Period> {
        let zone = self.time_zone.as_ref().unwrap_or(default);
        let yesterday = zone.0.to_datetime(time).date().saturating_sub(1.day());
        yesterday
            .series(1.day())
            .take(DAYS_TO_SEARCH)
            .filter(|&date| self.days.iter().any(|day| day.is_on(date)))
            .map(|date| self.starting_on(date, zone))
            .find(|period| period.end > time && !period.is_empty())
    }

    fn starting_on(&self, date: Date, zone: &Zone) -> Period {
        let last = if self.end > self.start { date } else { date.saturating_add(1.day()) };
        zone.reaches(date.to_datetime(self.start))..zone.reaches(last.to_datetime(self.end))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Freeze {
    pub name: String,
    #[serde(default, rename = "match")]
    pub scope: Scope,
    time_zone: Option<Zone>,
    #[serde(deserialize_with = "date_and_time")]
    start: DateTime,
    #[serde(deserialize_with = "date_and_time")]
    end: DateTime,
}

impl Freeze {
    pub fn period(&self, default: &Zone) -> Period {
        let zone = self.time_zone.as_ref().unwrap_or(default);
        zone.reaches(self.start)..zone.reaches(self.end)
    }
}

#[derive(Clone, Copy, Deserialize)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl Day {
    fn all() -> Vec<Self> {
        vec![Self::Mon, Self::Tue, Self::Wed, Self::Thu, Self::Fri, Self::Sat, Self::Sun]
    }

    fn is_on(self, date: Date) -> bool {
        date.weekday().to_monday_zero_offset() == self as i8
    }
}

/// A time zone from the database that is compiled in, since a policy can read no files.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Zone(TimeZone);

impl Zone {
    /// The first moment at which the zone's clocks show this time or a later one.
    fn reaches(&self, wall: DateTime) -> Timestamp {
        let candidates = self.0.to_ambiguous_timestamp(wall);
        let is_skipped = matches!(candidates.offset(), AmbiguousOffset::Gap { .. });
        match candidates.earlier() {
            Ok(before) if is_skipped => {
                self.0.following(before).next().map_or(before, |jump| jump.timestamp())
            }
            Ok(moment) => moment,
            // The last day of the year 9999, a usual way to write "for ever", is out of range.
            Err(_) => Timestamp::MAX,
        }
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let zone = TimeZoneDatabase::bundled().get(&name);
        zone.map(Self)
            .map_err(|_| format!("unknown time zone {name:?}, expected a name such as Europe/Berlin"))
    }
}

/// Refuses a date, which jiff would accept and ignore, so that a window meant for one day would open on all.
fn time_of_day<'de, D: Deserializer<'de>>(input: D) -> Result<Time, D::Error> {
    let text = String::deserialize(input)?;
    if text.parse::<Date>().is_ok() {
        return Err(D::Error::custom("a window repeats, so it takes no date; write a time such as 22:00"));
    }
    wall_clock(&text, &text)
}

fn date_and_time<'de, D: Deserializer<'de>>(input: D) -> Result<DateTime, D::Error> {
    let text = String::deserialize(input)?;
    wall_clock(&text, text.trim_start_matches(|next: char| next.is_ascii_digit() || next == '-'))
}

/// Refuses an offset or a zone, which jiff would accept and ignore.
fn wall_clock<T: FromStr<Err = jiff::Error>, E: Error>(text: &str, after_date: &str) -> Result<T, E> {
    if after_date.contains(['+', '-', 'Z', 'z', '[']) {
        return Err(E::custom("write the local time alone, and name its zone in timeZone"));
    }
    text.parse().map_err(E::custom)
}
