//! Grace, waiting, mirror pods and finalizers.

use bailiff_lab::*;

use super::{CONFIG_MAP, config_map, deletes, held_by, quiet_lab, replaced_during};

/// Deletes without waiting. Returns what Bailiff says was asked for and granted, and the reason's code.
async fn told(lab: &Lab, args: &str) -> Value {
    let output = lab.bailiff(&format!("delete {args} --wait=false -o json")).await;
    let events = output.assert_success().json_lines();
    let Some(grace) = events.iter().find(|event| event["event"] == "grace") else {
        panic!("expected the grace from {output}");
    };
    json!([grace["askedSeconds"], grace["grantedSeconds"], grace["reason"]["code"]])
}

async fn stored_grace(lab: &Lab, name: &str) -> Value {
    lab.get(Kind::POD, name).await["metadata"]["deletionGracePeriodSeconds"].clone()
}

#[tokio::test]
async fn a_delete_says_what_grace_was_asked_for_what_was_granted_and_why() {
    let lab = quiet_lab().await;
    for name in ["web", "longer", "zero", "now", "finished"] {
        lab.deploy(pod(name).on("a").grace(600).never_stops()).await;
    }
    lab.patch_status(Kind::POD, "finished", json!({"phase": "Succeeded"})).await;
    lab.create(pod("unscheduled")).await;
    lab.create(config_map("settings")).await;
    // A delete is not an eviction.
    lab.create(budget("web").min_available(1)).await;
    lab.set_budget_status("web", 1, 1).await;

    for (args, asked, granted, why) in [
        ("web --grace-period -1", None, 600, "own-grace"),
        ("web --grace-period=900", Some(900), 600, "already-terminating"),
        ("web --grace-period=300", Some(300), 300, "shortened"),
        ("web", None, 300, "already-terminating"),
        ("longer --grace-period=900", Some(900), 900, "asked-grace"),
        ("zero --grace-period=0", Some(0), 1, "least-grace"),
        ("now --now", Some(1), 1, "asked-grace"),
    ] {
        assert_eq!(told(&lab, &format!("pod {args}")).await, json!([asked, granted, why]), "{args}");
        assert_eq!(stored_grace(&lab, args.split(' ').next().unwrap()).await, granted, "{args}");
    }
    for (object, why) in
        [("pod/finished", "finished"), ("pod/unscheduled", "unscheduled"), ("cm/settings", "not-graceful")]
    {
        assert_eq!(told(&lab, &format!("{object} --grace-period=60")).await, json!([60, 0, why]));
    }
    assert!(lab.find(CONFIG_MAP, "settings").await.is_none());

    let plain = lab.bailiff("delete pod web --grace-period=400 --wait=false").await;
    plain.assert_success().assert_stdout("pod default/web grace: asked for 400 s, granted 300 s: ");
    for args in ["web --force", "longer --force --grace-period=0"] {
        let forced = lab.bailiff(&format!("delete pod {args}")).await;
        forced
            .assert_success()
            .assert_stdout("granted 0 s")
            .assert_stdout("removed, but not confirmed stopped");
    }
    let left: Vec<_> = lab.list(Kind::POD, "").await.iter().map(Object::key).collect();
    assert_eq!(left, ["default/now", "default/zero"]);
}

#[tokio::test]
async fn a_delete_waits_until_that_very_object_is_gone() {
    let lab = quiet_lab().await;
    let web = pod("web").on("a").never_stops();
    lab.deploy(web.clone()).await;

    let mut delete = lab.bailiff("delete pods -l app=web").spawn();
    delete.wait_for_line("pod default/web terminating").await;
    // Leaving the selection is not being gone.
    lab.patch(Kind::POD, "web", json!({"metadata": {"labels": {"app": "other"}}})).await;
    let timed_out = lab.bailiff("delete pod web --timeout=2s").await;
    timed_out.assert_code(4).assert_stderr("timed out").assert_never_says("pod/web deleted");
    assert!(delete.is_running());

    lab.force_delete(Kind::POD, "web").await;
    lab.create(web).await;
    delete.wait().await.assert_success().assert_stdout("pod/web deleted");
    assert!(!lab.get(Kind::POD, "web").await.is_terminating());
}

