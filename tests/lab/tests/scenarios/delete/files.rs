//! `-f`, with files as people and their tools write them.

use std::path::Path;

use bailiff_lab::*;

use super::{CONFIG_MAP, config_map, config_maps, held_by, quiet_lab};

fn yaml(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

/// Creates the ConfigMaps, and checks that the command deletes them and no others.
async fn assert_deletes(lab: &Lab, keys: &[&str], command: Invocation<'_>) {
    let others = config_maps(lab).await;
    lab.create_all(keys.iter().copied().map(config_map)).await;
    let output = command.await;
    assert_eq!(config_maps(lab).await, others, "after {output}");
    output.assert_success();
}

/// `bailiff delete -f -` at the end of a pipe.
fn piping<'a>(lab: &'a Lab, text: &str) -> Invocation<'a> {
    lab.write_file("piped", text);
    lab.program(Path::new("/bin/sh"), "-c").arg(r#"cat piped | "$0" delete -f -"#).arg(bailiff_path())
}

#[tokio::test]
async fn objects_are_read_from_yaml_json_lists_folders_and_standard_input() {
    let lab = quiet_lab().await;
    lab.create(namespace("east")).await;
    lab.create_all(["kept", "east/a"].map(config_map)).await;
    let file = |name: &str, text: String| lab.bailiff("delete -f").arg(lab.write_file(name, text));
    let [a, b] = ["a", "b"].map(yaml);

    let script = "data:\n  script: |\n    ---\n    name: kept\n";
    let documents = format!("# Source: chart\n---\n{a}{script}---\n# nothing\n---\n---\n{b}...\n");
    assert_deletes(&lab, &["a", "b"], file("documents.yaml", documents)).await;
    let windows = format!("\u{feff}{a}---\n{b}").replace('\n', "\r\n");
    assert_deletes(&lab, &["a", "b"], file("windows.yaml", windows)).await;
    let tabbed = format!("\u{feff}{:#}\n", config_map("a")).replace("  ", "\t").replace('\n', "\r\n");
    assert_deletes(&lab, &["a"], file("windows.json", tabbed)).await;

    let list = json!({"apiVersion": "v1", "kind": "List", "items": [config_map("a"), config_map("east/b")]});
    assert_deletes(&lab, &["a", "east/b"], file("list.json", list.to_string())).await;
    let typed = "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n";
    assert_deletes(&lab, &["a", "b"], file("typed.yaml", typed.to_owned())).await;
    // A manifest without a namespace is in the command's.
    assert_deletes(&lab, &["east/b"], file("b.yaml", b.clone()).args(["-n", "east"])).await;
    assert_deletes(&lab, &["a", "b"], file("a.yaml", a.clone()).args(["-f", "b.yaml"])).await;

    lab.write_file("my app/a.yaml", &a);
    lab.write_file("my app/b.yml", &b);
    lab.write_file("my app/c.json", config_map("c").to_string());
    lab.write_file("my app/kept.yaml.bak", yaml("kept"));
    lab.write_file("my app/deeper/d.yaml", yaml("d"));
    lab.create(config_map("d")).await;
    assert_deletes(&lab, &["a", "b", "c"], lab.bailiff("delete -f").arg("my app")).await;
    lab.delete(CONFIG_MAP, "d").await;
    assert_deletes(&lab, &["a", "b", "c", "d"], lab.bailiff("delete -R -f").arg("my app")).await;

    assert_deletes(&lab, &["a", "b"], piping(&lab, &format!("{a}---\n{b}"))).await;

    // What kubectl prints can be handed straight back, whatever its kinds.
    lab.create(pod("web")).await;
    lab.create(deployment("web", 1)).await;
    let exported = lab.kubectl("get pod/web deployment/web node/a -o yaml").await;
    piping(&lab, &exported.assert_success().stdout).await.assert_success();
    assert!(lab.find(Kind::POD, "web").await.is_none());
    assert!(lab.find(Kind::DEPLOYMENT, "web").await.is_none());
    assert!(lab.find(Kind::NODE, "a").await.is_none());

    // kubectl also takes what `jq '.items[]'` prints.
    let stream = format!("{:#}\n{:#}\n", config_map("a"), config_map("b"));
    assert_deletes(&lab, &["a", "b"], piping(&lab, &stream)).await;
    assert_deletes(&lab, &["a", "b"], file("stream.yaml", stream)).await;
    assert_deletes(&lab, &["a", "b"], lab.bailiff("delete -f a.yaml,b.yaml")).await;
    assert_deletes(&lab, &[], piping(&lab, "# This chart renders nothing.\n")).await;

    a_label_may_be_repeated(&lab).await;
    a_commit_hash_is_text(&lab).await;
    a_namespace_is_neither_widened_nor_crossed(&lab).await;
}

