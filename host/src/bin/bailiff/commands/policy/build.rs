//! `policy build`.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::output::Format;
use crate::policies::Loader;

const TARGET: &str = "wasm32-unknown-unknown";

pub fn run(format: Format) -> Result<()> {
    ensure!(
        Path::new("Cargo.toml").exists(),
        "there is no Cargo.toml here; go to the policy's folder, or make one with bailiff policy new"
    );
    let libraries = read(tool("RUSTC", "rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        "Rust's wasm target is missing; install it with: rustup target add {TARGET}"
    );

    let mut cargo = tool("CARGO", "cargo");
    cargo.args([
        "build",
        "--release",
        "--lib",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    // This linker comes with Rust, and gives a component rather than a core module.
    cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", "wasm-component-ld");
    let messages: Vec<Value> =
        read(&mut cargo)?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let files = messages
        .iter()
        .filter_map(|message| message["filenames"].as_array())
        .flatten()
        .filter_map(Value::as_str);
    let built = files.rev().find(|file| file.ends_with(".wasm"));
    let built = built
        .context("the build gave no .wasm file; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]")?;

    let policy = Loader::new().sandbox.load(built)?;
    let file = Path::new(built).file_name().unwrap_or_default().to_string_lossy();
    // Cargo turns the dashes of a package's name into underscores.
    let named = format!("{}.wasm", policy.name());
    let file = if named.replace('-', "_") == file { named } else { file.into_owned() };
    let size = std::fs::copy(built, &file).with_context(|| format!("cannot write {file}"))?;
    let line = format!("Built {file}: {} KiB, {}", size / 1024, policy.digest());
    format.say([line], json!({"event": "built", "file": file, "bytes": size, "digest": policy.digest()}));
    Ok(())
}

fn tool(variable: &str, default: &str) -> Command {
    Command::new(std::env::var_os(variable).unwrap_or_else(|| OsString::from(default)))
}

fn read(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}; building a policy needs Rust"))?;
    ensure!(output.status.success(), "{program} failed");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
