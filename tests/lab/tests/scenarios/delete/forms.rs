//! kubectl's ways of saying what to delete, and what is said when it cannot be.

use bailiff_lab::*;

use super::{CONFIG_MAP, SERVICE, config_map, config_maps, deletes, quiet_lab, replaced_during, service};

#[tokio::test]
async fn objects_are_chosen_in_each_of_kubectls_forms() {
    let lab = quiet_lab().await;
    lab.create_all(["east", "west"].map(namespace)).await;
    let keys = ["a", "b", "c", "d", "web", "kept", "east/x", "east/y", "east/both", "west/both", "west/kept"];
    let created = lab.create_all(keys.map(config_map)).await;
    lab.create_all(["d", "web"].map(service)).await;
    lab.patch(SERVICE, "web", json!({"metadata": {"labels": {"app": "web"}}})).await;

    let by_name = lab.bailiff("delete configmaps a b a").await;
    by_name.assert_success().assert_stdout("configmap/a deleted").assert_stdout("configmap/b deleted");
    let sent = deletes(&lab, User::Bailiff).await;
    assert_eq!(sent.len(), 2);
    for (name, object) in ["a", "b"].into_iter().zip(&created) {
        let delete = sent.iter().find(|delete| delete.name == name).unwrap();
        assert_eq!(delete.body["preconditions"]["uid"], object.uid());
    }

    lab.bailiff("delete ConfigMap/c cm/d svc/d").await.assert_success().assert_stdout("service/d deleted");
    lab.bailiff("delete cm,svc -l app=web").await.assert_success();
    lab.bailiff("delete cm -l app=both -A").await.assert_success();
    lab.bailiff("delete cm --all -n east").await.assert_success();
    lab.bailiff("delete cm -l app=nothing").await.assert_success().assert_stderr("Warning");
    assert_eq!(config_maps(&lab).await, ["default/kept", "west/kept"]);
    assert!(lab.find(SERVICE, "d").await.is_none() && lab.find(SERVICE, "web").await.is_none());

    for spelling in ["deploy", "deployment.apps", "deployments.v1.apps"] {
        lab.create(deployment("web", 1)).await;
        let deleted = lab.bailiff(&format!("delete {spelling} web")).await;
        deleted.assert_success().assert_stdout("deployment.apps/web deleted");
        assert!(lab.find(Kind::DEPLOYMENT, "web").await.is_none());
    }
    // A kind without namespaces takes no notice of one.
    lab.bailiff("delete no a -n west").await.assert_success().assert_stdout("node/a deleted");
    assert!(lab.find(Kind::NODE, "a").await.is_none());
}

#[tokio::test]
async fn a_field_selector_narrows_a_delete() {
    let lab = quiet_lab().await;
    lab.create_all(["a", "b", "c"].map(config_map)).await;

    for mistake in ["cm a", "cm --all"] {
        lab.bailiff(&format!("delete {mistake} --field-selector metadata.name=b")).await.assert_code(2);
    }
    lab.bailiff("delete cm --field-selector spec.colour=red")
        .await
        .assert_code(1)
        .assert_stderr("spec.colour");
    lab.bailiff("delete cm -l app=a --field-selector metadata.name=b").await.assert_success();
    assert!(deletes(&lab, User::Bailiff).await.is_empty());

    lab.bailiff("delete cm --all=false --field-selector metadata.name!=b").await.assert_success();
    assert_eq!(config_maps(&lab).await, ["default/b"]);
}

#[tokio::test]
async fn custom_resources_are_deleted_like_any_other_kind() {
    // The plural cannot be guessed from the kind, so it has to come from discovery.
    const GEESE: Kind = Kind::namespaced("example.com/v1", "geese");
    let lab = quiet_lab().await;
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    lab.create(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "geese.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Goose", "plural": "geese", "singular": "goose", "shortNames": ["gs"]},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }))
    .await;
    wait_until("the kind is served", async || lab.kubectl("api-resources").await.says("geese")).await;
    // These fields mean something else on a workload.
    let spec = json!({"replicas": "many", "selector": 7});
    let goose = |name: &str| {
        let metadata = json!({"name": name});
        json!({"apiVersion": "example.com/v1", "kind": "Goose", "metadata": metadata, "spec": spec})
    };
    for name in ["a", "b", "c", "d", "kept"] {
        let path = "/apis/example.com/v1/namespaces/default/geese";
        lab.request(Method::POST, path, Some(goose(name))).await.unwrap();
    }
    lab.write_file("goose.json", goose("d").to_string());

    lab.bailiff("delete geese a").await.assert_success().assert_stdout("goose.example.com/a deleted");
    lab.bailiff("delete gs/b goose.example.com/c --cascade=reap").await.assert_success();
    lab.bailiff("delete -f goose.json").await.assert_success();

    let left: Vec<_> = lab.list(GEESE, "").await.iter().map(Object::key).collect();
    assert_eq!(left, ["default/kept"]);
    assert!(lab.writes(User::Bailiff).await.iter().all(|write| write.verb == "delete"));
}

