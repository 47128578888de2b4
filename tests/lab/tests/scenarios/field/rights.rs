//! Drains with few rights, and the roles of `docs/roles.yaml`.

use std::collections::BTreeSet;

use super::*;

const ROLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/roles.yaml");
const CLUSTER_ROLE: Kind = Kind::cluster_scoped("rbac.authorization.k8s.io/v1", "clusterroles");
const WEBHOOKS: Kind =
    Kind::cluster_scoped("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations");

/// kubernetes/kubectl#1568: a user who could not cordon had the pods evicted anyway.
#[tokio::test]
async fn no_cordon_means_no_evictions_and_an_optional_read_is_optional() {
    let lab = Lab::bare().await;
    let web = place(&lab, "web").await;
    lab.deploy(daemon_pod(&lab, "agent").await.on("web-node")).await;
    lab.grant(User::Alice, &[("get", "nodes"), ("list", "pods"), ("create", "pods/eviction")]).await;
    let args = "web-node --force --ignore-daemonsets";

    let output = drain(&lab, args).user(User::Alice).await;
    output.assert_code(1).assert_reason("web-node", "cordon-failed", &["cannot cordon", "forbidden"]);
    assert!(!lab.writes(User::Alice).await.iter().any(AuditEntry::is_eviction));
    assert!(lab.is_untouched(&web).await);

    lab.grant(User::Alice, &[("patch", "nodes")]).await;
    let output = drain(&lab, args).user(User::Alice).await;
    output.assert_success().assert_reason(WARNING, "daemonset-unreadable", &["default/agent"]);
    assert_eq!(lab.pod_names_on("web-node").await, ["agent"]);
}

#[tokio::test]
async fn the_documented_roles_are_enough_and_no_more() {
    let lab = Lab::bare().await;
    lab.kubectl("apply -f").arg(ROLES).await.assert_success();

    bind(&lab, User::Alice, "bailiff-drain-poll").await;
    with_kubectls_rights_it_polls_and_says_so_once(&lab, User::Alice).await;
    two_budgets_are_final_even_when_only_the_server_sees_them(&lab, User::Alice).await;

    // A webhook that covers other namespaces makes the direct route look at ours.
    let _webhook = lab.eviction_webhook("guard.example.com", |_| Admission::Allow).await;
    let mut hooks = lab.get(WEBHOOKS, "guard.example.com").await["webhooks"].clone();
    hooks[0]["namespaceSelector"] = json!({"matchLabels": {"guarded": "true"}});
    lab.patch(WEBHOOKS, "guard.example.com", json!({"webhooks": hooks})).await;

    every_right_is_used_and_none_is_missing(&lab, User::Bob, "bailiff-drain-watch", "api").await;
    every_right_is_used_and_none_is_missing(&lab, User::Carol, "bailiff-drain-direct", "direct").await;
}

async fn bind(lab: &Lab, user: User, role: &str) {
    let command = format!("create clusterrolebinding {role} --clusterrole={role} --user={}", user.name());
    lab.kubectl(&command).await.assert_success();
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user.name(), "resourceAttributes": {"verb": "patch", "resource": "nodes"}},
    });
    wait_until(&format!("{role} applies"), async || {
        lab.create(review.clone()).await["status"]["allowed"] == true
    })
    .await;
}

