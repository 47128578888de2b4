//! A policy's own requests for drains, and the settings that such policies have in common.

use std::cmp::Reverse;
use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::{Ask, DrainRequest, Stage};
use crate::Reason;
use crate::objects::Timestamp;

impl Ask {
    /// An ask with priority 0 and no deadline. It stands for as long as the policy goes on making it.
    pub fn new(reason: Reason) -> Self {
        Self { reason, priority: 0, deadline: None, withheld: false }
    }

    /// Higher goes first.
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Wants the node empty by this time, if there is one, or by an earlier deadline that it has already.
    #[must_use]
    pub fn by(self, deadline: Option<Timestamp>) -> Self {
        Self { deadline: self.deadline.into_iter().chain(deadline).min(), ..self }
    }

    /// Has the host only report it.
    #[must_use]
    pub fn withholding(self) -> Self {
        Self { withheld: true, ..self }
    }

    /// The one that the host would follow: one that is not withheld, then the earliest deadline, then the highest
    /// priority, then the first.
    pub fn most_urgent(asks: impl IntoIterator<Item = Self>) -> Option<Self> {
        let order =
            |ask: &Self| (ask.withheld, ask.deadline.unwrap_or(Timestamp::MAX), Reverse(ask.priority));
        asks.into_iter().min_by_key(order)
    }
}

/// The ask that keeps a request as it stands.
impl From<&DrainRequest> for Ask {
    fn from(request: &DrainRequest) -> Self {
        Self::new(request.reason.clone()).with_priority(request.priority).by(request.deadline)
    }
}

/// A setting that says what becomes of a node when the cause of its drain has gone: `stay` or `return`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum WhenCleared {
    /// It stays out of service until it has had its action, or someone uncordons it.
    #[default]
    Stay,
    /// Its drain is called off.
    Return,
}

impl WhenCleared {
    /// Whether to go on asking for a node at this stage with no cause. Never before its turn has come, and never
    /// while it recovers, when an ask would keep it from being well.
    pub fn keeps(self, stage: &Stage) -> bool {
        self == Self::Stay && stage.is_out() && *stage != Stage::Recovering
    }
}

/// A setting that is a number of nodes, or a share of the fleet such as `25%`, which is the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub struct MaxNodes {
    amount: u32,
    is_percentage: bool,
}

impl MaxNodes {
    /// How many that is in a fleet of this [size](super::Fleet::size). A share is rounded up, so that a small
    /// fleet has room for one.
    pub fn of(self, size: u32) -> usize {
        let nodes =
            if self.is_percentage { size.saturating_mul(self.amount).div_ceil(100) } else { self.amount };
        nodes as usize
    }
}

impl Default for MaxNodes {
    fn default() -> Self {
        Self { amount: 25, is_percentage: true }
    }
}

impl TryFrom<Value> for MaxNodes {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let amount: Option<u32> = match value.as_str() {
            Some(text) => text
                .strip_suffix('%')
                .and_then(|share| share.parse::<u32>().ok())
                .filter(|&share| share <= 100),
            None => value.as_u64().and_then(|number| number.try_into().ok()),
        };
        let amount =
            amount.ok_or_else(|| format!("{value} is neither a whole number nor a share from 0% to 100%"))?;
        Ok(Self { amount, is_percentage: value.is_string() })
    }
}

/// As it is written in the settings.
impl fmt::Display for MaxNodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.amount, if self.is_percentage { "%" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_share_of_the_fleet_is_rounded_up() {
        let of = |setting: Value, size| MaxNodes::try_from(setting).unwrap().of(size);
        assert_eq!([of(json!("25%"), 8), of(json!("25%"), 9), of(json!("1%"), 3)], [2, 3, 1]);
        assert_eq!([of(json!(5), 3), of(json!("0%"), 3)], [5, 0]);
        for mistake in [json!("5"), json!("101%"), json!("%"), json!(-1), json!(1.5), json!(null)] {
            assert!(MaxNodes::try_from(mistake.clone()).is_err(), "{mistake}");
        }
    }

    #[test]
    fn a_deadline_beats_a_priority_and_any_ask_beats_one_that_is_withheld() {
        let ask = |code: &str| Ask::new(Reason::new(code, "it is sick"));
        let mut asks = vec![
            ask("withheld").by(Some(1)).withholding(),
            ask("plain"),
            ask("important").with_priority(9),
            ask("late").by(Some(3)),
            ask("soon").by(Some(2)).by(Some(4)),
        ];
        for code in ["soon", "late", "important", "plain", "withheld"] {
            assert_eq!(Ask::most_urgent(asks.clone()).unwrap().reason.code, code);
            asks.pop();
        }
    }
}
