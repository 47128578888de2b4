//! A roll's last lines: where it stands, and what to do next.

use bailiff_host::Conclusion;

use super::fleet::{Cordon, Fleet, Stage};
use crate::output::lines::{Line, Tone, because, node_word};

/// `pods` are the lines of those that were still on their way.
pub fn lines(fleet: &Fleet, conclusion: Conclusion, pods: Vec<Line>) -> Vec<Line> {
    let title = fleet.title();
    if let Some(reason) = &fleet.refusal {
        return vec![Line::new(Tone::Error, format!("error: {title} cannot go on: {reason}"))];
    }
    let ending = match conclusion {
        Conclusion::Done => {
            return vec![Line::new(Tone::Success, format!("{title} finished: {}", counts(fleet)))];
        }
        Conclusion::Interrupted => "was interrupted",
        _ => "has stopped",
    };
    let mut lines = vec![Line::new(Tone::Error, format!("error: {title} {ending}: {}", counts(fleet)))];
    lines.extend(fleet.at(&[Stage::Failed, Stage::Interrupted, Stage::Active]).into_iter().map(
        |(name, row)| {
            let (state, why) = (node_word(row.state), because(row.reason.as_ref()));
            if fleet.placeholders.iter().any(|placeholder| placeholder == name) {
                return Line::new(Tone::Summary, format!("  the replacement for {name} has not come{why}"));
            }
            let cordon = match row.cordon {
                Cordon::Untouched => "was not cordoned by this run",
                Cordon::On => "stays cordoned",
                Cordon::OnUnlessDeleted => "stays cordoned if it still exists",
                Cordon::Off => "is not cordoned",
            };
            Line::new(Tone::Summary, format!("  node/{name} {state}, and {cordon}{why}"))
        },
    ));
    lines.extend(pods);
    let go_on = if fleet.count(Stage::Failed) > 0 {
        "Mend what is wrong, and run the same command again to go on."
    } else {
        "Run the same command again to go on."
    };
    lines.push(Line::new(Tone::Summary, format!("{go_on} To give the roll up, add --abort to it.")));
    lines
}

/// `4 done, 1 failed, 4 not started`.
fn counts(fleet: &Fleet) -> String {
    let others = [
        (fleet.count(Stage::Failed), "failed"),
        (fleet.count(Stage::Interrupted) + fleet.count(Stage::Active), "cut short"),
        (fleet.count(Stage::Queued), "not started"),
    ];
    let mut counts = format!("{} done", fleet.count(Stage::Done));
    counts.extend(
        others.iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!(", {count} {words}")),
    );
    counts
}

#[cfg(test)]
mod tests {
    use bailiff_host::{NodeState, Proof, Reason};

    use super::*;

    #[test]
    fn a_node_that_an_earlier_run_deleted_lacks_a_replacement_and_has_no_cordon() {
        let mut fleet = Fleet::new(Proof::Replaced);
        fleet.placeholders.push("(deleted node 1)".to_owned());
        fleet.track_node("(deleted node 1)", NodeState::Acting, None);
        fleet.track_node("(deleted node 1)", NodeState::TimedOut, None);

        let lines = lines(&fleet, Conclusion::TimedOut, Vec::new());

        assert_eq!(lines[1].without_prefix(), "  the replacement for (deleted node 1) has not come");
    }

    #[test]
    fn each_failed_node_is_named_with_its_cordon_and_what_was_missing() {
        let mut fleet = Fleet::new(Proof::Rebooted);
        let (no_proof, stuck) =
            (Reason::new("no-proof", "no new boot ID"), Reason::new("stuck", "a pod stays"));
        for (node, state, reason) in [
            ("a", NodeState::Rolled, None),
            ("b", NodeState::Acting, None),
            ("b", NodeState::TimedOut, Some(&no_proof)),
            ("c", NodeState::Cordoned, None),
            ("c", NodeState::Blocked, Some(&stuck)),
            ("c", NodeState::Uncordoned, None),
            ("d", NodeState::Queued, None),
        ] {
            fleet.track_node(node, state, reason);
        }

        let lines = lines(&fleet, Conclusion::TimedOut, Vec::new());

        assert_eq!(
            lines.iter().map(Line::without_prefix).collect::<Vec<_>>(),
            [
                "the roll has stopped: 1 done, 2 failed, 1 not started",
                "  node/b timed out, and stays cordoned: no new boot ID",
                "  node/c blocked, and is not cordoned: a pod stays",
                "Mend what is wrong, and run the same command again to go on. To give the roll up, add --abort to it.",
            ]
        );
    }
}
