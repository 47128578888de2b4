//! A check, as a SARIF 2.1.0 log that GitHub's code scanning takes.

use std::path::{Component, Path};

use bailiff_host::check::{ACCEPT, CODES, Code, Finding, Severity};
use bailiff_host::{Reason, Subject};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Report, Standing, some_of};
use crate::output::inert;

/// All but the unreserved characters of RFC 3986.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(report: &Report<'_>) -> Value {
    let audit = report.audit;
    let root = std::env::current_dir().unwrap_or_default();
    let doubts = audit.unknowns.iter().map(|unknown| &unknown.reason).chain(&audit.warnings);
    let notifications: Vec<_> = doubts
        .map(|reason| notification("warning", reason))
        .chain(audit.assumptions.iter().map(|reason| notification("note", reason)))
        .collect();
    let rules: Vec<_> = CODES.iter().map(rule).collect();
    let results: Vec<_> = audit.findings.iter().map(|finding| result(report, finding, &root)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "Bailiff", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
            "results": results,
        }],
    })
}

fn rule(code: &Code) -> Value {
    let Code { name, summary, severity, .. } = code;
    let help =
        format!("{summary} To live with it, annotate the workload with `{ACCEPT}: \"{name}: REASON\"`.");
    json!({
        "id": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": help},
        "defaultConfiguration": {"level": if *severity == Severity::Blocker { "error" } else { "warning" }},
    })
}

fn notification(level: &str, reason: &Reason) -> Value {
    json!({"level": level, "descriptor": {"id": reason.code}, "message": message(&reason.to_string())})
}

fn result(report: &Report<'_>, finding: &Finding, root: &Path) -> Value {
    // GitHub fails a pull request by the level alone, so that has to agree with the exit status.
    let level = match report.standing(finding) {
        Standing::Blocks | Standing::Barred => "error",
        Standing::Warns => "warning",
        Standing::Existing | Standing::Accepted => "note",
    };
    let mut text = format!("{}.", finding.message);
    let advice = if finding.is_remedy_tried { "Fix" } else { "Try" };
    text.extend(some_of(&finding.nodes).map(|nodes| format!(" Nodes: {nodes}.")));
    text.extend(finding.remedy.as_ref().map(|remedy| format!(" {advice}: {remedy}.")));
    // GitHub ignores suppressions, so only the message can tell its reader of one.
    text.extend(finding.accepted.as_ref().map(|reason| format!(" Accepted: {reason}")));
    let suppressions: Vec<_> = finding
        .accepted
        .iter()
        .map(|reason| json!({"kind": "inSource", "status": "accepted", "justification": inert(reason)}))
        .collect();
    let mut result = json!({
        "ruleId": finding.code,
        "level": level,
        "message": message(&text),
        "locations": [location(finding, root)],
        "partialFingerprints": {"bailiffFinding/v1": fingerprint(finding)},
        "suppressions": suppressions,
    });
    // GitHub follows a result by this key alone. Its action works it out from the file, where there is one.
    if finding.origin.is_none() {
        result["partialFingerprints"]["primaryLocationLineHash"] = fingerprint(finding).into();
    }
    if let Some(is_new) = finding.is_new {
        result["baselineState"] = if is_new { "new" } else { "unchanged" }.into();
    }
    if let Some(group) = report.grouping.and_then(|grouping| grouping.group(finding)) {
        result["properties"] = json!({"group": group});
    }
    result
}

/// Even in SARIF's plain text, brackets make links and braces make placeholders (sections 3.11.5 and 3.11.6).
fn message(text: &str) -> Value {
    let escape = |character: char| match character {
        '\\' | '[' | ']' => format!("\\{character}"),
        '{' | '}' => format!("{character}{character}"),
        _ => character.into(),
    };
    json!({"text": inert(text).chars().map(escape).collect::<String>()})
}

/// GitHub refuses a result with no file, so an object that only the cluster has gets the name of one.
fn location(finding: &Finding, root: &Path) -> Value {
    let (uri, line) = match (&finding.origin, objects(finding).next()) {
        (Some(origin), _) => (uri(Path::new(&origin.file), root), origin.line.max(1)),
        (None, Some(object)) => (format!("cluster/{}", path_of(object)), 1),
        (None, None) => ("cluster/nodes".to_owned(), 1),
    };
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}})
}

/// Relative to the working folder, which in CI is the checkout, unless the file lies elsewhere.
fn uri(file: &Path, root: &Path) -> String {
    // SARIF allows no `..` in a `file:` URI (section 3.10.2), and the repository has no such path.
    let climbs = file.components().any(|part| part == Component::ParentDir);
    let resolved = if climbs { root.join(file).canonicalize().ok() } else { None };
    let file = resolved.as_deref().unwrap_or(file);
    let file = file.strip_prefix(root).unwrap_or(file);
    let segments = file.components().filter(|part| !matches!(part, Component::CurDir | Component::RootDir));
    let path = encoded(segments.map(|part| part.as_os_str().to_string_lossy()));
    if file.has_root() { format!("file:///{path}") } else { path }
}

fn path_of(Subject { namespace, kind, name, .. }: &Subject) -> String {
    encoded(namespace.iter().chain([kind, name]))
}

fn encoded(segments: impl Iterator<Item = impl AsRef<str>>) -> String {
    let segments = segments.map(|segment| utf8_percent_encode(segment.as_ref(), RESERVED).to_string());
    segments.collect::<Vec<_>>().join("/")
}

fn objects(finding: &Finding) -> impl Iterator<Item = &Subject> {
    finding.workload.iter().chain(&finding.budgets)
}

/// It stays the same when the manifest moves, the pods go to other nodes or the wording changes.
fn fingerprint(finding: &Finding) -> String {
    let mut about: Vec<_> = objects(finding).map(path_of).collect();
    if about.is_empty() {
        about.clone_from(&finding.nodes);
    }
    hex::encode(Sha256::digest(format!("{} {}", finding.code, about.join(" "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_from_the_working_folder() {
        for (file, expected) in [
            ("./apps/a b#1.yaml", "apps/a%20b%231.yaml"),
            ("/repo/apps/web.yaml", "apps/web.yaml"),
            ("/elsewhere/web.yaml", "file:///elsewhere/web.yaml"),
            ("../é%.yaml", "../%C3%A9%25.yaml"),
            ("https:web.yaml", "https%3Aweb.yaml"),
        ] {
            assert_eq!(uri(Path::new(file), Path::new("/repo")), expected);
        }
    }

    #[test]
    fn a_way_through_a_parent_folder_is_resolved() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap();
        assert_eq!(uri(Path::new("src/../Cargo.toml"), &root), "Cargo.toml");
    }

    #[test]
    fn a_message_holds_no_link_and_no_placeholder() {
        assert_eq!(message(r"\[a](b) {0}")["text"], r"\\\[a\](b) {{0}}");
    }
}
