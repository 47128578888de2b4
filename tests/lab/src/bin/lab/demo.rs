//! A drain and a roll to watch: a small shop on three nodes, most of it on the one that is drained.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bailiff_lab::{
    Lab, User, bailiff_path, budget, daemon_set, deployment, kubectl_path, millis, namespace, node, secs,
    stateful_set,
};
use futures::future::join_all;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

const SHOP: &str = "shop";
const SYSTEM: &str = "kube-system";
const DRAINED: &str = "node-1";
/// What the live view needs to know about the user's terminal.
const TERMINAL_VARIABLES: [&str; 6] = ["TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_ALL", "LC_CTYPE"];

pub async fn run(keep: bool) -> Result<()> {
    println!("Starting etcd, the API server, the controllers and the scheduler on loopback...");
    let lab = Lab::builder().start_delay(millis(1500)).stop_delay(secs(1)).start().await;
    println!("Deploying a shop on three nodes...");
    open_shop(&lab).await;

    // With a handler here, Ctrl-C interrupts only Bailiff, which still has a cluster to report on.
    let mut interrupts = signal(SignalKind::interrupt()).context("cannot handle Ctrl-C")?;
    show(&lab, &format!("drain {DRAINED} --ignore-daemonsets")).await?;
    show(&lab, &format!("uncordon {DRAINED}")).await?;

    let datacenter = lab.datacenter(secs(3));
    let script = format!("#!/bin/sh\necho \"rebooting $BAILIFF_NODE\"\n{}\n", datacenter.command());
    let reboot = lab.write_file("play-reboot", script);
    fs::set_permissions(&reboot, Permissions::from_mode(0o755)).context("cannot make a script executable")?;
    let roll = "--name kernel-6.12 --run ./play-reboot --until rebooted --ignore-daemonsets";
    show(&lab, &format!("roll -l pool={SHOP} {roll}")).await?;

    if keep {
        print_invitation(&lab, &reboot);
        interrupts.recv().await;
    }
    Ok(())
}

/// Runs Bailiff on the user's terminal.
async fn show(lab: &Lab, args: &str) -> Result<()> {
    println!("\n$ bailiff {args}");
    let mut command = Command::from(lab.bailiff(args).into_command());
    command.envs(TERMINAL_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    let status = command.kill_on_drop(true).status().await.context("cannot start bailiff")?;
    ensure!(status.success(), "`bailiff {args}` did not finish ({status})");
    Ok(())
}

async fn open_shop(lab: &Lab) {
    let nodes = [(DRAINED, "east"), ("node-2", "east"), ("node-3", "west")];
    lab.create_all(nodes.map(|(name, zone)| node(name).zone(zone).label("pool", SHOP))).await;
    lab.create(namespace(SHOP)).await;

    let shop = [
        deployment("storefront", 4).on(DRAINED),
        deployment("checkout", 2).on(DRAINED).start_delay(secs(2)),
        deployment("search", 3),
        deployment("mailer", 3),
        stateful_set("orders-db", 3).stop_delay(secs(2)),
    ];
    let system = [daemon_set("log-agent"), deployment("dns", 3).priority_class("system-cluster-critical")];
    let workloads = shop
        .into_iter()
        .map(|workload| workload.namespace(SHOP))
        .chain(system.into_iter().map(|workload| workload.namespace(SYSTEM)));
    join_all(workloads.map(|workload| lab.deploy(workload))).await;

    let budgets = [
        budget("storefront").namespace(SHOP).max_unavailable(1),
        budget("checkout").namespace(SHOP).min_available(1),
        budget("search").namespace(SHOP).min_available("50%"),
        budget("orders-db").namespace(SHOP).min_available(2),
        budget("dns").namespace(SYSTEM).max_unavailable(1),
    ];
    join_all(budgets.map(|budget| lab.protect(budget))).await;
}

fn print_invitation(lab: &Lab, reboot: &Path) {
    println!(
        "
The cluster stays up until Ctrl-C. In another terminal:

    export KUBECONFIG='{kubeconfig}'
    alias kubectl='{kubectl}'
    alias bailiff='{bailiff}'

    kubectl get pods,poddisruptionbudgets -n {SHOP} -o wide
    bailiff drain node-2 --ignore-daemonsets --dry-run=client
    bailiff drain node-2 --ignore-daemonsets --via direct
    bailiff status
    bailiff uncordon node-2
    bailiff roll -l pool={SHOP} --run '{reboot}' --until rebooted --max-nodes 2 --ignore-daemonsets",
        reboot = reboot.display(),
        kubeconfig = lab.kubeconfig(User::Admin).display(),
        kubectl = kubectl_path().display(),
        bailiff = bailiff_path().display(),
    );
}
