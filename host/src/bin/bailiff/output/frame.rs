//! Lays the live view out for a terminal of any size.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bailiff_host::{Reason, State, Status};
use console::{Style, style};

use super::lines::word;
use super::{clock, inert};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const NARROWEST_BAR: usize = 5;
const WIDEST_BAR: usize = 30;
const INDENT: &str = "    ";

/// One node's pods, or all the objects of a job that is not a drain.
pub struct Panel {
    started: Instant,
    /// Those that have not gone, by name and UID, each with when it came into its state.
    open: BTreeMap<(String, String), (Status, Instant)>,
    gone: usize,
    pub waits_for: Option<Reason>,
}

impl Default for Panel {
    fn default() -> Self {
        Self { started: Instant::now(), open: BTreeMap::new(), gone: 0, waits_for: None }
    }
}

/// Objects that are in the same state for the same reason.
struct Group<'a> {
    state: State,
    reason: Option<&'a Reason>,
    names: Vec<&'a str>,
    since: Instant,
}

impl Panel {
    pub fn track(&mut self, status: &Status) {
        let key = (inert(&status.object.to_string()), status.object.uid.clone());
        let before = self.open.remove(&key).filter(|(before, _)| before.state == status.state);
        match status.state {
            State::Left | State::Restored => {}
            state if state.is_settled() => self.gone += 1,
            _ => {
                self.open.insert(key, (status.clone(), before.map_or_else(Instant::now, |(_, since)| since)));
            }
        }
    }

    fn groups(&self) -> Vec<Group<'_>> {
        let mut groups: BTreeMap<_, Group<'_>> = BTreeMap::new();
        for ((name, _), (status, since)) in &self.open {
            // That a pod is stopping needs no explaining until something holds it.
            let reason = status.reason.as_ref().filter(|reason| reason.code != "terminating");
            let urgency = match status.state {
                State::Blocked | State::Failed => 0,
                State::Waiting => 2,
                State::Queued => 3,
                _ => 1,
            };
            let new = Group { state: status.state, reason, names: Vec::new(), since: *since };
            let group = groups
                .entry((urgency, word(status.state), reason.map(|reason| &reason.message)))
                .or_insert(new);
            group.names.push(name);
            group.since = group.since.min(*since);
        }
        groups.into_values().collect()
    }

    /// `2/5 gone`.
    pub fn tally(&self) -> String {
        format!("{}/{} gone", self.gone, self.gone + self.open.len())
    }

    fn heading(&self, name: &str, spinner: char, width: usize) -> String {
        let total = self.gone + self.open.len();
        let name = if name.is_empty() { String::new() } else { format!("{}  ", inert(name)) };
        let counts = format!("{}  {}", self.tally(), clock(self.started.elapsed()));
        // On a narrow screen the bar gives way first, then the name.
        let name = console::truncate_str(&name, width.saturating_sub(counts.len() + 2), "… ");
        let bar = bar(
            self.gone,
            total,
            width.saturating_sub(console::measure_text_width(&name) + counts.len() + 4),
        );
        format!("{} {}{bar}{counts}", style(spinner).cyan(), style(name).bold())
    }

    pub fn details(&self, width: usize) -> Vec<String> {
        let mut rows = Vec::new();
        for Group { state, reason, names, since } in self.groups() {
            let colour = match state {
                State::Blocked | State::Failed => Style::new().red(),
                State::Waiting => Style::new().yellow(),
                _ => Style::new().cyan(),
            };
            let label = format!("{} {}", word(state), clock(since.elapsed()));
            rows.push(format!(
                "  {}  {}",
                colour.apply_to(&label),
                some_names(&names, width.saturating_sub(label.len() + 4))
            ));
            rows.extend(reason.into_iter().flat_map(|reason| explanation(reason, width)));
        }
        if let Some(reason) = &self.waits_for {
            rows.push(format!("  {}", style("waiting").yellow()));
            rows.extend(explanation(reason, width));
        }
        rows
    }
}

