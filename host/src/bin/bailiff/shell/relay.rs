//! Turns a command's output into lines, of a bounded length and at a bounded rate.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::time::Instant;

/// In bytes.
const LONGEST_LINE: usize = 2000;

/// How many lines a command may print at once, and how many more each second adds.
const FIRST_LINES: u64 = 1000;
const LINES_A_SECOND: u64 = 20;

/// How many of the last lines of a flood are kept, since they say why a command has failed.
const TAIL: usize = 10;

/// Blocks until the output ends. It reads on through a flood, so that the command is never held up.
pub fn lines(output: impl Read, print: impl FnMut(String)) {
    let mut output = BufReader::new(output);
    let mut throttle =
        Throttle { print, started: Instant::now(), shown: 0, tail: VecDeque::new(), left_out: 0 };
    let mut bytes = Vec::new();
    while let Ok(length @ 1..) = output.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut bytes) {
        let is_cut = length == LONGEST_LINE && !bytes.ends_with(b"\n");
        let line = String::from_utf8_lossy(&bytes);
        throttle.offer(line.trim_end_matches(['\r', '\n']).to_owned() + if is_cut { "…" } else { "" });
        if is_cut && output.skip_until(b'\n').is_err() {
            break;
        }
        bytes.clear();
    }
    throttle.flush();
}

struct Throttle<F> {
    print: F,
    started: Instant,
    shown: u64,
    tail: VecDeque<String>,
    /// How many lines came before the tail, and were not shown.
    left_out: u64,
}

impl<F: FnMut(String)> Throttle<F> {
    fn offer(&mut self, line: String) {
        self.tail.push_back(line);
        if self.shown < FIRST_LINES + LINES_A_SECOND * self.started.elapsed().as_secs() {
            self.flush();
        } else if self.tail.len() > TAIL {
            self.tail.pop_front();
            self.left_out += 1;
        }
    }

    fn flush(&mut self) {
        let left_out = std::mem::take(&mut self.left_out);
        let note = (left_out > 0).then(|| format!("[lines left out: {left_out}]"));
        for line in note.into_iter().chain(self.tail.drain(..)) {
            self.shown += 1;
            (self.print)(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relayed(output: &[u8]) -> Vec<String> {
        let mut printed = Vec::new();
        lines(output, |line| printed.push(line));
        printed
    }

    #[test]
    fn any_bytes_become_lines() {
        assert_eq!(relayed(b"a\r\n\n\xffb\nno end"), ["a", "", "\u{fffd}b", "no end"]);
        let long = "x".repeat(LONGEST_LINE);
        assert_eq!(relayed(format!("{long}{long}x\nnext\n").as_bytes()), [long + "…", "next".to_owned()]);
    }

    #[test]
    fn a_flood_loses_its_middle_and_says_so() {
        let printed = relayed(format!("first\n{}last\n", "y\n".repeat(50_000)).as_bytes());
        assert!(printed.len() < 5000, "{} lines", printed.len());
        assert_eq!([&printed[0], &printed[printed.len() - 1]], ["first", "last"]);
        assert!(printed.iter().any(|line| line.starts_with("[lines left out: ")));
    }
}
