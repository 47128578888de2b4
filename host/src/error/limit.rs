//! The limits that a policy can go past.

use std::fmt;
use std::time::Duration;

/// A limit of the sandbox, with its value for the call that reached it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The component's size, in bytes.
    ComponentSize(usize),
    /// Wall-clock time for one call.
    Time(Duration),
    /// Fuel for one call: about one unit for each instruction.
    Fuel(u64),
    /// Memory, in bytes.
    Memory(usize),
    /// Call stack, in bytes.
    Stack(usize),
    /// The size of an answer, in bytes.
    ResultSize(usize),
    /// Log output of one call, in bytes.
    Log(usize),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ComponentSize(bytes) => write!(f, "{} MiB of component size", bytes >> 20),
            Self::Time(time) => write!(f, "{:.1} s of wall-clock time", time.as_secs_f64()),
            Self::Fuel(fuel) => write!(f, "{} million units of fuel", fuel / 1_000_000),
            Self::Memory(bytes) => write!(f, "{} MiB of memory", bytes >> 20),
            Self::Stack(bytes) => write!(f, "{} KiB of stack", bytes >> 10),
            Self::ResultSize(bytes) => write!(f, "{} MiB of result size", bytes >> 20),
            Self::Log(bytes) => write!(f, "{} KiB of log output", bytes >> 10),
        }
    }
}

impl std::error::Error for Limit {}
