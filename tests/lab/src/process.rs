//! Processes and folders that cannot outlive the test, however it ends.
//!
//! `Drop` covers a return and a panic. For a signal, each has a watchdog: a shell that reads from a pipe
//! which only this process holds, and cleans up when the kernel closes it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

/// A process group whose members are killed when this is dropped or this process dies.
///
/// The watchdog leads the group and is reaped last, so the group's id cannot pass to a stranger.
pub(crate) struct ProcessGroup {
    watchdog: Child,
}

impl ProcessGroup {
    pub fn new() -> Self {
        Self::with_watchdog("read _; kill -s KILL 0", &[])
    }

    fn with_watchdog(script: &str, args: &[&OsStr]) -> Self {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", script, "watchdog"])
            .args(args)
            // A group of its own also keeps a Ctrl-C from ending the watchdog before it has acted.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("cannot start /bin/sh");
        Self { watchdog }
    }

    /// Makes `command` start its process in this group.
    #[expect(unsafe_code, reason = "std cannot set a child's signals")]
    pub fn enrol(&self, command: &mut Command) {
        command.process_group(self.id().as_raw_nonzero().get());
        // A shell has what it starts in the background ignore Ctrl-C, and kubectl would inherit that.
        // SAFETY: `signal` may be called between fork and exec, and sets no handler here.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // These fail only if there is nothing left to end.
        let _ = kill_process_group(self.id(), Signal::KILL);
        let _ = self.watchdog.wait();
    }
}

/// A temporary folder that is removed when this is dropped or this process dies.
pub(crate) struct Folder {
    folder: TempDir,
    _janitor: ProcessGroup,
}

impl Folder {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("bailiff-lab-").expect("cannot create a temporary folder");
        // The pause lets the other watchdogs first kill whatever writes there.
        let script = r#"read _; sleep 1; rm -rf -- "$1""#;
        let janitor = ProcessGroup::with_watchdog(script, &[folder.path().as_os_str()]);
        Self { folder, _janitor: janitor }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes the file `name`, making folders as needed, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))
            .and_then(|()| fs::write(&path, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }
}

/// A file that a process is writing, as far as it has got.
pub(crate) fn read_so_far(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}
