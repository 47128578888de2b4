//! `plan` and `snapshot`.

use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use bailiff_host::{Error, Job, Policies, Reason, Recorder};

use super::nodes::Drain;
use crate::connection::Connection;
use crate::exit::Exit;
use crate::manifests::{self, Manifest, Strays, saved};
use crate::output::{self, Format};

/// How many of the files that were passed over a warning names.
const NAMED_FILES: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 finishes, 1 error, 2 usage, 3 sticks or --fail-on, 5 cannot tell.")]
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
        let recorder = self.drain.record.open()?;
        let policies = recorder.iter().cloned().fold(policies, Policies::recorded_by);
        let start = self.at.map_or_else(SystemTime::now, SystemTime::from);
        let options = self.drain.fail_on.options();
        let plan = if self.filename.is_empty() {
            let cluster = connection.connect().await?.cluster.page_size(self.drain.manner.chunk_size);
            cluster.plan_with(job, &policies, start, options).await?
        } else {
            let mut snapshot = bailiff_host::Snapshot::only_for(Job::Drain(&job), &policies)?;
            let files_with_strays = self.read_files(&mut snapshot, connection.namespace.as_deref())?;
            let mut plan =
                policies.plan_with(&job, &snapshot, start, &options).map_err(|error| match error {
                    Error::NotFound(what) => Error::NotFound(format!("among the files, {what}")),
                    error => error,
                })?;
            if !files_with_strays.is_empty() {
                plan.warnings.insert(0, passed_over(&files_with_strays));
            }
            plan
        };
        recorder.iter().try_for_each(Recorder::check).context("the recording is incomplete")?;
        Ok(self.drain.fail_on.show(format, &plan))
    }

    /// `namespace` is for the objects that name none. Returns the files in which something was passed over.
    fn read_files(
        &self,
        snapshot: &mut bailiff_host::Snapshot,
        namespace: Option<&str>,
    ) -> Result<Vec<PathBuf>> {
        let (mut objects, mut files_with_strays) = (0, Vec::new());
        for path in &self.filename {
            let strays = if path.is_dir() { Strays::PassedOver } else { Strays::Refused };
            for file in manifests::files_in(path, true)? {
                let mut has_nameless = false;
                let mut take = |manifest: Manifest| -> Result<()> {
                    let named = manifest.name().map(drop);
                    match (manifest.0["kind"].as_str().unwrap_or_default(), named) {
                        // They are many, and say nothing here.
                        ("Event", _) => {}
                        ("Pod" | "Node" | "PodDisruptionBudget", Err(error)) => return Err(error),
                        // Such as a Kustomization, which only looks like an object.
                        (_, Err(_)) => has_nameless = true,
                        (_, Ok(())) => {
                            objects += 1;
                            snapshot.add(placed(manifest.0, namespace))?;
                        }
                    }
                    Ok(())
                };
                let has_strays =
                    !saved::read(&file, &mut take) && manifests::read_file(&file, strays, &mut take)?;
                if has_strays || has_nameless {
                    files_with_strays.push(file);
                }
            }
        }
        ensure!(objects > 0, "there are no objects in {}", listed(&self.filename));
        Ok(files_with_strays)
    }
}

/// A snapshot takes the namespace off again where a kind has none.
fn placed(mut object: serde_json::Value, namespace: Option<&str>) -> serde_json::Value {
    if let Some(namespace) = namespace
        && object["metadata"]["namespace"].as_str().is_none_or(str::is_empty)
    {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

fn passed_over(files: &[PathBuf]) -> Reason {
    let (named, others) = files.split_at(files.len().min(NAMED_FILES));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    Reason::new("passed-over", format!("passed over what is no Kubernetes object in {}{more}", listed(named)))
}

fn listed(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

#[derive(clap::Args)]
#[command(after_help = "It prints JSON for `bailiff plan -f`: bailiff snapshot > cluster.json")]
pub struct Snapshot {
    /// Also save the objects of a kind that a policy reads, such as example.com/v1/Freeze (repeatable)
    #[arg(long, value_name = "APIVERSION/KIND")]
    kind: Vec<String>,
    /// How many objects a list fetches at a time; 0 means all
    #[arg(long, value_name = "N", default_value_t = 500)]
    chunk_size: u32,
}

const CANNOT_WRITE: &str = "cannot write the snapshot, so what was written is incomplete";

impl Snapshot {
    pub async fn run(self, connection: &Connection) -> Result<Exit> {
        let cluster = connection.connect().await?.cluster.page_size(self.chunk_size);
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
