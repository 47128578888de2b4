//! Keeps a reader that has stalled from stalling the writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{mpsc, oneshot};

enum Entry<T> {
    Item(T),
    /// Dropped when its turn has come.
    Flush(oneshot::Sender<()>),
}

/// Hands items to a thread of its own, and drops those for which there is no room.
pub struct Spool<T> {
    entries: mpsc::Sender<Entry<T>>,
    dropped: Arc<AtomicU64>,
}

impl<T: Send + 'static> Spool<T> {
    /// After a loss, `write` is given what `account_for` makes of the number of items lost.
    pub fn start(
        room: usize,
        mut write: impl FnMut(T) + Send + 'static,
        account_for: impl Fn(u64) -> T + Send + 'static,
    ) -> Self {
        let (entries, mut waiting) = mpsc::channel(room);
        let spool = Self { entries, dropped: Arc::default() };
        let dropped = spool.dropped.clone();
        std::thread::spawn(move || {
            while let Some(entry) = waiting.blocking_recv() {
                let done = match entry {
                    Entry::Item(item) => {
                        write(item);
                        None
                    }
                    Entry::Flush(done) => Some(done),
                };
                // What was lost came after what was waiting.
                if (waiting.is_empty() || done.is_some())
                    && let lost @ 1.. = dropped.swap(0, Ordering::Relaxed)
                {
                    write(account_for(lost));
                }
                drop(done);
            }
        });
        spool
    }

    pub fn push(&self, item: T) {
        if self.entries.try_send(Entry::Item(item)).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Waits until all that was pushed has been written.
    pub async fn flush(&self) {
        let (done, is_done) = oneshot::channel();
        if self.entries.send(Entry::Flush(done)).await.is_ok() {
            let _ = is_done.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn what_a_stalled_reader_leaves_no_room_for_is_dropped_and_accounted_for() {
        let (written, mut read) = mpsc::unbounded_channel();
        let (resume, stall) = std::sync::mpsc::channel::<()>();
        let write = move |line: String| {
            written.send(line).unwrap();
            let _ = stall.recv();
        };
        let spool = Spool::start(2, write, |lost| format!("{lost} lost"));
        spool.push("a".to_owned());
        assert_eq!(read.recv().await.unwrap(), "a");

        for line in ["b", "c", "d", "e", "f"] {
            spool.push(line.to_owned());
        }
        drop(resume);
        spool.flush().await;

        let rest: Vec<_> = std::iter::from_fn(|| read.try_recv().ok()).collect();
        assert_eq!(rest, ["b", "c", "3 lost"]);
    }
}
