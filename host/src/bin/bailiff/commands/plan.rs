//! `plan` and `snapshot`.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};
use bailiff_host::Job;

use super::files;
use super::flags::Paging;
use super::nodes::Drain;
use crate::connection::Connection;
use crate::exit::Exit;
use crate::manifests::saved;
use crate::output::{self, Format};

const PLAN_HELP: &str = "\
Examples:
  bailiff plan node-1 --ignore-daemonsets                        The live cluster
  bailiff plan -l pool=old --ignore-daemonsets -f cluster.json   A snapshot

Exit status: 0 finishes, 1 error, 2 usage, 3 sticks or --fail-on, 5 cannot tell.";

#[derive(clap::Args)]
#[command(after_help = PLAN_HELP)]
#[command(mut_arg("dry_run", |arg| arg.hide(true)))]
pub struct Plan {
    /// Read the cluster from this file or folder, or with - from standard input (repeatable)
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// When the drain would start, such as 2027-01-09T02:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
    #[command(flatten)]
    drain: Drain,
}

impl Plan {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Exit> {
        let job = self.drain.job()?;
        let policies = self.drain.policies.expanded().load().await?;
        let (policies, record) = self.drain.record.open(policies)?;
        let start = self.at.map_or_else(SystemTime::now, SystemTime::from);
        let options = self.drain.fail_on.options();
        let plan = if self.filename.is_empty() {
            let cluster = self.drain.manner.paging.connect(connection).await?.cluster;
            cluster.plan_with(job, &policies, start, options).await?
        } else {
            let empty = bailiff_host::Snapshot::only_for(Job::Drain(&job), &policies)?;
            let (mut plan, warnings) =
                files::ask(&self.filename, connection.namespace.as_deref(), empty, |snapshot| {
                    policies.plan_with(&job, snapshot, start, &options)
                })?;
            plan.warnings.splice(..0, warnings);
            plan
        };
        record.close()?;
        Ok(self.drain.fail_on.show(format, &plan))
    }
}

const SNAPSHOT_HELP: &str = "\
Example:
  bailiff snapshot > cluster.json

It prints JSON for `plan -f`, `why -f` and `check --snapshot`.";

#[derive(clap::Args)]
#[command(after_help = SNAPSHOT_HELP)]
pub struct Snapshot {
    /// Also save the objects of a kind that a policy reads, such as example.com/v1/Freeze (repeatable)
    #[arg(long, value_name = "APIVERSION/KIND")]
    kind: Vec<String>,
    #[command(flatten)]
    paging: Paging,
}

const CANNOT_WRITE: &str = "cannot write the snapshot, so what was written is incomplete";

impl Snapshot {
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        let cluster = self.paging.connect(connection).await?.cluster;
        let (mut out, is_terminal) = (BufWriter::new(std::io::stdout()), std::io::stdout().is_terminal());
        let mut before = saved::HEAD;
        let take = |object: serde_json::Value| {
            let line = if is_terminal { output::inert_json(&object) } else { object.to_string() };
            write!(out, "{}\n{line}", std::mem::replace(&mut before, ",")).context(CANNOT_WRITE)
        };
        let warnings = cluster.export(&self.kind, take).await?;
        writeln!(out, "\n{}", saved::TAIL).and_then(|()| out.flush()).context(CANNOT_WRITE)?;
        for warning in &warnings {
            output::warn(Format::Text, &warning.code, &warning.message);
        }
        Ok(Exit::Done)
    }
}
