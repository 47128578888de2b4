//! A command that has started.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Child;

use super::Output;
use crate::process::{ProcessGroup, read_so_far};
use crate::wait::POLL_INTERVAL;

/// A started command, which is killed when this is dropped.
///
/// It writes to files rather than pipes, so it never blocks while the scenario is busy elsewhere.
#[must_use = "the command is killed when this is dropped"]
pub struct Running {
    command_line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    started: Instant,
    timeout: Duration,
    _group: ProcessGroup,
}

impl Running {
    pub(super) fn start(mut command: Command, folder: &Path, timeout: Duration) -> Self {
        let program = Path::new(command.get_program()).file_name();
        let words: Vec<_> =
            program.into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
        let command_line = words.join(" ");

        let capture = || NamedTempFile::new_in(folder).expect("cannot create a file for a command's output");
        let (stdout, stderr) = (capture(), capture());
        let reopen = |file: &NamedTempFile| file.reopen().expect("cannot reopen a temporary file");
        command.stdin(Stdio::null()).stdout(reopen(&stdout)).stderr(reopen(&stderr));
        let group = ProcessGroup::new();
        group.enrol(&mut command);

        let started = Instant::now();
        let child = tokio::process::Command::from(command)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start `{command_line}`: {error}"));
        Self { command_line, child, stdout, stderr, started, timeout, _group: group }
    }

    /// The process's id, until it is known to have ended.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Whether the command has not ended yet.
    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    /// What the command has printed so far.
    pub fn output(&mut self) -> Output {
        // The status comes first, so that the text is complete if there is one.
        Output {
            status: self.status(),
            command_line: self.command_line.clone(),
            stdout: read_so_far(self.stdout.path()),
            stderr: read_so_far(self.stderr.path()),
            elapsed: self.started.elapsed(),
        }
    }

    /// Waits until either stream has a whole line that contains `text`, and returns the first such line.
    pub async fn wait_for_line(&mut self, text: &str) -> String {
        self.wait_for_output(&format!("a line with {text:?}"), |output| {
            let mut lines = output.stdout.split_inclusive('\n').chain(output.stderr.split_inclusive('\n'));
            let line = lines.find(|line| line.ends_with('\n') && line.contains(text))?;
            Some(line.trim_end().to_owned())
        })
        .await
    }

    /// Waits until `-o json` has printed an event that is wanted, and returns the first. `what` describes it.
    pub async fn wait_for_event(&mut self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.wait_for_output(what, |output| output.events().into_iter().find(&is_wanted)).await
    }

    /// Sends SIGINT, as Ctrl-C does.
    pub fn interrupt(&self) {
        self.signal(Signal::INT);
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGKILL.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Waits for the command to end.
    pub async fn wait(mut self) -> Output {
        let remaining = self.timeout.saturating_sub(self.started.elapsed());
        let ended = tokio::time::timeout(remaining, self.child.wait()).await.is_ok();
        let output = self.output();
        assert!(ended, "gave up waiting for {output}");
        output
    }

    async fn wait_for_output<T>(&mut self, what: &str, find: impl Fn(&Output) -> Option<T>) -> T {
        loop {
            let output = self.output();
            if let Some(found) = find(&output) {
                return found;
            }
            let may_yet_print = output.status.is_none() && output.elapsed < self.timeout;
            assert!(may_yet_print, "expected {what} from {output}");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("cannot check on a child process")
    }

    /// There is an id only until the process is reaped, so it cannot belong to another one yet.
    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, signal).expect("cannot signal a child process");
        }
    }
}
