//! `cargo xtask`: fetches Bailiff's tools, builds its policies and runs its checks.

mod cache;
mod cargo;
mod components;
mod dist;
mod fetch;
mod install;
mod lab;
mod machines;
mod python;
mod simulator;
mod tools;
mod workspace;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::{Args, Parser};

use crate::cargo::{PACKAGES, Run, cargo};
use crate::components::Compiler;
use crate::install::Installer;
use crate::lab::Profile;
use crate::tools::Kubernetes;
use crate::workspace::Workspace;

/// Scenarios mostly wait, so more of them than there are cores can run at once.
const TEST_THREADS: &str = "--test-threads=4";

/// Selects the scenarios that need more than Rust.
const INTEROP: &str = "interop::";

/// Selects the scenarios that boot machines.
const REAL_NODES: &str = "real_nodes::";

/// Selects those of them that run the container image, which takes a release build.
const IMAGE: &str = "real_nodes::image::";

/// Leaves out the scenarios that have a task of their own.
const ONLY_RUST: [&str; 4] = ["--skip", INTEROP, "--skip", REAL_NODES];

/// Selects the scenario that drains random clusters with both kubectl and Bailiff.
const PARITY: &str = "parity::random";

/// Select the scenarios that an installed program is put through: drains, plans from files, the kubectl
/// plugin, completions and the usual errors.
const INSTALLED: [&str; 2] = ["release::contract", "release::usage"];

/// Selects the library as an embedder that wants only verdicts has it.
const BARE_LIBRARY: &[&str] = &["--locked", "--package", "bailiff-host", "--no-default-features"];

/// What that embedder must not have to build. Each also covers its family, such as `kube-core`.
const OPTIONAL_DEPENDENCIES: [&str; 3] = ["kube", "tokio", "clap"];