#[tokio::test]
async fn a_mirror_pod_goes_at_once_by_its_uid() {
    let lab = quiet_lab().await;
    let manifest = pod("etcd-a").on("a").mirror().never_stops();
    let mirror = lab.deploy(manifest.clone()).await.remove(0);

    lab.bailiff("delete pod etcd-a").await.assert_success().assert_stdout("the kubelet will bring it back");

    assert!(lab.find(Kind::POD, "etcd-a").await.is_none());
    let sent = deletes(&lab, User::Bailiff).await.remove(0).body;
    assert_eq!(sent["gracePeriodSeconds"], 0);
    assert_eq!(sent["preconditions"]["uid"], mirror.uid());

    // The kubelet may have replaced it already, and then there is nothing left to do.
    replaced_during(&lab, "delete pod etcd-a", Kind::POD, manifest.into()).await.assert_success();

    // A delete that fails is never taken for one that was not needed.
    lab.grant(User::Alice, &[("get list watch", "pods")]).await;
    lab.bailiff("delete pod etcd-a").user(User::Alice).await.assert_code(1).assert_stderr("cannot delete");
}

#[tokio::test]
async fn finalizers_come_off_only_by_name_and_with_the_grant() {
    const FIRST: &str = "example.com/first";
    const SECOND: &str = "example.com/second";
    let lab = quiet_lab().await;
    let settings = lab.create(held_by(&[FIRST, SECOND], config_map("settings"))).await;
    let finalizers =
        async |kind: Kind, name: &str| lab.get(kind, name).await["metadata"]["finalizers"].clone();
    let delete = |args: &str| lab.bailiff("delete cm settings").args(args.split(' '));
    let removing = |name: &str| format!("--remove-finalizer {name} --allow remove-finalizers");

    let ungranted = delete(&format!("--remove-finalizer {FIRST} -o json")).await;
    assert_eq!(ungranted.assert_code(3).standing("settings"), "blocked needs-grant");
    assert!(lab.writes(User::Bailiff).await.is_empty());

    // Neither force nor the grant alone names one.
    let mut waiting = delete("--force --allow remove-finalizers").spawn();
    let line = waiting.wait_for_line("terminating").await;
    assert!(line.contains(FIRST) && line.contains(SECOND), "{line}");
    assert_eq!(finalizers(CONFIG_MAP, "settings").await, json!([FIRST, SECOND]));

    delete(&removing(FIRST)).arg("--wait=false").await.assert_success();
    assert_eq!(finalizers(CONFIG_MAP, "settings").await, json!([SECOND]));
    let patch = lab.writes(User::Bailiff).await.into_iter().find(|write| write.verb == "patch").unwrap();
    assert_eq!(patch.body["metadata"]["uid"], settings.uid());
    assert!(waiting.is_running());

    delete(&removing(SECOND)).await.assert_success().assert_stdout("configmap/settings deleted");
    assert!(lab.find(CONFIG_MAP, "settings").await.is_none());
    waiting.wait().await.assert_success();

    // No grace does not get a pod past its finalizers either.
    lab.deploy(pod("held").on("a").finalizer(FIRST).never_stops()).await;
    let mut forced = lab.bailiff("delete pod held --force").spawn();
    forced.wait_for_line(&format!("held by finalizer {FIRST}")).await;
    assert_eq!(stored_grace(&lab, "held").await, 0);
    assert_eq!(finalizers(Kind::POD, "held").await, json!([FIRST]));
    lab.bailiff(&format!("delete pod held {}", removing(FIRST))).await.assert_success();
    forced.wait().await.assert_success();
    assert!(lab.find(Kind::POD, "held").await.is_none());
}
