//! The live view of a roll: a row for each node, as far as the terminal has room.

use std::time::Duration;

use bailiff_host::NodeState;
use console::{Alignment, Style, measure_text_width, pad_str, style};

use super::fleet::{Fleet, Row, Stage};
use crate::output::frame::{self, bar, explanation, share_out};
use crate::output::lines::{because, node_word, time_left};
use crate::output::{clock, inert};

/// At most `height` rows of at most `width` columns. The nodes that are out get their rows first.
pub fn draw(fleet: &Fleet, elapsed: Duration, (width, height): (usize, usize)) -> Vec<String> {
    if fleet.rows.is_empty() {
        return Vec::new();
    }
    let longest_name = fleet.rows.keys().map(String::len).max().unwrap_or_default();
    let table = Table { spinner: frame::spinner(elapsed), name_width: longest_name.min(width / 2), width };
    let (finished, queued) = (fleet.at(&[Stage::Done, Stage::Left]), fleet.at(&[Stage::Queued]));
    let (finished_folded, queued_folded) = (finished.len().min(1), queued.len().min(1));

    let room = height.saturating_sub(1);
    let room_for_out = room.saturating_sub(finished_folded + queued_folded);
    // Those that have failed have had a lasting line, so they give way to those that are being worked on.
    let out = [fleet.at(&[Stage::Active]), fleet.at(&[Stage::Failed, Stage::Interrupted])].concat();
    let blocks = out.iter().take(room_for_out).map(|(name, row)| (table.row(name, row), table.details(row)));
    let out = share_out(blocks, room_for_out);

    let room = room.saturating_sub(out.len());
    let queued = table.rows_or_count(&queued, "queued", room.saturating_sub(finished_folded));
    let finished = table.rows_or_count(&finished, "finished", room.saturating_sub(queued.len()));
    frame::crop(&[vec![table.heading(fleet, elapsed)], finished, out, queued].concat(), (width, height))
}

struct Table {
    spinner: char,
    name_width: usize,
    width: usize,
}

impl Table {
    fn heading(&self, fleet: &Fleet, elapsed: Duration) -> String {
        let (done, total) = (fleet.count(Stage::Done), fleet.rows.len() - fleet.count(Stage::Left));
        let failed = match fleet.count(Stage::Failed) {
            0 => String::new(),
            count => format!(", {count} failed"),
        };
        let counts =
            format!("{done}/{total} done{failed}  {}{}", clock(elapsed), time_left(fleet.time_left()));
        // On a narrow screen the bar gives way first, then the name.
        let title = format!("{}  ", inert(&fleet.title()));
        let title = console::truncate_str(&title, self.width.saturating_sub(counts.len()), "… ");
        let bar = bar(done, total, self.width.saturating_sub(measure_text_width(&title) + counts.len() + 2));
        format!("{}{bar}{counts}", style(title).bold())
    }

    fn row(&self, name: &str, row: &Row) -> String {
        let (sign, colour) = match row.stage() {
            Stage::Queued => ('·', Style::new().dim()),
            Stage::Active => (self.spinner, Style::new().cyan()),
            Stage::Failed | Stage::Interrupted => ('✗', Style::new().red()),
            Stage::Done | Stage::Left => ('✓', Style::new().green()),
        };
        let rest = match row.stage() {
            Stage::Active if is_draining(row) => {
                format!(" {}  {}", clock(row.since.elapsed()), row.pods.tally())
            }
            Stage::Active => format!(" {}", clock(row.since.elapsed())),
            _ => inert(&because(row.reason.as_ref())),
        };
        let name = inert(name);
        let name = pad_str(&name, self.name_width, Alignment::Left, Some("…"));
        format!("{} {name}  {}{rest}", colour.apply_to(sign), colour.apply_to(node_word(row.state)))
    }

    /// What a node that is being worked on waits for.
    fn details(&self, row: &Row) -> Vec<String> {
        if row.stage() != Stage::Active {
            return Vec::new();
        }
        let mut rows = if is_draining(row) { row.pods.details(self.width) } else { Vec::new() };
        rows.extend(row.reason.iter().flat_map(|reason| explanation(reason, self.width)));
        rows.extend(row.output.iter().map(|line| format!("    | {}", inert(line))));
        rows
    }

    fn rows_or_count(&self, nodes: &[(&str, &Row)], word: &str, room: usize) -> Vec<String> {
        if nodes.len() <= room.max(1) {
            return nodes.iter().map(|(name, row)| self.row(name, row)).collect();
        }
        // With nothing out, why the queued nodes wait is all that there is to know.
        let mut waiting = nodes.iter().filter(|(_, row)| row.stage() == Stage::Queued);
        let reason = waiting.find_map(|(_, row)| row.reason.as_ref());
        vec![style(inert(&format!("  {} {word}{}", nodes.len(), because(reason)))).dim().to_string()]
    }
}

fn is_draining(row: &Row) -> bool {
    matches!(row.state, NodeState::Draining | NodeState::Waiting)
}

#[cfg(test)]
mod tests {
    use bailiff_host::{Proof, Reason};

    use super::*;

    /// One node recovers, and as many wait as have finished.
    fn fleet(finished: usize) -> Fleet {
        let mut fleet = Fleet::new(Proof::Rebooted);
        for index in 0..finished {
            fleet.track_node(&format!("done-{index}"), NodeState::Rolled, None);
            fleet.track_node(&format!("next-{index}"), NodeState::Queued, None);
        }
        fleet.track_node("sick", NodeState::Recovering, Some(&Reason::new("unhealthy", "not \x1b[2JReady")));
        fleet
    }

    /// The rows below the heading, each without its sign.
    fn rows(fleet: &Fleet, height: usize) -> Vec<String> {
        let rows = draw(fleet, Duration::ZERO, (79, height));
        rows[1..].iter().map(|row| console::strip_ansi_codes(row).chars().skip(2).collect()).collect()
    }

    #[test]
    fn finished_and_then_queued_nodes_are_folded_to_make_room() {
        let fleet = fleet(3);
        assert_eq!(rows(&fleet, 9).len(), 8);
        assert_eq!(rows(&fleet, 9)[0], "done-0  rolled");
        assert_eq!([&rows(&fleet, 8)[0], &rows(&fleet, 8)[3]], ["3 finished", "next-0  queued"]);

        let folded = rows(&fleet, 5);
        assert!(folded[1].starts_with("sick    recovering"), "{folded:?}");
        assert_eq!([&folded[0], &folded[2], &folded[3]], ["3 finished", r"  not \u{1b}[2JReady", "3 queued"]);
    }

    #[test]
    fn a_table_fits_any_terminal() {
        let fleet = fleet(500);
        for size @ (width, height) in [(0, 0), (1, 1), (1, 9), (19, 5), (79, 23), (200, 60)] {
            let rows = draw(&fleet, Duration::ZERO, size);
            assert!(rows.len() <= height, "{rows:?}");
            assert!(rows.iter().all(|row| measure_text_width(row) <= width), "{rows:?}");
        }
    }
}