/// kumahq/kuma#4773: a rendered chart repeats a label, which Helm and kubectl accept.
async fn a_label_may_be_repeated(lab: &Lab) {
    let chart = format!("{}  labels:\n    app: web\n    app: web\n  name: a\n", yaml("kept"));
    assert_deletes(lab, &["a"], piping(lab, &chart)).await;
}

async fn a_commit_hash_is_text(lab: &Lab) {
    lab.create(config_map("7e41234")).await;
    let exported = lab.kubectl("get configmap 7e41234 -o yaml").await;
    exported.assert_success().assert_stdout("name: 7e41234");
    piping(lab, &exported.stdout).await.assert_success();
    assert!(lab.find(CONFIG_MAP, "7e41234").await.is_none());
}

async fn a_namespace_is_neither_widened_nor_crossed(lab: &Lab) {
    // `east/a` stays.
    assert_deletes(lab, &["a"], piping(lab, &format!("{}  namespace: ''\n", yaml("a")))).await;

    // Charts give a namespace to objects whose kind has none.
    lab.add_nodes(["b"]).await;
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b", "namespace": "west"}});
    lab.write_file("node.json", node.to_string());
    lab.bailiff("delete -f node.json -n east").await.assert_success();
    assert!(lab.find(Kind::NODE, "b").await.is_none());

    lab.write_file("both.json", format!("{}{}", config_map("kept"), config_map("east/a")));
    let crossing = lab.bailiff("delete -f both.json -n east -o json").await;
    assert_eq!(crossing.assert_code(1).standing("kept"), "failed other-namespace");
    assert_eq!(config_maps(lab).await, ["default/kept"]);
}

#[tokio::test]
async fn a_kind_that_is_not_served_does_not_save_the_other_objects() {
    let lab = quiet_lab().await;
    an_uninstall_can_be_run_again(&lab).await;
    an_old_version_names_the_same_object(&lab).await;
    a_group_that_does_not_answer_is_not_gone(&lab).await;
}

/// What the server says of its API groups and their kinds.
async fn discovery(lab: &Lab) -> String {
    let aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    let request = http::Request::get("/apis").header("accept", aggregated).body(Vec::new()).unwrap();
    lab.client(User::Admin).request_text(request).await.unwrap()
}

/// cozystack/cozystack#4009: clean-up fails where a definition has already gone.
async fn an_uninstall_can_be_run_again(lab: &Lab) {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    let metadata = json!({"name": "gadget", "namespace": "default"});
    let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata});
    lab.write_file("app.json", format!("{definition}{widget}{}", config_map("a")));
    lab.create(definition).await;
    wait_until("the kind is served", async || discovery(lab).await.contains("widgets")).await;
    lab.create_all([widget, held_by(&["example.com/slow"], config_map("a"))]).await;

    // The kind goes while the delete still waits for something else.
    let first = lab.bailiff("delete -f app.json").spawn();
    wait_until("the kind is gone", async || !discovery(lab).await.contains("widgets")).await;
    lab.patch(CONFIG_MAP, "a", json!({"metadata": {"finalizers": null}})).await;
    first.wait().await.assert_success();

    lab.create(config_map("a")).await;
    let strict = lab.bailiff("delete -f app.json -o json").await;
    strict.assert_code(1).assert_says("no kind Widget in example.com/v1");
    assert_eq!(strict.standing("gadget"), "failed unknown-kind");
    assert_eq!(strict.standing("widgets.example.com"), "failed not-found");
    assert!(config_maps(lab).await.is_empty());

    lab.create(config_map("a")).await;
    let lenient = lab.bailiff("delete -f app.json --ignore-not-found").await;
    lenient.assert_success().assert_stderr("Warning: the server has no kind Widget");
    assert!(config_maps(lab).await.is_empty());
}

