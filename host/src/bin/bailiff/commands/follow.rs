//! Stays with a job until it ends.

use std::time::Duration;

use anyhow::Result;
use bailiff_host::{Conclusion, Run};

use crate::output::Output;
use crate::signals::Signals;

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
