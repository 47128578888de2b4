//! Tells the server's refusals apart, by code and cause.

use std::time::Duration;

use http::StatusCode;
use serde_json::Value;

use crate::Reason;
use crate::engine::write::{Outcome, Refusal};
use crate::live::api::{Failure, Rejection};

/// Admission picks its own code and gives no cause, so only the server's fixed wording marks it.
const ADMISSION: [&str; 3] =
    ["admission webhook \"", "failed calling webhook \"", "ValidatingAdmissionPolicy '"];

/// This refusal has neither a reason nor a cause.
const SEVERAL_BUDGETS: &str = "more than one PodDisruptionBudget";

/// How RBAC, and no admission plugin, words its refusal.
const NO_RIGHT_TO_CREATE: &str = "cannot create resource";

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lost(why) => Self::Unknown(why),
            Failure::Rejected(rejection) => classify(*rejection),
        }
    }
}

/// What became of the creation of a pod. No later read will show a namespace that is missing.
pub fn of_new_pod(failure: Failure) -> Outcome {
    let (code, message) = (failure.code(), failure.to_string());
    let no_namespace = |message: String| {
        Outcome::Failed(Reason::new("no-namespace", message).remedy("give the pod a namespace that exists"))
    };
    match Outcome::from(failure) {
        Outcome::Stale(_) if code == Some(StatusCode::NOT_FOUND) => no_namespace(message),
        Outcome::Refused(Refusal::NamespaceTerminating, _) => no_namespace(message),
        // Pod Security and quotas answer 403 too, and no right would help.
        Outcome::Failed(_)
            if code == Some(StatusCode::FORBIDDEN) && !message.contains(NO_RIGHT_TO_CREATE) =>
        {
            Outcome::Failed(Reason::new("rejected", message))
        }
        outcome => outcome,
    }
}

fn classify(Rejection { code, message, details, retry_after }: Rejection) -> Outcome {
    let causes = || details["causes"].as_array().into_iter().flatten();
    let cause = |name: &str| causes().find(|cause| cause["reason"] == name);
    let refused = |refusal, code, message: &str| Outcome::Refused(refusal, Reason::new(code, message));
    let text = |cause: &Value| cause["message"].as_str().unwrap_or(&message).to_owned();

    if ADMISSION.iter().any(|marker| message.contains(marker)) {
        return refused(Refusal::Admission, "webhook", &message);
    }
    if let Some(cause) = cause("DisruptionBudget") {
        // The server asks for a pause only when the budget has not been counted.
        let code = if retry_after.is_some() { "budget-stale" } else { "budget-exhausted" };
        return refused(Refusal::Budget, code, &text(cause));
    }
    if let Some(cause) = cause("NamespaceTerminating") {
        let message = format!("{}, and the namespace controller will delete the pod", text(cause));
        return refused(Refusal::NamespaceTerminating, "namespace-terminating", &message);
    }
    match code.as_u16() {
        429 => Outcome::Throttled(retry_after.unwrap_or_default().max(Duration::from_secs(1))),
        // What a 404 is about may be the namespace or a budget, so only a read can tell that the object is gone.
        404 | 409 => Outcome::Stale(message),
        // A patch that carries the UID of an object that has been replaced.
        422 if causes().any(|cause| cause["field"] == "metadata.uid") => Outcome::Stale(message),
        403 if details["kind"] == "poddisruptionbudget" => {
            refused(Refusal::Budget, "budget-backlog", &message)
        }
        500 if message.contains(SEVERAL_BUDGETS) => Outcome::Refused(
            Refusal::SeveralBudgets,
            Reason::new("several-budgets", message).remedy("use --via direct"),
        ),
        401 => Outcome::Failed(Reason::new("unauthorized", message).remedy("log in again")),
        403 => Outcome::Failed(Reason::new("forbidden", message).remedy("ask for that right")),
        408 | 500.. => Outcome::Unknown(message),
        _ => Outcome::Failed(Reason::new("rejected", message)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pod_that_exists_already_is_worth_another_look() {
        let outcome = |code, message: &str| of_new_pod(Failure::refusal(code, message.to_owned()));
        assert!(matches!(outcome(StatusCode::CONFLICT, "it already exists"), Outcome::Stale(_)));
        for (code, message, expected) in [
            (StatusCode::NOT_FOUND, r#"namespaces "ops" not found"#, "no-namespace"),
            (StatusCode::FORBIDDEN, r#"User "alice" cannot create resource "pods""#, "forbidden"),
            (StatusCode::FORBIDDEN, r#"violates PodSecurity "baseline:latest""#, "rejected"),
        ] {
            let outcome = outcome(code, message);
            assert!(matches!(&outcome, Outcome::Failed(reason) if reason.code == expected), "{outcome:?}");
        }
    }
}
