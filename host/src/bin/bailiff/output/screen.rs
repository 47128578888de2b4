//! A terminal on which lasting lines scroll, above a frame that is drawn again and again.

use std::io::Write;
use std::time::{Duration, Instant};

use console::Term;

use super::lines::{Line, Tone};

pub struct Screen {
    terminal: Term,
    started: Instant,
    /// The widths of the frame's rows.
    drawn: Vec<usize>,
}

impl Screen {
    pub fn new() -> Self {
        Self { terminal: Term::buffered_stdout(), started: Instant::now(), drawn: Vec::new() }
    }

    /// Passing lines are left to the frame.
    pub fn print(&mut self, lines: &[Line]) {
        for line in lines.iter().filter(|line| line.tone != Tone::Passing) {
            self.erase();
            let _ = self.terminal.flush();
            line.print();
        }
    }

    /// `frame` is given the time since the start, and the width and height that it may fill.
    pub fn draw(&mut self, frame: impl FnOnce(Duration, (usize, usize)) -> Vec<String>) {
        let (height, width) = self.terminal.size();
        // A row that filled the last column, or a frame that filled the last row, would scroll.
        let size = (usize::from(width).saturating_sub(1), usize::from(height).saturating_sub(1));
        let rows = frame(self.started.elapsed(), size);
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

impl Drop for Screen {
    fn drop(&mut self) {
        self.erase();
        let _ = self.terminal.flush();
    }
}
