//! Policies that misbehave, files that are no policy, and a policy that changes a drain.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bailiff_lab::*;

/// A configuration that adds `misbehaving` to the standard policy.
fn adding(fault: &str) -> Value {
    json!({"version": 1, "policies": [misbehaving(fault)]})
}

/// A configuration in which `misbehaving` is the base.
fn based_on(fault: &str) -> Value {
    json!({"version": 1, "base": misbehaving(fault)})
}

fn misbehaving(fault: &str) -> Value {
    json!({"policy": guest("misbehaving"), "settings": {"fault": fault, "text": "the cellar is flooded"}})
}

async fn drain_with(lab: &Lab, config: &Value, args: &str) -> Output {
    lab.write_file("config.yaml", config.to_string());
    lab.bailiff(&format!("drain --config config.yaml {args}")).await
}

async fn digest(lab: &Lab, file: &Path) -> String {
    let output = lab.program(Path::new("sha256sum"), "").arg(file).await;
    format!("sha256:{:.64}", output.assert_success().stdout)
}

/// Asserts that the command ended in an error with these words, and that nothing has ever been written.
async fn assert_refused(lab: &Lab, output: &Output, fragments: &[&str]) {
    output.assert_code(1).assert_stderr("error: ");
    for fragment in fragments {
        output.assert_stderr(fragment);
    }
    let writes = lab.writes(User::Bailiff).await;
    assert!(writes.is_empty(), "{writes:#?} came from {output}");
}

#[tokio::test]
async fn a_misbehaving_policy_is_named_and_causes_no_write() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(deployment("web", 2).on("a")).await;
    lab.protect(budget("web").min_available(2)).await;
    let digest = digest(&lab, &guest("misbehaving")).await;

    let faults = [
        // Fuel ends it or, on a very busy machine, the clock.
        (adding("endless-loop"), "went past its limit"),
        (adding("memory-bomb"), "MiB of memory"),
        (adding("recursion"), "stack"),
        (adding("huge-result"), "result size"),
        (adding("log-flood"), "log output"),
        (adding("panic"), "the cellar is flooded"),
        (adding("unknown-pod"), "a-stranger, which it was not shown"),
        (adding("two-verdicts"), "two verdicts for default/web-"),
        (adding("no-reason"), "without a reason"),
        (adding("no-reason-when-full"), "without a reason"),
        (adding("unknown-wish"), "pony, which this release does not have"),
        (adding("jump-queue"), "out of its turn with no deadline"),
        (based_on("abstain"), "no verdict for default/web-"),
        (based_on("past-budget"), "past budget default/web"),
        (adding("bypass-budget"), "--allow bypass-budget"),
        (adding("short-grace"), "--allow shorten-grace"),
        (adding("zero-grace"), "--allow force-delete"),
        (adding("scale-up"), "--allow scale"),
        (adding("read-config-maps"), "--allow read=ConfigMap"),
    ];
    for (config, fragment) in faults {
        let output = drain_with(&lab, &config, "a --timeout=60s").await;
        assert_refused(&lab, &output, &["policy misbehaving", &digest, fragment]).await;
        assert!(output.stderr.len() < 4096, "the policy flooded the error of {output}");
    }

    // On this route no server checks the budget a second time.
    let output = drain_with(&lab, &based_on("past-budget"), "a --timeout=60s --via direct").await;
    assert_refused(&lab, &output, &["policy misbehaving", &digest, "past budget default/web"]).await;

    let output = drain_with(&lab, &adding("zero-grace"), "a --timeout=60s --allow shorten-grace").await;
    assert_refused(&lab, &output, &["policy misbehaving", &digest, "--allow force-delete"]).await;

    let output = drain_with(&lab, &adding("jump-queue"), "a --deadline=60s").await;
    assert_refused(&lab, &output, &["policy misbehaving", &digest, "--allow bypass-budget"]).await;

    let output = drain_with(&lab, &adding("read-secrets"), "a --timeout=60s --allow read=Secret").await;
    assert_refused(&lab, &output, &["policy misbehaving", &digest, "Secrets"]).await;

    lab.write_file("config.yaml", adding("take-dependents").to_string());
    let output = lab.bailiff("delete deploy/web --cascade=orphan --config config.yaml").await;
    assert_refused(&lab, &output, &["policy misbehaving", &digest, "the dependents of default/web"]).await;

    let requests = lab.requests(User::Bailiff).await;
    assert!(requests.iter().all(|request| request.resource != "secrets" && request.resource != "configmaps"));

    let output = drain_with(&lab, &adding("panic"), "a -o json").await;
    let error = output.assert_code(1).json_lines().pop().expect("there is an event");
    assert_eq!((&error["event"], &error["code"]), (&json!("error"), &json!("policy")));
    assert!(error["message"].as_str().unwrap().contains("the cellar is flooded"), "{output}");
}

