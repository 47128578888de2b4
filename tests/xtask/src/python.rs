//! Checking and building the example policy in Python.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo::Run;
use crate::workspace::Workspace;

const EXAMPLE: &str = "guest/examples/python";
const WORLD: [&str; 6] = ["-d", "../../../wit", "-d", "world.wit", "-w", "example:busy/busy"];

/// Lints, type-checks and builds the example, and returns its component.
pub fn build(workspace: &Workspace) -> Result<PathBuf> {
    let source = workspace.root().join(EXAMPLE);
    let folder = workspace.target().join("python");
    let (venv, bindings, component) =
        (folder.join("venv"), folder.join("bindings"), folder.join("busy.wasm"));
    install(&source.join("requirements.txt"), &venv)?;
    let tool = |name: &str| {
        let mut command = Command::new(venv.join("bin").join(name));
        // componentize-py would otherwise look through the packages of the user's own Python.
        command.current_dir(&source).env("VIRTUAL_ENV", &venv);
        command
    };

    tool("ruff").args(["check", "--no-cache"]).run()?;
    tool("ruff").args(["format", "--check", "--no-cache"]).run()?;
    // A module that the contract no longer has must not pass the type check.
    if bindings.exists() {
        fs::remove_dir_all(&bindings).with_context(|| format!("cannot remove {}", bindings.display()))?;
    }
    tool("componentize-py").args(WORLD).arg("bindings").arg(&bindings).run()?;
    tool("mypy")
        .args(["--strict", "app.py"])
        .env("MYPYPATH", &bindings)
        .env("MYPY_CACHE_DIR", folder.join("mypy"))
        .run()?;
    tool("componentize-py")
        .args(WORLD)
        .args(["componentize", "--stub-wasi", "app", "-o"])
        .arg(&component)
        .run()?;
    Ok(component)
}

/// Makes a virtual environment with exactly these requirements, unless it is there already.
fn install(requirements: &Path, venv: &Path) -> Result<()> {
    let pins = fs::read_to_string(requirements)
        .with_context(|| format!("cannot read {}", requirements.display()))?;
    // An environment names its own path, so it breaks when the checkout moves.
    let wanted = format!("{}\n{pins}", venv.display());
    let stamp = venv.join("installed.txt");
    let has_python = venv.join("bin/python").exists();
    if has_python && fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    Command::new("python3").args(["-m", "venv", "--clear"]).arg(venv).run().context(
        "this needs Python 3.11 or later with venv; install it with: sudo apt-get install python3-venv",
    )?;
    Command::new(venv.join("bin/pip"))
        .args(["install", "--quiet", "--requirement"])
        .arg(requirements)
        .run()?;
    fs::write(&stamp, wanted).with_context(|| format!("cannot write {}", stamp.display()))
}