async fn with_kubectls_rights_it_polls_and_says_so_once(lab: &Lab, user: User) {
    place(lab, "proof").await;
    lab.deploy(daemon_pod(lab, "agent").await.on("proof-node")).await;
    lab.kubectl("drain proof-node --force --ignore-daemonsets").user(user).await.assert_success();

    place(lab, "polled").await;
    guard(lab, "polled").await;
    lab.deploy(daemon_pod(lab, "logger").await.on("polled-node")).await;
    let mut run = drain(lab, "polled-node --force --ignore-daemonsets").user(user).spawn();

    // The budget cannot be read, but the server's refusal has its name and numbers.
    told(&mut run, "polled", "budget-exhausted", &["budget polled", "needs 1"]).await;
    lab.create(pod("late").on("polled-node")).await;
    lab.set_budget_status("polled", 2, 1).await;

    let output = run.wait().await;
    output.assert_success().assert_state("polled", "evicted").assert_state("late", "evicted");
    assert_eq!(lab.pod_names_on("polled-node").await, ["logger"]);
    let notes = output.events().iter().filter(|event| event["reason"]["code"] == "polling").count();
    assert_eq!(notes, 1, "{output}");
    lab.bailiff("uncordon polled-node --if-ours").user(user).await.assert_success();
    assert!(!is_cordoned(lab, "polled-node").await);
}

/// kubernetes/kubernetes#75957: the server's 500 is not transient, and no reason to fall back to a delete.
async fn two_budgets_are_final_even_when_only_the_server_sees_them(lab: &Lab, user: User) {
    place(lab, "twice").await;
    for name in ["one", "other"] {
        lab.create(budget(name).selecting("app", "twice").min_available(1)).await;
        lab.set_budget_status(name, 2, 1).await;
    }

    let output = drain(lab, "twice-node --force").user(user).await;

    output.assert_code(3).assert_reason("twice", "several-budgets", &[]);
    let writes = lab.writes(user).await;
    let codes: Vec<_> = writes.iter().filter(|write| write.name == "twice").map(|write| write.code).collect();
    assert_eq!(codes, [Some(500)]);
}

async fn every_right_is_used_and_none_is_missing(lab: &Lab, user: User, role: &str, via: &str) {
    bind(lab, user, role).await;
    let home = format!("{via}-node");
    place(lab, via).await;
    lab.create(budget(via).min_available(1)).await;
    lab.set_budget_status(via, 2, 1).await;
    let owners = [
        ("apps/v1", "DaemonSet"),
        ("apps/v1", "ReplicaSet"),
        ("apps/v1", "StatefulSet"),
        ("batch/v1", "Job"),
        ("v1", "ReplicationController"),
    ];
    // The owners need not exist to be looked up.
    for (api_version, kind) in owners {
        let name = format!("{via}-{}", kind.to_lowercase());
        lab.deploy(pod(&name).on(&home).merge(controlled_by(api_version, kind, &name, &name))).await;
    }

    let output = drain(lab, &format!("{home} --force --via {via}")).user(user).await;
    output.assert_success().assert_never_says("polling");
    assert!(lab.pods_on(&home).await.is_empty());
    lab.bailiff(&format!("uncordon {home} --if-ours")).user(user).await.assert_success();

    let requests = lab.requests(user).await;
    let forbidden: Vec<_> = requests.iter().filter(|request| request.code == Some(403)).collect();
    assert!(forbidden.is_empty(), "{role} lacks rights: {forbidden:#?}");
    let mut unused = rights_of(&lab.get(CLUSTER_ROLE, role).await);
    for request in &requests {
        let resource = format!("{}/{}", request.resource, request.subresource);
        unused.remove(&format!("{} {}", request.verb, resource.trim_end_matches('/')));
    }
    // Only a server that has the kind is asked for it.
    unused.retain(|right| !right.ends_with(" mutatingadmissionpolicies"));
    // Kubernetes 1.30's empty list of these is polled.
    unused.remove("watch validatingadmissionpolicies");
    assert!(unused.is_empty(), "{role} grants more than a drain uses: {unused:?}");
}

/// Each as `VERB RESOURCE`.
fn rights_of(role: &Object) -> BTreeSet<String> {
    let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).expect("a list of words");
    let mut rights = BTreeSet::new();
    for rule in role["rules"].as_array().expect("a role has rules") {
        for verb in words(&rule["verbs"]) {
            rights.extend(words(&rule["resources"]).iter().map(|resource| format!("{verb} {resource}")));
        }
    }
    rights
}
