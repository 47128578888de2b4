//! The live view: lasting lines scroll, and below them a frame shows what is waiting for what.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Instant;

use bailiff_host::{Change, DryRun, NodeState, NodeStatus, State, Status};
use console::Term;

use super::frame::{self, Panel};
use super::lines::{self, Tone};

pub struct Live {
    terminal: Term,
    started: Instant,
    /// By node. A job that is not a drain has one panel, with no name.
    panels: BTreeMap<String, Panel>,
    /// The nodes that are cordoned and wait for their turn.
    queued: Vec<String>,
    /// The widths of the rows on the screen.
    drawn: Vec<usize>,
    is_drain: bool,
}

impl Live {
    pub fn new() -> Self {
        Self {
            terminal: Term::buffered_stdout(),
            started: Instant::now(),
            panels: BTreeMap::new(),
            queued: Vec::new(),
            drawn: Vec::new(),
            is_drain: false,
        }
    }

    pub fn show(&mut self, change: &Change) {
        match change {
            Change::Node(status) => self.track_node(status),
            Change::Object(status) => self.track_object(status),
            Change::Finished(_) => (self.panels, self.queued) = Default::default(),
            _ => {}
        }
        let lasting: Vec<_> = lines::describe(change, DryRun::None)
            .into_iter()
            .filter(|line| line.tone != Tone::Passing)
            .collect();
        if !lasting.is_empty() {
            self.erase();
            let _ = self.terminal.flush();
            lasting.iter().for_each(lines::Line::print);
        }
    }

    fn track_node(&mut self, NodeStatus { node, state, reason, .. }: &NodeStatus) {
        self.is_drain = true;
        self.queued.retain(|queued| queued != node);
        match state {
            NodeState::Cordoned | NodeState::AlreadyCordoned => self.queued.push(node.clone()),
            NodeState::Draining | NodeState::Waiting => {
                self.panels.entry(node.clone()).or_default().waits_for.clone_from(reason);
            }
            _ => {
                self.panels.remove(node);
            }
        }
    }

    fn track_object(&mut self, status: &Status) {
        let panel = if self.is_drain {
            status.object.node.as_ref().and_then(|node| self.panels.get_mut(node))
        } else {
            Some(self.panels.entry(String::new()).or_default()).filter(|_| status.state != State::Blocked)
        };
        if let Some(panel) = panel {
            panel.track(status);
        }
    }

    pub fn redraw(&mut self) {
        let (height, width) = self.terminal.size();
        // A row that filled the last column, or a frame that filled the last row, would scroll.
        let size = (usize::from(width).saturating_sub(1), usize::from(height).saturating_sub(1));
        let rows = frame::draw(&self.panels, self.queued.len(), self.started.elapsed(), size);
        self.erase();
        self.drawn = rows.iter().map(|row| console::measure_text_width(row)).collect();
        let _ = rows
            .iter()
            .try_for_each(|row| writeln!(self.terminal, "{row}"))
            .and_then(|()| self.terminal.flush());
    }

    fn erase(&mut self) {
        // If the window has been narrowed since, the terminal has wrapped the rows.
        let width = usize::from(self.terminal.size().1).max(1);
        let rows = self.drawn.drain(..).map(|drawn| drawn.div_ceil(width).max(1)).sum();
        if rows > 0 {
            let _ = self.terminal.move_cursor_up(rows).and_then(|()| self.terminal.clear_to_end_of_screen());
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.erase();
        let _ = self.terminal.flush();
    }
}
