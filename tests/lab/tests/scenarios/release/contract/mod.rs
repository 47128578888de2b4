//! Holds this version to every folder of `tests/released`.

mod install;
mod sample;
mod server;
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
#[rustfmt::skip]
#[allow(deprecated, clippy::all, clippy::pedantic)]
#[path = "../../../../../released/0.2/embedder/mod.rs"]
mod embedder_0_2;
#[rustfmt::skip]
#[allow(deprecated, clippy::all, clippy::pedantic)]
#[path = "../../../../../released/0.2/policy/mod.rs"]
mod policy_0_2;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bailiff_lab::*;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::sample::{Sample, keeps};
use self::server::Server;
use super::{checkout, entries, read};
use crate::policies::desk::{Desk, run, shared_cache};

const OFFLINE: &str = "offline.yaml";
const LIVE: &str = "live.yaml";

/// How far ahead `<soon>` is: enough for a busy machine, and less than a ledger puts down to a broken clock.
const SOON: Duration = secs(240);

fn releases() -> Vec<PathBuf> {
    entries(&checkout().join("tests/released"))
}

/// A file or folder that the first release did not have, in each of the later ones.
fn released(name: &str) -> Vec<PathBuf> {
    releases().iter().skip(1).map(|release| release.join(name)).collect()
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
        create_cluster(&lab, &release).await;
        let undone = Undone::of(&release);

        for sample in samples(&release.join(LIVE)) {
            let output = lab.bailiff("").args(sample.arguments()).await;
            sample.assert_printed(&output.assert_code(sample.exit).json_lines());
        }
        for (name, promised) in &undone.live {
            let object = get(&lab, name).await;
            assert!(keeps(&object, promised), "{name} should have {promised}, but is {object:#}");
        }

        let mut server: Server = read_yaml(&release.join("serve.yaml"));
        server.objects.extend(undone.serve);
        server.takes_over(&lab).await;
    }
}

/// Creates the objects of `cluster.yaml` in order, since marks name them by UID, which only the server can give.
async fn create_cluster(lab: &Lab, folder: &Path) {
    let soon = (Timestamp::now() + SOON).to_string();
    let documents = read(&folder.join("cluster.yaml")).replace("<soon>", &soon);
    let mut documents: VecDeque<_> = documents.split("\n---\n").map(str::to_owned).collect();
    while let Some(document) = documents.pop_front() {
        let file = lab.write_file("object.yaml", document);
        let create = "create --field-manager=bailiff -o jsonpath={.kind}/{.metadata.name}:{.metadata.uid} -f";
        let created = lab.kubectl(create).arg(file).await;
        let (name, uid) = created.assert_success().stdout.trim().split_once(':').expect("it has a UID");
        for later in &mut documents {
            *later = later.replace(&format!("<uid of {name}>"), uid);
        }
    }
    wait_until("every pod is Ready", async || lab.list(Kind::POD, "").await.iter().all(Object::is_ready))
        .await;
}

/// `name` is the arguments of `kubectl get`, such as `node/a`.
async fn get(lab: &Lab, name: &str) -> Value {
    let got = lab.kubectl("get -o json").args(name.split_whitespace()).await;
    serde_json::from_str(&got.assert_success().stdout).expect("kubectl prints JSON")
}

/// `undone.yaml`: what some objects must be like after the commands, and after the server.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Undone {
    live: BTreeMap<String, Value>,
    serve: BTreeMap<String, Value>,
}

impl Undone {
    fn of(release: &Path) -> Self {
        if release.ends_with("0.1") {
            read_yaml(&checkout().join("tests/lab/tests/scenarios/release/contract/undone-0.1.yaml"))
        } else {
            read_yaml(&release.join("undone.yaml"))
        }
    }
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
