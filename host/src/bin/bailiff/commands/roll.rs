//! `roll`.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use bailiff_host::{AbortRoll, Actions, Cluster, DryRun, NodeCount, Policies, Proof};

use super::fail_on::FailOn;
use super::follow::follow;
use super::maintenance::{HEADING, MaintenanceFlags};
use super::nodes::{Ending, Manner, Nodes};
use super::record::Record;
use crate::connection::Connection;
use crate::exit::{self, Exit, Usage};
use crate::output::{self, Format, Output};
use crate::policies::EvictionPolicyFlags;
use crate::shell::Shells;
use crate::signals::Signals;
use crate::values;

const EXAMPLE: &str = r#"Example, which reboots a pool three nodes at a time:
  bailiff roll -l pool=a --name kernel-6.12 --max-nodes 3 --ignore-daemonsets \
    --run 'ssh "$BAILIFF_NODE" sudo reboot' --until rebooted

The same command goes on after a failure or a kill."#;

const DRY_RUN: &str = "Change nothing, and forecast the whole roll. With --abort, show what that would do";

/// An action with one of these in it most likely ends before its node has gone down.
const SIGNS_OF_A_REBOOT: [&str; 2] = ["reboot", "shutdown"];

#[derive(clap::Args)]
#[command(after_help = format!("{EXAMPLE}\n\n{}", exit::HELP))]
#[command(mut_arg("dry_run", |arg| arg.help(DRY_RUN).hide_possible_values(true)))]
pub struct Roll {
    #[command(flatten)]
    nodes: Nodes,
    /// Name the roll in the marks on its nodes. A node that has finished it is not done again
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// How many nodes may be out of service at once, failed ones included [default: one at a time]
    #[arg(long, value_name = "N|P%")]
    max_nodes: Option<NodeCount>,
    /// Take the roll's taints, marks and cordons away. A node that is not healthy stays cordoned
    #[arg(long)]
    abort: bool,

    /// Run this shell command for each drained node, which $BAILIFF_NODE names
    #[arg(long, value_name = "COMMAND", conflicts_with = "run_pod", value_parser = values::command, help_heading = HEADING)]
    run: Option<String>,
    #[command(flatten)]
    maintenance: MaintenanceFlags,
    /// Keep each node cordoned until this shell command succeeds
    #[arg(long, value_name = "COMMAND", value_parser = values::command, help_heading = HEADING)]
    check: Option<String>,

    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    pub policies: EvictionPolicyFlags,
    #[command(flatten)]
    record: Record,
}

impl Roll {
    pub async fn run(self, connection: &Connection, format: Format) -> Result<Exit> {
        if self.abort {
            return self.abort(connection, format).await;
        }
        let job = self.job(connection.namespace.as_deref())?;
        if self.may_reboot_unproven(&job) {
            let message = "the action seems to reboot its node, which could be uncordoned before it has gone down; \
                add --until rebooted, or --until exit if the action waits for the node itself";
            output::warn(format, "unproven-reboot", message);
        }
        let policies = self.policies.expanded().load().await?;
        let cluster = self.connect(connection).await?;
        let is_real = self.nodes.dry_run.mode() == DryRun::None;
        if is_real {
            let plan =
                cluster.plan_roll_with(job.clone(), &policies, SystemTime::now(), self.fail_on.options());
            if let Some(exit) = self.fail_on.refusal(format, plan).await? {
                return Ok(exit);
            }
        }
        let (policies, record) = self.record.open(policies)?;

        let exit = if is_real {
            self.carry_out(&cluster, job, &policies, format).await?
        } else {
            let plan =
                cluster.plan_roll_with(job, &policies, SystemTime::now(), self.fail_on.options()).await?;
            self.fail_on.show(format, &plan)
        };
        record.close()?;
        Ok(exit)
    }

    async fn connect(&self, connection: &Connection) -> Result<Cluster> {
        Ok(self.manner.paging.connect(connection).await?.cluster)
    }

    /// `namespace` is for a pod that names none.
    pub fn job(&self, namespace: Option<&str>) -> Result<bailiff_host::Roll> {
        let dry_run = self.nodes.dry_run.mode();
        ensure!(
            dry_run != DryRun::Server,
            Usage("no server can try an action out; --dry-run forecasts the roll".to_owned())
        );
        let mut maintenance = self.maintenance.job()?;
        let has_action = self.run.is_some() || self.maintenance.has_pod();
        ensure!(
            has_action || maintenance.until != Proof::Exit || dry_run != DryRun::None,
            Usage(
                "a roll needs --run or --run-pod, or --until rebooted or replaced to wait for someone else to act"
                    .to_owned()
            )
        );
        if let (Some(pod), Some(namespace)) = (&mut maintenance.pod, namespace)
            && pod["metadata"]["namespace"].is_null()
        {
            pod["metadata"]["namespace"] = namespace.into();
        }

        let mut job = bailiff_host::Roll::new(self.nodes.pick(), maintenance.until);
        job.drain = self.manner.job(self.nodes.pick())?;
        self.ending.apply_to(&mut job.drain);
        job.name.clone_from(&self.name);
        job.max_nodes = self.max_nodes;
        job.maintenance = maintenance;
        Ok(job)
    }

    fn may_reboot_unproven(&self, job: &bailiff_host::Roll) -> bool {
        let pod = job.maintenance.pod.as_ref().map(|pod| pod["spec"].to_string());
        let is_reboot = |action: &String| SIGNS_OF_A_REBOOT.into_iter().any(|sign| action.contains(sign));
        !self.maintenance.names_proof() && self.run.iter().chain(&pod).any(is_reboot)
    }

    async fn carry_out(
        &self,
        cluster: &Cluster,
        job: bailiff_host::Roll,
        policies: &Policies,
        format: Format,
    ) -> Result<Exit> {
        let (shells, mut actions) = (Shells::default(), Actions::default());
        if let Some(script) = &self.run {
            actions = actions.with_action(shells.action(script));
        }
        if let Some(script) = &self.check {
            actions = actions.with_check(shells.action(script));
        }
        let (output, mut signals) = (Output::of_roll(format, job.maintenance.until), Signals::listen()?);
        let conclusion = follow(cluster.roll(job, policies, actions), output, &mut signals).await;
        shells.stop_all(signals.second()).await;
        conclusion.map(Exit::from)
    }

    /// It reads none of the files that other flags name, so that the flag can be added to any roll's command.
    async fn abort(&self, connection: &Connection, format: Format) -> Result<Exit> {
        let mut job = AbortRoll::new(self.nodes.pick());
        job.name.clone_from(&self.name);
        job.dry_run = self.nodes.dry_run.mode();
        let output = Output::of_abort(format, job.dry_run);
        let run = self.connect(connection).await?.abort_roll(job);
        follow(run, output, &mut Signals::listen()?).await.map(Exit::from)
    }
}
