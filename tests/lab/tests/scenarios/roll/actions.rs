//! `--run` and `--run-pod`.

use std::fs;

use super::*;

/// Notes its process in the file `hung`, and takes longer than any wait.
const HANG: &str = "echo $$ >hung; exec sleep 120";

#[tokio::test]
async fn a_commands_ending_decides_only_when_it_is_the_proof() {
    let lab = start().await;
    a_command_that_fails_stops_the_roll(&lab).await;
    a_command_that_hangs_is_stopped_when_its_time_is_up(&lab).await;
    a_command_that_the_reboot_cuts_off_is_only_a_warning(&lab).await;
    a_command_that_is_not_found_may_have_come_after_the_reboot(&lab).await;
    a_command_that_the_reboot_leaves_hanging_is_stopped(&lab).await;
}

async fn a_command_that_fails_stops_the_roll(lab: &Lab) {
    let fleet = Fleet::new(lab, "fails", 2).await;

    let output = fleet.roll("--name patch --until exit --run").arg("echo no space >&2; exit 42").await;

    let cordoned = fleet.cordoned().await;
    assert_eq!(names(&fleet.history().await.cordons()), cordoned);
    assert_eq!(cordoned.len(), 1, "{output}");
    assert_ending(output.assert_code(1), &cordoned[0], "failed action-failed");
    assert!(report_on(&output, &cordoned[0])["reason"]["message"].to_string().contains("42"), "{output}");
    assert_eq!(events_of(&output, "output")[0]["line"], "no space");
    fleet.assert_stopped().await;
}

async fn a_command_that_hangs_is_stopped_when_its_time_is_up(lab: &Lab) {
    let fleet = Fleet::new(lab, "hangs", 2).await;

    let output = fleet.roll("--name patch --until exit --return-timeout 1s --run").arg(HANG).await;

    fleet.assert_stuck_at_canary(&output, "no-proof").await;
    wait_until_the_hung_process_has_ended(lab).await;
}

async fn a_command_that_the_reboot_cuts_off_is_only_a_warning(lab: &Lab) {
    let fleet = Fleet::new(lab, "cut", 1).await;
    let as_ssh_does = format!("{}; exit 255", fleet.datacenter.command());

    let output = fleet.roll("--name kernel --until rebooted --run").arg(as_ssh_does).await;

    assert_warns(output.assert_success(), "action-failed");
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
}

/// A shell's status is that of its last command, so 127 does not show that nothing was done.
async fn a_command_that_is_not_found_may_have_come_after_the_reboot(lab: &Lab) {
    let fleet = Fleet::new(lab, "typo", 1).await;
    let command = format!("{}; ./no-such-script", fleet.datacenter.command());

    let output = fleet.roll("--name kernel --until rebooted --run").arg(command).await;

    output.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
}

async fn a_command_that_the_reboot_leaves_hanging_is_stopped(lab: &Lab) {
    let fleet = Fleet::new(lab, "silent", 1).await;
    let command = format!("{}; {HANG}", fleet.datacenter.command());

    fleet.roll("--name kernel --until rebooted --run").arg(command).await.assert_success();

    fleet.assert_finished("kernel").await;
    wait_until_the_hung_process_has_ended(lab).await;
}

/// A process that has ended, and that nobody has reaped, has an empty command line.
async fn wait_until_the_hung_process_has_ended(lab: &Lab) {
    let process = fs::read_to_string(lab.folder().join("hung")).unwrap();
    let command_line = format!("/proc/{}/cmdline", process.trim());
    wait_until("the command has ended", async || fs::read(&command_line).unwrap_or_default().is_empty())
        .await;
}

