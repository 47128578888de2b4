//! `quantity()`, as in Kubernetes' own CEL library.

use std::any::Any;

use cel::common::types::{CelBool, CelDouble, CelInt, CelString, Kind, Type};
use cel::common::value::{StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};

const NANOS: i128 = 1_000_000_000;

static TYPE: Type = Type::simple_type(Kind::Opaque, "kubernetes.Quantity");

/// An amount in billionths, which is as fine as Kubernetes counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Quantity(i128);

impl Quantity {
    /// None if it is malformed, or beyond about 10^29.
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|next: char| next.is_ascii_digit() || next == '.');
        let number = unsigned.strip_suffix(suffix)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (twos, tens) = powers(suffix)?;

        let digits = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(1 << twos)?;
        let tens = tens.checked_add(9 - i32::try_from(fraction.len()).ok()?)?;
        let scale = 10_u128.saturating_pow(tens.unsigned_abs());
        // Kubernetes rounds away from zero, so that whoever asks for a little gets some.
        let nanos = if tens < 0 { digits.div_ceil(scale) } else { digits.checked_mul(scale)? };
        let nanos = i128::try_from(nanos).ok()?;
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }

    fn whole(number: &CelInt) -> Self {
        Self(i128::from(*number.inner()) * NANOS)
    }

    fn integer(self) -> Option<i64> {
        i64::try_from(self.0 / NANOS).ok().filter(|_| self.0 % NANOS == 0)
    }
}

/// The powers of two and of ten that a suffix stands for.
fn powers(suffix: &str) -> Option<(usize, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip((10..).step_by(10));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip((-9..).step_by(3));
    let mut named =
        binary.map(|(name, twos)| (name, twos, 0)).chain(decimal.map(|(name, tens)| (name, 0, tens)));
    match named.find(|(name, ..)| *name == suffix) {
        Some((_, twos, tens)) => Some((twos, tens)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

impl Val for Quantity {
    fn get_type(&self) -> &Type {
        &TYPE
    }

    fn cel_type() -> &'static Type {
        &TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other.downcast_ref::<Self>() == Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(*self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Quantity {}

/// Each function gets its name in camel case.
pub fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn quantity: (CelString) -> Result<Quantity>)?;
    add_overload!(env, fn is_quantity: (CelString) -> CelBool)?;
    add_member_overload!(env, fn is_greater_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (Quantity, Quantity) -> CelBool)?;
    add_member_overload!(env, fn compare_to: (Quantity, Quantity) -> CelInt)?;
    add_member_overload!(env, fn sign: (Quantity) -> CelInt)?;
    add_member_overload!(env, fn is_integer: (Quantity) -> CelBool)?;
    add_member_overload!(env, fn as_integer: (Quantity) -> Result<CelInt>)?;
    add_member_overload!(env, fn as_approximate_float: (Quantity) -> CelDouble)?;
    add_member_overload!(env, fn add: (Quantity, Quantity) -> Result<Quantity>)?;
    add_member_overload!(env, fn add_int: (Quantity, CelInt) -> Result<Quantity>, name = "add")?;
    add_member_overload!(env, fn sub: (Quantity, Quantity) -> Result<Quantity>)?;
    add_member_overload!(env, fn sub_int: (Quantity, CelInt) -> Result<Quantity>, name = "sub")?;
    Ok(())
}

fn quantity(text: &CelString<'_>) -> Result<Quantity, ExecutionError> {
    Quantity::parse(text.inner()).ok_or_else(|| {
        let why = format!("'{:.40}' is not a quantity such as 500m or 2Gi", text.inner());
        ExecutionError::function_error("quantity", why)
    })
}

fn is_quantity(text: &CelString<'_>) -> CelBool {
    Quantity::parse(text.inner()).is_some().into()
}

fn is_greater_than(this: &Quantity, other: &Quantity) -> CelBool {
    (this > other).into()
}

fn is_less_than(this: &Quantity, other: &Quantity) -> CelBool {
    (this < other).into()
}

fn compare_to(this: &Quantity, other: &Quantity) -> CelInt {
    (this.cmp(other) as i64).into()
}

fn sign(this: &Quantity) -> CelInt {
    compare_to(this, &Quantity(0))
}

fn is_integer(this: &Quantity) -> CelBool {
    this.integer().is_some().into()
}

fn as_integer(this: &Quantity) -> Result<CelInt, ExecutionError> {
    let why = "it has a fraction or is too large; asApproximateFloat takes any quantity";
    this.integer().map(CelInt::from).ok_or_else(|| ExecutionError::function_error("asInteger", why))
}

fn as_approximate_float(this: &Quantity) -> CelDouble {
    (this.0 as f64 / NANOS as f64).into()
}

fn add(this: &Quantity, other: &Quantity) -> Result<Quantity, ExecutionError> {
    this.0.checked_add(other.0).map(Quantity).ok_or_else(|| ExecutionError::function_error("add", "overflow"))
}

fn add_int(this: &Quantity, other: &CelInt) -> Result<Quantity, ExecutionError> {
    add(this, &Quantity::whole(other))
}

fn sub(this: &Quantity, other: &Quantity) -> Result<Quantity, ExecutionError> {
    this.0.checked_sub(other.0).map(Quantity).ok_or_else(|| ExecutionError::function_error("sub", "overflow"))
}

fn sub_int(this: &Quantity, other: &CelInt) -> Result<Quantity, ExecutionError> {
    sub(this, &Quantity::whole(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_has_its_amount() {
        for (text, nanos) in [
            ("0", 0),
            ("+2", 2 * NANOS),
            ("-.5", -NANOS / 2),
            ("3.", 3 * NANOS),
            ("250m", NANOS / 4),
            ("7u", 7000),
            ("1.5Ki", 1536 * NANOS),
            ("2Gi", (2 << 30) * NANOS),
            ("1E", NANOS * NANOS * NANOS),
            ("12E3", 12_000 * NANOS),
            ("5e-3", 5_000_000),
            ("0.1n", 1),
            ("-1e-99", -1),
        ] {
            assert_eq!(Quantity::parse(text), Some(Quantity(nanos)), "{text}");
        }
        for text in ["", "Gi", "1K", "1GB", "1 Gi", " 1", "1.2.3", "--1", "1e", "1e1.5", "1e99", "1Mi3"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