async fn an_old_version_names_the_same_object(lab: &Lab) {
    lab.create(budget("web").max_unavailable(1)).await;
    let old = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: {name: web}\n";
    piping(lab, old).await.assert_success().assert_stderr("policy/v1 is used");
    assert!(lab.find(Kind::BUDGET, "web").await.is_none());

    // A kind of another group is another kind.
    lab.create(config_map("kept")).await;
    for api_version in ["example.com/v1", "example.com"] {
        let other = yaml("kept").replace("v1", api_version);
        piping(lab, &other).await.assert_code(1).assert_stderr(api_version).assert_stderr("one in v1");
    }
    assert_eq!(config_maps(lab).await, ["default/kept"]);
}

async fn a_group_that_does_not_answer_is_not_gone(lab: &Lab) {
    let spec = json!({
        "group": "down.example.com",
        "version": "v1",
        "service": {"namespace": "default", "name": "absent"},
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    let metadata = json!({"name": "v1.down.example.com"});
    lab.create(json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": metadata,
        "spec": spec,
    }))
    .await;
    wait_until("its discovery is stale", async || discovery(lab).await.contains("Stale")).await;
    lab.create(config_map("a")).await;
    let gauge = json!({"apiVersion": "down.example.com/v1", "kind": "Gauge", "metadata": {"name": "level"}});
    lab.write_file("down.json", format!("{gauge}{}", config_map("a")));

    let output = lab.bailiff("delete -f down.json --ignore-not-found -o json").await;

    assert_eq!(output.assert_code(1).standing("level"), "failed unreadable");
    assert!(lab.find(CONFIG_MAP, "a").await.is_none());
}

#[tokio::test]
async fn a_file_that_cannot_be_used_deletes_nothing() {
    let lab = quiet_lab().await;
    lab.create(config_map("kept")).await;
    let good = yaml("kept");

    for (name, bad, cause) in [
        ("broken.yaml", "kind: [ConfigMap\n", "broken.yaml"),
        ("prose.yaml", "just some words\n", "prose.yaml"),
        // No name must never mean all names.
        ("nameless.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {}\n", "name"),
        ("blank.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ''}\n", "name"),
        ("kindless.yaml", "apiVersion: v1\nmetadata: {name: kept}\n", "kind"),
        ("spaces.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ' '}\n", "name is blank"),
        // Nor must a namespace that cannot be read mean the command's.
        ("nowhere.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: ' '}\n", "is blank"),
        ("number.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: 123}\n", "quotes"),
    ] {
        lab.write_file(name, format!("{good}---\n{bad}"));
        lab.bailiff("delete -f").arg(name).await.assert_code(1).assert_stderr(cause);
    }
    lab.write_file("binary.yaml", [0xc3_u8, 0x28, 0, 0xff]);
    lab.bailiff("delete -f binary.yaml").await.assert_code(1).assert_stderr("binary.yaml");
    lab.bailiff("delete -f absent.yaml").await.assert_code(1).assert_stderr("absent.yaml");
    lab.write_file("notes/kept.txt", &good);
    lab.bailiff("delete -f notes").await.assert_success().assert_says("no objects to delete");
    lab.write_file("kept.json", config_map("kept").to_string());
    lab.bailiff("delete -f kept.json -n kube-system").await.assert_code(1).assert_stderr("kube-system");
    lab.write_file("ghost.yaml", yaml("ghost"));
    lab.bailiff("delete -f ghost.yaml").await.assert_code(1).assert_stderr("ghost");
    lab.bailiff("delete -f ghost.yaml --ignore-not-found").await.assert_success();

    assert!(lab.writes(User::Bailiff).await.is_empty());
}