#[tokio::test]
async fn what_a_node_says_of_itself_stays_text() {
    let lab = start().await;
    let addresses = [
        ("InternalIP", "$(touch spliced)"),
        ("ExternalIP", "`touch spliced`\u{1b}[2J"),
        ("Hostname", "a\"'; touch spliced; '\""),
    ];
    let fleet = Fleet::shaped(&lab, "odd", 1, |_, node| node.addresses(&addresses)).await;
    let variables = ["INTERNAL_IP", "EXTERNAL_IP", "HOSTNAME", "NODE", "ROLL", "BOOT_ID"];
    let words = variables.map(|name| format!(r#""$BAILIFF_{name}""#)).join(" ");

    let command = format!(r"printf '%s\n' {words} | tee seen");
    let output = fleet.roll("--name patch --until exit -o text --run").arg(command).await;

    output.assert_success().assert_never_says("\u{1b}").assert_says("[2J");
    assert!(!lab.folder().join("spliced").exists());
    let node = fleet.node("odd-1").await;
    let expected = [addresses.map(|(_, address)| address), ["odd-1", "patch", node.boot_id()]].concat();
    assert_eq!(fs::read_to_string(lab.folder().join("seen")).unwrap().lines().collect::<Vec<_>>(), expected);
    let mut lines = output.stdout.lines().chain(output.stderr.lines());
    assert!(lines.any(|line| line.contains("odd-1") && line.contains("$(touch spliced)")), "{output}");
}

#[tokio::test]
async fn a_pod_is_run_on_each_node_and_removed() {
    let lab = start().await;
    its_success_is_proof(&lab).await;
    a_reboot_fails_it_and_is_proof(&lab).await;
    a_failed_pod_is_kept_until_the_roll_is_aborted(&lab).await;
}

/// The roll `patch`, whose action is this pod.
pub fn run_pod<'a>(fleet: &Fleet<'a>, pod: Workload, flags: &str) -> Invocation<'a> {
    fleet.lab.write_file("action.yaml", Value::from(pod).to_string());
    fleet.roll(&format!("--name patch --run-pod action.yaml {flags}"))
}

/// The pods that Bailiff has created on a node, as it sent them.
pub async fn pods_created_on(lab: &Lab, node: &str) -> Vec<Value> {
    let writes = lab.writes(User::Bailiff).await.into_iter().filter(AuditEntry::succeeded);
    let pods = writes.filter(|write| write.verb == "create" && write.body["kind"] == "Pod");
    pods.map(|write| write.body).filter(|pod| pod["spec"]["nodeName"] == node).collect()
}

async fn its_success_is_proof(lab: &Lab) {
    let fleet = Fleet::new(lab, "succeeds", 2).await;
    let own_variable = json!({"name": "CHANNEL", "value": "stable"});
    let action = pod("patch").exits(0, millis(200)).merge_container(json!({"env": [own_variable]}));

    run_pod(&fleet, action, "--until exit").await.assert_success();

    fleet.assert_finished("patch").await;
    for node in fleet.present().await {
        let pods = pods_created_on(lab, node.name()).await;
        let [pod] = pods.as_slice() else { panic!("{node:?} was given {pods:?}") };
        assert_eq!(pod["spec"]["restartPolicy"], "Never");
        assert_eq!(pod["metadata"]["ownerReferences"][0]["uid"], node.uid());
        let variables = pod["spec"]["containers"][0]["env"].as_array().unwrap();
        let name = json!({"name": "BAILIFF_NODE", "value": node.name()});
        assert!(variables.contains(&name) && variables.contains(&own_variable), "{variables:?}");
    }
}

async fn a_reboot_fails_it_and_is_proof(lab: &Lab) {
    let fleet = Fleet::new(lab, "reboots", 1).await;
    let run = run_pod(&fleet, pod("reboot"), "--until rebooted").spawn();
    let action = lab.wait_for_ready(ACTION_PODS, 1).await.remove(0);
    assert!(fleet.node(action.node()).await.is_cordoned());

    lab.reboot(action.node(), millis(200)).await;

    run.wait().await.assert_success();
    fleet.assert_finished("patch").await;
    assert_eq!(pods_created_on(lab, action.node()).await.len(), 1);
}

async fn a_failed_pod_is_kept_until_the_roll_is_aborted(lab: &Lab) {
    let fleet = Fleet::new(lab, "fails", 2).await;

    let output = run_pod(&fleet, pod("patch").exits(3, millis(100)), "--until exit").await;

    let pods = lab.list(Kind::POD, ACTION_PODS).await;
    let [failed] = pods.as_slice() else { panic!("{pods:?} are left after {output}") };
    assert_ending(output.assert_code(1), failed.node(), "failed action-failed");
    assert_eq!(fleet.cordoned().await, [failed.node()]);

    fleet.abort().await.assert_success();
    fleet.assert_clean().await;
}
