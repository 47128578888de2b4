//! `why`.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use bailiff_host::Policy;
use bailiff_host::plan::Assumption;
use bailiff_host::why::Question;
use serde_json::json;

use super::files;
use super::flags::{self, Paging};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{self, Format};
use crate::policies::{Loader, PolicyFlags};

const AFTER_HELP: &str = "\
Examples:
  bailiff why                          Every cordoned node
  bailiff why node-1 -f cluster.json   One node, from a snapshot

Exit status: 0 waiting will help, 1 error, 2 usage, 3 waiting will not help, 5 cannot tell.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Why {
    /// The nodes, as NAME or node/NAME [default: every cordoned node]
    #[arg(value_name = "NODE", value_parser = flags::node_name)]
    names: Vec<String>,
    /// Read the cluster from this file or folder, or with - from standard input (repeatable)
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Take these unknowns to go well, such as eviction-webhook
    #[arg(long, value_name = "CODE,…", value_delimiter = ',')]
    assume: Vec<Assumption>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    policies: PolicyFlags,
}

impl Why {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Exit> {
        let loader = Loader::new();
        let policies = self.policies.load_with(&loader, None, |_| None).await?;
        let mut question = Question::default();
        (question.nodes, question.assume) = (self.names, self.assume);
        if !self.policies.names_a_policy() {
            question.for_karpenter = Some(karpenters_rules(&loader)?);
        }
        let answer = if self.filename.is_empty() {
            self.paging.connect(connection).await?.cluster.why(question, &policies).await?
        } else {
            let empty = question.empty_snapshot(&policies)?;
            let (answer, warnings) =
                files::ask(&self.filename, connection.namespace.as_deref(), empty, |snapshot| {
                    policies.why(&question, snapshot, SystemTime::now())
                })?;
            for warning in &warnings {
                output::warn(format, &warning.code, &warning.message);
            }
            answer
        };
        output::why::show(format, &answer);
        Ok(answer.outlook.into())
    }
}

/// Karpenter does not evict a pod that is annotated `do-not-disrupt`.
fn karpenters_rules(loader: &Loader) -> Result<Policy> {
    let settings = json!({"clusterAutoscaler": false, "clusterApi": false});
    Ok(loader.sandbox.load("annotations")?.with_settings(&settings)?)
}
