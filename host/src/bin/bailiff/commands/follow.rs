//! Stays with a job until it ends.

use std::time::Duration;

use anyhow::Result;
use bailiff_host::{Conclusion, Run};

use crate::output::Output;

const FRAME: Duration = Duration::from_millis(100);

/// Shows a run until it ends. The first signal stops it in good order, and a second at once.
pub async fn follow(mut run: Run, mut output: Output) -> Result<Conclusion> {
    let mut signals = Signals::listen()?;
    let mut frames = tokio::time::interval(FRAME);
    let mut is_stopping = false;
    loop {
        tokio::select! {
            event = run.next_event() => match event {
                Some(event) => output.show(&event),
                None => break,
            },
            () = signals.next() => {
                if std::mem::replace(&mut is_stopping, true) {
                    return Ok(Conclusion::Interrupted);
                }
                run.cancel();
            }
            _ = frames.tick(), if output.is_live() => output.redraw(),
        }
    }
    drop(output);
    Ok(run.report().await?.conclusion)
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
