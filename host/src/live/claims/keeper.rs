//! Enters applications in the ledger, which is an annotation of a Lease. Each write is conditional on the version
//! that was read, so of two processes that take the same room, one has to read again.

use std::sync::{Arc, Once};

use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{Answer, Request, Warnings};
use crate::Reason;
use crate::engine::review::Ledger;
use crate::live::api::{Api, Failure};
use crate::live::lease::leases;
use crate::view::marks::MANAGER;

const ANNOTATION: &str = "bailiff/claims";

/// Each conflict means that another process has got further, so only a crowd of them uses these up.
const MAX_ATTEMPTS: usize = 16;

/// Where a shared ledger is stored.
pub struct LedgerLease {
    pub api: Arc<Api>,
    pub namespace: String,
    pub name: String,
}

impl LedgerLease {
    /// Null if there is none.
    async fn read(&self) -> Result<Value, Failure> {
        match self.api.get(&leases().object(&self.namespace, &self.name)).await {
            Err(failure) if failure.code() == Some(StatusCode::NOT_FOUND) => Ok(Value::Null),
            reply => Ok(reply?.body),
        }
    }

    /// Returns false if the Lease must be read again: it has changed, or has only just been made, which shows no
    /// right to change it.
    async fn write(&self, read: &Value, ledger: &str) -> Result<bool, Failure> {
        let version = &read["metadata"]["resourceVersion"];
        let metadata =
            json!({"name": self.name, "resourceVersion": version, "annotations": {ANNOTATION: ledger}});
        let (method, path, media_type) = if read.is_null() {
            (Method::POST, leases().collection(&self.namespace), "application/json")
        } else {
            (Method::PATCH, leases().object(&self.namespace, &self.name), "application/merge-patch+json")
        };
        let (path, body) = (format!("{path}?fieldManager={MANAGER}"), json!({"metadata": metadata}));
        match self.api.write(method, &path, media_type, &body).await {
            Ok(_) => Ok(!read.is_null()),
            Err(failure) if failure.code() == Some(StatusCode::CONFLICT) => Ok(false),
            Err(failure) => Err(failure),
        }
    }
}

pub struct Keeper {
    lease: Option<LedgerLease>,
    /// Whether this process has ever patched the Lease.
    is_shared: bool,
    latest: watch::Sender<Arc<Ledger>>,
    warnings: Warnings,
    warned: Once,
}

impl Keeper {
    pub fn new(lease: Option<LedgerLease>, latest: watch::Sender<Arc<Ledger>>, warnings: Warnings) -> Self {
        Self { lease, is_shared: false, latest, warnings, warned: Once::new() }
    }

    /// All that arrives during one write goes into the next. The first batch is empty: it makes the Lease, or
    /// finds out that it may not be used.
    pub async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Request>) {
        let mut batch = Vec::new();
        loop {
            let answers = self.enter(&batch).await;
            for (request, answer) in batch.drain(..).zip(answers) {
                // The applicant may have given up meanwhile.
                let _ = request.answer.send(answer);
            }
            while batch.is_empty() {
                if queue.recv_many(&mut batch, usize::MAX).await == 0 {
                    return;
                }
                batch.retain(|request| !request.answer.is_closed());
            }
        }
    }

    async fn enter(&mut self, batch: &[Request]) -> Vec<Answer> {
        let Some(lease) = &self.lease else { return self.enter_in_memory(batch) };
        let name = format!("the Lease {}/{}", lease.namespace, lease.name);
        match self.enter_in(lease, batch).await {
            Ok(Ok(answers)) => {
                self.is_shared = true;
                answers
            }
            Ok(Err(reason)) => vec![Err(reason); batch.len()],
            // An installation that has never had this right still has to keep evictions to their claims.
            Err(failure) if !self.is_shared && failure.code() == Some(StatusCode::FORBIDDEN) => {
                let message = format!("claims are counted in this process alone: {failure}");
                let reason = Reason::new("claims-not-shared", message)
                    .remedy(format!("grant the rights to get, create and patch {name}"));
                self.warned.call_once(|| (self.warnings)(&reason));
                self.enter_in_memory(batch)
            }
            // A write whose reply was lost may have been stored. The pod then finds its claims when it asks again.
            Err(failure) => {
                let message = format!("its claims cannot be entered in {name}: {failure}");
                vec![Err(Reason::new("ledger-unavailable", message)); batch.len()]
            }
        }
    }

    fn enter_in_memory(&self, batch: &[Request]) -> Vec<Answer> {
        let mut ledger = Ledger::clone(&self.latest.borrow());
        let answers = admit_all(&mut ledger, batch);
        self.latest.send_replace(Arc::new(ledger));
        answers
    }

    /// The inner error is why the stored ledger must be left alone.
    async fn enter_in(
        &self,
        lease: &LedgerLease,
        batch: &[Request],
    ) -> Result<Result<Vec<Answer>, Reason>, Failure> {
        for _ in 0..MAX_ATTEMPTS {
            let read = lease.read().await?;
            let stored = read["metadata"]["annotations"][ANNOTATION].as_str();
            let mut ledger = match Ledger::decode(stored, self.is_shared, Timestamp::now()) {
                Ok(ledger) => ledger,
                Err(reason) => return Ok(Err(reason)),
            };
            let answers = admit_all(&mut ledger, batch);
            let text = ledger.encode();
            // Only a write shows that there is the right to.
            let is_stored = self.is_shared && stored == Some(text.as_str());
            if is_stored || lease.write(&read, &text).await? {
                self.latest.send_replace(Arc::new(ledger));
                return Ok(Ok(answers));
            }
        }
        Err(Failure::Lost(format!("others wrote to it first, {MAX_ATTEMPTS} times over")))
    }
}

fn admit_all(ledger: &mut Ledger, batch: &[Request]) -> Vec<Answer> {
    let now = Timestamp::now();
    batch.iter().map(|request| ledger.admit(&request.application, now)).collect()
}
