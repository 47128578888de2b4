//! What a check has found, and whether that fails it.

mod markdown;
mod sarif;
mod text;

use std::collections::BTreeMap;
use std::str::FromStr;

use bailiff_host::check::{Audit, Finding, NodeCounts, Severity};
use serde::Serialize;
use serde_json::{Value, json};

use super::lines::{first_of, long_name};
use super::page::count;
use super::{Form, inert_json, print, print_json};

/// How many nodes or objects an entry names.
const NAMES: usize = 3;

/// Whose list a finding is on.
#[derive(Clone)]
pub enum Grouping {
    Namespace,
    Label(String),
}

impl FromStr for Grouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("label:") {
            Some(key) if !key.is_empty() && !key.contains([' ', '=', ',']) => Ok(Self::Label(key.to_owned())),
            None if text == "namespace" => Ok(Self::Namespace),
            _ => Err("expected namespace or label:KEY, such as label:team"),
        }
    }
}

impl Grouping {
    fn group<'a>(&self, finding: &'a Finding) -> Option<&'a str> {
        match self {
            Self::Namespace => finding.namespace.as_deref(),
            Self::Label(key) => finding.labels.get(key).map(String::as_str),
        }
    }

    fn title(&self, group: Option<&str>) -> String {
        match (self, group) {
            (Self::Namespace, Some(name)) => format!("Namespace {name}"),
            (Self::Namespace, None) => "No namespace".to_owned(),
            (Self::Label(key), Some(value)) => format!("Label {key}={value}"),
            (Self::Label(key), None) => format!("No label {key}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passes,
    Fails,
    CannotTell,
}

/// What a finding means for the verdict, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Blocks,
    /// A warning that `--fail-on` names.
    Barred,
    Warns,
    /// The cluster has it without the manifests too.
    Existing,
    Accepted,
}

impl Standing {
    const ALL: [Self; 5] = [Self::Blocks, Self::Barred, Self::Warns, Self::Existing, Self::Accepted];

    fn fails(self) -> bool {
        matches!(self, Self::Blocks | Self::Barred)
    }

    fn title(self) -> &'static str {
        match self {
            Self::Blocks => "Blockers",
            Self::Barred => "Warnings named in --fail-on",
            Self::Warns => "Warnings",
            Self::Existing => "Already in the cluster",
            Self::Accepted => "Accepted",
        }
    }

    fn counted(self, number: usize) -> String {
        match self {
            Self::Blocks => count(number, "blocker"),
            Self::Barred => format!("{} named in --fail-on", count(number, "warning")),
            Self::Warns => count(number, "warning"),
            Self::Existing => format!("{number} already in the cluster"),
            Self::Accepted => format!("{number} accepted"),
        }
    }
}

/// An audit, with the flags that say how to take it.
pub struct Report<'a> {
    pub audit: &'a Audit,
    pub fail_on: &'a [String],
    pub grouping: Option<&'a Grouping>,
    /// The namespace to which the findings have been narrowed.
    pub namespace: Option<&'a str>,
}

/// A title, and the findings under it with the gravest first.
type Section<'a> = (String, Vec<&'a Finding>);

