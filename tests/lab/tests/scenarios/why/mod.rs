//! `bailiff why`, and the same root in a drain's waiting line.
//!
//! `live` reads a real cluster. `roots` needs none: each case is a [`Sketch`].

mod live;
mod roots;

use bailiff_lab::*;

use crate::plan::sketch::Sketch;
use crate::plan::with_room;

const WILL_PASS: i32 = 0;
const STUCK: i32 = 3;
const CANNOT_TELL: i32 = 5;

/// The chain of the first node whose root has this code, and every fragment in its message or remedy.
#[track_caller]
fn chain(lines: &[Value], code: &str, fragments: &[&str]) -> Value {
    let answer = lines.last().expect("there is an answer");
    let is_meant = |chain: &&Value| {
        let text = format!("{} {}", chain["root"]["message"], chain["root"]["remedy"]);
        chain["root"]["code"] == code && fragments.iter().all(|&fragment| text.contains(fragment))
    };
    let found = answer["nodes"][0]["chains"].as_array().into_iter().flatten().find(is_meant);
    found.unwrap_or_else(|| panic!("expected the root {code} with {fragments:?} in {answer:#}")).clone()
}

fn node_names(lines: &[Value]) -> Vec<&str> {
    let nodes = lines.last().and_then(|answer| answer["nodes"].as_array()).expect("the answer has nodes");
    nodes.iter().filter_map(|node| node["node"].as_str()).collect()
}
