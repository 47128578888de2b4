//! Checking and building the examples in Python: a policy, and a host for one.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cargo::Run;
use crate::workspace::Workspace;

const POLICY: &str = "guest/examples/python";
const HOST: &str = "host/examples/python";
const WORLD: [&str; 6] = ["-d", "../../../wit", "-d", "world.wit", "-w", "example:busy/busy"];

/// Checks both examples and builds the policy. Returns the variables by which scenarios find them.
pub fn environment(workspace: &Workspace) -> Result<[(&'static str, PathBuf); 2]> {
    let folder = workspace.target().join("python");
    let tools = Tools { root: workspace.root().to_owned(), venv: folder.join("venv"), folder };
    install(&[POLICY, HOST].map(|example| tools.root.join(example).join("requirements.txt")), &tools.venv)?;

    tools.lint(POLICY)?;
    tools.lint(HOST)?;
    tools.mypy(HOST).arg("judge.py").run()?;
    Ok([
        ("BAILIFF_LAB_PYTHON_POLICY", tools.build_policy()?),
        ("BAILIFF_LAB_PYTHON", tools.venv.join("bin/python")),
    ])
}

struct Tools {
    root: PathBuf,
    venv: PathBuf,
    /// For what the tools write.
    folder: PathBuf,
}

impl Tools {
    fn command(&self, name: &str, example: &str) -> Command {
        let mut command = Command::new(self.venv.join("bin").join(name));
        // componentize-py would otherwise look through the packages of the user's own Python.
        command.current_dir(self.root.join(example)).env("VIRTUAL_ENV", &self.venv);
        command
    }

    fn lint(&self, example: &str) -> Result<()> {
        let rules = self.root.join(POLICY).join("ruff.toml");
        self.command("ruff", example).args(["check", "--no-cache", "--config"]).arg(&rules).run()?;
        self.command("ruff", example).args(["format", "--check", "--no-cache", "--config"]).arg(&rules).run()
    }

    fn mypy(&self, example: &str) -> Command {
        let mut command = self.command("mypy", example);
        command.arg("--strict").env("MYPY_CACHE_DIR", self.folder.join("mypy"));
        command
    }

    /// Type-checks the policy against the contract, and returns its component.
    fn build_policy(&self) -> Result<PathBuf> {
        let (bindings, component) = (self.folder.join("bindings"), self.folder.join("busy.wasm"));
        // A module that the contract no longer has must not pass the type check.
        if bindings.exists() {
            fs::remove_dir_all(&bindings).with_context(|| format!("cannot remove {}", bindings.display()))?;
        }
        self.command("componentize-py", POLICY).args(WORLD).arg("bindings").arg(&bindings).run()?;
        self.mypy(POLICY).arg("app.py").env("MYPYPATH", &bindings).run()?;
        self.command("componentize-py", POLICY)
            .args(WORLD)
            .args(["componentize", "--stub-wasi", "app", "-o"])
            .arg(&component)
            .run()?;
        Ok(component)
    }
}

/// Makes a virtual environment with exactly these requirements, unless it is there already.
fn install(requirements: &[PathBuf], venv: &Path) -> Result<()> {
    let pins = requirements
        .iter()
        .map(|file| fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display())))
        .collect::<Result<String>>()?;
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
        .args(["install", "--quiet"])
        .args(requirements.iter().flat_map(|file| [OsStr::new("--requirement"), file.as_os_str()]))
        .run()?;
    fs::write(&stamp, wanted).with_context(|| format!("cannot write {}", stamp.display()))
}
