//! The file of `--config`.

use std::fs;

use super::*;

/// A file, the line and column of its mistake, and a word that the error must have.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("version: 2\nnovelty: true\n", "1:1", "version"),
    ("version: 1\npolicys: []\n", "2:1", "policys"),
    ("version: 1\npolicies:\n  - policy: pace\n    setings: {}\n", "4:5", "setings"),
    ("version: 1\npolicies: []\npolicies: []\n", "3:1", "policies"),
    ("version: 1\npolicies:\n  - policy: pace\n  - policy: paec\n", "4:5", "paec"),
    ("version: 1\npolicies:\n  - policy: missing.wasm\n", "3:5", "missing.wasm"),
    ("version: 1\npolicies:\n  - policy: zones\n", "3:5", "groupLabel"),
    ("version: 1\nallow:\n  - scale\n  - everything\n", "4:5", "everything"),
    ("version: 1\nbase:\n  policy: standard\n  settings:\n    quarantine: 1\n", "5:5", "quarantine"),
    (UNKNOWN_SETTING, "5:7", "minReadySecs"),
    ("version: 1\npolicies:\n  - policy: pace\n    settings: {minReadySeconds: soon}\n", "4:16", "soon"),
    (
        "version: 1\npolicies:\n  - policy: windows\n    settings:\n      timeZone: Europe/Berln\n",
        "5:7",
        "Europe/Berln",
    ),
    (
        "version: 1\npolicies:\n  - policy: order\n    settings:\n      rules:\n        - name: fine\n        \
         - name: odd\n          action: leave\n          wave: 1\n",
        "9:11",
        "no wave",
    ),
    (
        "version: 1\npolicies:\n  - policy: cel\n    settings:\n      rules:\n        - name: open\n          \
         when: pod.metadata.name ==\n          action: hold\n",
        "7:11",
        "when",
    ),
];

const UNKNOWN_SETTING: &str = "\
version: 1
policies:
  - policy: pace
    settings:
      minReadySecs: 10
";

const VALID: &str = "\
version: 1
policies:
  - policy: order
    settings:
      rules:
        - name: caf\u{e9}
          action: leave
          match:
            namespaces:
              - default
";

#[tokio::test]
async fn a_mistake_in_the_configuration_is_placed_before_any_write() {
    let lab = Lab::bare().await;
    place(&lab, "a", pod("web")).await;
    let mut misreported = Vec::new();
    for (text, position, word) in MISTAKES {
        lab.write_file("bad.yaml", text);
        let output = drain(&lab, "a --force --config bad.yaml").await;
        let place = format!("bad.yaml:{position}:");
        if output.code() != Some(1) || !output.stderr.contains(&place) || !output.stderr.contains(word) {
            misreported.push(format!("expected {place} and {word:?} for\n{text}from {output}"));
        }
    }
    for (encoding, bytes) in as_editors_save(UNKNOWN_SETTING) {
        lab.write_file(encoding, bytes);
        let output = drain(&lab, &format!("a --force --config {encoding}")).await;
        output.assert_code(1).assert_stderr(&format!("{encoding}:5:7:"));
    }
    drain(&lab, "a --force --config absent.yaml").await.assert_code(1).assert_stderr("absent.yaml");
    drain(&lab, "a --force --policy zones").await.assert_code(1).assert_stderr("--config");

    assert!(lab.writes(User::Bailiff).await.is_empty());
    assert!(misreported.is_empty(), "{}", misreported.join("\n"));
}

#[tokio::test]
async fn a_configuration_means_the_same_however_and_wherever_it_is_saved() {
    let lab = Lab::bare().await;
    every_encoding_gives_the_same_verdict(&lab).await;
    paths_are_relative_to_the_file(&lab).await;
    grants_and_policies_add_to_those_of_the_flags(&lab).await;
}

fn as_editors_save(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    [
        ("plain.yaml", text.as_bytes().to_vec()),
        ("crlf.yaml", windows.into_bytes()),
        ("utf-16le.yaml", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("utf-16be.yaml", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("bom.yaml", marked.into_bytes()),
    ]
}

async fn every_encoding_gives_the_same_verdict(lab: &Lab) {
    let kept = place(lab, "a", pod("kept")).await;
    for (encoding, bytes) in as_editors_save(VALID) {
        lab.write_file(encoding, bytes);
        let output = drain(lab, &format!("a --force --config {encoding}")).await;
        let event = reason_in(output.assert_success(), "order", "rule-leaves");
        assert_about(&event, "kept", "left", &["rule caf\u{e9} leaves"]);
    }
    assert_untouched(lab, &kept).await;
}

async fn paths_are_relative_to_the_file(lab: &Lab) {
    let pinned = place(lab, "b", pod("pinned").label("pinned", "yes")).await;
    lab.write_file("fleet/wasm/hold.wasm", fs::read(guest("hold")).unwrap());
    lab.write_file("wasm/hold.wasm", "what the working folder has under that path");
    configure(lab, "fleet/bailiff.yaml", "wasm/hold.wasm", json!({"label": "pinned"}));

    let cache = lab.folder().join("cache");
    let mut run =
        drain(lab, "b --force --config fleet/bailiff.yaml").env("BAILIFF_CACHE_DIR", &cache).spawn();
    assert_about(&told(&mut run, "hold", "held").await, "pinned", "waiting", &["label pinned"]);
    interrupt(run).await;
    assert_untouched(lab, &pinned).await;
    assert_eq!(
        fs::read_dir(cache.join("compiled")).unwrap().count(),
        1,
        "only this policy is to be compiled, as the base comes precompiled"
    );
}

async fn grants_and_policies_add_to_those_of_the_flags(lab: &Lab) {
    place(lab, "c", pod("slow").grace(300)).await;
    let skipped = lab.deploy(pod("skipped").on("c").label("cluster.x-k8s.io/drain", "skip")).await.remove(0);
    let order = json!({"policy": "order", "settings": {"rules": [{"name": "hurry", "graceSeconds": 5}]}});
    let config = json!({"version": 1, "policies": [order], "allow": ["shorten-grace"]});
    lab.write_file("granted.yaml", config.to_string());
    let witness = lab.witness().await;

    // Named twice, order keeps the settings of the file.
    drain(lab, "c --force --config granted.yaml --policy order --policy annotations").await.assert_success();
    assert_eq!(witness.history().await.terminations()[0].grace, Some(5));
    assert_untouched(lab, &skipped).await;
}
