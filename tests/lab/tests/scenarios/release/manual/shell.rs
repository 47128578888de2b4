//! Types the manual's commands, in order, at one cluster that has the objects they name.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use bailiff_lab::*;

use super::page::{Block, blocks, named_files};
use crate::policies::desk::Desk;
use crate::release::{BASH, ClosedPort, checkout};

/// How the commands begin that are run.
const RUN: &[&str] = &["bailiff ", "kubectl ", "ln -s bailiff ~/"];

/// How those begin that are not Bailiff's and cannot run here: they build, download or need an installation.
const LEFT: &[&str] = &[
    "cargo binstall ",
    "cargo build",
    "cargo install ",
    "cargo test",
    "cargo xtask ",
    "cd ",
    "componentize-py ",
    "helm ",
    "install ",
    "kubectl krew ",
    "kubectl create secret tls ",
    "kubectl patch validatingwebhookconfiguration ",
    "openssl ",
    "pip install ",
    "python3 ",
    "rustup ",
    "sha256sum ",
    "skopeo ",
    "tar ",
];

/// The commands that have to remove something, so that a name which matches nothing cannot pass.
const REMOVING: [&str; 4] = ["bailiff delete ", "bailiff drain ", "bailiff evict ", "bailiff sweep "];

#[derive(PartialEq)]
enum Treatment {
    Run,
    /// It needs a registry or a compiler, which the scenarios of `interop` and `authoring` have.
    Parse,
    Leave,
}

struct Command {
    text: String,
    exit: i32,
}

impl Command {
    fn treatment(&self) -> Treatment {
        let text = &self.text;
        let begins = |starts: &[&str]| starts.iter().any(|&start| text.starts_with(start));
        if begins(LEFT) {
            return Treatment::Leave;
        }
        assert!(begins(RUN), "no test knows whether it may run `{text}`");
        // The Python policy is `busy.wasm`.
        let needs_more = ["oci://", "policy build", "busy.wasm"].iter().any(|&part| text.contains(part));
        if needs_more { Treatment::Parse } else { Treatment::Run }
    }
}

/// The commands of a block that get this treatment. In a `console` block they follow a `$`.
fn commands(block: &Block, treatment: &Treatment) -> Vec<Command> {
    let prompt = match block.language.as_str() {
        "sh" => "",
        "console" => "$ ",
        _ => return Vec::new(),
    };
    let script = block
        .text
        .replace("\\\n", " ")
        .replace("cargo run --release --", "bailiff")
        .replace(" NODE", " node-1");
    let mut commands = Vec::new();
    for line in script.lines().filter_map(|line| line.strip_prefix(prompt)) {
        let (line, comment) = line.split_once("# ").unwrap_or((line, ""));
        let exit = if comment.starts_with("sticks") || meets_the_storefront(line) { 3 } else { 0 };
        let texts = steps(line).into_iter().map(str::trim).filter(|text| !text.is_empty());
        commands.extend(texts.map(|text| Command { text: made_harmless(text), exit }));
    }
    commands.retain(|command| command.treatment() == *treatment);
    commands
}

/// The storefront can run on no other node, which fails a check of the whole cluster.
fn meets_the_storefront(line: &str) -> bool {
    line.starts_with("bailiff check") && ![" -f ", " -l ", " -n "].iter().any(|&flag| line.contains(flag))
}

/// Splits a line at each `&&` that is not in single quotes.
fn steps(line: &str) -> Vec<&str> {
    let (mut steps, mut start) = (Vec::new(), 0);
    for (at, and) in line.match_indices("&&") {
        if line[..at].matches('\'').count().is_multiple_of(2) {
            steps.push(&line[start..at]);
            start = at + and.len();
        }
    }
    steps.push(&line[start..]);
    steps
}

/// The manual's actions reboot and destroy machines, so its rolls are only forecast. That still reads their flags and
/// files, and has to finish. An abort runs no action.
fn made_harmless(command: &str) -> String {
    if command.contains("--abort") || command.contains("--dry-run") {
        return command.to_owned();
    }
    command.replace("bailiff roll ", "bailiff roll --dry-run ")
}

