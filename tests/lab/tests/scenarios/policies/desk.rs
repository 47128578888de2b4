//! Commands that need no cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use bailiff_lab::*;
use tempfile::TempDir;
use tokio::process::Command;

/// Enough for a cold build on a busy machine.
const PATIENCE: Duration = secs(1200);

/// An empty folder outside the checkout.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("bailiff-desk-").expect("cannot create a temporary folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap_or_else(|error| panic!("cannot write {name}: {error}"));
        self.path(name)
    }

    /// A program that inherits no variable, with this folder as its home.
    pub fn program(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        command
    }

    /// Runs Bailiff here, with `args` split at spaces.
    pub async fn bailiff(&self, args: &str) -> Ran {
        let mut command = self.program(&bailiff_path());
        run(command.args(args.split_whitespace()).env("BAILIFF_CACHE_DIR", shared_cache())).await
    }
}

/// The cache of compiled policies that labs use too.
pub fn shared_cache() -> PathBuf {
    bailiff_path().with_file_name("bailiff-cache")
}

/// `standard` as release 0.1 built it, which has no `selection`.
pub fn released_base() -> Vec<u8> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../released/0.1/policies/standard.wasm");
    fs::read(&file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()))
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Ran {
    let words = std::iter::once(command.as_std().get_program()).chain(command.as_std().get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let output = tokio::time::timeout(PATIENCE, command.stdin(Stdio::null()).kill_on_drop(true).output())
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for `{line}`"))
        .unwrap_or_else(|error| panic!("cannot start `{line}`: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let account = format!("`{line}` ({})\n--- stdout\n{stdout}--- stderr\n{stderr}", output.status);
    Ran { code: output.status.code(), stdout, stderr, account }
}

/// What a command printed.
pub struct Ran {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    account: String,
}

impl Ran {
    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert!(self.code == Some(code), "expected exit code {code} from {}", self.account);
        self
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        let says = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(says, "expected {text:?} from {}", self.account);
        self
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        match self.stdout.lines().map(serde_json::from_str::<Value>).collect::<Result<Vec<_>, _>>() {
            Ok(values) => values,
            Err(error) => panic!("expected only lines of JSON ({error}) from {}", self.account),
        }
    }
}
