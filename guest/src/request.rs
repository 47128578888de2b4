//! Conveniences on the request and on reasons.

use crate::objects::value;
use crate::{Options, Reason, Request};

/// The keys of the options' `other`.
pub(crate) const ROLL: &str = "roll";
pub(crate) const ON_REQUEST: &str = "on-request";

impl Request {
    /// Whether the user has given this grant, such as `scale`.
    pub fn allows(&self, grant: &str) -> bool {
        self.grants.iter().any(|given| given.eq_ignore_ascii_case(grant))
    }

    /// Whether the drain is a step of `bailiff roll`.
    pub fn is_roll(&self) -> bool {
        value(&self.options.other, ROLL).is_some()
    }

    /// Whether `serve` was asked for the drain. Its `deadline` is then that of the node's request.
    pub fn is_on_request(&self) -> bool {
        value(&self.options.other, ON_REQUEST).is_some()
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Options {
    fn default() -> Self {
        Self {
            force: false,
            ignore_daemonsets: false,
            delete_emptydir_data: false,
            grace_seconds: None,
            skip_wait_seconds: None,
            wait_for_detach: false,
            load_balancer_hold_seconds: None,
            cascade: None,
            remove_finalizers: Vec::new(),
            terminated_threshold: None,
            max_grace_seconds: None,
            other: Vec::new(),
        }
    }
}

impl Reason {
    /// A stable code for programs, and a sentence that names the objects involved.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), remedy: None }
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }
}
