//! `semver()`, as in Kubernetes' own CEL library.

use std::any::Any;

use cel::common::types::{CelBool, CelInt, CelString, Kind, Type};
use cel::common::value::{StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use semver::{BuildMetadata, Version};

static TYPE: Type = Type::simple_type(Kind::Opaque, "kubernetes.Semver");

/// It has no build metadata, which must not count in a comparison.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Semver(Version);

impl Semver {
    fn parse(text: &str, normalize: bool) -> Option<Self> {
        let version = if normalize { Version::parse(&normalized(text)?) } else { Version::parse(text) };
        Some(Self(Version { build: BuildMetadata::EMPTY, ..version.ok()? }))
    }
}

/// Without a leading `v` or leading zeros, and with a 0 for a missing minor or patch number.
fn normalized(text: &str) -> Option<String> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    match numbers[..] {
        [major] => Some(format!("{major}.0.0{suffix}")),
        [major, minor] => Some(format!("{major}.{minor}.0{suffix}")),
        [major, minor, patch] => Some(format!("{major}.{minor}.{patch}{suffix}")),
        _ => None,
    }
}

impl Val for Semver {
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
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Semver {}

/// Each function gets its name in camel case.
pub fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn read: (CelString, CelBool) -> Result<Semver>, name = "semver")?;
    add_overload!(env, fn read_strictly: (CelString) -> Result<Semver>, name = "semver")?;
    add_overload!(env, fn is_semver: (CelString, CelBool) -> CelBool)?;
    add_overload!(env, fn is_strict_semver: (CelString) -> CelBool, name = "isSemver")?;
    add_member_overload!(env, fn is_greater_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(env, fn is_less_than: (Semver, Semver) -> CelBool)?;
    add_member_overload!(env, fn compare_to: (Semver, Semver) -> CelInt)?;
    add_member_overload!(env, fn major: (Semver) -> CelInt)?;
    add_member_overload!(env, fn minor: (Semver) -> CelInt)?;
    add_member_overload!(env, fn patch: (Semver) -> CelInt)?;
    Ok(())
}

fn read(text: &CelString<'_>, normalize: &CelBool) -> Result<Semver, ExecutionError> {
    Semver::parse(text.inner(), *normalize.inner()).ok_or_else(|| {
        let advice = if *normalize.inner() { "" } else { "; semver(TEXT, true) also reads v1.34" };
        let why = format!("'{:.40}' is not a version such as 1.34.1{advice}", text.inner());
        ExecutionError::function_error("semver", why)
    })
}

fn read_strictly(text: &CelString<'_>) -> Result<Semver, ExecutionError> {
    read(text, &CelBool::from(false))
}

fn is_semver(text: &CelString<'_>, normalize: &CelBool) -> CelBool {
    Semver::parse(text.inner(), *normalize.inner()).is_some().into()
}

fn is_strict_semver(text: &CelString<'_>) -> CelBool {
    is_semver(text, &CelBool::from(false))
}

fn is_greater_than(this: &Semver, other: &Semver) -> CelBool {
    (this > other).into()
}

fn is_less_than(this: &Semver, other: &Semver) -> CelBool {
    (this < other).into()
}

fn compare_to(this: &Semver, other: &Semver) -> CelInt {
    (this.cmp(other) as i64).into()
}

fn major(this: &Semver) -> CelInt {
    int(this.0.major)
}

fn minor(this: &Semver) -> CelInt {
    int(this.0.minor)
}

fn patch(this: &Semver) -> CelInt {
    int(this.0.patch)
}

fn int(number: u64) -> CelInt {
    i64::try_from(number).unwrap_or(i64::MAX).into()
}
