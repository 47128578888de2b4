//! Reads a file as `bailiff snapshot` saves it. That has one object to a line, so several cores can parse it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, panic, thread};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{MAX_JSON_GIBIBYTES, Manifest, STANDARD_INPUT, flatten};

/// The first line.
pub const HEAD: &str = r#"{"apiVersion":"v1","kind":"List","items":["#;

/// The last line.
pub const TAIL: &str = "]}";

/// Far more than the server stores of one object.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// So few that their objects are still in the core's cache when they are taken.
const LINES_TO_A_BATCH: usize = 16;

/// The objects are taken one at a time, so more would only wait.
const MAX_THREADS: usize = 4;

/// Gives `take` the objects in order, and returns whether that was all of the file. If not, it may have had some
/// of them, and it is for [`read_file`](super::read_file) to read the file from its start and to say what is wrong.
pub fn read(path: &Path, take: impl FnMut(Manifest) -> Result<()> + Send) -> bool {
    // A pipe cannot be read a second time.
    let is_fit = path != Path::new(STANDARD_INPUT)
        && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_JSON_GIBIBYTES << 30);
    is_fit && File::open(path).is_ok_and(|file| parse(BufReader::with_capacity(1 << 16, file), take).is_ok())
}

fn parse(from: impl BufRead + Send, take: impl FnMut(Manifest) -> Result<()> + Send) -> Result<()> {
    let (lines, take) = (Mutex::new(Lines::open(from)?), Mutex::new(take));
    let work = || take_turns(&lines, &take).inspect_err(|_| lock(&lines).is_over = true);
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS);
    thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        work()?;
        let mut others = others.into_iter();
        others.try_for_each(|other| other.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

/// A thread takes the objects that it has parsed itself, since memory is slow to free from another.
fn take_turns(
    lines: &Mutex<Lines<impl BufRead>>,
    take: &Mutex<impl FnMut(Manifest) -> Result<()>>,
) -> Result<()> {
    loop {
        let (_until_taken, own) = mpsc::channel();
        let (batch, previous) = {
            let mut lines = lock(lines);
            (lines.batch()?, mem::replace(&mut lines.last_batch, own))
        };
        if batch.is_empty() {
            return Ok(());
        }
        let objects = batch.iter().map(|line| serde_json::from_str::<Value>(line));
        let objects = objects.collect::<Result<Vec<_>, _>>()?;
        previous.iter().for_each(drop);
        let mut take = lock(take);
        for object in objects {
            flatten(object, &mut *take)?;
        }
    }
}

/// A panic reaches the caller when its thread is joined.
fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Lines<R> {
    from: R,
    is_over: bool,
    /// Carries nothing, and is closed once the batch that was last handed out has been taken.
    last_batch: Receiver<()>,
}

impl<R: BufRead> Lines<R> {
    fn open(from: R) -> Result<Self> {
        let mut lines = Self { from, is_over: false, last_batch: mpsc::channel().1 };
        ensure!(lines.line(HEAD.len() as u64 + 1)?.trim_end() == HEAD, "it begins otherwise");
        Ok(lines)
    }

    /// With its line break. Empty at the end.
    fn line(&mut self, max_bytes: u64) -> Result<String> {
        let mut line = String::new();
        Read::take(&mut self.from, max_bytes).read_line(&mut line)?;
        Ok(line)
    }

    /// The text of the next objects. Empty at the end.
    fn batch(&mut self) -> Result<Vec<String>> {
        let mut batch = Vec::new();
        while !self.is_over && batch.len() < LINES_TO_A_BATCH {
            let mut line = self.line(MAX_LINE_BYTES)?;
            if let Some(length) = line.strip_suffix(",\n").map(str::len) {
                line.truncate(length);
            } else {
                self.is_over = true;
                let has_tail = self.line(MAX_LINE_BYTES)?.strip_suffix('\n') == Some(TAIL);
                ensure!(has_tail && self.line(1)?.is_empty(), "it ends otherwise");
            }
            batch.push(line);
        }
        Ok(batch)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn saved(pods: usize) -> String {
        let pod = |number: usize| json!({"apiVersion": "v1", "kind": "Pod", "number": number}).to_string();
        format!("{HEAD}\n{}\n{TAIL}\n", (0..pods).map(pod).collect::<Vec<_>>().join(",\n"))
    }

    #[test]
    fn every_object_is_taken_in_order() {
        for pods in [1, LINES_TO_A_BATCH, 1000] {
            let mut taken = Vec::new();
            let take = |manifest: Manifest| -> Result<()> {
                taken.push(manifest.0["number"].clone());
                Ok(())
            };
            parse(saved(pods).as_bytes(), take).unwrap();
            assert_eq!(taken, (0..pods).map(Value::from).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_file_that_is_cut_short_or_edited_is_not_taken_for_whole() {
        let whole = saved(100);
        for (case, text) in [
            ("no tail", whole.replace(TAIL, "")),
            ("cut in a line", whole[..whole.len() / 2].to_owned()),
            ("two lists", whole.repeat(2)),
            ("a lost comma", whole.replacen(",\n", "\n", 1)),
            (
                "an object on two lines",
                whole.replacen("\"v1\",\"kind\":\"Pod\"", "\"v1\",\n\"kind\":\"Pod\"", 1),
            ),
            ("an object with no kind", whole.replacen("\"Pod\"", "null", 1)),
            ("one line", whole.replace('\n', "")),
        ] {
            assert!(parse(text.as_bytes(), |_| Ok(())).is_err(), "{case}");
        }
    }
}
