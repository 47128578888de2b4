//! What earlier requests say about a failure: whether it is an outage, or needs a person.

use std::error::Error;
use std::time::{Duration, Instant};

use http::StatusCode;

use super::failure::{Failure, Rejection, login_failure, root_cause};

/// A server that has just restarted refuses valid users until it has loaded its roles.
const WARM_UP: Duration = Duration::from_secs(10);

/// A credential plugin or an identity provider that fails for this long needs a person to log in.
const LOGIN_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Contact {
    /// Until it has, a failure is more likely a wrong address than an outage.
    pub has_answered: bool,
    last_lost: Option<Instant>,
    login_failing_since: Option<Instant>,
}

impl Contact {
    pub fn answered(&mut self) {
        self.has_answered = true;
        self.login_failing_since = None;
    }

    pub fn rejected(&mut self, rejection: Rejection) -> Failure {
        self.answered();
        let is_warming_up = self.last_lost.is_some_and(|lost| lost.elapsed() < WARM_UP);
        let is_about_rights = rejection.code == StatusCode::UNAUTHORIZED
            || (rejection.code == StatusCode::FORBIDDEN && rejection.message.contains(" cannot "));
        if is_warming_up && is_about_rights {
            Failure::Lost(rejection.message)
        } else {
            Failure::Rejected(Box::new(rejection))
        }
    }

    pub fn timed_out(&mut self, limit: Duration) -> Failure {
        self.lost(format!("no answer within {limit:?}"))
    }

    /// A request broke off, or could not be sent.
    pub fn failed(&mut self, error: &(dyn Error + 'static)) -> Failure {
        let Some(why) = login_failure(error) else { return self.lost(root_cause(error)) };
        let failing_for = self.login_failing_since.get_or_insert_with(Instant::now).elapsed();
        if self.has_answered && failing_for < LOGIN_PATIENCE {
            Failure::Lost(why)
        } else {
            Failure::refusal(StatusCode::UNAUTHORIZED, why)
        }
    }

    fn lost(&mut self, why: String) -> Failure {
        self.last_lost = Some(Instant::now());
        self.login_failing_since = None;
        Failure::Lost(why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::api::LoginError;

    #[test]
    fn only_a_login_that_never_worked_or_keeps_failing_ends_a_job() {
        let failure = LoginError("the credential plugin failed".to_owned());
        let mut contact = Contact::default();
        assert_eq!(contact.failed(&failure).code(), Some(StatusCode::UNAUTHORIZED));

        contact.answered();
        assert!(contact.failed(&failure).is_transient());

        contact.login_failing_since = Instant::now().checked_sub(LOGIN_PATIENCE);
        assert!(!contact.failed(&failure).is_transient());
    }
}
