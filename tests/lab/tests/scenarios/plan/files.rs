//! What `-f` takes, and what it says about what it cannot take.

use std::fs::{self, File};

use super::sketch::plan_on;
use super::*;
use crate::policies::desk::Desk;

/// As someone would write it: no UIDs, no namespaces, no times.
const HAND_WRITTEN: &str = "\
# A node and its pod
---
apiVersion: v1
kind: Node
metadata: {name: a}
---
---
apiVersion: v1
kind: Pod
metadata:
  name: lone
  annotations:
    owner: café
spec:
  nodeName: a
status:
  phase: Running
";

fn shop() -> Sketch {
    Sketch::guarded(|web| web)
}

/// The ways in which Windows programs save the same text.
fn encodings(text: &str) -> [(&'static str, Vec<u8>); 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("crlf", text.replace('\n', "\r\n").into_bytes()),
        ("utf-16le", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("bom", windows.into_bytes()),
    ]
}

/// Asserts that a file spoils a plan that is otherwise fine, with an error that says `place`.
async fn assert_refused(desk: &Desk, file: &str, place: &str) {
    desk.bailiff(&format!("plan a -f cluster.json -f {file}"))
        .await
        .assert_code(1)
        .assert_says(file)
        .assert_says(place);
}

#[tokio::test]
async fn a_plan_reads_lists_documents_and_folders_alike() {
    let sketch = shop();
    let desk = sketch.on_desk();
    let expected = plan_on(&desk, "a -f cluster.json").await;
    expected.assert_verdict(FINISHES).assert_takes(50);

    let objects: Vec<_> = sketch.objects().iter().map(Value::to_string).collect();
    desk.write("documents.yaml", objects.join("\n---\n"));
    desk.write("lines.json", objects.join("\n"));

    // The server's own lists, whose items do not say what they are.
    fs::create_dir_all(desk.path("dump/default/web-0")).unwrap();
    for (index, object) in sketch.objects().iter().enumerate() {
        let mut item = object.as_object().unwrap().clone();
        let (version, kind) = (item.remove("apiVersion"), item.remove("kind").unwrap());
        let kind = format!("{}List", kind.as_str().unwrap());
        let list = json!({"apiVersion": version, "kind": kind, "items": [item]});
        desk.write(&format!("dump/default/{index:02}.json"), list.to_string());
    }
    desk.write("dump/events.json", r#"{"apiVersion": "v1", "kind": "EventList", "items": null}"#);
    desk.write("dump/default/web-0/logs.txt", "{ not an object");

    for source in ["documents.yaml", "lines.json", "dump"] {
        plan_on(&desk, &format!("a -f {source}")).await.assert_same_as(&expected, source);
    }
}

#[tokio::test]
async fn a_plan_reads_files_in_the_encodings_of_windows() {
    let desk = shop().on_desk();
    desk.write("lone.yaml", HAND_WRITTEN);
    let from_json = plan_on(&desk, "a -f cluster.json").await;
    let from_yaml = plan_on(&desk, "a -f lone.yaml").await;
    assert!(from_yaml.blocked_pods().contains("lone"), "{from_yaml}");

    for (extension, text, expected) in
        [("json", shop().to_json(), from_json), ("yaml", HAND_WRITTEN.into(), from_yaml)]
    {
        for (encoding, bytes) in encodings(&text) {
            let file = format!("{encoding}.{extension}");
            desk.write(&file, bytes);
            plan_on(&desk, &format!("a -f {file}")).await.assert_same_as(&expected, &file);
        }
    }
}

#[tokio::test]
async fn a_plan_takes_the_later_of_two_copies() {
    let desk = shop().on_desk();
    desk.write("cordoned.json", Value::from(node("b").cordoned()).to_string());
    plan_on(&desk, "a -f cluster.json -f cordoned.json").await.assert_verdict(STICKS);
    plan_on(&desk, "a -f cordoned.json -f cluster.json").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_passes_over_unknown_kinds_and_newer_fields() {
    let custom = |kind: &str| {
        let spec = json!({"replicas": "many", "selector": 7, "template": [], "nodeName": "a"});
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "other"}, "spec": spec})
    };
    let add_fields = |object: &mut Value| {
        for part in ["metadata", "spec", "status"] {
            object[part]["fromTheFuture"] = json!({"nested": [1.5, null]});
        }
    };
    let newer = shop()
        // A kind of another group is not Kubernetes' own of the same name.
        .with_all(["Widget", "Pod", "AllowList"].map(custom))
        .changing("Pod", "web-0", add_fields)
        .changing("Node", "b", add_fields)
        .changing("PodDisruptionBudget", "web", add_fields);
    newer.plan("a").await.assert_same_as(&shop().plan("a").await, "newer objects");
}

