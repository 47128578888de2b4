//! The commands.

mod check;
mod delete;
mod fail_on;
mod files;
mod flags;
mod follow;
mod maintenance;
mod nodes;
mod plan;
mod pods;
mod policy;
mod record;
mod roll;
mod serve;
mod status;
mod why;

use std::time::SystemTime;

use anyhow::{Context, Result};
use follow::follow;
use record::{Record, RecordFile};

use crate::connection::Connection;
use crate::exit::{Exit, Usage};
use crate::output::{Form, Format, Output};
use crate::policies::PolicyFlags;
use crate::signals::Signals;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Cordon nodes and evict their pods
    Drain(nodes::Drain),
    /// Drain, act on and put back each node of a fleet, a few at a time
    Roll(roll::Roll),
    /// Show the rolls, drains and leftover marks in the cluster
    Status(status::Status),
    /// Say how a drain would end, without changing anything
    Plan(plan::Plan),
    /// Say whether every node can be drained, in a cluster or from manifests
    Check(check::Check),
    /// Explain why a node is stuck, whoever drains it
    Why(why::Why),
    /// Save what a plan needs of the cluster
    Snapshot(plan::Snapshot),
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
    /// Drain nodes on request, sweep, and review others' evictions, until stopped
    Serve(serve::Serve),
    /// Write, test, inspect and share policies
    #[command(subcommand, after_help = "Examples:\n  bailiff policy list\n  bailiff policy new mine")]
    Policy(policy::Command),
    /// Print a completion script for a shell
    #[command(after_help = "Example, for bash:\n  source <(bailiff completion bash)")]
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    #[command(after_help = "Example, for your own account:\n  bailiff man ~/.local/share/man/man1")]
    Man {
        /// The folder, which is made if it is missing
        folder: std::path::PathBuf,
    },
}

impl Command {
    pub async fn run(self, connection: &Connection, form: Form) -> Result<Exit> {
        let format = match (form.format(), &self) {
            (Some(format), _) => format,
            (None, Self::Check(_)) => Format::Text,
            (None, _) => {
                return Err(
                    Usage("only check prints sarif and markdown; use -o text or -o json".to_owned()).into()
                );
            }
        };
        let flagged_namespace = connection.namespace.as_deref();
        let mut record_file = RecordFile::default();
        let mut prepare = async |policies: &PolicyFlags, record: &Record| {
            let policies = policies.load().await?;
            let connected = connection.connect().await?;
            let (policies, opened) = record.open(policies)?;
            record_file = opened;
            anyhow::Ok((connected, policies))
        };
        let (run, dry_run) = match self {
            Self::Drain(drain) => {
                let (job, policies) = (drain.job()?, drain.policies.expanded().load().await?);
                let cluster = drain.manner.paging.connect(connection).await?.cluster;
                let plan =
                    cluster.plan_with(job.clone(), &policies, SystemTime::now(), drain.fail_on.options());
                if let Some(exit) = drain.fail_on.refusal(format, plan).await? {
                    return Ok(exit);
                }
                let (policies, opened) = drain.record.open(policies)?;
                record_file = opened;
                (cluster.drain(job, &policies), drain.nodes.dry_run)
            }
            Self::Cordon(cordon) => {
                (connection.connect().await?.cluster.cordon(cordon.job()), cordon.nodes.dry_run)
            }
            Self::Uncordon(uncordon) => {
                (connection.connect().await?.cluster.uncordon(uncordon.job()), uncordon.nodes.dry_run)
            }
            Self::Evict(evict) => {
                let (connected, policies) = prepare(&evict.policies.expanded(), &evict.record).await?;
                (connected.cluster.evict(evict.job(&connected.namespace), &policies), evict.dry_run)
            }
            Self::Delete(delete) => {
                delete.check()?;
                let (connected, policies) = prepare(&delete.policies, &delete.record).await?;
                (
                    connected.cluster.delete(delete.job(flagged_namespace, &connected.namespace)?, &policies),
                    delete.dry_run,
                )
            }
            Self::Sweep(sweep) => {
                let (connected, policies) = prepare(&sweep.policies, &sweep.record).await?;
                (connected.cluster.sweep(sweep.job(flagged_namespace), &policies), sweep.dry_run)
            }
            Self::Roll(roll) => return roll.run(connection, format).await,
            Self::Status(status) => return status.run(connection, format).await,
            Self::Plan(plan) => return plan.run(connection, format).await,
            Self::Check(check) => return check.run(connection, form).await,
            Self::Why(why) => return why.run(connection, format).await,
            Self::Snapshot(snapshot) => return snapshot.run(connection).await,
            Self::Serve(serve) => return serve.run(connection, format).await,
            Self::Policy(command) => return command.run(format).await.map(Exit::from),
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::command(), "bailiff", &mut script);
                crate::output::print(String::from_utf8_lossy(&script).trim_end());
                return Ok(Exit::Done);
            }
            Self::Man { folder } => {
                std::fs::create_dir_all(&folder)
                    .and_then(|()| clap_mangen::generate_to(crate::command(), &folder))
                    .with_context(|| format!("cannot write the pages into {}", folder.display()))?;
                return Ok(Exit::Done);
            }
        };
        let conclusion = follow(run, Output::new(format, dry_run.mode()), &mut Signals::listen()?).await?;
        record_file.close()?;
        Ok(conclusion.into())
    }
}
