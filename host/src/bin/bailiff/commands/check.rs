//! `check`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use bailiff_host::check::{Audit, CODES};
use bailiff_host::plan::Assumption;
use bailiff_host::{Job, Pick, Policies, Snapshot};
use clap::builder::PossibleValuesParser;

use super::files;
use super::flags::{self, Paging, Via};
use crate::connection::Connection;
use crate::exit::{Exit, Usage};
use crate::output::Form;
use crate::output::check::{Grouping, Report, Verdict};
use crate::policies::EvictionPolicyFlags;
use crate::{manifests, values};

const HELP: &str = "\
Examples:
  bailiff check --group-by label:team       Which team's apps would block maintenance
  bailiff check -f apps/                    Manifests alone, with no cluster
  helm template shop | bailiff check -f - --live -n shop
                                            What a change would bring into the cluster

It only reads.
Exit status: 0 passes, 1 error, 2 usage, 3 a blocker or a warning named in --fail-on, 5 cannot tell.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Check {
    /// The nodes, as NAME or node/NAME [default: all]
    #[arg(value_name = "NODE", value_parser = flags::node_name)]
    names: Vec<String>,
    /// Choose the nodes by label
    #[arg(short = 'l', long, conflicts_with = "names", value_parser = values::selector)]
    selector: Option<String>,
    /// Check the manifests in these files or folders, or with - on standard input (repeatable)
    #[arg(short, long, value_name = "PATH", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// Lay the manifests over the live cluster, and fail only for what they bring in
    #[arg(long)]
    live: bool,
    /// Take the cluster from this file of `bailiff snapshot`
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// List the findings by namespace, or by a label of the workload or its namespace
    #[arg(long, value_name = "namespace|label:KEY")]
    group_by: Option<Grouping>,
    /// Also fail for these warnings; blockers always fail
    #[arg(long, value_name = "CODE,…", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(CODES.iter().map(|code| code.name)))]
    fail_on: Vec<String>,
    /// Take it that these unknowns go well, such as operator-budget
    #[arg(long, value_name = "CODE,…", value_delimiter = ',')]
    assume: Vec<Assumption>,
    /// How the drains would evict: api posts Evictions, direct keeps the budgets itself
    #[arg(long, value_enum, default_value_t, value_name = "ROUTE")]
    via: Via,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    policies: EvictionPolicyFlags,
}

impl Check {
    pub async fn run(self, connection: &Connection, form: Form) -> Result<Exit> {
        let job = self.job(connection)?;
        let policies = self.policies.expanded().load().await?;
        let audit = self.audit(job, &policies, connection).await?;
        let namespace = connection.namespace.as_deref().filter(|_| !audit.is_made_up);
        let report =
            Report { audit: &audit, fail_on: &self.fail_on, grouping: self.group_by.as_ref(), namespace };
        report.show(form);
        Ok(match report.verdict() {
            Verdict::Passes => Exit::Done,
            Verdict::Fails => Exit::Blocked,
            Verdict::CannotTell => Exit::CannotTell,
        })
    }

    fn is_live(&self) -> bool {
        self.live || (self.filename.is_empty() && self.snapshot.is_none())
    }

    fn job(&self, connection: &Connection) -> Result<bailiff_host::check::Check, Usage> {
        let picks_nodes = !self.names.is_empty() || self.selector.is_some();
        let inputs = self.filename.iter().chain(&self.snapshot);
        let mistakes = [
            (self.live && self.snapshot.is_some(), "--live and --snapshot each give a cluster; choose one"),
            (
                picks_nodes && !self.is_live() && self.snapshot.is_none(),
                "manifests alone have no nodes to choose from; add --live or --snapshot",
            ),
            (
                inputs.filter(|path| *path == Path::new("-")).count() > 1,
                "standard input can be read only once",
            ),
        ];
        if let Some((_, mistake)) = mistakes.into_iter().find(|(is_made, _)| *is_made) {
            return Err(Usage(mistake.to_owned()));
        }
        let all = Pick::Selector(String::new());
        let nodes = if picks_nodes { flags::pick(&self.names, self.selector.as_ref()) } else { all };
        let mut job = bailiff_host::check::Check::new(nodes);
        job.drain.via = self.via.into();
        job.assume.clone_from(&self.assume);
        job.namespace.clone_from(&connection.namespace);
        Ok(job)
    }

    async fn audit(
        &self,
        job: bailiff_host::check::Check,
        policies: &Policies,
        connection: &Connection,
    ) -> Result<Audit> {
        // Otherwise no kubeconfig is read, so that manifests are judged the same on every machine.
        let connected = if self.is_live() { Some(self.paging.connect(connection).await?) } else { None };
        let namespace =
            connected.as_ref().map(|connected| &connected.namespace).or(connection.namespace.as_ref());
        let (mut manifests, mut warnings) = (None, Vec::new());
        if !self.filename.is_empty() {
            let (read, strays) = manifests::read_manifests(&self.filename, namespace.map(String::as_str))?;
            (manifests, warnings) = (Some(read), strays);
        }
        let mut audit = match (connected, &self.snapshot) {
            (Some(connected), _) => connected.cluster.check(job, policies, manifests).await?,
            (None, Some(file)) => {
                let empty = Snapshot::only_for(Job::Drain(&job.drain), policies)?;
                let (audit, strays) = files::ask(std::slice::from_ref(file), None, empty, |snapshot| {
                    policies.check_drains(&job, Some(snapshot), manifests.as_ref(), SystemTime::now())
                })?;
                warnings.extend(strays);
                audit
            }
            (None, None) => policies.check_drains(&job, None, manifests.as_ref(), SystemTime::now())?,
        };
        audit.warnings.splice(..0, warnings);
        Ok(audit)
    }
}
