//! A check, as the summary of a pull request.

use bailiff_host::Reason;

use super::{Report, details};
use crate::output::inert;

/// How many findings are shown in all. GitHub refuses a comment of more than 65,536 characters.
const FINDINGS: usize = 40;

/// How many entries of each other list are shown.
const REASONS: usize = 5;

pub fn summary(report: &Report<'_>) -> String {
    let audit = report.audit;
    let mut lines = vec![
        "### Can the nodes be drained?\n".to_owned(),
        format!("**{}** {}", literal(&report.headline()), report.extent()),
    ];
    let mut room = FINDINGS;
    for (title, findings) in report.sections() {
        let shown = &findings[..findings.len().min(room)];
        room -= shown.len();
        if !shown.is_empty() {
            lines.push(format!("\n#### {}\n", literal(&title)));
        }
        for finding in shown {
            lines.push(format!("- **{}**: {}", report.tag(finding), literal(&finding.message)));
            lines.extend(
                details(finding).iter().map(|(label, text)| format!("  - {label}: {}", literal(text))),
            );
        }
    }
    lines.extend(rest(audit.findings.len(), FINDINGS));

    let unknowns: Vec<_> = audit.unknowns.iter().map(|unknown| unknown.reason.clone()).collect();
    for (title, reasons) in
        [("It depends on", &unknowns), ("Notes", &audit.warnings), ("Assumed", &audit.assumptions)]
    {
        if !reasons.is_empty() {
            lines.push(format!("\n#### {title}\n"));
        }
        lines.extend(reasons.iter().take(REASONS).map(entry));
        lines.extend(rest(reasons.len(), REASONS));
    }
    lines.join("\n")
}

fn entry(reason: &Reason) -> String {
    format!("- {}: {}", code_span(&inert(&reason.code)), literal(&reason.to_string()))
}

fn rest(all: usize, shown: usize) -> Option<String> {
    (all > shown).then(|| format!("\nAnd {} more; `-o json` has them all.", all - shown))
}

/// Text that shows as it is, provided that it does not begin a line.
///
/// Each word that is not plainly harmless becomes code. Backslashes would not do: GitHub makes its mentions,
/// links and emoji after it has taken those away.
fn literal(text: &str) -> String {
    let is_plain = |word: &str| {
        let core = word.trim_start_matches('(').trim_end_matches([',', '.', ':', ';', ')']);
        core.chars().all(|character| character.is_alphanumeric() || "-/'%=".contains(character))
    };
    let text = inert(text);
    let words = text.split(' ').map(|word| if is_plain(word) { word.to_owned() } else { code_span(word) });
    words.collect::<Vec<_>>().join(" ")
}

/// Its fence is longer than any run of backticks in the text, which therefore cannot close it.
fn code_span(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

#[cfg(test)]
mod tests {
    use super::literal;

    #[test]
    fn prose_stays_prose_and_all_else_becomes_code() {
        let prose = "budget shop/web needs 100% (minAvailable: 1), and it's shut.";
        assert_eq!(literal(prose), prose);
        for word in ["@all", "#1", "www.example.com", ":tada:", "<b>", "[a](b)", "*a*", "a|b", "&lt;", "$a$"]
        {
            assert_eq!(literal(&format!("see {word}")), format!("see `{word}`"));
        }
        assert_eq!(literal("a``b`"), "``` a``b` ```");
        assert_eq!(literal("a\n#"), r"`a\n#`");
    }
}
