//! Recordings of a job's policy calls, and their replay.
//!
//! A recording is JSON lines: a header, then one line for each question. Inputs and answers are the
//! contract's own types, which never change.

use std::fmt;
use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex, Once, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::combine::Opinions;
use super::question::{Judge, PlanNode, Prescribe, Question, Select};
use super::rule::Rule;
use super::{Policies, PolicyError, Verdict};
use crate::wit::{self, drain, metadata};

const FORMAT: &str = "bailiff-recording";
const VERSION: u32 = 1;

/// Room for one call about 100,000 pods.
const MAX_LINE_BYTES: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    /// The base first.
    policies: Vec<RecordedPolicy>,
    needs: Vec<String>,
}

/// A policy that took part in a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordedPolicy {
    /// Its own name.
    pub name: String,
    /// The name, path or label that it was loaded by.
    pub source: String,
    /// `sha256:` and the hash of its component.
    pub digest: String,
    /// Its settings.
    pub settings: Value,
}

/// Writes a recording of one job. Cloning it is cheap.
///
/// A failure to write does not stop the job: [`Recorder::check`] tells of it afterwards.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<io::Result<Box<dyn Write + Send>>>>, Arc<Once>);

impl Recorder {
    /// Each line is written whole, so that a job that is killed leaves all its calls behind.
    pub fn new(to: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Ok(Box::new(to)))), Arc::new(Once::new()))
    }

    /// The first failure to write, if there was one.
    pub fn check(&self) -> io::Result<()> {
        let sink = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sink.as_ref().map(drop).map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }

    pub(super) fn start(&self, policies: &Policies, needs: &metadata::Needs) {
        let policies = policies.iter().map(|policy| RecordedPolicy {
            name: policy.name().to_owned(),
            source: policy.source().to_owned(),
            digest: policy.digest().to_owned(),
            settings: serde_json::from_str(policy.settings()).unwrap_or_default(),
        });
        let header = Header {
            format: FORMAT.to_owned(),
            version: VERSION,
            policies: policies.collect(),
            needs: needs.names(),
        };
        // A job may be checked before it starts, and a plan rehearses its drain several times.
        self.1.call_once(|| self.write(&json!(header)));
    }

    pub(super) fn call<Q: Question>(&self, question: &Q, answers: &Result<Opinions<Q::Answer>, PolicyError>) {
        let (answers, error) = (answers.as_ref().ok(), answers.as_ref().err().map(ToString::to_string));
        self.write(
            &json!({"interface": Q::INTERFACE, "input": question, "answers": answers, "error": error}),
        );
    }

    fn write(&self, line: &Value) {
        let mut sink = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(to) = &mut *sink
            && let Err(error) = to.write_all(format!("{line}\n").as_bytes()).and_then(|()| to.flush())
        {
            *sink = Err(error);
        }
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// A recording could not be read or replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// A line cannot be read.
    #[error("line {line}: {why}")]
    #[non_exhaustive]
    Damaged {
        /// Counted from 1.
        line: usize,
        /// What is wrong with it.
        why: String,
    },
    /// A policy failed in the replay.
    #[error(transparent)]
    Replay(#[from] crate::Error),
}

/// How a replay differed from its recording.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// How many calls were replayed.
    pub calls: usize,
    /// How many verdicts they gave.
    pub verdicts: usize,
    /// Each distinct change, in the order that it first showed.
    pub differences: Vec<Difference>,
    /// What the policies ask to see and the recording lacks. They saw it as unreadable.
    pub unrecorded_needs: Vec<String>,
    /// Whether the recording breaks off in its last line, which was left out.
    pub is_cut_short: bool,
}

/// One verdict that would change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What was said. None if the call failed.
    pub recorded: Option<Verdict>,
    /// What would be said.
    pub replayed: Verdict,
}

#[derive(Deserialize)]
struct Call {
    interface: String,
    input: Input,
    answers: Value,
}

#[derive(Deserialize)]
struct Input {
    batch: wit::Batch,
    #[serde(default)]
    others: Vec<wit::Object>,
    site: Option<drain::Site>,
}

/// A recording, read line by line.
pub struct Recording<R> {
    lines: Lines<R>,
    header: Header,
}