/// Builds, checks and demonstrates Bailiff. Tools are fetched on first use, into the user's cache folder.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the shipped policies into host/policies, and the test guests
    Policies {
        /// Change nothing in host/policies, and fail if it is out of date
        #[arg(long)]
        check: bool,
    },
    /// Run every check and test that needs only Rust, or only some scenarios
    Test {
        /// Run only the scenarios whose name contains this
        name: Option<String>,
        #[command(flatten)]
        options: ScenarioOptions,
    },
    /// Drain random clusters with kubectl and with Bailiff, and compare
    Parity(ScenarioOptions),
    /// Run the engine against a model of the cluster under random faults, on a release build
    Simulate {
        /// How many cases to run
        #[arg(long, value_name = "N", default_value_t = 10_000)]
        cases: u64,
        /// The seed of the first case
        #[arg(long, value_name = "S", default_value_t = 1)]
        seed: u64,
        /// Instead, roll a fleet of this many nodes and one a tenth the size, and compare what a node costs
        #[arg(long, value_name = "N", conflicts_with_all = ["cases", "seed"])]
        fleet: Option<u64>,
    },
    /// Run the scenarios that boot real nodes under QEMU, after installing the Debian packages for that
    Nodes {
        /// Run only those whose name contains this
        name: Option<String>,
    },
    /// Run the scenarios that need Python 3.11 or later, docker-registry and promtool
    Interop,
    /// Make the archive, the image, the chart and the krew manifest of a release, in target/dist
    Dist(dist::Options),
    /// Install Bailiff from git, its packages and its archive, try each, and build crates that depend on it
    Installs,
    /// Show Bailiff at work on a small cluster on loopback
    Demo {
        /// Passed on to the demo, such as --keep, which leaves the cluster up until Ctrl-C
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run the benchmarks on a release build
    Bench {
        /// Passed on to the benchmark
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

#[derive(Args)]
struct ScenarioOptions {
    /// The version of Kubernetes to run scenarios on
    #[arg(long, value_name = "VERSION", default_value = "1.34")]
    kubernetes: Kubernetes,
    /// How many cases each seeded scenario runs
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// The seed of each seeded scenario's first case
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    ensure!(
        matches!(task, Task::Dist(_)) || cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "the lab and its tools need Linux x86-64; `cargo build` and `cargo test` need no lab"
    );
    let workspace = Workspace::locate()?;
    match task {
        Task::Policies { check } => {
            let compiler = Compiler::fetch(&workspace)?;
            if check {
                compiler.check_policies()?;
            } else {
                compiler.update_policies()?;
            }
            compiler.build_guests()
        }
        Task::Test { name, options } => tests(&workspace, name.as_deref(), &options)?.run(),
        Task::Parity(options) => tests(&workspace, Some(PARITY), &options)?.arg("--nocapture").run(),
        Task::Simulate { fleet: Some(nodes), .. } => simulator::fleet(&workspace, nodes),
        Task::Simulate { cases, seed, fleet: None } => simulator::run(&workspace, cases, seed),
        Task::Nodes { name } => nodes(&workspace, name.as_deref()),
        Task::Interop => interop(&workspace),
        Task::Dist(options) => dist::run(&workspace, &options),
        Task::Installs => installs(&workspace),
        Task::Demo { args } => lab::binary(&workspace, Profile::Dev)?.arg("demo").args(args).run(),
        Task::Bench { args } => lab::binary(&workspace, Profile::Release)?.arg("bench").args(args).run(),
    }
}

/// Builds the scenarios that `name` selects or, with no name, makes every check and builds every test.
/// Returns the command that runs them, to which flags of the test harness can be added.
fn tests(workspace: &Workspace, name: Option<&str>, options: &ScenarioOptions) -> Result<Command> {
    let mut tests = cargo(workspace, "test");
    tests.args(PACKAGES);
    let compiler = Compiler::fetch(workspace)?;
    if let Some(name) = name {
        build_scenarios(workspace, &compiler)?;
        ensure!(
            scenarios(workspace, &ONLY_RUST)?.iter().any(|scenario| scenario.contains(name)),
            "no scenario's name contains `{name}`, outside those of `cargo xtask interop` and `nodes`"
        );
        tests.args(["--test", "scenarios", name]);
    } else {
        lint(workspace)?;
        check_bare_library(workspace)?;
        compiler.check_policies()?;
        compiler.build_guests()?;
        cargo(workspace, "build --all-targets").args(PACKAGES).run()?;
    }
    tests
        .args(["--", TEST_THREADS])
        .args(ONLY_RUST)
        .envs(lab::environment(workspace, Profile::Dev, options.kubernetes)?)
        .env("BAILIFF_LAB_RUST", compiler.bin())
        .envs(options.cases.map(|cases| ("BAILIFF_LAB_CASES", cases.to_string())))
        .envs(options.seed.map(|seed| ("BAILIFF_LAB_SEED", seed.to_string())));
    Ok(tests)
}

fn nodes(workspace: &Workspace, name: Option<&str>) -> Result<()> {
    machines::install_packages()?;
    build_scenarios(workspace, &Compiler::fetch(workspace)?)?;
    let name = name.unwrap_or(REAL_NODES);
    let mut chosen = scenarios(workspace, &[REAL_NODES])?;
    chosen.retain(|scenario| scenario.contains(name));
    ensure!(!chosen.is_empty(), "no scenario on real nodes has a name that contains `{name}`");
    let needs_image = chosen.iter().any(|scenario| scenario.starts_with(IMAGE));
    let trial = needs_image.then(|| dist::trial(workspace)).transpose()?;
    cargo(workspace, "test --test scenarios")
        .args(PACKAGES)
        .arg(machines::isolation()?)
        // An emulated machine keeps a core busy.
        .args(["--", "--test-threads=1", "--exact"])
        .args(chosen)
        .envs(lab::environment(workspace, Profile::Dev, Kubernetes::V1_34)?)
        .env("BAILIFF_LAB_DISK", machines::disk()?)
        .envs(trial.map(|trial| ("BAILIFF_LAB_IMAGE", trial.image)))
        .run()
}

fn interop(workspace: &Workspace) -> Result<()> {
    let python = python::environment(workspace)?;
    build_scenarios(workspace, &Compiler::fetch(workspace)?)?;
    ensure!(!scenarios(workspace, &[INTEROP])?.is_empty(), "no scenario's name contains `{INTEROP}`");
    cargo(workspace, "test --test scenarios")
        .args(PACKAGES)
        .args(["--", TEST_THREADS, INTEROP])
        .envs(lab::environment(workspace, Profile::Dev, Kubernetes::V1_34)?)
        .envs(python)
        .run()
}

fn installs(workspace: &Workspace) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let installer = Installer { workspace, scratch: scratch.path() };
    installer.unpack_packages()?;
    let trial = dist::trial(workspace)?;
    Command::new(lab::helm()?).args(["lint", "--strict"]).arg(&trial.chart).run()?;
    let archived = installer.install_from_archive(&trial.archive)?;
    for program in [archived, installer.install_from_git()?, installer.install_from_package()?] {
        cargo(workspace, "test --test scenarios")
            .args(PACKAGES)
            .args(["--", TEST_THREADS])
            .args(INSTALLED)
            .envs(lab::environment(workspace, Profile::Dev, Kubernetes::V1_34)?)
            .env("BAILIFF_LAB_BIN", program)
            .run()?;
    }
    installer.build_dependents()
}

fn build_scenarios(workspace: &Workspace, compiler: &Compiler<'_>) -> Result<()> {
    compiler.build_guests()?;
    cargo(workspace, "build --bins --examples --test scenarios").args(PACKAGES).run()
}

fn lint(workspace: &Workspace) -> Result<()> {
    let clippy =
        |selection: &[&str]| cargo(workspace, "clippy").args(selection).args(["--", "-D", "warnings"]).run();
    cargo(workspace, "fmt --all --check").run()?;
    clippy(&[PACKAGES, &["--all-targets"]].concat())?;
    clippy(&["--locked", "--package", "xtask", "--all-targets"])?;
    // Running the example this way too would cost a second build of wasmtime.
    clippy(&[BARE_LIBRARY, &["--lib", "--example", "verdict"]].concat())
}

fn check_bare_library(workspace: &Workspace) -> Result<()> {
    let tree = cargo(workspace, "tree --edges=no-dev --prefix=none").args(BARE_LIBRARY).read()?;
    for name in OPTIONAL_DEPENDENCIES {
        let is_needed = tree.lines().any(|line| line.split([' ', '-', '_']).next() == Some(name));
        ensure!(!is_needed, "without its default features, bailiff-host still depends on {name}");
    }
    Ok(())
}

/// The names of the scenarios that the test harness selects with `filters`.
fn scenarios(workspace: &Workspace, filters: &[&str]) -> Result<Vec<String>> {
    let list = cargo(workspace, "test --quiet --test scenarios")
        .args(PACKAGES)
        .args(["--", "--list"])
        .args(filters)
        .read()?;
    Ok(list.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
}
