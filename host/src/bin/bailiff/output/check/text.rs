//! A check, for a person at a terminal.

use console::Style;

use super::{Report, Verdict, details, some_of};
use crate::output::page::Page;

/// How many findings of each section are shown. It is more than for a plan, since each is someone's task.
const FINDINGS: usize = 10;

pub fn show(report: &Report<'_>) {
    let (page, audit) = (Page::new(), report.audit);
    let style = match report.verdict() {
        Verdict::Passes => Style::new().green(),
        Verdict::Fails => Style::new().red(),
        Verdict::CannotTell => Style::new().yellow(),
    };
    page.wrap(&format!("{} {}", report.headline(), report.extent()), ("", ""), &style.bold());

    for (title, findings) in report.sections() {
        page.section_of(FINDINGS, &title, &findings, |finding| {
            page.entry(&format!("{}: {}", report.tag(finding), finding.message));
            for (label, text) in details(finding) {
                page.detail(label, &text);
            }
        });
    }
    page.section("It depends on", &audit.unknowns, |unknown| {
        page.entry(&format!("{}: {}", unknown.reason.code, unknown.reason));
        for (label, names) in [("for", some_of(&unknown.objects)), ("nodes", some_of(&unknown.nodes))] {
            if let Some(names) = names {
                page.detail(label, &names);
            }
        }
    });
    page.section("Notes", &audit.warnings, |warning| page.entry(&warning.to_string()));
    page.section("Assumed", &audit.assumptions, |assumption| page.entry(&assumption.message));
}
