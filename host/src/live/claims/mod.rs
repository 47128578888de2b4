//! Claims that reviews and drains share, within a process and between processes.

mod claimant;
mod keeper;

use std::sync::Arc;

pub use claimant::Claimant;
use jiff::Timestamp;
use keeper::Keeper;
pub use keeper::LedgerLease;
use tokio::sync::{mpsc, oneshot, watch};

use crate::Reason;
use crate::engine::review::{Application, Ledger};

/// Is told of each check that cannot be made.
pub type Warnings = Arc<dyn Fn(&Reason) + Send + Sync>;

/// By when the removal must be sent, or why the pod must wait.
type Answer = Result<Timestamp, Reason>;

struct Request {
    application: Application,
    answer: oneshot::Sender<Answer>,
}

/// The way to a ledger, whose keeper runs for as long as any clone lasts.
#[derive(Clone)]
pub struct Claims {
    requests: mpsc::UnboundedSender<Request>,
    known: watch::Receiver<Arc<Ledger>>,
    pub warnings: Warnings,
}

impl Claims {
    pub fn in_memory() -> Self {
        Self::start(None, Arc::new(|_: &Reason| {}))
    }

    pub fn start(lease: Option<LedgerLease>, warnings: Warnings) -> Self {
        let (requests, queue) = mpsc::unbounded_channel();
        let (latest, known) = watch::channel(Arc::default());
        tokio::spawn(Keeper::new(lease, latest, warnings.clone()).run(queue));
        Self { requests, known, warnings }
    }

    /// The ledger as this process last read or wrote it.
    pub fn known(&self) -> Arc<Ledger> {
        self.known.borrow().clone()
    }

    /// Has the pod hold its claims. The application takes its place in the queue at once.
    pub fn apply(&self, application: Application) -> impl Future<Output = Answer> + Send + use<> {
        let (answer, answered) = oneshot::channel();
        // Without a keeper the answer's sender is dropped too.
        let _ = self.requests.send(Request { application, answer });
        async move {
            answered.await.unwrap_or_else(|_| Err(Reason::new("ledger-unavailable", "Bailiff is stopping")))
        }
    }
}
