//! Karpenter's `do-not-disrupt` annotation.

use bailiff_guest::eviction::Verdict;
use bailiff_guest::wording::time;
use bailiff_guest::{Candidate, Reason};

pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

pub fn hold(pod: Candidate<'_>) -> Option<Verdict> {
    let value = pod.meta.annotation(DO_NOT_DISRUPT)?;
    let hold = |term: &str| {
        let message = format!("{pod} is annotated {DO_NOT_DISRUPT}={value}{term}");
        Verdict::hold(
            Reason::new("do-not-disrupt", message).remedy("wait, or ask its owner to remove the annotation"),
        )
    };
    if value == "true" {
        return Some(hold(""));
    }
    let duration = milliseconds(value)?;
    // It counts from the pod's start, not the drain's.
    let Some(started) = pod.started else { return Some(hold(", and has not started yet")) };
    let end = started + duration;
    (pod.now() < end).then(|| hold(&format!(", which protects it until {}", time(end))).until(end))
}

pub fn ignored_value(pod: Candidate<'_>) -> Option<Reason> {
    let value = pod.meta.annotation(DO_NOT_DISRUPT)?;
    // Karpenter ignores "false" too, but its author has got what they meant.
    (!matches!(value, "true" | "false") && milliseconds(value).is_none()).then(|| {
        let message = format!("{pod} is annotated {DO_NOT_DISRUPT}={value}, which does not protect it");
        Reason::new("ignored-value", message).remedy("use true, or a duration such as 36h or 1h30m")
    })
}

/// A positive duration in exactly Go's syntax. A laxer parser would protect pods that Karpenter evicts.
fn milliseconds(text: &str) -> Option<i64> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    let mut nanoseconds = 0.0_f64;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let scale: f64 = match unit {
            "ns" => 1.0,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanoseconds += number.parse::<f64>().ok()? * scale;
        rest = tail;
    }
    (1.0..i64::MAX as f64).contains(&nanoseconds).then(|| (nanoseconds / 1e6).ceil() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_gos_and_positive() {
        assert_eq!(["1h30m", "1.5h", "+30m1h"].map(milliseconds), [Some(5_400_000); 3]);
        assert_eq!([".5s", "500000\u{b5}s"].map(milliseconds), [Some(500); 2]);
        for text in ["", "0", "0s", "-1h", "1d", "30", "h", ".s", "1h 30m", "1H", "1e3s", "3000000h"] {
            assert_eq!(milliseconds(text), None, "{text}");
        }
    }
}
