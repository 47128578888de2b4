//! Stays with a job until it ends.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use bailiff_host::{Conclusion, Event, Run};

use crate::output::Output;
use crate::signals::Signals;

const FRAME: Duration = Duration::from_millis(100);

/// Shows a run until it ends. The first signal stops it in good order, and a second at once.
pub async fn follow(mut run: Run, output: Output, signals: &mut Signals) -> Result<Conclusion> {
    // Printing blocks while a pager waits or a terminal is paused, and Ctrl-C must work then too.
    let (events, to_show) = mpsc::channel();
    let shown = tokio::task::spawn_blocking(move || show(output, &to_show));
    if !relay(&mut run, events, signals).await {
        // It gets a moment to take its frame off the screen.
        let _ = tokio::time::timeout(FRAME, shown).await;
        return Ok(Conclusion::Interrupted);
    }
    tokio::select! {
        shown = shown => shown?,
        () = signals.next() => {}
    }
    Ok(run.report().await?.conclusion)
}

/// Returns whether the run ended before a second signal came.
async fn relay(run: &mut Run, events: Sender<Event>, signals: &mut Signals) -> bool {
    let mut is_stopping = false;
    loop {
        tokio::select! {
            event = run.next_event() => match event {
                Some(event) => drop(events.send(event)),
                None => return true,
            },
            () = signals.next() => {
                if std::mem::replace(&mut is_stopping, true) {
                    return false;
                }
                run.cancel();
            }
        }
    }
}

fn show(mut output: Output, events: &Receiver<Event>) {
    let mut next_frame = Instant::now();
    loop {
        if Instant::now() >= next_frame {
            output.redraw();
            next_frame = Instant::now() + FRAME;
        }
        match events.recv_timeout(next_frame.saturating_duration_since(Instant::now())) {
            Ok(event) => output.show(&event),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
