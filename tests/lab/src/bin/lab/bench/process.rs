//! The time and memory that commands take.

use std::fs;
use std::pin::pin;
use std::process::{Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bailiff_lab::{Invocation, millis, secs};
use futures::future::join_all;
use tokio::process::Command;

pub const TIMEOUT: Duration = secs(600);

/// Starts all at once. Returns the time until the last has ended, and the sum of their peak memory in KiB.
pub async fn run_together(commands: Vec<Invocation<'_>>) -> Result<(Duration, Option<u64>)> {
    let clock = Instant::now();
    let start = |command: Invocation<'_>| {
        let (offset, running) = (clock.elapsed(), command.timeout(TIMEOUT).spawn());
        (offset, follow(running.id(), running.wait()))
    };
    let (offsets, running): (Vec<_>, Vec<_>) = commands.into_iter().map(start).unzip();
    let ended = join_all(running).await;

    let mut time = Duration::ZERO;
    for (offset, (output, _)) in offsets.into_iter().zip(&ended) {
        ensure!(output.succeeded(), "{output}");
        time = time.max(offset + output.elapsed);
    }
    Ok((time, ended.iter().map(|(_, peak)| *peak).sum()))
}

/// Runs a command that needs no lab. Returns what it printed, its time, and its peak memory in KiB.
pub async fn run_alone(mut command: Command) -> Result<(Output, Duration, Option<u64>)> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let clock = Instant::now();
    let child = command.spawn().context("cannot start the command")?;
    let (output, peak) = follow(child.id(), tokio::time::timeout(TIMEOUT, child.wait_with_output())).await;
    Ok((output.context("the command hangs")??, clock.elapsed(), peak))
}

/// The kernel keeps the peak, but only while the process lives, so growth after the last look is missed.
async fn follow<T>(id: Option<u32>, ended: impl Future<Output = T>) -> (T, Option<u64>) {
    let since = Instant::now();
    let mut ended = pin!(ended);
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
