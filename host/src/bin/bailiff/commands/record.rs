//! `--record`, and the file that it makes.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bailiff_host::{Policies, Recorder};

#[derive(clap::Args)]
pub struct Record {
    /// Keep every policy call's input and verdicts in this new file, for `bailiff policy replay`
    #[arg(long, value_name = "FILE", help_heading = "Policies")]
    record: Option<PathBuf>,
}

impl Record {
    /// Makes the file, if one is asked for, and has the policies record into it.
    pub fn open(&self, policies: Policies) -> Result<(Policies, RecordFile)> {
        let Some(path) = &self.record else { return Ok((policies, RecordFile::default())) };
        // Running a command again is how one goes on, and must not cost the first run's recording.
        let file = File::create_new(path).with_context(|| format!("cannot record to {}", path.display()))?;
        let recorder = Recorder::new(file);
        Ok((policies.recorded_by(recorder.clone()), RecordFile(Some((path.clone(), recorder)))))
    }
}

/// The file of `--record`, or by default none. Unless it is closed, it is kept only if it holds a call.
#[derive(Default)]
pub struct RecordFile(Option<(PathBuf, Recorder)>);

impl RecordFile {
    /// Fails if anything could not be written.
    pub fn close(mut self) -> Result<()> {
        let Some((_, recorder)) = self.0.take() else { return Ok(()) };
        recorder.check().context("the job has ended, but its recording is incomplete")
    }
}

impl Drop for RecordFile {
    /// What a mistyped command leaves must not stand in the way of the corrected one.
    fn drop(&mut self) {
        if let Some((path, _)) = &self.0
            && holds_no_call(path)
        {
            // The command's own error is the one to show.
            let _ = fs::remove_file(path);
        }
    }
}

/// The first line is the header.
fn holds_no_call(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| BufReader::new(file).lines().nth(1).is_none())
}
