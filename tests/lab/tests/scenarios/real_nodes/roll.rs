//! A roll in which the machines really reboot.

use super::*;

/// It reboots only the boot that it was made for, should a kubelet ever run it again. The pause lets the kubelet report
/// that it runs, and `reboot` writes the disk's cache out first.
const REBOOT: &str = r#"grep -qx "$BAILIFF_BOOT_ID" /proc/sys/kernel/random/boot_id && sleep 5 && reboot -f"#;

/// For two drains and two boots.
const ROLL_TIMEOUT: Duration = secs(1200);

#[tokio::test]
async fn a_pod_reboots_each_machine_and_the_app_stays_up() {
    let lab = Lab::start().await;
    let machines = tokio::join!(lab.boot("node-1").into_future(), lab.boot("node-2").into_future());
    lab.deploy(daemon_set("agent").running(&on_sigterm("exit 0"))).await;
    lab.deploy(deployment("web", 2).running(&on_sigterm("exit 0"))).await;
    lab.wait_for_ready("app=web", 2).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    // In a process namespace of its own, `reboot` would end only the container.
    let action = pod("reboot")
        .running(REBOOT)
        .merge_container(json!({"securityContext": {"privileged": true}}))
        .merge_pod(json!({"spec": {"hostPID": true}}));
    lab.write_file("reboot.yaml", Value::from(action).to_string());
    let (pod_witness, node_witness) = (lab.witness().await, lab.node_witness().await);

    let flags =
        "--name kernel --run-pod reboot.yaml --until rebooted --return-timeout 6m --ignore-daemonsets";
    let output = lab.bailiff(&format!("roll node-1 node-2 {flags}")).timeout(ROLL_TIMEOUT).await;

    let consoles = [machines.0.console(), machines.1.console()];
    assert!(output.succeeded(), "{output}--- consoles\n{}", consoles.join("\n---\n"));
    for console in &consoles {
        assert_eq!(console.matches("starting the kubelet").count(), 2, "{console}");
    }
    let (pods, nodes) = (pod_witness.history().await, node_witness.history().await);
    assert_eq!(nodes.most(Object::is_cordoned), 1);
    assert_eq!(pods.min_ready("app=web"), 1);
    let (boots, uncordons) = (nodes.boots(), nodes.uncordons());
    assert_eq!((boots.len(), uncordons.len()), (2, 2));
    for (boot, uncordon) in boots.into_iter().zip(uncordons) {
        let name = boot.node.name();
        assert!(boot.node.is_cordoned() && uncordon.node.name() == name, "{name} rebooted in service");
        // Nothing in the lab marks the pods of a machine that is down, so the count above would include them.
        let had_web = pods.at(boot.revision).iter().any(|pod| pod.node == name && pod.matches("app=web"));
        assert!(!had_web, "{name} rebooted under the app");
    }
    assert!(lab.list(Kind::POD, "bailiff/action").await.is_empty());
    wait_until("each agent runs again after its reboot", async || {
        let agents = lab.list(Kind::POD, "app=agent").await;
        agents.iter().filter(|agent| agent.is_ready() && container(agent)["restartCount"] != 0).count() == 2
    })
    .await;
    lab.wait_for_ready("app=web", 2).await;
}