/// Bad usage exits 2. These get further, and exit 1 for lack of a file or a registry.
pub async fn what_cannot_run_at_least_parses(block: &Block) {
    for Command { text, .. } in commands(block, &Treatment::Parse) {
        let closed = ClosedPort::reserve();
        let registry = format!("oci://{}/", closed.address());
        let text = text
            .replace("oci://registry.example.com/", &registry)
            .replace("sha256:…", &format!("sha256:{}", "0".repeat(64)));
        assert!(!text.replace(&registry, "").contains("oci://"), "`{text}` names a real registry");

        Desk::new().bailiff(text.trim_start_matches("bailiff")).await.assert_code(1);
    }
}

#[tokio::test]
async fn the_commands_work_on_a_real_cluster() {
    let lab = Lab::start().await;
    create_what_the_manual_names(&lab).await;
    let path = install(&lab);

    for block in blocks() {
        let mut server = None;
        for command in commands(&block, &Treatment::Run) {
            if server.is_none() {
                refill_node_1(&lab).await;
            }
            match command.text.strip_prefix("bailiff serve") {
                // On a free port, and until the end of its block.
                Some(args) => server = Some(lab.serve(args).ready().await),
                None => type_in(&lab, &path, &command).await,
            }
            // Otherwise its eviction could land in the middle of a later block.
            if command.text.contains("node-1 bailiff/drain=") {
                wait_until("node-1 is empty", async || lab.pods_on("node-1").await.is_empty()).await;
            }
        }
        if let Some(mut server) = server {
            server.stop().await.assert_success();
        }
    }
}

async fn type_in(lab: &Lab, path: &str, Command { text, exit }: &Command) {
    let before = removals(lab).await;

    let output = lab.program(Path::new(BASH), "-o pipefail -c").arg(text).env("PATH", path).await;

    output.assert_code(*exit);
    if REMOVING.iter().any(|&command| text.contains(command)) && !text.contains("--dry-run") {
        assert!(removals(lab).await > before, "nothing was removed by {output}");
    }
}

async fn removals(lab: &Lab) -> usize {
    let writes = lab.writes(User::Bailiff).await;
    writes.iter().filter(|write| write.succeeded() && (write.is_eviction() || write.verb == "delete")).count()
}

/// Puts the programs and files of a reader in the lab's folder, and returns their `PATH`.
fn install(lab: &Lab) -> String {
    let programs = lab.folder().join(".cargo/bin");
    fs::create_dir_all(&programs).unwrap();
    for (original, link) in [
        (bailiff_path(), ".cargo/bin/bailiff"),
        (kubectl_path(), ".cargo/bin/kubectl"),
        // Should a forecast ever run an action, it reaches no machine.
        ("/usr/bin/false".into(), ".cargo/bin/ssh"),
        (checkout().join("host"), "host"),
        (checkout().join("host/template/cases"), "cases"),
        (guest("mine"), "mine.wasm"),
    ] {
        symlink(original, lab.folder().join(link)).unwrap();
    }
    for (name, text) in named_files() {
        lab.write_file(&name, &text);
    }
    lab.write_file("bailiff.yaml", "version: 1\n");
    format!("{}:/usr/bin:/bin", programs.display())
}

async fn create_what_the_manual_names(lab: &Lab) {
    lab.add_to_pool("old", "node-1").await;
    lab.add_to_pool("new", "node-2").await;
    lab.create(namespace("shop")).await;
    lab.deploy(deployment("storefront", 1).in_pool("old")).await;
    lab.deploy(deployment("web", 1).in_pool("new")).await;
    lab.deploy(pod("search").namespace("shop").on("node-2")).await;
    lab.deploy(pod("old").on("node-2")).await;
    // A handover needs somewhere to go.
    lab.add_to_pool("roomy", "node-3").await;
    lab.deploy(deployment("cart", 1).in_pool("roomy")).await;
    lab.add_to_pool("roomy", "node-4").await;
    // So does a roll.
    lab.add_to_pool("a", "node-5").await;
    lab.add_to_pool("a", "node-6").await;
    lab.deploy(deployment("ledger", 2).in_pool("a")).await;

    let metadata = json!({"namespace": "default", "name": "settings"});
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    lab.write_file("manifests/shop/settings.json", settings.to_string());
    lab.create(settings).await;

    lab.create(node("node-7").not_ready()).await;
    lab.create(pod("stuck").on("node-7").grace(1)).await;
    lab.delete(Kind::POD, "stuck").await;
}

/// Undoes the last drain. The storefront can run nowhere else, so its pod comes back.
async fn refill_node_1(lab: &Lab) {
    lab.set_cordoned("node-1", false).await;
    lab.wait_for_ready("app=storefront", 1).await;
}
