//! Enters a job's removals in the ledger before they are sent, since no webhook may get to see them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::Claims;
use crate::engine::review::Application;
use crate::engine::write::{Outcome, Purpose, Refusal, Removal, Ticket, Write};
use crate::live::api::lock;
use crate::live::clock::Clock;
use crate::live::executor::{Cancellation, Executor};

/// Longer than any approval counts.
const MEMORY: Duration = Duration::from_secs(60);

/// One job's way to the executor.
pub struct Claimant {
    /// None if the job's claims bind only itself.
    claims: Option<Claims>,
    /// When each pod applied whose removal is under way or was accepted, by UID. The engine counts these itself.
    own: Mutex<BTreeMap<String, Timestamp>>,
}

impl Claimant {
    pub fn new(claims: Option<Claims>) -> Self {
        Self { claims, own: Mutex::default() }
    }

    /// As [`Executor::execute`], but a pod whose claims others hold is refused.
    pub async fn execute(
        &self,
        executor: &Executor,
        mut write: Write,
        cancellation: &Cancellation,
        report: impl Fn(Ticket, Outcome) + Send + Sync,
    ) {
        let is_claiming = !claiming(&write).is_empty() && cancellation.check().is_ok();
        let Some(claims) = self.claims.as_ref().filter(|_| is_claiming) else {
            return executor.execute(write, cancellation, report).await;
        };
        let report = |ticket: Ticket, outcome: Outcome| {
            // The engine lets go of its claims, while its approval is still good for anyone's eviction.
            if !matches!(outcome, Outcome::Accepted { .. }) {
                lock(&self.own).remove(&ticket.uid);
            }
            report(ticket, outcome);
        };

        let (mut uids, mut answers) = (Vec::new(), Vec::new());
        for application in self.applications(&write) {
            uids.push(application.pod.uid.clone());
            answers.push(claims.apply(application));
        }
        let Some(answers) = cancellation.cancel.run_until_cancelled(join_all(answers)).await else {
            return write.tickets().into_iter().for_each(|ticket| report(ticket, Outcome::unsent()));
        };
        let (mut send_by, mut refused) = (Timestamp::now() + MEMORY, BTreeSet::new());
        for (uid, answer) in uids.into_iter().zip(answers) {
            match answer {
                Ok(time) => send_by = send_by.min(time),
                Err(reason) => {
                    report(Purpose::Remove.of(&uid), Outcome::Refused(Refusal::Claim, reason));
                    refused.insert(uid);
                }
            }
        }
        if refused.len() == write.tickets().len() {
            return;
        }
        if let Write::EvictDirectly(pods) = &mut write {
            pods.retain(|each| !refused.contains(&each.pod.meta.uid));
        }

        // A removal that has not begun in time could land after its claims have lapsed.
        let in_time =
            Cancellation { cancel: cancellation.cancel.child_token(), swaps: cancellation.swaps.clone() };
        let mut execution = std::pin::pin!(executor.execute(write, &in_time, report));
        tokio::select! {
            () = &mut execution => {}
            () = Clock::Wall.sleep_until(send_by) => {
                in_time.cancel.cancel();
                execution.await;
            }
        }
    }

    fn applications(&self, write: &Write) -> Vec<Application> {
        let (removals, now) = (claiming(write), Timestamp::now());
        let mut own = lock(&self.own);
        own.retain(|_, applied| now < *applied + MEMORY);
        own.extend(removals.iter().map(|removal| (removal.target.uid.clone(), now)));
        let application = |removal: &Removal| Application {
            own: own.keys().cloned().collect(),
            ..Application::new(removal.target.clone(), removal.claims.clone(), now)
        };
        removals.into_iter().map(application).collect()
    }
}

/// The write's removals that make claims.
fn claiming(write: &Write) -> Vec<&Removal> {
    let mut removals = match write {
        Write::Evict(removal) | Write::Delete(removal) => vec![removal],
        Write::EvictDirectly(pods) => pods.iter().map(|each| &each.removal).collect(),
        _ => Vec::new(),
    };
    removals.retain(|removal| !removal.claims.is_empty());
    removals
}