#[tokio::test]
async fn a_grant_lets_a_policy_do_what_was_refused() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.create(budget("bypass-budget").min_available(1)).await;
    lab.set_budget_status("bypass-budget", 1, 1).await;
    let witness = lab.witness().await;

    for (fault, grant, grace) in [
        ("bypass-budget", "bypass-budget", 30),
        ("short-grace", "shorten-grace", 1),
        ("zero-grace", "force-delete", 0),
        ("read-config-maps", "read=ConfigMap", 30),
    ] {
        lab.add_nodes([fault]).await;
        lab.deploy(pod(fault).on(fault)).await;

        drain_with(&lab, &adding(fault), &format!("{fault} --force --allow {grant}")).await.assert_success();

        assert!(lab.pods_on(fault).await.is_empty());
        let history = witness.history().await;
        let last = history.terminations().pop().expect("a pod has left");
        assert_eq!((last.name.as_str(), last.grace), (fault, Some(grace)));
    }
    assert!(lab.requests(User::Bailiff).await.iter().any(|request| request.resource == "configmaps"));
}

#[tokio::test]
async fn a_policy_is_shown_its_kinds_in_a_call_that_has_no_pods() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a"]).await;
    lab.create(namespace("east")).await;
    for args in ["one", "one -n east", "two -n east"] {
        lab.kubectl(&format!("create configmap {args}")).await.assert_success();
    }
    let namespaces = lab.list(Kind::NAMESPACE, "").await.len();
    let grants = "--allow read=Namespace,read=ConfigMap";

    let drained = drain_with(&lab, &adding("count"), &format!("a {grants}")).await;
    drained.assert_code(3).assert_says(&format!("namespaces: Ok({namespaces}), maps: Ok(0)"));

    let deleted = lab.bailiff(&format!("delete cm/one -n east --config config.yaml {grants}")).await;
    deleted.assert_code(3).assert_says(&format!("namespaces: Ok({namespaces}), maps: Ok(2)"));
}

#[tokio::test]
async fn a_policy_that_cannot_be_loaded_is_named_and_causes_no_write() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(pod("web").on("a")).await;
    let hold = fs::read(guest("hold")).unwrap();

    for (file, fragment) in [
        (guest("wasi-import"), "imports wasi:random"),
        (guest("wrong-version"), "@9.0.0"),
        (lab.write_file("empty.wasm", ""), "not a WebAssembly component"),
        (lab.write_file("prose.wasm", "evict them all"), "not a WebAssembly component"),
        (lab.write_file("half.wasm", &hold[..hold.len() / 2]), "not a WebAssembly component"),
        (lab.write_file("core.wasm", b"\0asm\x01\0\0\0"), "core module"),
    ] {
        let output = lab.bailiff("drain a --force --policy").arg(&file).await;
        let name = file.file_name().unwrap().to_str().unwrap();
        assert_refused(&lab, &output, &[name, &digest(&lab, &file).await, fragment]).await;
    }

    // These have no digest, since they are not read to their end.
    File::create(lab.folder().join("vast.wasm")).unwrap().set_len(1 << 30).unwrap();
    for (policy, fragment) in
        [("vast.wasm", "component size"), ("missing.wasm", "cannot be read"), ("standrad", "standard")]
    {
        let output = lab.bailiff("drain a --force --policy").arg(policy).await;
        assert_refused(&lab, &output, &[policy, fragment]).await;
    }

    let digest = digest(&lab, &guest("hold")).await;
    let output = lab.bailiff("drain a --force --base").arg(guest("hold")).await;
    assert_refused(&lab, &output, &["policy hold", &digest, "interface `drain`"]).await;

    for (settings, fragment) in
        [(json!({"lable": "busy"}), "at lable: unknown key"), (json!({"label": 7}), "at label: invalid type")]
    {
        let config = json!({"version": 1, "policies": [{"policy": guest("hold"), "settings": settings}]});
        let output = drain_with(&lab, &config, "a --force").await;
        assert_refused(&lab, &output, &["policy hold refuses", fragment]).await;
    }
}