struct Lines<R> {
    from: R,
    number: usize,
    is_cut_short: bool,
}

impl<R: BufRead> Lines<R> {
    fn damaged(&self, why: impl ToString) -> RecordingError {
        RecordingError::Damaged { line: self.number, why: why.to_string() }
    }

    fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, RecordingError> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            self.number += 1;
            match (&mut self.from)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .map_err(|error| self.damaged(error))?
            {
                0 => return Ok(None),
                length if length as u64 == MAX_LINE_BYTES => {
                    return Err(self.damaged("it is longer than 512 MiB"));
                }
                _ => {}
            }
        }
        match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
            Err(error) if error.is_eof() && !line.ends_with(b"\n") => {
                self.is_cut_short = true;
                Ok(None)
            }
            parsed => parsed.map(Some).map_err(|error| self.damaged(error)),
        }
    }
}

impl<R: BufRead> Recording<R> {
    /// Reads the header.
    pub fn open(from: R) -> Result<Self, RecordingError> {
        let mut lines = Lines { from, number: 0, is_cut_short: false };
        let header = lines.next::<Value>().ok().flatten().filter(|header| header["format"] == FORMAT);
        let header = header.ok_or_else(|| lines.damaged("it is not a recording made with --record"))?;
        if header["version"] != VERSION {
            return Err(
                lines.damaged(format!("this release reads version {VERSION}, not {}", header["version"]))
            );
        }
        Ok(Self { header: Header::deserialize(header).map_err(|error| lines.damaged(error))?, lines })
    }

    /// The policies that it was made with, the base first.
    pub fn policies(&self) -> &[RecordedPolicy] {
        &self.header.policies
    }

    /// Puts each recorded question to these policies. It blocks while they run.
    pub fn replay(mut self, policies: &Policies) -> Result<Replay, RecordingError> {
        let mut replay = Replay::default();
        while let Some(Call { interface, input, answers }) = self.lines.next()? {
            let Input { batch, others, site } = &input;
            if replay.calls == 0 {
                for policy in policies.iter() {
                    let needs = policy.needs_for(&batch.request).map_err(crate::Error::from)?.names();
                    replay
                        .unrecorded_needs
                        .extend(needs.into_iter().filter(|need| !self.header.needs.contains(need)));
                }
            }
            match (interface.as_str(), site) {
                (Judge::INTERFACE, _) => self.compare(&Judge { batch }, answers, policies, &mut replay),
                (Prescribe::INTERFACE, _) => {
                    self.compare(&Prescribe { batch, others }, answers, policies, &mut replay)
                }
                (PlanNode::INTERFACE, Some(site)) => {
                    self.compare(&PlanNode { batch, site }, answers, policies, &mut replay)
                }
                (Select::INTERFACE, _) => self.compare(&Select { batch }, answers, policies, &mut replay),
                _ => Err(self
                    .lines
                    .damaged(format!("it is not a call that this release knows: {interface:.40}"))),
            }?;
        }
        Ok(Replay { is_cut_short: self.lines.is_cut_short, ..replay })
    }

    fn compare<Q: Rule>(
        &self,
        question: &Q,
        recorded: Value,
        policies: &Policies,
        replay: &mut Replay,
    ) -> Result<(), RecordingError> {
        let recorded: Option<_> =
            serde_json::from_value(recorded).map_err(|error| self.lines.damaged(error))?;
        let recorded = recorded
            .and_then(|answers| question.rule(answers).ok())
            .map(|rulings| question.publish(&rulings));
        let replayed = policies
            .ask(question, &mut Vec::new())
            .and_then(|answers| question.rule(answers))
            .map_err(crate::Error::from)?;
        replay.calls += 1;
        let mut recorded = recorded.into_iter().flatten();
        for replayed in question.publish(&replayed) {
            replay.verdicts += 1;
            let difference = Difference { recorded: recorded.next(), replayed };
            if difference.recorded.as_ref() != Some(&difference.replayed)
                && !replay.differences.contains(&difference)
            {
                replay.differences.push(difference);
            }
        }
        Ok(())
    }
}

impl<R> fmt::Debug for Recording<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("policies", &self.header.policies).finish_non_exhaustive()
    }
}
