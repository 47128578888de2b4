//! Other servers and other controllers, whose marks on nodes are not this server's to undo.

use super::*;

#[tokio::test]
async fn a_server_undoes_only_what_it_did() {
    let lab = Lab::bare().await;
    configure(&lab, &[holding()]);
    let args = |pool| format!("{CONFIG} --force --policy surge --allow scale -l pool={pool} --lease {pool}");
    // The other server runs as another user, so that the audit log tells the two apart.
    lab.grant(User::Alice, &[("*", "*")]).await;
    let mut blue = lab.serve(&args("blue")).ready().await;
    let mut green = lab.serve(&args("green")).user(User::Alice).ready().await;

    for pool in ["blue", "green"] {
        lab.add_to_pool(pool, pool).await;
        drain(&lab, pool).await;
    }
    a_foreign_condition_stays(&lab, &mut blue).await;

    for (user, other) in [(User::Bailiff, "green"), (User::Alice, "blue")] {
        assert!(lab.get(Kind::NODE, other).await.is_cordoned());
        assert!(lab.writes(user).await.iter().all(|write| write.resource != "nodes" || write.name != other));
    }
    a_node_that_changes_pools_ends_up_drained(&lab).await;
    a_return_to_service_is_no_failure(&lab, &mut green).await;

    // What it cordoned is still its own after a restart, wherever the node now is.
    blue.stop().await.assert_success();
    lab.patch(Kind::NODE, "blue", json!({"metadata": {"labels": {"pool": "red"}}})).await;
    let _blue = lab.serve(&args("blue")).ready().await;
    wait_until("it is uncordoned", async || !lab.get(Kind::NODE, "blue").await.is_cordoned()).await;
}

/// Its reason is one that Bailiff has too.
async fn a_foreign_condition_stays(lab: &Lab, server: &mut Serving<'_>) {
    let theirs =
        json!({"type": "DrainInProgress", "status": "True", "reason": "Draining", "message": "by another"});
    lab.add_to_pool("blue", "shared").await;
    let mut conditions = lab.get(Kind::NODE, "shared").await["status"]["conditions"].clone();
    conditions.as_array_mut().unwrap().push(theirs);
    lab.patch_status(Kind::NODE, "shared", json!({"conditions": conditions})).await;
    let before = lab.get(Kind::NODE, "shared").await.condition("DrainInProgress").cloned();
    let says = async |reason: &str| {
        lab.get(Kind::NODE, "shared").await.condition("Drained").is_some_and(|it| it["reason"] == reason)
    };

    request_drain(lab, "shared").await;
    wait_until("it is drained", async || says("Drained").await).await;
    call_off(lab, "shared").await;
    wait_until("it is called off", async || says("CalledOff").await).await;

    assert_eq!(lab.get(Kind::NODE, "shared").await.condition("DrainInProgress").cloned(), before);
    server.wait_for_event("warning", |event| event["reason"]["code"] == "foreign-condition").await;
}

async fn a_node_that_changes_pools_ends_up_drained(lab: &Lab) {
    lab.add_to_pool("blue", "moved").await;
    lab.deploy(pod("moved").label("hold", "true").on("moved")).await;
    request_drain(lab, "moved").await;
    reaches(lab, "moved", "Draining", HELD).await;

    lab.patch(Kind::NODE, "moved", json!({"metadata": {"labels": {"pool": "green"}}})).await;

    wait_until("the other server has it", async || {
        lab.get(Kind::NODE, "moved")
            .await
            .annotation("bailiff/cordoned")
            .is_some_and(|mark| mark.contains("green"))
    })
    .await;
    unlabel(lab, "moved", "hold").await;
    drained(lab, "moved").await;
}

async fn a_return_to_service_is_no_failure(lab: &Lab, server: &mut Serving<'_>) {
    call_off(lab, "green").await;

    server.wait_for_event("node", |event| event["node"] == "green" && event["state"] == "uncordoned").await;
    assert!(!lab.get(Kind::NODE, "green").await.is_cordoned());
    server.output().assert_never_says("was not drained");
}