impl Report<'_> {
    pub fn show(&self, form: Form) {
        match form {
            Form::Text => text::show(self),
            Form::Json => print_json(self.json()),
            Form::Sarif => print(&inert_json(&sarif::log(self))),
            Form::Markdown => print(&markdown::summary(self)),
        }
    }

    pub fn verdict(&self) -> Verdict {
        if self.audit.findings.iter().any(|finding| self.standing(finding).fails()) {
            Verdict::Fails
        } else if self.audit.unknowns.is_empty() {
            Verdict::Passes
        } else {
            Verdict::CannotTell
        }
    }

    fn standing(&self, finding: &Finding) -> Standing {
        if finding.accepted.is_some() {
            Standing::Accepted
        } else if finding.is_new == Some(false) {
            Standing::Existing
        } else if finding.severity == Severity::Blocker {
            Standing::Blocks
        } else if self.fail_on.iter().any(|code| code == finding.code) {
            Standing::Barred
        } else {
            Standing::Warns
        }
    }

    fn json(&self) -> Value {
        let finding = |finding: &Finding| {
            let mut fields = json!(finding);
            fields["fails"] = self.standing(finding).fails().into();
            if let Some(grouping) = self.grouping {
                fields["group"] = json!(grouping.group(finding));
            }
            fields
        };
        let mut line = json!(self.audit);
        line["findings"] = self.audit.findings.iter().map(finding).collect();
        (line["event"], line["verdict"]) = ("check".into(), json!(self.verdict()));
        line
    }

    /// Such as `Fails: 2 blockers, 1 accepted.`
    fn headline(&self) -> String {
        let verdict = match self.verdict() {
            Verdict::Passes => "Passes",
            Verdict::Fails => "Fails",
            Verdict::CannotTell => "Cannot tell",
        };
        let scope = self.namespace.map(|name| format!(" for namespace {name}")).unwrap_or_default();
        let counted = |standing: Standing| {
            let those = self.audit.findings.iter().filter(|finding| self.standing(finding) == standing);
            Some(those.count()).filter(|&number| number > 0).map(|number| standing.counted(number))
        };
        let counts: Vec<_> = Standing::ALL.into_iter().filter_map(counted).collect();
        let found = if counts.is_empty() { "no findings".to_owned() } else { counts.join(", ") };
        format!("{verdict}{scope}: {found}.")
    }

    /// How the nodes fared. Those of a cluster that was made up mean nothing to the reader.
    fn extent(&self) -> String {
        if self.audit.is_made_up {
            return "The manifests were checked alone, with no cluster.".to_owned();
        }
        let NodeCounts { played, drainable, unknown, .. } = self.audit.nodes;
        let scope = if self.namespace.is_some() { "With every namespace counted, " } else { "" };
        let untold = if unknown > 0 { format!(", and {unknown} cannot be told") } else { String::new() };
        format!("{scope}{drainable} of {} can be drained{untold}.", count(played, "node"))
    }

    /// The groups or, with no grouping, the standings. Those with the gravest findings come first.
    fn sections(&self) -> Vec<Section<'_>> {
        let mut findings: Vec<_> = self.audit.findings.iter().collect();
        findings.sort_by_key(|finding| self.standing(finding));
        let mut by_title: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
        for finding in findings {
            let title = match self.grouping {
                Some(grouping) => grouping.title(grouping.group(finding)),
                None => self.standing(finding).title().to_owned(),
            };
            by_title.entry(title).or_default().push(finding);
        }
        let mut sections: Vec<_> = by_title.into_iter().collect();
        sections.sort_by_key(|(_, findings)| self.standing(findings[0]));
        sections
    }

    /// The code, and what the section's title does not say.
    fn tag(&self, finding: &Finding) -> String {
        match (self.grouping, self.standing(finding)) {
            (Some(_), Standing::Existing) => {
                format!("{} ({}, already in the cluster)", finding.code, finding.severity)
            }
            (None, Standing::Blocks | Standing::Barred | Standing::Warns) => finding.code.to_owned(),
            _ => format!("{} ({})", finding.code, finding.severity),
        }
    }
}

/// What a person is told under a finding's message, each with its label.
fn details(finding: &Finding) -> Vec<(&'static str, String)> {
    let details = [
        ("at", finding.origin.as_ref().map(|origin| format!("{}:{}", origin.file, origin.line))),
        ("workload", finding.workload.as_ref().map(long_name)),
        ("budget", some_of(&finding.budgets)),
        ("nodes", some_of(&finding.nodes)),
        (if finding.is_remedy_tried { "fix" } else { "try" }, finding.remedy.clone()),
        ("accepted", finding.accepted.clone()),
    ];
    details.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// None if there are no names.
fn some_of(names: &[impl ToString]) -> Option<String> {
    (!names.is_empty()).then(|| first_of(NAMES, names.iter().map(ToString::to_string)))
}
