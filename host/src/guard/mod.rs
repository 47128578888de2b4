//! The guard: what the host checks whatever a policy says. It repeats on purpose the little of
//! Kubernetes' rules that it needs to tell a dangerous verdict from a safe one.

pub mod admission;
pub mod budgets;
pub mod grace;
pub mod steps;

use crate::Grant;
use crate::policy::{Fault, Policy, PolicyError};
use crate::wit::Request;

fn require(
    request: &Request,
    grant: Grant,
    by: &Policy,
    action: impl FnOnce() -> String,
) -> Result<(), PolicyError> {
    if request.allows(&grant) { Ok(()) } else { Err(by.fail(Fault::NotGranted { action: action(), grant })) }
}
