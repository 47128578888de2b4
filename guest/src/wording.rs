//! Pieces of sentences, for reasons.

use std::fmt::Display;

use crate::objects::Timestamp;

/// `1 pod`, `2 pods`.
pub fn count(number: impl Into<i64>, noun: &str) -> String {
    match number.into() {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// `volume a`, `volumes a, b`.
pub fn named(noun: &str, names: impl IntoIterator<Item = impl Display>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    let plural = if names.len() == 1 { "" } else { "s" };
    format!("{noun}{plural} {}", names.join(", "))
}

/// A time in UTC, to the second.
pub fn time(time: Timestamp) -> impl Display {
    jiff::Timestamp::from_second(time.div_euclid(1000)).unwrap_or(jiff::Timestamp::MAX)
}
