//! Running cargo and other programs.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::workspace::Workspace;

/// What every native build selects. Cargo unifies features over the selection, so any other one would
/// compile the large dependencies a second time.
pub const PACKAGES: &[&str] = &["--locked", "--workspace", "--exclude", "xtask"];

/// The cargo that started this program, in the workspace's root, with `args` split at spaces.
pub fn cargo(workspace: &Workspace, args: &str) -> Command {
    let mut command = ambient_cargo();
    command.current_dir(workspace.root()).args(args.split(' '));
    command
}

/// The cargo that started this program.
pub fn ambient_cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` set these for xtask. Build scripts that watch them would rerun on every switch
    // between `cargo xtask` and plain cargo.
    remove_variables(&mut command, &["CARGO_MANIFEST_", "CARGO_PKG_"]);
    command
}

/// Keeps `command` from inheriting the variables whose names start with one of `prefixes`.
pub fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

/// Running a command whose failure is an error.
pub trait Run {
    /// Announces the command, then runs it on this program's terminal.
    fn run(&mut self) -> Result<()>;

    /// Runs the command and returns its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let line = command_line(self);
        eprintln!("$ {line}");
        let status = self.status().with_context(|| format!("cannot start `{line}`"))?;
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let line = command_line(self);
        let output =
            self.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start `{line}`"))?;
        ensure!(output.status.success(), "`{line}` failed ({})", output.status);
        String::from_utf8(output.stdout)
            .with_context(|| format!("`{line}` printed something other than text"))
    }
}

fn command_line(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    let words: Vec<_> =
        program.into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
