//! Why nodes are stuck, for a person to read.

use bailiff_host::plan::Outlook;
use bailiff_host::why::{Answer, Chain, Explanation};
use console::Style;

use super::page::{Page, count};
use super::plan::{codes, show_assumed};
use super::{Format, clock, print, print_json};

pub fn show(format: Format, answer: &Answer) {
    if format == Format::Json {
        let mut line = serde_json::json!(answer);
        line["event"] = "why".into();
        return print_json(line);
    }
    if answer.nodes.is_empty() {
        return print("No node is cordoned. Name a node to see what would hold its drain.");
    }
    let page = Page::new();
    for (place, node) in answer.nodes.iter().enumerate() {
        if place > 0 {
            print("");
        }
        explain(&page, node);
    }
}

fn explain(page: &Page, node: &Explanation) {
    let (verdict, style) = verdict(node);
    page.wrap(&verdict, ("", ""), &style.bold());
    show_assumed(page, &node.assumptions);
    for Chain { root, .. } in &node.chains {
        page.entry(&root.message);
        if let Some(remedy) = &root.remedy {
            page.detail("fix", remedy);
        }
    }
    page.section("It depends on", &node.unknowns, |unknown| page.unknown(unknown));
    if let Some(assumed) = &node.if_assumed {
        let helps = if assumed.outlook == Outlook::Finishes { "will help" } else { "will not help" };
        page.wrap(
            &format!("With --assume {}, waiting {helps}.", codes(&assumed.assume)),
            ("  ", "  "),
            &Style::new(),
        );
    }
    // These are also what a kubectl without `--force` or `--delete-emptydir-data` refuses.
    if node.outlook == Outlook::Finishes {
        page.section("It costs", &node.losses, |loss| page.entry(&loss.reason.to_string()));
    }
}

fn verdict(explanation: &Explanation) -> (String, Style) {
    let Explanation { node, is_leaving, outlook, evictions, chains, .. } = explanation;
    let time = clock(explanation.duration);
    let course = match outlook {
        Outlook::Sticks if *is_leaving => "is stuck, and waiting will not help".to_owned(),
        Outlook::Sticks => "is not cordoned. Its drain would stick, and waiting would not help".to_owned(),
        Outlook::Finishes if !is_leaving => format!("is not cordoned. Its drain would take about {time}"),
        Outlook::Finishes if !chains.is_empty() => {
            format!("should be empty in about {time}, if something is draining it")
        }
        Outlook::Finishes if *evictions == 0 => "has no pod left to evict".to_owned(),
        Outlook::Finishes => format!(
            "is held by nothing: {} can be evicted now. If that does not happen, nothing is draining it",
            count(*evictions, "pod")
        ),
        _ => return (format!("Cannot tell whether waiting will help node {node}."), Style::new().yellow()),
    };
    (
        format!("Node {node} {course}."),
        if *outlook == Outlook::Sticks { Style::new().red() } else { Style::new().green() },
    )
}
