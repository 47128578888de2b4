//! One program of the cluster, running.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use crate::environment;
use crate::process::{ProcessGroup, read_so_far};
use crate::wait::{PATIENCE, POLL_INTERVAL};

const TAIL_LINES: usize = 30;

/// Another process took a port between its being chosen and being bound.
#[derive(Debug)]
pub struct PortTaken;

/// A running program. When dropping it returns, the process is gone and its ports are free.
pub struct Component {
    program: &'static str,
    child: Child,
    log: PathBuf,
    _group: ProcessGroup,
}

impl Component {
    /// Starts etcd or a Kubernetes program, with `flags` split at spaces.
    pub fn spawn(program: &'static str, flags: &str, folder: &Path) -> Self {
        let mut command = Command::new(environment::tools().join(program));
        command.args(flags.split_whitespace());
        Self::start(program, command, folder)
    }

    /// Starts `command` in `folder` with an empty environment, logging to `PROGRAM.log` there.
    pub fn start(program: &'static str, mut command: Command, folder: &Path) -> Self {
        let log = folder.join(format!("{program}.log"));
        let output = File::create(&log).expect("cannot create a log file");
        command
            .current_dir(folder)
            .env_clear()
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("cannot share a log file"))
            .stderr(output);
        let group = ProcessGroup::new();
        group.enrol(&mut command);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", command.get_program().display()));
        Self { program, child, log, _group: group }
    }

    /// What the program has logged so far.
    pub fn log(&self) -> String {
        read_so_far(&self.log)
    }

    /// Waits until the program has logged `text`.
    pub async fn logs(&mut self, text: &str) -> Result<(), PortTaken> {
        let since = Instant::now();
        while !self.log().contains(text) {
            self.allow_more_time(since).await?;
        }
        Ok(())
    }

    /// Pauses a wait that began at `since`. Panics, with the end of the log, if waiting on is pointless.
    pub async fn allow_more_time(&mut self, since: Instant) -> Result<(), PortTaken> {
        let problem = match self.child.try_wait().expect("cannot check on a child process") {
            Some(_) if self.log().contains("address already in use") => return Err(PortTaken),
            Some(status) => format!("ended while starting ({status})"),
            None if since.elapsed() > PATIENCE => format!("was not ready after {PATIENCE:?}"),
            None => {
                tokio::time::sleep(POLL_INTERVAL).await;
                return Ok(());
            }
        };
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        panic!("{} {problem}. Its log ends:\n{tail}", self.program);
    }
}

impl Drop for Component {
    fn drop(&mut self) {
        // These fail only if there is nothing left to end.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
