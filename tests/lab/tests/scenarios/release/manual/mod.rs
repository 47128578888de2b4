//! The commands, code and links of the README and `docs`.

mod page;
mod shell;
mod snippets;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use bailiff_lab::*;
use tokio::process::Command;

use self::page::{Block, Page, blocks, named_files, pages};
use super::contract::is_released_output;
use super::{BASH, checkout, read};
use crate::policies::desk::{Desk, run, shared_cache};

/// The files that a Rust block may quote. The test suite compiles each.
const COMPILED: &[&str] = &[
    "host/examples/drain.rs",
    "host/examples/roll.rs",
    "host/examples/verdict.rs",
    "host/template/src/lib.rs",
    "host/template/src/tests.rs",
    "tests/lab/tests/scenarios/release/manual/snippets.rs",
];

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for target in page.targets.iter().filter(|target| !target.starts_with("https://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target.as_str(), ""));
            let file = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = || Page::read(&file).anchors.iter().any(|known| known == anchor);
            let resolves = file.exists() && (anchor.is_empty() || has_anchor());
            if !resolves {
                broken.push(format!("{}: {target}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these lead nowhere: {broken:#?}");
}

#[tokio::test]
async fn every_block_is_of_a_known_kind_and_works() {
    for block in blocks() {
        let text = block.text.as_str();
        let has_line = |start: &str| text.lines().any(|line| line.starts_with(start));
        match block.language.as_str() {
            "sh" | "console" => shell::what_cannot_run_at_least_parses(&block).await,
            "yaml" if has_line("kind: Case") => the_case_passes(text).await,
            "yaml" if has_line("kind: Pod") => the_pod_is_read(text).await,
            "yaml" if has_line("resources:") => the_kustomization_builds(text).await,
            "yaml" if has_line("jobs:") => the_workflow_reports_a_blocker(text).await,
            "yaml" if has_line("# values.yaml") => the_chart_takes(text).await,
            // All other YAML has to be a configuration, or a part of one.
            "yaml" if has_line("version:") => the_configuration_loads(text).await,
            "yaml" if has_line("- ") => {
                the_configuration_loads(&format!("version: 1\npolicies:\n{text}")).await;
            }
            "yaml" => the_configuration_loads(&format!("version: 1\n{text}")).await,
            "toml" => the_dependencies_resolve(text).await,
            "rust" => the_code_is_compiled(text),
            "json" => the_output_is_real(text),
            // A diagram, or a picture of what Bailiff prints.
            "text" => {}
            other => panic!("{}: no test checks a block of the kind {other:?}", block.place),
        }
    }
}

/// An answer from the example files needs no cluster, so what the manual shows of it is held to the letter.
#[tokio::test]
async fn an_answer_from_files_is_what_is_shown() {
    let desk = Desk::new();
    symlink(checkout().join("host"), desk.path("host")).unwrap();
    for (name, text) in named_files() {
        desk.write(&name, text);
    }
    let examples: Vec<_> = blocks()
        .filter(|block| block.text.starts_with("$ bailiff ") && block.text.contains(" -f host/examples/"))
        .collect();
    assert!(!examples.is_empty(), "the manual shows no answer from files");
    for Block { text, .. } in examples {
        let (line, shown) = text.trim_start_matches("$ bailiff").split_once('\n').unwrap();
        desk.bailiff(line.split_once('#').map_or(line, |(args, _)| args)).await.assert_says(shown);
    }
}

/// A reader's folder: this repository as `bailiff`, their own `project`, and the policy `mine.wasm`.
fn readers_desk() -> Desk {
    let desk = Desk::new();
    symlink(checkout(), desk.path("bailiff")).unwrap();
    fs::create_dir(desk.path("project")).unwrap();
    fs::copy(guest("mine"), desk.path("mine.wasm")).unwrap();
    desk
}

async fn the_case_passes(case: &str) {
    let desk = readers_desk();
    desk.write("case.yaml", case);
    desk.bailiff("policy test case.yaml").await.assert_code(0).assert_says("1 passed");
}

/// A roll reads its pod before it looks for a cluster, and there is none.
async fn the_pod_is_read(pod: &str) {
    let desk = Desk::new();
    desk.write("pod.yaml", pod);
    desk.bailiff("roll node-1 --run-pod pod.yaml").await.assert_code(1).assert_says("no kubeconfig");
}

async fn the_configuration_loads(configuration: &str) {
    let desk = readers_desk();
    desk.write("bailiff.yaml", configuration);
    // No pod is selected, so the plan finishes whatever the policies would say.
    let plan = "plan node-1 --pod-selector app=none -f bailiff/host/examples/shop.yaml";
    desk.bailiff(&format!("{plan} --config bailiff.yaml --allow read=StatefulSet")).await.assert_code(0);
}

async fn the_kustomization_builds(kustomization: &str) {
    let desk = readers_desk();
    desk.write("project/kustomization.yaml", kustomization);
    desk.write("project/bailiff.yaml", "version: 1\n");
    let built = run(desk.program(&kubectl_path()).args(["kustomize", "project"])).await;
    built.assert_code(0).assert_says("kind: Deployment");
}

async fn the_chart_takes(values: &str) {
    let desk = readers_desk();
    desk.write("values.yaml", values);
    let args = "template bailiff bailiff/host/deploy/chart -f values.yaml --set image.repository=bailiff";
    run(desk.program(&helm_path()).args(args.split(' '))).await.assert_code(0);
    let values: Value = serde_saphyr::from_str(values).unwrap();
    the_configuration_loads(&values["config"].to_string()).await;
}

/// Runs Bailiff's steps of a workflow for GitHub Actions, in a repository that has a blocker.
async fn the_workflow_reports_a_blocker(workflow: &str) {
    let desk = Desk::new();
    fs::create_dir(desk.path("apps")).unwrap();
    desk.write("apps/checkout.yaml", read(&checkout().join("host/examples/checkout.yaml")));
    symlink(bailiff_path(), desk.path("bailiff")).unwrap();
    let workflow: Value = serde_saphyr::from_str(workflow).unwrap();
    let steps = workflow["jobs"]["check"]["steps"].as_array().expect("the job check has steps");

    for script in steps.iter().filter_map(|step| step["run"].as_str()).filter(|it| it.starts_with("bailiff "))
    {
        let mut shell = desk.program(Path::new(BASH));
        shell.env("PATH", desk.path("")).env("BAILIFF_CACHE_DIR", shared_cache());
        run(shell.env("GITHUB_STEP_SUMMARY", "summary.md").args(["-c", script])).await.assert_code(3);
    }

    let upload = steps.iter().find_map(|step| step["with"]["sarif_file"].as_str()).expect("it uploads SARIF");
    assert!(read(&desk.path(upload)).contains(r#""uri":"apps/checkout.yaml""#));
    assert!(read(&desk.path("summary.md")).contains("budget-never-opens"));
}

async fn the_dependencies_resolve(dependencies: &str) {
    let desk = readers_desk();
    let package = "[package]\nname = 'project'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n";
    desk.write("project/Cargo.toml", format!("{package}{dependencies}"));
    fs::copy(checkout().join("Cargo.lock"), desk.path("project/Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(desk.path("project")).args(["tree", "--offline"]);
    // The name is ambiguous if the reader's version is not the library's.
    run(cargo.args(["--invert", "k8s-openapi"])).await.assert_code(0).assert_says("bailiff-host");
}

fn the_code_is_compiled(code: &str) {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let is_quoted = |file: &&str| squeezed(&read(&checkout().join(file))).contains(&squeezed(code));
    assert!(COMPILED.iter().any(is_quoted), "none of {COMPILED:#?} holds this:\n{code}");
}

fn the_output_is_real(output: &str) {
    for line in output.lines() {
        let event: Value = serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"));
        assert!(is_released_output(&event), "no sample under tests/released is like {line}");
    }
}
