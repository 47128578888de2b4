//! What a policy may use.

use std::time::Duration;

use super::Interface;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A policy in Python is about 20 MiB.
pub const COMPONENT_BYTES: usize = 64 * MIB;

/// The calling thread needs this much free stack, and more for the host's own frames.
pub const STACK_BYTES: usize = 512 * KIB;

/// What one call of one policy used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cost {
    /// The policy's name.
    pub policy: String,
    /// The interface that was called.
    pub interface: Interface,
    /// Wall-clock time, making the instance included.
    pub time: Duration,
    /// Fuel.
    pub fuel: u64,
    /// The fuel that it could have used.
    pub fuel_limit: u64,
    /// Memory, in bytes.
    pub memory: usize,
    /// The memory that it could have used.
    pub memory_limit: usize,
    /// What it logged.
    pub log: Vec<String>,
}

/// The limits of one call.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub time: Duration,
    pub fuel: u64,
    pub memory: usize,
    pub result: usize,
    pub log: usize,
}

impl Allowance {
    /// For a call that is shown this many objects. Fuel is what normally ends a runaway call, as it does
    /// so at the same point on every machine; time is the backstop.
    pub fn for_objects(objects: usize) -> Self {
        Self {
            time: Duration::from_millis(5000 + objects as u64),
            fuel: 500_000_000 + 10_000_000 * objects as u64,
            memory: 128 * MIB + 64 * KIB * objects,
            result: 4 * MIB + 4 * KIB * objects,
            log: 64 * KIB + KIB * objects,
        }
    }
}
