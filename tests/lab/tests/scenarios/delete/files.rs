//! `-f`, with files as people and their tools write them.

use std::path::Path;

use bailiff_lab::*;

use super::{config_map, config_maps, quiet_lab};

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
    lab.delete(super::CONFIG_MAP, "d").await;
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
        (
            "unknown.yaml",
            "apiVersion: example.com/v1\nkind: ConfigMap\nmetadata: {name: kept}\n",
            "example.com",
        ),
    ] {
        lab.write_file(name, format!("{good}---\n{bad}"));
        lab.bailiff("delete -f").arg(name).await.assert_code(1).assert_stderr(cause);
    }
    lab.write_file("binary.yaml", [0xc3_u8, 0x28, 0, 0xff]);
    lab.bailiff("delete -f binary.yaml").await.assert_code(1).assert_stderr("binary.yaml");
    lab.bailiff("delete -f absent.yaml").await.assert_code(1).assert_stderr("absent.yaml");
    piping(&lab, "").await.assert_code(1).assert_stderr("no objects");
    lab.write_file("kept.json", config_map("kept").to_string());
    lab.bailiff("delete -f kept.json -n kube-system").await.assert_code(1).assert_stderr("kube-system");
    lab.write_file("ghost.yaml", yaml("ghost"));
    lab.bailiff("delete -f ghost.yaml").await.assert_code(1).assert_stderr("ghost");
    lab.bailiff("delete -f ghost.yaml --ignore-not-found").await.assert_success();

    assert!(lab.writes(User::Bailiff).await.is_empty());
}
