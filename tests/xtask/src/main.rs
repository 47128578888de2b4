//! `cargo xtask`: fetches Bailiff's tools, builds its policies and runs its checks.

mod cargo;
mod components;
mod fetch;
mod lab;
mod tools;
mod workspace;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Parser};

use crate::cargo::{PACKAGES, Run, cargo};
use crate::components::Compiler;
use crate::lab::Profile;
use crate::tools::Kubernetes;
use crate::workspace::Workspace;

/// Scenarios mostly wait, so more of them than there are cores can run at once.
const TEST_THREADS: &str = "--test-threads=4";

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
    /// Run every check and test, or only some scenarios
    Test(TestArgs),
    /// Drain a node of a small cluster on loopback
    Demo {
        /// Leave the cluster up afterwards, until Ctrl-C
        #[arg(long)]
        keep: bool,
    },
    /// Run the benchmarks on a release build
    Bench {
        /// Passed on to the benchmark
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

#[derive(Args)]
struct TestArgs {
    /// Run only the scenarios whose name contains this
    name: Option<String>,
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
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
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
        Task::Test(args) => test(&workspace, &args),
        Task::Demo { keep } => {
            lab::binary(&workspace, Profile::Dev)?.arg("demo").args(keep.then_some("--keep")).run()
        }
        Task::Bench { args } => lab::binary(&workspace, Profile::Release)?.arg("bench").args(args).run(),
    }
}

fn test(workspace: &Workspace, args: &TestArgs) -> Result<()> {
    let mut tests = cargo(workspace, "test");
    tests.args(PACKAGES);
    if let Some(name) = &args.name {
        Compiler::fetch(workspace)?.build_guests()?;
        cargo(workspace, "build --bins --examples --test scenarios").args(PACKAGES).run()?;
        ensure!(has_scenario(workspace, name)?, "no scenario's name contains `{name}`");
        tests.args(["--test", "scenarios", name.as_str()]);
    } else {
        lint(workspace)?;
        let compiler = Compiler::fetch(workspace)?;
        compiler.check_policies()?;
        compiler.build_guests()?;
        cargo(workspace, "build --all-targets").args(PACKAGES).run()?;
    }
    tests
        .args(["--", TEST_THREADS])
        .envs(lab::environment(workspace, Profile::Dev, args.kubernetes)?)
        .envs(args.cases.map(|cases| ("BAILIFF_LAB_CASES", cases.to_string())))
        .envs(args.seed.map(|seed| ("BAILIFF_LAB_SEED", seed.to_string())))
        .run()
}

fn lint(workspace: &Workspace) -> Result<()> {
    let clippy =
        |selection: &[&str]| cargo(workspace, "clippy").args(selection).args(["--", "-D", "warnings"]).run();
    cargo(workspace, "fmt --all --check").run()?;
    clippy(&[PACKAGES, &["--all-targets"]].concat())?;
    clippy(&["--locked", "--package", "xtask", "--all-targets"])?;
    clippy(&["--locked", "--package", "bailiff-host", "--no-default-features"])
}

fn has_scenario(workspace: &Workspace, name: &str) -> Result<bool> {
    let list = cargo(workspace, "test --quiet --test scenarios")
        .args(PACKAGES)
        .args(["--", "--list", name])
        .read()?;
    Ok(list.lines().any(|line| line.ends_with(": test")))
}
