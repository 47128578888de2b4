//! Parses an expression, and puts the parser's complaints in a user's words.

use cel::{IdedExpr, ParseError};

use crate::library::ENV;

const SYNTAX: &str = "Syntax error: ";

/// What those who come from other languages write, and CEL's word for it.
const FOREIGN: [(&str, &str); 5] = [("=", "=="), ("&", "&&"), ("and", "&&"), ("|", "||"), ("or", "||")];

/// A mistake is told on one line. Only the first is, as the others tend to follow from it.
pub fn parse(source: &str) -> Result<IdedExpr, String> {
    // A YAML block ends in a line break, which would put the end on a line of its own.
    let source = source.trim_end();
    ENV.parser().parse(source).map_err(|all| {
        // Its other complaints may be about the tree that it made up to get past a syntax error.
        let first = all.errors.iter().find(|error| error.msg.starts_with(SYNTAX)).or(all.errors.first());
        first.map(|error| explain(source, error)).unwrap_or_default()
    })
}

fn explain(source: &str, error: &ParseError) -> String {
    let [line, column] = [error.pos.0, error.pos.1].map(|place| place.max(1).unsigned_abs());
    let rest: String = source.lines().nth(line - 1).unwrap_or_default().chars().skip(column - 1).collect();
    let what = match error.msg.strip_prefix(SYNTAX) {
        Some(complaint) => unexpected(complaint, rest.split_whitespace().next()),
        None if error.msg == "reserved identifier: namespace" => {
            "namespace is a reserved word; write namespaceObject".to_owned()
        }
        None => error.msg.split_whitespace().collect::<Vec<_>>().join(" "),
    };
    if source.contains('\n') {
        format!("at line {line}, column {column} of the expression, {what}")
    } else {
        format!("at column {column} of the expression, {what}")
    }
}

/// The parser's own words list the tokens of its grammar, which helps nobody.
fn unexpected(complaint: &str, found: Option<&str>) -> String {
    if let Some((token, _)) = complaint.strip_prefix("missing '").and_then(|rest| rest.split_once('\'')) {
        return format!("a {token} is missing");
    }
    let Some(found) = found else { return "it ends too soon".to_owned() };
    if complaint.starts_with("token recognition") && found.starts_with(['\'', '"']) {
        return "a string is not closed, or has an unknown escape".to_owned();
    }
    match FOREIGN.iter().find(|(foreign, _)| *foreign == found) {
        Some((_, native)) => format!("{found} is not an operator; write {native}"),
        None => format!("{found:.40} is not expected"),
    }
}
