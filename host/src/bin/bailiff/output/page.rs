//! A report in sections, wrapped to the terminal's width.

use std::io::IsTerminal;

use console::{Style, Term};

use super::{inert, print};

/// How many entries of a section are shown.
const ENTRIES: usize = 5;

/// Prose is hard to read when it is wider, and a pipe has no width of its own.
const WIDEST: usize = 120;

/// `1 pod` or `2 pods`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub struct Page {
    /// None if lines are not wrapped.
    pub width: Option<usize>,
}

impl Page {
    pub fn new() -> Self {
        let width = || usize::from(Term::stdout().size().1).clamp(30, WIDEST);
        Self { width: std::io::stdout().is_terminal().then(width) }
    }

    pub fn wrap(&self, text: &str, (first, rest): (&str, &str), style: &Style) {
        let options = textwrap::Options::new(self.width.unwrap_or(usize::MAX));
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation).initial_indent(first);
        let rows = textwrap::fill(&inert(text), options.subsequent_indent(rest));
        print(&style.apply_to(rows).to_string());
    }

    pub fn entry(&self, text: &str) {
        self.wrap(text, ("  - ", "    "), &Style::new());
    }

    pub fn detail(&self, label: &str, text: &str) {
        self.wrap(text, (&format!("    {label:<9}"), "             "), &Style::new());
    }

    pub fn heading(&self, title: &str) {
        print("");
        self.wrap(title, ("", ""), &Style::new().bold());
    }

    pub fn section<T>(&self, title: &str, entries: &[T], show: impl Fn(&T)) {
        self.section_of(ENTRIES, title, entries, show);
    }

    /// Shows at most `most` of the entries.
    pub fn section_of<T>(&self, most: usize, title: &str, entries: &[T], show: impl Fn(&T)) {
        if !entries.is_empty() {
            self.heading(title);
        }
        entries.iter().take(most).for_each(show);
        if entries.len() > most {
            print(&format!("  and {} more; -o json has them all", entries.len() - most));
        }
    }
}
