//! The time and memory that commands take.

use std::fs;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bailiff_lab::{Invocation, Output, Running, millis, secs};
use futures::future::join_all;

pub const TIMEOUT: Duration = secs(600);

/// Starts all at once. Returns the time until the last has ended, and the sum of their peak memory in KiB.
pub async fn run_together(commands: Vec<Invocation<'_>>) -> Result<(Duration, Option<u64>)> {
    let clock = Instant::now();
    let start = |command: Invocation<'_>| (clock.elapsed(), follow(command.timeout(TIMEOUT).spawn()));
    let (offsets, running): (Vec<_>, Vec<_>) = commands.into_iter().map(start).unzip();
    let ended = join_all(running).await;

    let mut time = Duration::ZERO;
    for (offset, (output, _)) in offsets.into_iter().zip(&ended) {
        ensure!(output.succeeded(), "{output}");
        time = time.max(offset + output.elapsed);
    }
    Ok((time, ended.iter().map(|(_, peak)| *peak).sum()))
}

/// The kernel keeps the peak, but only while the process lives, so growth after the last look is missed.
async fn follow(running: Running) -> (Output, Option<u64>) {
    let (id, since) = (running.id(), Instant::now());
    let mut ended = pin!(running.wait());
    let mut peak = None;
    loop {
        // A short life needs close looks. In a long one they would take processor time from the drain.
        let pause = millis(if since.elapsed() < millis(250) { 1 } else { 10 });
        tokio::select! {
            biased;
            output = &mut ended => return (output, peak),
            () = tokio::time::sleep(pause) => peak = id.and_then(peak_kib).or(peak),
        }
    }
}

fn peak_kib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
