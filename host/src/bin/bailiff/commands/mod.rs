//! The commands.

mod delete;
mod nodes;
mod pods;

use std::time::Duration;

use anyhow::Result;
use bailiff_host::{Conclusion, Run};
use clap::ValueEnum;

use crate::connection::Connection;
use crate::output::{Format, Output};

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 130;

const FRAME: Duration = Duration::from_millis(100);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Cordon nodes and evict their pods
    Drain(nodes::Drain),
    /// Mark nodes as unschedulable
    Cordon(nodes::Cordon),
    /// Mark nodes as schedulable
    Uncordon(nodes::Uncordon),
    /// Evict pods, within their budgets
    Evict(pods::Evict),
    /// Delete objects of any kind, without regard to budgets
    Delete(delete::Delete),
    /// Clear away finished, orphaned and stuck pods
    Sweep(pods::Sweep),
    /// Print a completion script for a shell
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Conclusion> {
        let (run, dry_run) = match &self {
            Self::Drain(command) => (command.start(connection).await?, command.nodes.dry_run),
            Self::Cordon(command) => (command.start(connection).await?, command.nodes.dry_run),
            Self::Uncordon(command) => (command.start(connection).await?, command.nodes.dry_run),
            Self::Evict(command) => (command.start(connection).await?, command.dry_run),
            Self::Delete(command) => (command.start(connection).await?, command.dry_run),
            Self::Sweep(command) => (command.start(connection).await?, command.dry_run),
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut crate::command(), "bailiff", &mut script);
                crate::output::print(String::from_utf8_lossy(&script).trim_end());
                return Ok(Conclusion::Done);
            }
        };
        follow(run, Output::new(format, dry_run.mode())).await
    }
}

/// Shows a run until it ends. The first signal stops it in good order, and a second at once.
async fn follow(mut run: Run, mut output: Output) -> Result<Conclusion> {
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

#[derive(Clone, Copy, clap::Args)]
pub struct DryRun {
    /// Change nothing: `client` only reads, `server` also sends each write as a dry run
    #[arg(long, value_enum, value_name = "MODE", default_value = "none", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "client", hide_default_value = true)]
    dry_run: DryRunMode,
}

#[derive(Clone, Copy, ValueEnum)]
enum DryRunMode {
    #[value(alias = "false")]
    None,
    #[value(alias = "true")]
    Client,
    Server,
}

impl DryRun {
    fn mode(self) -> bailiff_host::DryRun {
        match self.dry_run {
            DryRunMode::None => bailiff_host::DryRun::None,
            DryRunMode::Client => bailiff_host::DryRun::Client,
            DryRunMode::Server => bailiff_host::DryRun::Server,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Via {
    /// Post an Eviction, as kubectl does
    #[default]
    Api,
    /// Reserve in each budget's status, then delete; handles pods under several budgets
    Direct,
}

impl From<Via> for bailiff_host::Via {
    fn from(via: Via) -> Self {
        match via {
            Via::Api => Self::Api,
            Via::Direct => Self::Direct,
        }
    }
}

/// Clap has seen to it that there is one or the other.
fn pick(names: &[String], selector: Option<&String>) -> bailiff_host::Pick {
    selector.map_or_else(
        || bailiff_host::Pick::names(names),
        |selector| bailiff_host::Pick::Selector(selector.clone()),
    )
}
