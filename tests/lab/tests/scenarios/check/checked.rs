//! What `check -o json` has printed, and assertions that show all of it when they fail.

use bailiff_lab::{Output, Value};

use crate::policies::desk::Ran;

pub const PASSES: &str = "passes";
pub const FAILS: &str = "fails";
pub const CANNOT_TELL: &str = "cannot-tell";

/// An answer whose verdict agrees with the exit status.
pub struct Checked(pub Value);

impl Checked {
    #[track_caller]
    pub fn of(output: &Output) -> Self {
        let checked = Self::parse(&output.stdout, &output.stderr);
        output.assert_code(checked.exit_status());
        checked
    }

    #[track_caller]
    pub fn of_desk(ran: &Ran) -> Self {
        let checked = Self::parse(&ran.stdout, &ran.stderr);
        ran.assert_code(checked.exit_status());
        checked
    }

    #[track_caller]
    fn parse(stdout: &str, stderr: &str) -> Self {
        let answer: Value = serde_json::from_str(stdout).unwrap_or_default();
        assert!(answer["event"] == "check" && answer["version"] == 1, "this is no check:\n{stdout}{stderr}");
        Self(answer)
    }

    fn exit_status(&self) -> i32 {
        match self.0["verdict"].as_str() {
            Some(PASSES) => 0,
            Some(FAILS) => 3,
            Some(CANNOT_TELL) => 5,
            _ => panic!("there is no verdict in {:#}", self.0),
        }
    }

    pub fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().expect("a check has a list of findings")
    }

    /// Asserts the verdict, and the codes of all the findings in order.
    #[track_caller]
    pub fn assert_is(&self, verdict: &str, codes: &[&str]) -> &Self {
        let found: Vec<_> = self.findings().iter().filter_map(|finding| finding["code"].as_str()).collect();
        assert!(
            self.0["verdict"] == verdict && found == codes,
            "expected {verdict}, {codes:?} in {:#}",
            self.0
        );
        self
    }

    /// The one finding that there is, once the verdict and its code are asserted.
    #[track_caller]
    pub fn only(&self, verdict: &str, code: &str) -> &Value {
        &self.assert_is(verdict, &[code]).findings()[0]
    }

    /// The finding about the workload of this name.
    #[track_caller]
    pub fn about(&self, workload: &str) -> &Value {
        let found = self.findings().iter().find(|finding| finding["workload"]["name"] == workload);
        found.unwrap_or_else(|| panic!("expected a finding about {workload} in {:#}", self.0))
    }

    /// Asserts that a field of the answer has this text somewhere in it.
    #[track_caller]
    pub fn assert_mentions(&self, field: &str, text: &str) -> &Self {
        assert!(self.0[field].to_string().contains(text), "expected {text:?} in the {field} of {:#}", self.0);
        self
    }
}

/// Asserts that the model has tried this change with success, and returns it.
#[track_caller]
pub fn assert_fix<'a>(finding: &'a Value, text: &str) -> &'a Value {
    let fix = finding["fixes"].as_array().into_iter().flatten().find(|fix| fix["text"] == text);
    fix.unwrap_or_else(|| panic!("expected the fix {text:?} in {finding:#}"))
}
