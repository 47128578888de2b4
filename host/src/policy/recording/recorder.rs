//! Writes recordings.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, Once, PoisonError};

use serde_json::{Value, json};

use super::{FORMAT, Header, RecordedPolicy, VERSION};
use crate::policy::combine::Opinions;
use crate::policy::question::Question;
use crate::policy::{Policy, PolicyError};
use crate::wit::metadata;

/// Writes a recording of one job. Cloning it is cheap.
///
/// A failure to write does not stop the job: [`Recorder::check`] tells of it afterwards.
#[derive(Clone)]
pub struct Recorder {
    /// Or the first failure to write to it.
    sink: Arc<Mutex<io::Result<Box<dyn Write + Send>>>>,
    header: Arc<Once>,
}

impl Recorder {
    /// Each line is written whole, so that a job that is killed leaves all its calls behind.
    pub fn new(to: impl Write + Send + 'static) -> Self {
        Self { sink: Arc::new(Mutex::new(Ok(Box::new(to)))), header: Arc::new(Once::new()) }
    }

    /// The first failure to write, if there was one.
    pub fn check(&self) -> io::Result<()> {
        let sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        sink.as_ref().map(drop).map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }

    pub(in crate::policy) fn start<'a>(
        &self,
        policies: impl Iterator<Item = &'a Policy>,
        needs: &metadata::Needs,
    ) {
        let policies = policies.map(|policy| RecordedPolicy {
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
        self.header.call_once(|| self.write(&json!(header)));
    }

    pub(in crate::policy) fn call<Q: Question>(
        &self,
        question: &Q,
        answers: &Result<Opinions<Q::Answer>, PolicyError>,
    ) {
        let (answers, error) = (answers.as_ref().ok(), answers.as_ref().err().map(ToString::to_string));
        self.write(
            &json!({"interface": Q::INTERFACE, "input": question, "answers": answers, "error": error}),
        );
    }

    fn write(&self, line: &Value) {
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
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
