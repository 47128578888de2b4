//! What a command printed, and assertions that show all of it when they fail.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use serde_json::Value;

/// What a command printed, and how it ended. Its `Display` shows everything.
#[derive(Clone, Debug)]
pub struct Output {
    pub(super) command_line: String,
    /// Absent while the command runs.
    pub(super) status: Option<ExitStatus>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// The time from its start until this was collected.
    pub elapsed: Duration,
}

impl Output {
    /// The exit code, unless the command still runs or a signal ended it.
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// Whether the exit code is 0.
    pub fn succeeded(&self) -> bool {
        self.code() == Some(0)
    }

    /// Whether either stream contains `text`.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Standard output as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        match self.stdout.lines().map(serde_json::from_str::<Value>).collect::<Result<Vec<_>, _>>() {
            Ok(values) => values,
            Err(error) => panic!("expected only lines of JSON ({error}) from {self}"),
        }
    }

    /// The events that `-o json` has printed so far, without a line that is still being written.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The last state that `-o json` gives for an object, and the code of its reason if it has one.
    #[track_caller]
    pub fn standing(&self, name: &str) -> String {
        let events = self.json_lines();
        let last = events.iter().rfind(|event| event["event"] == "object" && event["object"]["name"] == name);
        let Some(last) = last else { panic!("expected an event about {name} from {self}") };
        let words: Vec<_> =
            [&last["state"], &last["reason"]["code"]].into_iter().filter_map(Value::as_str).collect();
        words.join(" ")
    }

    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_code(0)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert!(self.code() == Some(code), "expected exit code {code} from {self}");
        self
    }

    /// Asserts that standard output contains `text`.
    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on the stdout of {self}");
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn assert_stderr(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on the stderr of {self}");
        self
    }

    /// Asserts that either stream contains `text`.
    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        assert!(self.says(text), "expected {text:?} from {self}");
        self
    }

    /// Asserts that neither stream contains `text`.
    #[track_caller]
    pub fn assert_never_says(&self, text: &str) -> &Self {
        assert!(!self.says(text), "did not expect {text:?} from {self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command_line, status, stdout, stderr, elapsed } = self;
        let status = status.map_or_else(|| "still running".to_owned(), |status| status.to_string());
        writeln!(formatter, "`{command_line}` ({status} after {elapsed:.1?})")?;
        write!(formatter, "--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
