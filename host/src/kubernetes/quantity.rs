//! Amounts of resources, such as `250m` and `1.5Gi`.

use std::collections::BTreeMap;

use serde_json::Value;

/// Thousandths of each resource's unit, by the resource's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources(pub BTreeMap<String, i64>);

impl Resources {
    /// The error is an amount that cannot be read.
    pub fn read(json: &Value) -> Result<Self, String> {
        let amounts = json.as_object().into_iter().flatten().map(|(name, amount)| {
            let text = amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
            Ok((name.clone(), thousandths(&text).ok_or_else(|| format!("{name}: {text:.40}"))?))
        });
        amounts.collect::<Result<_, String>>().map(Self)
    }

    pub fn of(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn merge(&mut self, other: &Self, combine: impl Fn(i64, i64) -> i64) {
        for (name, amount) in &other.0 {
            match self.0.get_mut(name) {
                Some(own) => *own = combine(*own, *amount),
                None => {
                    self.0.insert(name.clone(), combine(0, *amount));
                }
            }
        }
    }
}

/// An amount of this resource as people write it, rounded up.
pub fn written(resource: &str, thousandths: i64) -> String {
    let amount = thousandths.unsigned_abs();
    if matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-") {
        let mebibytes = amount.div_ceil(1000 << 20);
        if mebibytes.is_multiple_of(1024) {
            format!("{}Gi", mebibytes / 1024)
        } else {
            format!("{mebibytes}Mi")
        }
    } else if amount.is_multiple_of(1000) {
        (amount / 1000).to_string()
    } else {
        format!("{amount}m")
    }
}

/// Rounds up and saturates, as Kubernetes does. A resource cannot be negative.
fn thousandths(text: &str) -> Option<i64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, suffix) =
        text.split_at(text.find(|each| !matches!(each, '0'..='9' | '.')).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = [whole, fraction].concat().parse().ok()?;

    let place =
        |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix).map(|place| place as i64);
    let (twos, tens) = if let Some(place) = place(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        (10 * (place + 1), 0)
    } else if let Some(place) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        (0, 3 * (place - 3))
    } else {
        (0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())
    };
    let tens = tens + 3 - fraction.len() as i64;
    let scale = 10_u128.saturating_pow(tens.unsigned_abs().min(64) as u32);
    let digits = digits.saturating_mul(1 << twos);
    let amount = if tens < 0 { digits.div_ceil(scale) } else { digits.saturating_mul(scale) };
    Some(amount.try_into().unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_as_kubernetes_reads_it() {
        for (text, expected) in [
            ("2", 2000),
            ("250m", 250),
            ("+.5", 500),
            ("1.", 1000),
            ("1n", 1),
            ("1.5Ki", 1_536_000),
            ("129e6", 129_000_000_000),
            ("12E-1", 1200),
            ("1G", 1_000_000_000_000),
            ("0e999", 0),
            ("8Ei", i64::MAX),
        ] {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
        for bad in ["", ".", "m", "-1", "1K", "1 Gi", "1.2.3", "1e", "1e1.5", "1gi", "++1", "１"] {
            assert_eq!(thousandths(bad), None, "{bad}");
        }
    }

    #[test]
    fn an_amount_is_written_in_the_usual_unit_of_its_resource() {
        for (resource, given, expected) in [
            ("cpu", "0.25", "250m"),
            ("cpu", "2000m", "2"),
            ("memory", "2048Mi", "2Gi"),
            ("memory", "1M", "1Mi"),
            ("example.com/gpu", "1", "1"),
        ] {
            assert_eq!(written(resource, thousandths(given).unwrap()), expected);
        }
    }

    #[test]
    fn any_text_is_refused_or_agrees_with_floating_point() {
        let pieces = ["0", "1", "7", "999999999999", ".", "e", "E", "-", "+", "é", " ", "Gi", "m"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let (Some(amount), Ok(plain)) = (thousandths(&text), text.parse::<f64>()) {
                let expected = (plain * 1000.0).min(i64::MAX as f64);
                assert!((amount as f64 - expected).abs() <= 1.0 + expected * 1e-12, "{text}: {amount}");
            }
        }
    }
}
