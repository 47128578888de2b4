//! A job that is under way.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::Stream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Error, Event, Report};

/// A job that is under way, and the stream of its events. Dropping it cancels the job.
#[derive(Debug)]
#[must_use = "dropping a run cancels it"]
pub struct Run {
    events: mpsc::UnboundedReceiver<Event>,
    cancel: CancellationToken,
    task: JoinHandle<Result<Report, Error>>,
    _cancel_on_drop: DropGuard,
}

impl Run {
    pub(super) fn spawn<F>(job: impl FnOnce(mpsc::UnboundedSender<Event>, CancellationToken) -> F) -> Self
    where
        F: Future<Output = Result<Report, Error>> + Send + 'static,
    {
        let (sender, events) = mpsc::unbounded_channel();
        let cancel = CancellationToken::new();
        let task = tokio::spawn(job(sender, cancel.clone()));
        Self { events, _cancel_on_drop: cancel.clone().drop_guard(), cancel, task }
    }

    /// The next event, or None once the job has ended. It is safe to use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    /// Stops the job at once. It undoes what was temporary, and ends as
    /// [`Interrupted`](crate::Conclusion::Interrupted).
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Stops the job and leaves what was temporary, as a crash would: for when another process has taken over.
    pub fn abandon(self) {
        self.task.abort();
    }

    /// Waits for the job to end. Events that have not been taken are dropped.
    pub async fn report(mut self) -> Result<Report, Error> {
        self.events.close();
        super::task::joined(self.task).await
    }
}

impl Stream for Run {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_recv(context)
    }
}
