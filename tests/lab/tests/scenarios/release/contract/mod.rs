//! Holds this version to every folder of `tests/released`.

mod sample;
mod wit;

// Programs written against each release. They are never edited, so newer lints and formats pass them by.
#[rustfmt::skip]
#[allow(deprecated, clippy::all, clippy::pedantic)]
#[path = "../../../../../released/0.1/embedder/mod.rs"]
mod embedder_0_1;
#[rustfmt::skip]
#[allow(deprecated, clippy::all, clippy::pedantic)]
#[path = "../../../../../released/0.1/policy/mod.rs"]
mod policy_0_1;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bailiff_lab::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::sample::{Sample, keeps};
use super::{checkout, entries, read};
use crate::policies::desk::{Desk, run, shared_cache};

const OFFLINE: &str = "offline.yaml";
const LIVE: &str = "live.yaml";

fn releases() -> Vec<PathBuf> {
    entries(&checkout().join("tests/released"))
}

fn read_yaml<T: DeserializeOwned>(file: &Path) -> T {
    serde_saphyr::from_str(&read(file)).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

fn samples(file: &Path) -> Vec<Sample> {
    read_yaml(file)
}

/// Whether a line of JSON fits one that some release's samples hold Bailiff to.
pub fn is_released_output(line: &Value) -> bool {
    let files = releases().into_iter().flat_map(|release| [release.join(OFFLINE), release.join(LIVE)]);
    files.flat_map(|file| samples(&file)).any(|sample| sample.describes(line))
}

#[tokio::test]
async fn released_policies_and_files_give_the_same_answers() {
    let desk = Desk::new();
    for release in releases() {
        for sample in samples(&release.join(OFFLINE)) {
            let mut command = desk.program(&bailiff_path());
            command.current_dir(&release).env("BAILIFF_CACHE_DIR", shared_cache());

            let ran = run(command.args(sample.arguments())).await;

            sample.assert_printed(&ran.assert_code(sample.exit).json_lines());
        }
    }
}

#[tokio::test]
async fn released_events_are_still_printed_and_released_marks_are_undone() {
    for release in releases() {
        let lab = Lab::bare().await;
        let create = lab.kubectl("create --field-manager=bailiff -f").arg(release.join("cluster.yaml"));
        create.await.assert_success();
        wait_until("every pod is Ready", async || lab.list(Kind::POD, "").await.iter().all(Object::is_ready))
            .await;

        for sample in samples(&release.join(LIVE)) {
            let output = lab.bailiff("").args(sample.arguments()).await;
            sample.assert_printed(&output.assert_code(sample.exit).json_lines());
        }

        let rebooted = lab.get(Kind::NODE, "rebooted").await;
        assert!(!rebooted.is_cordoned());
        assert_unmarked(&rebooted);
        let surged = lab.get(Kind::DEPLOYMENT, "surged").await;
        assert_eq!(surged["spec"]["replicas"], 1);
        assert_unmarked(&surged);

        a_server_takes_over(&lab, read_yaml(&release.join("serve.yaml"))).await;
    }
}

/// `serve.yaml`: a server, and what it must make of each node.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Service {
    run: Sample,
    nodes: BTreeMap<String, Value>,
}

async fn a_server_takes_over(lab: &Lab, Service { run, nodes }: Service) {
    let mut server = lab.bailiff("").args(run.arguments()).serving();
    for (name, promised) in &nodes {
        let is_kept = async || keeps(&*lab.get(Kind::NODE, name).await, promised);
        wait_until(&format!("{name} has {promised}"), is_kept).await;
    }
    wait_until("the released server's marks are undone", async || {
        let (node, served) =
            (lab.get(Kind::NODE, "called-off").await, lab.get(Kind::DEPLOYMENT, "served").await);
        !node.is_cordoned() && served["spec"]["replicas"] == 1 && !is_marked(&node) && !is_marked(&served)
    })
    .await;
    run.assert_printed(&server.stop().await.assert_code(run.exit).json_lines());
}

fn marks(object: &Object) -> String {
    json!([object["metadata"]["labels"], object["metadata"]["annotations"]]).to_string()
}

fn is_marked(object: &Object) -> bool {
    marks(object).contains("bailiff")
}

#[track_caller]
fn assert_unmarked(object: &Object) {
    assert!(!is_marked(object), "{object:?} still has {}", marks(object));
}

#[tokio::test]
async fn released_flags_are_still_in_the_help() {
    let desk = Desk::new();
    for release in releases() {
        let commands: BTreeMap<String, Vec<String>> = read_yaml(&release.join("flags.yaml"));
        for (command, flags) in commands {
            let help = desk.bailiff(&format!("{} --help", command.trim_start_matches("bailiff"))).await;

            let listed = listed_flags(&help.assert_code(0).stdout);

            let lost: Vec<_> = flags.iter().filter(|flag| !listed.contains(flag.as_str())).collect();
            assert!(lost.is_empty(), "`{command}` has lost {lost:?}");
        }
    }
}

/// The flags that a help text defines. Those that it only mentions do not count.
fn listed_flags(help: &str) -> BTreeSet<&str> {
    let definitions = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    definitions
        .flat_map(|line| {
            let words = line.split([' ', ',', '[']).filter(|word| !word.is_empty());
            words.take_while(|word| word.starts_with('-'))
        })
        .collect()
}
