//! The library's examples.

use super::desk::{Desk, run};
use super::*;

#[tokio::test]
async fn the_verdict_example_needs_no_cluster() {
    let desk = Desk::new();
    let ran = run(&mut desk.program(&bailiff_path().with_file_name("examples").join("verdict"))).await;
    ran.assert_code(0).assert_says("default/batch: Hold").assert_says("[annotations]");
    ran.assert_says("default/web: Allow").assert_says("[standard]");
    assert_eq!((ran.stdout.lines().count(), ran.stderr.as_str()), (2, ""), "the library printed something");
}

#[tokio::test]
async fn the_drain_example_is_cancelled_by_ctrl_c() {
    let lab = Lab::bare().await;
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": true});
    let web = place(&lab, "a", pod("web").merge(json!({"metadata": {"ownerReferences": [owner]}}))).await;
    lab.create(budget("web").min_available(1)).await;
    lab.set_budget_status("web", 1, 1).await;

    let example = lab.example("drain", "").arg(lab.kubeconfig(User::Bailiff)).arg("a");
    let mut running = example.timeout(PATIENCE).spawn();
    running.wait_for_line("default/web: Waiting").await;
    running.interrupt();

    // Its own exit status and the last event show that the job ended in good order.
    let output = running.wait().await;
    output.assert_code(1).assert_stdout("node a: Interrupted");
    assert_eq!(output.stderr, "", "the library printed something");
    assert_stays(&lab, &web).await;
}
