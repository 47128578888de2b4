//! A roll, and its abort, for a person to read.

mod fleet;
mod summary;
mod table;

use bailiff_host::{Change, Conclusion, DryRun, NodeState, NodeStatus, Proof, Report};
use fleet::{Fleet, Stage};

use super::lines::{self, Line, Tone, because};
use super::screen::Screen;

const LEFT_CORDONED: &str = "left cordoned, as the roll did not make its cordon";

pub struct Roll {
    fleet: Fleet,
    /// None where there are only lines.
    screen: Option<Screen>,
}

impl Roll {
    pub fn new(until: Proof, is_live: bool) -> Self {
        Self { fleet: Fleet::new(until), screen: is_live.then(Screen::new) }
    }

    pub fn show(&mut self, change: &Change) {
        self.fleet.track(change);
        let lines = match change {
            Change::Node(status) => {
                reworded(status).map_or_else(|| lines::describe(change, DryRun::None), |line| vec![line])
            }
            Change::Finished(report) => {
                self.screen = None;
                summary::lines(&self.fleet, report.conclusion, lines::still_there(report))
            }
            _ => lines::describe(change, DryRun::None),
        };
        match &mut self.screen {
            Some(screen) => screen.print(&lines),
            None => lines.iter().for_each(Line::print),
        }
    }

    pub fn redraw(&mut self) {
        if let Some(screen) = &mut self.screen {
            screen.draw(|elapsed, size| table::draw(&self.fleet, elapsed, size));
        }
    }
}

/// Where a drain's words would mislead.
fn reworded(NodeStatus { node, state, reason, .. }: &NodeStatus) -> Option<Line> {
    let why = because(reason.as_ref());
    match state {
        NodeState::Drained => Some(Line::new(Tone::Plain, format!("node/{node} drained{why}"))),
        NodeState::LeftCordoned => Some(Line::new(Tone::Plain, format!("node/{node} {LEFT_CORDONED}{why}"))),
        _ if matches!(Stage::of(*state), Stage::Failed | Stage::Interrupted) => {
            Some(Line::new(Tone::Error, format!("error: node/{node} was not rolled{why}")))
        }
        _ => None,
    }
}

pub struct Abort(pub DryRun);

impl Abort {
    pub fn show(&self, change: &Change) {
        let line = |tone, text: String| vec![Line::new(tone, text + lines::suffix(self.0))];
        let lines = match change {
            Change::Node(NodeStatus { node, state, reason, .. }) => {
                let why = because(reason.as_ref());
                match (state, Stage::of(*state)) {
                    (NodeState::LeftCordoned, _) => {
                        line(Tone::Plain, format!("node/{node} {LEFT_CORDONED}{why}"))
                    }
                    (_, Stage::Failed | Stage::Interrupted) => {
                        line(Tone::Error, format!("error: node/{node} was not put back{why}"))
                    }
                    _ => lines::describe(change, self.0),
                }
            }
            Change::Finished(report) if report.conclusion == Conclusion::Blocked => kept_out(report),
            _ => lines::describe(change, self.0),
        };
        lines.iter().for_each(Line::print);
    }
}

fn kept_out(report: &Report) -> Vec<Line> {
    let blocked = report.nodes.iter().filter(|status| status.state == NodeState::Blocked);
    let names: Vec<_> = blocked.map(|status| status.node.as_str()).collect();
    if names.is_empty() {
        return Vec::new();
    }
    vec![
        Line::new(Tone::Error, format!("error: still cordoned: {}", names.join(", "))),
        Line::new(Tone::Summary, "Run the same command again once they are well."),
    ]
}