#[tokio::test]
async fn a_dry_run_deletes_nothing_and_a_namesake_is_safe() {
    let lab = quiet_lab().await;
    lab.create(config_map("settings")).await;
    lab.deploy(pod("web").on("a")).await;
    lab.create(deployment("api", 2)).await;
    let delete = |flag: &str| lab.bailiff("delete cm/settings pod/web deploy/api --cascade=reap").arg(flag);

    delete("--dry-run=client").await.assert_success().assert_stdout("configmap/settings deleted (dry run)");
    assert!(lab.writes(User::Bailiff).await.is_empty());
    delete("--dry-run=server").await.assert_success().assert_stdout("pod/web deleted (server dry run)");

    assert_eq!(deletes(&lab, User::Bailiff).await.len(), 3);
    assert!(lab.writes(User::Bailiff).await.iter().all(AuditEntry::is_dry_run));
    assert_eq!(config_maps(&lab).await, ["default/settings"]);
    assert!(!lab.get(Kind::POD, "web").await.is_terminating());
    assert_eq!(lab.get(Kind::DEPLOYMENT, "api").await["spec"]["replicas"], 2);

    replaced_during(&lab, "delete cm swapped", CONFIG_MAP, config_map("swapped")).await.assert_success();
}

#[tokio::test]
async fn a_delete_that_cannot_be_made_names_the_cause() {
    let lab = quiet_lab().await;
    lab.create_all(["a", "b", "c"].map(config_map)).await;

    for usage in [
        "delete",
        "delete cm",
        "delete cm a --all",
        "delete cm a -l app=a",
        "delete cm --all -l app=a",
        "delete cm a -A",
        "delete cm/a b",
        "delete cm/",
        "delete cm a --cascade=sometimes",
        "delete cm a --now --grace-period=5",
        "delete cm a --force --grace-period=5",
    ] {
        lab.bailiff(usage).await.assert_code(2);
    }
    lab.bailiff("delete cm/a gizmos/b").await.assert_code(1).assert_stderr("gizmos");
    lab.bailiff("delete gizmos b --ignore-not-found").await.assert_code(1).assert_stderr("gizmos");
    lab.bailiff("delete cm -l").arg("app in (a").await.assert_code(2);
    lab.bailiff("delete cm a -n nowhere").await.assert_code(1).assert_stderr("nowhere");
    lab.bailiff("delete cm ghost --ignore-not-found").await.assert_success().assert_never_says("error");
    assert!(lab.writes(User::Bailiff).await.is_empty());

    // As with kubectl, one that is missing does not save the others.
    let missing = lab.bailiff("delete cm ghost a -o json").await;
    assert_eq!(missing.assert_code(1).standing("ghost"), "failed not-found");
    assert_eq!(missing.standing("a"), "deleted");

    let alice = |args: &str| lab.bailiff(args).user(User::Alice);
    alice("delete cm b").await.assert_code(1).assert_stderr("forbidden").assert_stderr("configmaps");
    // Unreadable is not the same as missing.
    alice("delete cm b --ignore-not-found").await.assert_code(1).assert_stderr("forbidden");
    lab.grant(User::Alice, &[("get", "configmaps")]).await;
    alice("delete cm b").await.assert_code(1).assert_stderr("cannot delete").assert_stderr("alice");
    lab.grant(User::Alice, &[("delete", "configmaps")]).await;
    alice("delete cm --all").await.assert_code(1).assert_stderr("cannot list");
    alice("delete cm b").await.assert_success();
    assert_eq!(config_maps(&lab).await, ["default/c"]);
}
