//! `policy list` and `policy inspect`.

use std::fs;
use std::path::Path;

use super::desk::{Desk, run};
use super::*;

async fn inspect(desk: &Desk, args: &str) -> Value {
    desk.bailiff(&format!("policy inspect {args} -o json")).await.assert_code(0).json_lines().remove(0)
}

async fn digest_of(desk: &Desk, file: &Path) -> String {
    let sum = run(desk.program(Path::new("sha256sum")).env("PATH", "/usr/bin:/bin").arg(file)).await;
    format!("sha256:{}", &sum.assert_code(0).stdout[..64])
}

#[tokio::test]
async fn list_shows_each_shipped_policy_with_its_interfaces_settings_and_digest() {
    let expected = [
        ("standard", "deletion drain eviction selection sweep", "quarantineSeconds"),
        ("annotations", "drain eviction", "karpenter"),
        ("order", "deletion drain", "rules"),
        ("pace", "eviction", "minReadySeconds"),
        ("handover", "eviction", "waitSeconds"),
        ("surge", "eviction", "match"),
        ("windows", "eviction selection", "timeZone"),
        ("zones", "eviction selection", "groupLabel"),
        ("cel", "drain eviction selection", "when"),
        ("triggers", "selection", "maxNodes"),
    ];
    let desk = Desk::new();
    let listed = desk.bailiff("policy list -o json").await.assert_code(0).json_lines();
    let text = desk.bailiff("policy list").await;
    assert_eq!(listed.len(), expected.len());

    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../host/policies");
    for (name, interfaces, setting) in expected {
        let policy = listed.iter().find(|policy| policy["name"] == name);
        let policy = policy.unwrap_or_else(|| panic!("{name} is not listed"));
        let mut exported: Vec<String> = serde_json::from_value(policy["interfaces"].clone()).unwrap();
        exported.sort();
        assert_eq!(exported.join(" "), interfaces, "{policy}");
        assert!(policy["settingsHelp"].to_string().contains(setting), "{policy}");
        let digest = digest_of(&desk, &shipped.join(format!("{name}.wasm"))).await;
        assert_eq!(policy["digest"], digest);
        text.assert_code(0).assert_says(&digest).assert_says(setting);
    }
}

#[tokio::test]
async fn inspect_shows_what_a_policy_needs_with_its_settings() {
    let desk = Desk::new();
    let needs =
        |policy: &Value, need: &str| policy["needs"].as_array().is_some_and(|all| all.contains(&json!(need)));

    assert!(needs(&inspect(&desk, "surge").await, "autoscalers"));

    // Without its settings it cannot tell, which is not the same as needing nothing.
    assert_eq!(inspect(&desk, "zones").await["needs"], Value::Null);
    desk.write("zones.yaml", "version: 1\npolicies: [{policy: zones, settings: {groupLabel: team}}]\n");
    let zones = inspect(&desk, "zones --config zones.yaml").await;
    assert!(needs(&zones, "read=StatefulSet") && needs(&zones, "peers=team"), "{zones}");

    desk.write(
        "triggers.yaml",
        "version: 1\npolicies: [{policy: triggers, settings: {taints: [{key: spot}]}}]\n",
    );
    assert!(needs(&inspect(&desk, "triggers --config triggers.yaml").await, "idle-nodes"));
    assert!(!needs(&inspect(&desk, "standard").await, "idle-nodes"));

    let file = desk.write("renamed.wasm", fs::read(guest("hold")).unwrap());
    let hold = inspect(&desk, "renamed.wasm").await;
    assert_eq!(json!([hold["name"], hold["interfaces"], hold["needs"]]), json!(["hold", ["eviction"], []]));
    assert_eq!(hold["digest"], digest_of(&desk, &file).await);

    desk.bailiff("policy inspect surje").await.assert_code(1).assert_says("surje").assert_says("surge");
    desk.bailiff("policy inspect zones.yaml").await.assert_code(1).assert_says("not a WebAssembly component");
}
