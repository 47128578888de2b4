//! The roles for a roll in `docs/roles.yaml`.

use super::actions::run_pod;
use super::*;

const ROLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/roles.yaml");
const CLUSTER_ROLE: Kind = Kind::cluster_scoped("rbac.authorization.k8s.io/v1", "clusterroles");
const USER: User = User::Alice;

#[tokio::test]
async fn the_documented_roles_are_enough_for_a_roll() {
    let lab = start().await;
    lab.kubectl("apply -f").arg(ROLES).await.assert_success();

    bind(&lab, "clusterrolebinding", "bailiff-roll", "patch nodes").await;
    a_roll_uses_every_resource_of_its_role(&lab).await;
    a_pod_needs_a_role_of_its_own(&lab).await;
}

/// `right` is one that the role gives, which shows when it applies.
async fn bind(lab: &Lab, binding: &str, role: &str, right: &str) {
    let command = format!("create {binding} {role} --clusterrole={role} --user={}", USER.name());
    lab.kubectl(&command).await.assert_success();
    let question = format!("auth can-i {right}");
    wait_until(&format!("{role} applies"), async || lab.kubectl(&question).user(USER).await.succeeded())
        .await;
}

async fn a_roll_uses_every_resource_of_its_role(lab: &Lab) {
    let fleet = Fleet::new(lab, "a", 2).await;
    for workload in [deployment("web", 2), stateful_set("db", 1), job("report", 1)] {
        fleet.deploy(workload).await;
    }
    let template = Value::from(replica_set("old", 1).in_pool("a"))["spec"]["template"].take();
    lab.create(json!({
        "apiVersion": "v1",
        "kind": "ReplicationController",
        "metadata": {"namespace": "default", "name": "old"},
        "spec": {"replicas": 1, "template": template},
    }))
    .await;
    lab.wait_for_ready("app=old", 1).await;
    lab.protect(budget("web").max_unavailable(1)).await;

    fleet.reboot("").user(USER).await.assert_success().assert_never_says("polling");

    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
    let (refused, granted): (Vec<_>, Vec<_>) =
        lab.requests(USER).await.into_iter().partition(|request| request.code == Some(403));
    assert!(refused.is_empty(), "bailiff-roll lacks rights: {refused:#?}");
    let role = lab.get(CLUSTER_ROLE, "bailiff-roll").await;
    for resource in
        role["rules"].as_array().unwrap().iter().flat_map(|rule| rule["resources"].as_array().unwrap())
    {
        let is_used = granted.iter().any(|request| {
            resource == format!("{}/{}", request.resource, request.subresource).trim_end_matches('/')
        });
        assert!(is_used, "bailiff-roll grants {resource}, which a roll does not use");
    }
}

async fn a_pod_needs_a_role_of_its_own(lab: &Lab) {
    let fleet = Fleet::new(lab, "b", 1).await;
    let roll = || run_pod(&fleet, pod("patch").exits(0, millis(50)), "--until exit").user(USER);

    roll().await.assert_code(1).assert_says("forbidden");
    fleet.abort().user(USER).await.assert_success();
    fleet.assert_clean().await;

    bind(lab, "rolebinding", "bailiff-roll-pods", "create pods").await;
    roll().await.assert_success();
    fleet.assert_finished("patch").await;
}
