//! Reads recordings, and puts their questions to other policies.

use std::fmt;
use std::io::{BufRead, Read};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::recording::{FORMAT, Header, RecordedPolicy, VERSION};
use super::{Interface, Judge, PickNodes, PlanNode, Policies, Prescribe, Rule, Select, Verdict};
use crate::wit::{self, drain, selection};

/// Room for one call about 100,000 pods.
const MAX_LINE_BYTES: u64 = 512 << 20;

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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// What was said. None if the call failed.
    pub recorded: Option<Verdict>,
    /// What would be said.
    pub replayed: Verdict,
}

#[derive(Deserialize)]
struct Call {
    interface: Interface,
    input: Input,
    answers: Value,
}

#[derive(Deserialize)]
struct Input {
    batch: Option<wit::Batch>,
    #[serde(default)]
    others: Vec<wit::Object>,
    site: Option<drain::Site>,
    fleet: Option<selection::Fleet>,
}

impl Input {
    fn request(&self) -> Option<&wit::Request> {
        self.batch.as_ref().map(|batch| &batch.request).or(self.fleet.as_ref().map(|fleet| &fleet.request))
    }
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
        match serde_json::from_slice(&line) {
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
            if let Some(request) = input.request().filter(|_| replay.calls == 0) {
                for policy in policies.iter() {
                    let needs = policy.needs_for(request).map_err(crate::Error::from)?.names();
                    replay
                        .unrecorded_needs
                        .extend(needs.into_iter().filter(|need| !self.header.needs.contains(need)));
                }
            }
            match (interface, &input) {
                (Interface::Eviction, Input { batch: Some(batch), .. }) => {
                    self.compare(&Judge { batch }, answers, policies, &mut replay)
                }
                (Interface::Deletion, Input { batch: Some(batch), others, .. }) => {
                    self.compare(&Prescribe { batch, others }, answers, policies, &mut replay)
                }
                (Interface::Drain, Input { batch: Some(batch), site: Some(site), .. }) => {
                    self.compare(&PlanNode { batch, site }, answers, policies, &mut replay)
                }
                (Interface::Sweep, Input { batch: Some(batch), .. }) => {
                    self.compare(&Select { batch }, answers, policies, &mut replay)
                }
                (Interface::Selection, Input { fleet: Some(fleet), .. }) => {
                    self.compare(&PickNodes { fleet }, answers, policies, &mut replay)
                }
                _ => Err(self.lines.damaged(format!("it lacks the input of a call of `{interface}`"))),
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