/// As many names as fit, and how many do not.
fn some_names(names: &[&str], width: usize) -> String {
    let rest =
        |shown: usize| if shown < names.len() { format!(" +{}", names.len() - shown) } else { String::new() };
    let mut lengths = names.iter().scan(0, |length, name| {
        *length += name.len() + 2;
        Some(*length - 2)
    });
    let shown = (1..=names.len())
        .take_while(|&shown| lengths.next().is_some_and(|length| length + rest(shown).len() <= width))
        .count()
        .max(1);
    let rest = rest(shown);
    format!(
        "{}{rest}",
        console::truncate_str(&names[..shown].join(", "), width.saturating_sub(rest.len()), "…")
    )
}

/// Wrapped and never cut, since it is what the reader is looking for.
pub fn explanation(reason: &Reason, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).initial_indent(INDENT).subsequent_indent(INDENT);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&inert(&reason.to_string()), options)
        .into_iter()
        .map(|row| style(row).dim().to_string())
        .collect()
}

pub fn spinner(elapsed: Duration) -> char {
    SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()]
}

/// With a gap after it. It is empty if there is too little room for one.
pub fn bar(done: usize, total: usize, room: usize) -> String {
    let room = room.min(WIDEST_BAR);
    if room < NARROWEST_BAR {
        return String::new();
    }
    let filled = (room * done).checked_div(total).unwrap_or(room);
    format!("{}{}  ", style("━".repeat(filled)).green(), style("─".repeat(room - filled)).dim())
}

/// Each heading, with as many of its details as fit into a fair share of `height` rows.
pub fn share_out(blocks: impl ExactSizeIterator<Item = (String, Vec<String>)>, height: usize) -> Vec<String> {
    let (count, mut rows) = (blocks.len(), Vec::new());
    for (place, (heading, mut details)) in blocks.enumerate() {
        let share = height.saturating_sub(rows.len()) / (count - place);
        if !details.is_empty() && details.len() >= share {
            details.truncate(share.saturating_sub(2));
            details.extend((share > 1).then(|| "  …".to_owned()));
        }
        rows.push(heading);
        rows.extend(details);
    }
    rows
}

pub fn crop(rows: &[String], (width, height): (usize, usize)) -> Vec<String> {
    rows.iter().take(height).map(|row| console::truncate_str(row, width, "…").into_owned()).collect()
}

/// At most `height` rows of at most `width` columns.
pub fn draw(
    panels: &BTreeMap<String, Panel>,
    queued: usize,
    elapsed: Duration,
    (width, height): (usize, usize),
) -> Vec<String> {
    let footer = (queued > 0 && !panels.is_empty())
        .then(|| style(format!("  nodes still to start: {queued}")).dim().to_string());
    let blocks = panels
        .iter()
        .map(|(name, panel)| (panel.heading(name, spinner(elapsed), width), panel.details(width)));
    let mut rows = share_out(blocks, height.saturating_sub(footer.iter().count()));
    rows.extend(footer);
    crop(&rows, (width, height))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_way_to_a_count() {
        let names = ["shop/web-1", "shop/web-2", "shop/web-3"];
        assert_eq!(some_names(&names, 34), "shop/web-1, shop/web-2, shop/web-3");
        assert_eq!(some_names(&names, 33), "shop/web-1, shop/web-2 +1");
        assert_eq!(some_names(&names, 10), "shop/w… +2");
    }

    #[test]
    fn a_frame_fits_any_terminal() {
        let panels =
            (0..30).map(|index| (format!("a-node-with-a-long-name-{index}"), Panel::default())).collect();
        for size @ (width, height) in [(1, 0), (1, 1), (19, 5), (79, 23), (200, 60)] {
            let rows = draw(&panels, 3, Duration::ZERO, size);
            assert_eq!(rows.len(), height.min(31));
            assert!(rows.iter().all(|row| console::measure_text_width(row) <= width), "{rows:?}");
        }
    }
}