#[tokio::test]
async fn another_file_drains_differently_and_a_held_pod_leaves_its_budget_to_the_others() {
    let lab = Lab::start().await;
    lab.add_nodes(["spare"]).await;

    lab.add_nodes(["plain"]).await;
    lab.deploy(pod("labelled").on("plain").label("hold", "true")).await;
    lab.bailiff("drain plain --force").await.assert_success();
    assert!(lab.pods_on("plain").await.is_empty());

    for via in ["api", "direct"] {
        lab.add_nodes([via]).await;
        lab.deploy(stateful_set(via, 3).on(via)).await;
        lab.protect(budget(via).max_unavailable(1)).await;
        // The first by name, which would otherwise be the first to get the budget's one unit.
        let held = format!("{via}-0");
        let label = |value: Value| json!({"metadata": {"labels": {"hold": value}}});
        lab.patch(Kind::POD, &held, label("true".into())).await;
        let witness = lab.witness().await;

        let mut drain = lab.bailiff(&format!("drain {via} --via {via} --policy")).arg(guest("hold")).spawn();

        let line = drain.wait_for_line(&format!("pod default/{held} waiting")).await;
        assert!(line.contains("has the label hold") && line.ends_with("[hold]"), "{line}");
        wait_until("only the held pod is left", async || lab.pod_names_on(via).await == [held.as_str()])
            .await;
        lab.wait_for_ready(&format!("app={via}"), 3).await;
        assert!(drain.is_running(), "{}", drain.output());
        assert!(lab.writes(User::Bailiff).await.iter().all(|write| write.name != held));

        lab.patch(Kind::POD, &held, label(Value::Null)).await;

        drain.wait().await.assert_success();
        assert!(lab.pods_on(via).await.is_empty());
        assert_eq!(witness.history().await.min_ready(&format!("app={via}")), 2);
        lab.wait_for_ready(&format!("app={via}"), 3).await;
    }
}

#[tokio::test]
async fn a_missing_corrupt_or_read_only_cache_only_costs_time() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a"]).await;
    let drain_using = async |cache: &Path| {
        lab.deploy(pod("web").on("a")).await;
        let output = lab.bailiff("drain a --force --policy pace").env("BAILIFF_CACHE_DIR", cache).await;
        output.assert_success().assert_never_says("error");
        assert!(lab.pods_on("a").await.is_empty());
    };

    let cache = lab.folder().join("not/there/yet");
    drain_using(&cache).await;
    let [entry] = <[PathBuf; 1]>::try_from(files_under(&cache)).expect("only `pace` was compiled");
    let modified = || fs::metadata(&entry).unwrap().modified().unwrap();
    let stored = modified();
    drain_using(&cache).await;
    assert_eq!(modified(), stored, "a sound entry was compiled again");

    // Damage in the middle leaves the headers valid, so only a checksum can notice it.
    let mut damaged = fs::read(&entry).unwrap();
    let quarter = damaged.len() / 4;
    damaged[quarter..2 * quarter].fill(0xcc);
    fs::write(&entry, &damaged).unwrap();
    drain_using(&cache).await;
    assert!(fs::read(&entry).unwrap() != damaged, "the damaged entry was kept");

    let folder = entry.parent().unwrap();
    fs::write(&entry, "").unwrap();
    fs::set_permissions(folder, Permissions::from_mode(0o500)).unwrap();
    drain_using(&cache).await;
    fs::set_permissions(folder, Permissions::from_mode(0o700)).unwrap();

    // Root can write to a read-only folder, but nobody can make a folder inside a file.
    drain_using(&lab.write_file("file", "").join("cache")).await;
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
