//! One call, in a fresh instance, under its limits.

use std::time::Duration;

use wasmtime::component::{Instance, InstancePre};
use wasmtime::{ResourceLimiter, Store, Trap};

use super::limits::{Allowance, STACK_BYTES};
use super::{Fault, Limit};
use crate::wit;

/// How often the engine's epoch advances, and so how late a call may be stopped.
pub const tick: Duration = Duration::from_millis(100);

/// Far more than the table of any real policy.
const MAX_TABLE_ENTRIES: usize = 1 << 20;

/// What the host keeps for the length of one call.
pub struct Host {
    allowance: Allowance,
    memory: usize,
    table_entries: usize,
    log: Vec<String>,
    log_bytes: usize,
}

impl wit::log::Host for Host {
    fn log(&mut self, message: String) -> wasmtime::Result<()> {
        self.log_bytes += message.len() + 1;
        if self.log_bytes > self.allowance.log {
            return Err(Limit::Log(self.allowance.log).into());
        }
        self.log.push(message);
        Ok(())
    }
}

/// Counts over all of a component's memories and tables, of which it can declare many.
impl ResourceLimiter for Host {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(desired - current);
        self.within_memory(self.memory <= self.allowance.memory)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.table_entries = self.table_entries.saturating_add(desired - current);
        self.within_memory(self.table_entries <= MAX_TABLE_ENTRIES)
    }
}

impl Host {
    /// An error rather than a refusal to grow, which the guest would turn into a nameless abort.
    fn within_memory(&self, is_within: bool) -> wasmtime::Result<bool> {
        if is_within { Ok(true) } else { Err(Limit::Memory(self.allowance.memory).into()) }
    }
}

/// What became of a call.
pub struct Called<T> {
    pub result: Result<T, Fault>,
    pub log: Vec<String>,
    pub fuel: u64,
    pub memory: usize,
}

pub fn call<T>(
    component: &InstancePre<Host>,
    allowance: Allowance,
    function: impl FnOnce(&mut Store<Host>, &Instance) -> wasmtime::Result<T>,
) -> Called<T> {
    let host = Host { allowance, memory: 0, table_entries: 0, log: Vec::new(), log_bytes: 0 };
    let mut store = Store::new(component.engine(), host);
    store.limiter(|host| host);
    store.set_hostcall_fuel(allowance.result);
    store.set_epoch_deadline(allowance.time.div_duration_f64(tick).ceil() as u64 + 1);
    let result = store
        .set_fuel(allowance.fuel)
        .and_then(|()| component.instantiate(&mut store))
        .and_then(|instance| function(&mut store, &instance))
        .map_err(|error| diagnose(&error, allowance));
    let fuel = allowance.fuel - store.get_fuel().unwrap_or(0);
    let Host { log, memory, .. } = store.into_data();
    Called { result, log, fuel, memory }
}

fn diagnose(error: &wasmtime::Error, allowance: Allowance) -> Fault {
    if let Some(limit) = error.downcast_ref::<Limit>() {
        return Fault::Limit(*limit);
    }
    let cause = error.root_cause().to_string();
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => Fault::Limit(Limit::Fuel(allowance.fuel)),
        Some(Trap::Interrupt) => Fault::Limit(Limit::Time(allowance.time)),
        Some(Trap::StackOverflow) => Fault::Limit(Limit::Stack(STACK_BYTES)),
        Some(Trap::UnreachableCodeReached) => Fault::Crashed("it panicked or aborted".to_owned()),
        Some(Trap::MemoryOutOfBounds) => {
            Fault::Crashed("it used memory out of bounds, as when its own stack overflows".to_owned())
        }
        Some(_) => Fault::Crashed(cause),
        // Wasmtime keeps this error's type private.
        None if cause.starts_with("too much data") => Fault::Limit(Limit::ResultSize(allowance.result)),
        None => Fault::Nonsense(format!("{error:#}")),
    }
}