/// A public Troubleshoot support bundle has a JSON array of API groups beside its lists.
#[tokio::test]
async fn a_plan_passes_over_what_else_a_folder_holds_and_says_so() {
    let desk = shop().on_desk();
    let expected = plan_on(&desk, "a -f cluster.json").await;
    fs::create_dir(desk.path("bundle")).unwrap();
    desk.write("bundle/cluster.json", shop().to_json());
    let strays = [
        ("bundle/Chart.yaml", "apiVersion: v2\nname: shop\n"),
        ("bundle/groups.json", r#"[{"name": "apps", "versions": [{"groupVersion": "apps/v1"}]}]"#),
        ("bundle/pods-errors.json", r#"["pods is forbidden"]"#),
    ];
    for (file, text) in strays {
        desk.write(file, text);
    }
    desk.write("bundle/version.yaml", "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n");

    let plan = plan_on(&desk, "a -f bundle").await;
    plan.assert_same_as(&expected, "a bundle");
    let message = "passed over what is no Kubernetes object in bundle/Chart.yaml, bundle/groups.json, \
        bundle/pods-errors.json, bundle/version.yaml";
    assert_eq!(plan.list("warnings")[0], json!({"code": "passed-over", "message": message}));
    assert_eq!(plan.list("warnings")[1..], *expected.list("warnings"));
    desk.bailiff("plan a -f bundle").await.assert_says(message);

    for (file, _) in strays {
        assert_refused(&desk, file, ":1").await;
    }
    // kubectl writes a list's kind after its items, so this is what is left of a dump that was cut short.
    desk.write("bundle/pods.yaml", "apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Pod\n");
    assert_refused(&desk, "bundle", "pods.yaml:1").await;
}

#[tokio::test]
async fn a_plan_reads_yaml_as_kubectl_does() {
    let desk = shop().on_desk();
    let node = Value::from(node("b")).to_string();
    let with = |fields: &str| format!("{}, {fields}}}", node.strip_suffix('}').unwrap());
    desk.write("cordoned.yaml", with("spec: {unschedulable: no, unschedulable: yes}, commit: 7e41234"));
    plan_on(&desk, "a -f cluster.json -f cordoned.yaml").await.assert_verdict(STICKS);
    desk.write("open.yaml", with("spec: {unschedulable: yes, unschedulable: no}"));
    plan_on(&desk, "a -f cluster.json -f open.yaml").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_names_a_broken_file_and_the_place() {
    let desk = shop().on_desk();
    desk.write("bracket.json", "{\"apiVersion\": \"v1\",\n \"kind\": \"List\",\n \"items\": [}\n");
    assert_refused(&desk, "bracket.json", "bracket.json:3").await;
    desk.write("colon.yaml", "apiVersion: v1\nkind: Pod\nmetadata: name: web\n");
    assert_refused(&desk, "colon.yaml", "colon.yaml:3").await;

    // Half a snapshot would otherwise pass for a whole cluster.
    let whole = shop().to_json();
    desk.write("cut.json", whole.lines().take(40).collect::<Vec<_>>().join("\n"));
    assert_refused(&desk, "cut.json", "cut.json:40").await;

    let mistyped = shop().changing("Pod", "web-1", |pod| pod["spec"]["priority"] = json!("high"));
    desk.write("mistyped.json", mistyped.to_json());
    assert_refused(&desk, "mistyped.json", "web-1").await;

    let newer =
        shop().changing("ConfigMap", "bailiff-snapshot", |marker| marker["data"]["version"] = json!("2"));
    desk.write("newer.json", newer.to_json());
    assert_refused(&desk, "newer.json", "version").await;

    fs::create_dir(desk.path("folder")).unwrap();
    desk.write("folder/binary.yaml", b"\x1f\x8b\x08\x00\xff\xfe\xfd");
    assert_refused(&desk, "folder", "binary.yaml").await;
    assert_refused(&desk, "absent.json", "cannot read").await;
    desk.bailiff("plan nowhere -f cluster.json").await.assert_code(1).assert_says("nowhere");
}

#[tokio::test]
async fn a_plan_refuses_files_that_nest_too_deeply() {
    let desk = shop().on_desk();
    let json = r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "c"}, "spec": {"deep": LISTS}}"#;
    let yaml = "apiVersion: v1\nkind: Node\nmetadata: {name: c}\nspec: {deep: LISTS}\n";
    for (file, template, limit, place) in
        [("deep.json", json, 128, "deep.json:1"), ("deep.yaml", yaml, 128, "deep.yaml:4")]
    {
        let nested =
            |depth: usize| template.replace("LISTS", &["[".repeat(depth), "]".repeat(depth)].concat());
        desk.write(file, nested(limit - 10));
        plan_on(&desk, &format!("a -f cluster.json -f {file}")).await.assert_verdict(FINISHES);
        for depth in [limit + 10, 100_000] {
            desk.write(file, nested(depth));
            assert_refused(&desk, file, place).await;
        }
    }
}

#[tokio::test]
async fn a_plan_refuses_files_that_are_too_large_or_would_grow_so() {
    let desk = shop().on_desk();
    for (file, start, limit, stated) in
        [("huge.json", "{", 4_u64 << 30, "4 GiB"), ("huge.yaml", "kind: List\n", 256 << 20, "256 MiB")]
    {
        // Sparse, so that it takes no room.
        File::options().write(true).open(desk.write(file, start)).unwrap().set_len(limit + 1).unwrap();
        assert_refused(&desk, file, stated).await;
    }

    let mut aliases = "apiVersion: v1\nkind: Node\nmetadata: {name: c}\nlevel0: &level0 [x]\n".to_owned();
    for level in 1..=12 {
        let below = vec![format!("*level{}", level - 1); 10].join(", ");
        aliases += &format!("level{level}: &level{level} [{below}]\n");
    }
    desk.write("aliases.yaml", aliases);
    assert_refused(&desk, "aliases.yaml", "aliases.yaml:").await;
}

#[tokio::test]
async fn objects_that_name_no_namespace_are_in_that_of_the_flag() {
    let unplaced = |object: &mut Value| object["metadata"]["namespace"] = Value::Null;
    let closed = Sketch::guarded(|web| web).protected(budget("web").min_available(2));
    let sketch = closed.changing("PodDisruptionBudget", "web", unplaced);
    sketch.plan("a").await.assert_verdict(STICKS);
    sketch.plan("a -n shop").await.assert_verdict(FINISHES);
}
