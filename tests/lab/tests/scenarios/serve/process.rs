//! The server as a process: its ports, routes, metrics and log, its sweep and its end.

use std::collections::BTreeSet;
use std::fs;
use std::net::{Ipv4Addr, SocketAddrV4};

use super::*;

const DEFAULT_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 8734);

#[tokio::test]
async fn the_server_can_be_watched_and_stopped() {
    let lab = Lab::bare().await;
    with_no_flags_it_drains_and_listens_only_on_loopback(&lab).await;
    it_is_alive_but_not_ready_until_it_reaches_the_cluster(&lab).await;

    configure(&lab, &[holding()]);
    let mut server = lab.serve(&format!("{CONFIG} --force")).ready().await;
    metrics_say_what_a_drain_waits_for(&lab, &mut server).await;
    sigterm_in_mid_drain_releases_the_lease_and_keeps_the_cordon(&lab, &mut server).await;
}

#[tokio::test]
async fn pods_that_are_left_over_after_the_start_are_swept() {
    let lab = Lab::bare().await;
    let running = place(&lab, "a", pod("running")).await;
    let mut server = lab.serve("--sweep --terminated-threshold 1").ready().await;
    server.wait_for_events("leading", 1).await;

    // Each is made once the last has gone, so no single look can have found both.
    for name in ["early", "late"] {
        strand(&lab, name).await;
        wait_until_gone(&lab, name).await;
    }
    for name in ["done-first", "done-next"] {
        lab.deploy(pod(name).on("a")).await;
        lab.patch_status(Kind::POD, name, json!({"phase": "Succeeded"})).await;
    }
    wait_until_gone(&lab, "done-first").await;

    server.stop().await.assert_success();
    assert_eq!(lab.pod_names_on("a").await, ["done-next", "running"]);
    assert_untouched(&lab, &running).await;
}

async fn with_no_flags_it_drains_and_listens_only_on_loopback(lab: &Lab) {
    lab.add_nodes(["plain"]).await;
    let mut run = lab.bailiff("serve").spawn();
    run.wait_for_line(&DEFAULT_ADDRESS.to_string()).await;

    drain(lab, "plain").await;

    let host = u32::from_ne_bytes(DEFAULT_ADDRESS.ip().octets());
    let expected = format!("{host:08X}:{:04X}", DEFAULT_ADDRESS.port());
    assert_eq!(listening_addresses(run.id().expect("it still runs")), BTreeSet::from([expected]));
    run.terminate();
    run.wait().await.assert_success();
}

/// The addresses on which a process accepts TCP connections, in the kernel's hexadecimal.
fn listening_addresses(process: u32) -> BTreeSet<String> {
    const LISTENING: &str = "0A";
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).expect("cannot list its descriptors");
    let targets = descriptors.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let open: BTreeSet<_> = targets.map(|target| target.display().to_string()).collect();
    // These list the whole network namespace. A kernel without IPv6 lacks the second.
    let read = |table: &str| fs::read_to_string(format!("/proc/{process}/net/{table}")).unwrap_or_default();
    let sockets = ["tcp", "tcp6"].map(read).concat();
    let own_listener = |row: &str| {
        let columns: Vec<_> = row.split_whitespace().collect();
        let (address, state, inode) = (columns[1], columns[3], columns[9]);
        (state == LISTENING && open.contains(&format!("socket:[{inode}]"))).then(|| address.to_owned())
    };
    sockets.lines().filter_map(own_listener).collect()
}

async fn it_is_alive_but_not_ready_until_it_reaches_the_cluster(lab: &Lab) {
    let proxy = lab.proxy(|_| Fault::Cut).await;
    let mut server = lab.serve("").through(&proxy).serving();
    wait_until("it has tried the cluster", async || !proxy.requests().is_empty()).await;

    for (route, code) in [("/healthz", 200), ("/readyz", 503), ("/metrics", 200), ("/review", 404)] {
        assert_eq!(server.get(route).await.code, code, "{route}");
    }
    proxy.set_rule(|_| Fault::Pass);

    server.wait_until_ready().await;
    server.stop().await.assert_success();
}

async fn metrics_say_what_a_drain_waits_for(lab: &Lab, server: &mut Serving<'_>) {
    drain_half_way(lab, "watched").await;

    let (policy, interface, reason) = (("policy", "hold"), ("interface", "eviction"), ("reason", "held"));
    let series = [
        ("bailiff_verdicts_total", vec![policy, interface, ("decision", "hold"), reason]),
        ("bailiff_policy_call_seconds_count", vec![policy, interface]),
        ("bailiff_blocked_seconds_total", vec![policy, reason]),
        ("bailiff_policy_info", vec![("policy", "standard"), ("version", env!("CARGO_PKG_VERSION"))]),
        ("bailiff_leader", Vec::new()),
    ];
    for (name, labels) in series {
        let what = format!("{name} with {labels:?} is above 0");
        wait_until(&what, async || server.metric(name, &labels).await > 0.0).await;
    }
}

async fn sigterm_in_mid_drain_releases_the_lease_and_keeps_the_cordon(lab: &Lab, server: &mut Serving<'_>) {
    assert!(leader(lab).await.is_some());

    let output = server.stop().await;

    let log = output.assert_success().json_lines();
    assert_eq!(output.stderr, "", "it panicked on its way out");
    assert_eq!(leader(lab).await, None);
    assert!(lab.get(Kind::NODE, "watched").await.is_cordoned());
    assert!(log.last().is_some_and(|line| line["event"] == "stopped"), "{output}");
    for line in &log {
        assert!(["time", "level", "event"].iter().all(|&key| line[key].is_string()), "{line}");
    }
}
