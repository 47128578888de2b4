//! What a YAML scalar means to kubectl, whose parser follows YAML 1.1 but reads numbers as Go does.

use anyhow::{Context, Result, bail};
use k8s_openapi::ByteString;
use serde_json::Value;

/// A scalar with neither quotes nor a tag.
pub fn plain(text: &str) -> Result<Value> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" | "-.inf"
        | "-.Inf" | "-.INF" => bail!("Kubernetes has no number {text}; put it in quotes if it is text"),
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// `tag` is None unless it is one of YAML's own, such as `int` for `!!int`.
pub fn tagged(tag: Option<&str>, text: &str) -> Result<Value> {
    match tag {
        Some("null" | "bool" | "int" | "float") => plain(text),
        Some("binary") => {
            let base64: String = text.split_whitespace().collect();
            let bytes: ByteString = serde_json::from_value(base64.into()).context("it is not base64")?;
            Ok(String::from_utf8_lossy(&bytes.0).into_owned().into())
        }
        _ => Ok(text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let may_be_number = match text.bytes().next()? {
        b'0'..=b'9' | b'+' | b'-' => true,
        b'.' => text.match_indices('_').all(|(at, _)| is_digit(at - 1) && is_digit(at + 1)),
        _ => false,
    };
    let bare = may_be_number.then(|| text.replace('_', ""))?;
    integer(&bare).or_else(|| float(&bare))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0_i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}

/// What overflows is text, so kubectl writes a commit hash such as `7e41234` without quotes.
fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    // Go writes `2.0` to JSON as `2`, which a field for an integer takes.
    let is_integer = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    Some(if is_integer { Value::from(number as i64) } else { Value::from(number) })
}
