//! The author's loop, outside the checkout.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use bailiff_lab::*;
use tokio::process::Command;

use crate::policies::desk::{Desk, Ran, run, shared_cache};
use crate::policies::{
    assert_about, assert_empty, assert_untouched, drain, place, told, unlabel, wait_until_gone,
};

/// Prefixes of the variables that would make a build use the compiler or the flags of this one.
const AMBIENT: &[&str] = &[
    "CARGO_BUILD_",
    "CARGO_ENCODED_",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "LD_LIBRARY_PATH",
    "RUSTC",
    "RUSTFLAGS",
];

/// With a dash, which cargo turns into an underscore in the name of what it builds.
const NAME: &str = "my-rule";

#[tokio::test]
async fn a_new_policy_is_tested_built_and_used_in_a_drain() {
    let author = Author { desk: Desk::new(), toolchain: toolchain() };
    author.desk.bailiff(&format!("policy new {NAME}")).await.assert_code(0);
    // The checkout's versions, so that a release of some dependency cannot change what this tests.
    fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../Cargo.lock"), author.file("Cargo.lock"))
        .unwrap();
    let bare_rustc = author.rustc_without_targets();

    a_folder_is_never_overwritten(&author).await;
    run(author.command(&author.toolchain.join("cargo")).arg("test"))
        .await
        .assert_code(0)
        .assert_says("1 passed");
    a_missing_target_gets_the_line_that_fixes_it(&author, &bare_rustc).await;
    author.bailiff("policy test").await.assert_code(1).assert_says("bailiff policy build");
    author.bailiff("policy build").await.assert_code(0).assert_says(&format!("{NAME}.wasm"));
    a_passing_case_shows_its_cost(&author).await;
    a_failing_case_shows_the_difference(&author).await;
    the_component_steers_a_drain(&author.file(&format!("{NAME}.wasm"))).await;
}

fn toolchain() -> PathBuf {
    env::var_os("BAILIFF_LAB_RUST")
        .expect("BAILIFF_LAB_RUST is not set: run `cargo xtask test [NAME]`")
        .into()
}

/// Someone with a Rust that has the wasm target.
struct Author {
    desk: Desk,
    /// The folder of its programs.
    toolchain: PathBuf,
}

impl Author {
    fn file(&self, name: &str) -> PathBuf {
        self.desk.path(NAME).join(name)
    }

    /// A command in the policy's folder. It inherits what cargo needs to reach its registry.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if AMBIENT.iter().any(|&prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(iter::once(self.toolchain.clone()).chain(env::split_paths(&inherited)));
        command
            .current_dir(self.desk.path(NAME))
            .env_remove("CARGO")
            .env("PATH", path.unwrap())
            // Kept between runs, so that the SDK's dependencies are built once.
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring"))
            .env("BAILIFF_CACHE_DIR", shared_cache());
        command
    }

    async fn bailiff(&self, args: &str) -> Ran {
        run(self.command(&bailiff_path()).args(args.split_whitespace())).await
    }

    /// The real compiler with an empty sysroot, since the machine's own may well have the target.
    fn rustc_without_targets(&self) -> PathBuf {
        fs::create_dir(self.desk.path("sysroot")).unwrap();
        let script =
            self.desk.write("bare-rustc", "#!/bin/sh\nexec rustc --sysroot \"${0%/*}/sysroot\" \"$@\"\n");
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        script
    }
}

async fn a_folder_is_never_overwritten(author: &Author) {
    let edited = fs::read_to_string(author.file("src/lib.rs")).unwrap() + "// The author's own work.\n";
    fs::write(author.file("src/lib.rs"), &edited).unwrap();
    author.desk.bailiff(&format!("policy new {NAME}")).await.assert_code(1).assert_says("exists");
    assert_eq!(fs::read_to_string(author.file("src/lib.rs")).unwrap(), edited);

    author.desk.bailiff("policy new 1st").await.assert_code(2);
    assert!(!author.desk.path("1st").exists());
}

async fn a_missing_target_gets_the_line_that_fixes_it(author: &Author, rustc: &Path) {
    let ran = run(author.command(&bailiff_path()).args(["policy", "build"]).env("RUSTC", rustc)).await;
    ran.assert_code(1).assert_says("rustup target add wasm32-unknown-unknown");
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
}

async fn a_passing_case_shows_its_cost(author: &Author) {
    let text = author.bailiff("policy test").await;
    text.assert_code(0).assert_says("1 passed, 0 failed").assert_says("fuel").assert_says("memory");

    let case = author.bailiff("policy test -o json").await.assert_code(0).json_lines().remove(0);
    for (used, limit) in [("fuel", "fuelLimit"), ("memory", "memoryLimit")] {
        let [used, limit] = [used, limit].map(|key| case["calls"][0][key].as_u64().unwrap_or_default());
        assert!(0 < used && used < limit, "{case}");
    }
}

async fn a_failing_case_shows_the_difference(author: &Author) {
    let passing = fs::read_to_string(author.file("cases/busy.yaml")).unwrap();
    fs::write(author.file("cases/wrong.yaml"), passing.replace("decision: hold", "decision: deny")).unwrap();
    let ran = author.bailiff("policy test").await;
    ran.assert_code(1).assert_says("FAILED cases/wrong.yaml").assert_says("1 passed, 1 failed");
    ran.assert_says("pod/backup eviction").assert_says("decision: expected deny, got hold");

    // A slip in an expectation must not make a case pass.
    for (right, slip, word) in
        [("pod/backup:", "pod/bakcup:", "bakcup"), ("code: busy", "kode: busy", "kode")]
    {
        fs::write(author.file("cases/wrong.yaml"), passing.replace(right, slip)).unwrap();
        author.bailiff("policy test cases/wrong.yaml").await.assert_code(1).assert_says(word);
    }
}

async fn the_component_steers_a_drain(component: &Path) {
    let lab = Lab::bare().await;
    let backup = place(&lab, "a", pod("backup").label("busy", "true")).await;
    lab.deploy(pod("web").on("a")).await;

    let mut running = drain(&lab, "a --force").arg("--policy").arg(component).spawn();
    assert_about(&told(&mut running, NAME, "busy").await, "backup", "waiting", &["label busy"]);
    wait_until_gone(&lab, "web").await;
    assert_untouched(&lab, &backup).await;

    unlabel(&lab, "backup", "busy").await;
    running.wait().await.assert_success();
    assert_empty(&lab, "a").await;
}
