//! What `plan -o json` prints, and assertions that show all of it when they fail.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;

use bailiff_lab::*;

use crate::policies::desk::Ran;

pub const FINISHES: &str = "finishes";
pub const STICKS: &str = "sticks";
pub const CANNOT_TELL: &str = "cannot-tell";

/// Leaves the model room for the engine's own short pauses.
const SLACK_SECONDS: f64 = 3.0;

/// An answer whose exit status matched its verdict. Index it like JSON for what has no method.
pub struct Plan(Value);

impl Plan {
    #[track_caller]
    pub fn of(output: &Output) -> Self {
        let plan = Self::parse(&output.stdout, &output.stderr);
        output.assert_code(plan.exit_code());
        plan
    }

    #[track_caller]
    pub fn of_files(ran: &Ran) -> Self {
        let plan = Self::parse(&ran.stdout, &ran.stderr);
        ran.assert_code(plan.exit_code());
        plan
    }

    #[track_caller]
    fn parse(stdout: &str, stderr: &str) -> Self {
        match serde_json::from_str(stdout) {
            Ok(json) => Self(json),
            Err(error) => panic!("expected one JSON object ({error}) in\n{stdout}\n--- stderr\n{stderr}"),
        }
    }

    #[track_caller]
    fn exit_code(&self) -> i32 {
        match self.verdict() {
            FINISHES => 0,
            STICKS => 3,
            CANNOT_TELL => 5,
            _ => panic!("expected a verdict in {self}"),
        }
    }

    pub fn verdict(&self) -> &str {
        self.0["verdict"].as_str().unwrap_or_default()
    }

    pub fn seconds(&self) -> f64 {
        self.0["seconds"].as_f64().unwrap_or_else(|| panic!("expected seconds in {self}"))
    }

    /// The entries of a list such as `losses`.
    pub fn list(&self, field: &str) -> &[Value] {
        entries(&self.0[field])
    }

    /// The first entry of a list whose reason has this code.
    #[track_caller]
    pub fn entry(&self, field: &str, code: &str) -> &Value {
        match self.list(field).iter().find(|entry| entry["reason"]["code"] == code) {
            Some(entry) => entry,
            None => panic!("expected {code} among the {field} of {self}"),
        }
    }

    /// The names of the pods that blockers hold.
    pub fn blocked_pods(&self) -> BTreeSet<&str> {
        let objects = self.list("blockers").iter().flat_map(|blocker| entries(&blocker["objects"]));
        objects.filter(|object| object["kind"] == "Pod").map(name_of).collect()
    }

    /// The steps of the timeline with this action, on objects whose names start with `prefix`.
    pub fn steps(&self, action: &str, prefix: &str) -> Vec<&Value> {
        let steps = self.list("timeline").iter();
        steps
            .filter(|step| step["action"] == action && name_of(&step["object"]).starts_with(prefix))
            .collect()
    }

    #[track_caller]
    pub fn assert_verdict(&self, verdict: &str) -> &Self {
        assert!(self.verdict() == verdict, "expected the verdict {verdict} in {self}");
        self
    }

    /// Asserts that the plan cannot tell, because of this unknown.
    #[track_caller]
    pub fn assert_hangs_on(&self, code: &str) -> &Self {
        let is_it = |unknown: &Value| unknown["reason"]["code"] == code && unknown["decisive"] == true;
        assert!(self.list("unknowns").iter().any(is_it), "expected {code} to be decisive in {self}");
        self.assert_verdict(CANNOT_TELL)
    }

    /// Asserts a loss with this code, of an object whose name starts with `prefix`.
    #[track_caller]
    pub fn assert_loss(&self, code: &str, prefix: &str) -> &Self {
        let is_it =
            |loss: &Value| loss["reason"]["code"] == code && name_of(&loss["object"]).starts_with(prefix);
        assert!(self.list("losses").iter().any(is_it), "expected the loss {code} of {prefix} in {self}");
        self
    }

    /// Asserts that a list such as `losses` is empty.
    #[track_caller]
    pub fn assert_no(&self, field: &str) -> &Self {
        assert!(self.list(field).is_empty(), "expected no {field} in {self}");
        self
    }

    /// Asserts that a field has `text` somewhere in it, in either case.
    #[track_caller]
    pub fn assert_mentions(&self, field: &str, text: &str) -> &Self {
        assert!(mentions(&self.0[field], text), "expected {text:?} in the {field} of {self}");
        self
    }

    /// Asserts how many [`steps`](Self::steps) there are, and about when.
    #[track_caller]
    pub fn assert_times(&self, action: &str, prefix: &str, expected: &[u32]) -> &Self {
        let steps = self.steps(action, prefix);
        let is_so = steps.len() == expected.len()
            && steps.iter().zip(expected).all(|(step, &time)| is_about(&step["seconds"], time));
        assert!(is_so, "expected {action} of {prefix} at {expected:?} s in {self}");
        self
    }

    #[track_caller]
    pub fn assert_takes(&self, seconds: u32) -> &Self {
        assert!(is_about(&self.0["seconds"], seconds), "expected {seconds} s in {self}");
        self
    }

    /// Asserts the same course of events. What each plan had to assume may differ.
    #[track_caller]
    pub fn assert_same_as(&self, expected: &Self, source: &str) {
        for field in ["verdict", "seconds", "nodes", "blockers", "losses", "timeline", "pace"] {
            assert_eq!(self.0[field], expected.0[field], "`{field}` differs in the plan from {source}");
        }
    }
}

impl Deref for Plan {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

pub fn mentions(json: &Value, text: &str) -> bool {
    json.to_string().to_lowercase().contains(&text.to_lowercase())
}

pub fn name_of(object: &Value) -> &str {
    object["name"].as_str().unwrap_or_default()
}

fn entries(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn is_about(seconds: &Value, expected: u32) -> bool {
    seconds.as_f64().is_some_and(|seconds| (seconds - f64::from(expected)).abs() <= SLACK_SECONDS)
}
