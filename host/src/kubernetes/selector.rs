//! Selectors, as objects and list requests carry them.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use crate::wit::Meta;

/// The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    #[serde(deserialize_with = "in_order")]
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

/// In order of key. A map of a few takes several times the memory, and every workload has a selector.
type Labels = Box<[(String, String)]>;

fn in_order<'a, D: Deserializer<'a>>(from: D) -> Result<Labels, D::Error> {
    Ok(BTreeMap::<String, String>::deserialize(from)?.into_iter().collect())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Requirement {
    pub key: String,
    operator: String,
    #[serde(default)]
    values: Vec<String>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, object: &Meta) -> bool {
        self.match_labels.iter().all(|(key, value)| object.label(key) == Some(value))
            && self.match_expressions.iter().all(|each| each.is_met_by(object.label(&each.key)))
    }

    /// Labels that every match has.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let exact =
            self.match_expressions.iter().filter(|each| each.operator == "In" && each.values.len() == 1);
        let labels = self.match_labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        labels.chain(exact.map(|each| (each.key.as_str(), each.values[0].as_str())))
    }
}

impl From<BTreeMap<String, String>> for Selector {
    fn from(labels: BTreeMap<String, String>) -> Self {
        Self { match_labels: labels.into_iter().collect(), match_expressions: Vec::new() }
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
            let (key, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
            let operator =
                [("in", "In"), ("notin", "NotIn")].into_iter().find(|(word, _)| *word == operator)?.1;
            (key, operator, list.strip_suffix(')')?.split(',').collect())
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, "NotIn", vec![value])
        } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
            (key, "In", vec![value])
        } else if let Some((key, bound)) = term.split_once(['>', '<']) {
            bound.trim().parse::<i64>().ok()?;
            (key, if term.contains('>') { "Gt" } else { "Lt" }, vec![bound])
        } else {
            let (key, operator) =
                term.strip_prefix('!').map_or((term, "Exists"), |key| (key, "DoesNotExist"));
            (key, operator, Vec::new())
        };
        let key = key.trim().to_owned();
        let values: Vec<_> = values.into_iter().map(|value| value.trim().to_owned()).collect();
        let is_valid = is_key(&key) && values.iter().all(|value| value.is_empty() || is_name(value));
        is_valid.then(|| Self { key, operator: operator.to_owned(), values })
    }

    /// `label` is the value under its key.
    pub fn is_met_by(&self, label: Option<&str>) -> bool {
        let number = |text: &str| text.parse::<i64>().ok();
        let order = || Some(number(label?)?.cmp(&number(&self.values[0])?));
        let is_listed = || label.is_some_and(|label| self.values.iter().any(|value| value == label));
        match (self.operator.as_str(), self.values.is_empty()) {
            ("In", false) => is_listed(),
            ("NotIn", false) => !is_listed(),
            ("Exists", true) => label.is_some(),
            ("DoesNotExist", true) => label.is_none(),
            ("Gt", false) => order().is_some_and(Ordering::is_gt),
            ("Lt", false) => order().is_some_and(Ordering::is_lt),
            // Kubernetes lets a selector that it cannot parse match nothing.
            _ => false,
        }
    }
}

/// A name, perhaps after a DNS subdomain and a slash.
fn is_key(text: &str) -> bool {
    let Some((prefix, name)) = text.split_once('/') else { return is_name(text) };
    let is_subdomain = prefix.len() <= 253
        && !prefix.contains(char::is_uppercase)
        && prefix.split('.').all(|part| is_word(part, "-"));
    is_subdomain && is_name(name)
}

/// What a label's value is made of, and the last part of its key.
fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

/// Letters and digits, with any of `joiners` between them.
fn is_word(text: &str, joiners: &str) -> bool {
    let is_plain = |each: char| each.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|each| is_plain(each) || joiners.contains(each))
}

/// Reads the form that a list request takes. The error is the requirement that cannot be read.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut is_in_list = false;
        let separates = |character| {
            is_in_list = character == '(' || (is_in_list && character != ')');
            character == ',' && !is_in_list
        };
        let terms = text.split(separates).map(str::trim).filter(|_| !text.trim().is_empty());
        let match_expressions = terms.map(|term| Requirement::parse(term).ok_or_else(|| term.to_owned()));
        Ok(Self {
            match_labels: Labels::default(),
            match_expressions: match_expressions.collect::<Result<_, _>>()?,
        })
    }
}

/// The form that a list request takes.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(|Requirement { key, operator, values }| {
            match operator.as_str() {
                "Exists" => key.clone(),
                "DoesNotExist" => format!("!{key}"),
                "Gt" => format!("{key}>{}", values.concat()),
                "Lt" => format!("{key}<{}", values.concat()),
                operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
            }
        });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

/// Makes any text one value of a field selector.
pub fn field_literal(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::view::{Item, Kind};

    fn selector(json: Value) -> Selector {
        serde_json::from_value(json).unwrap()
    }

    fn requirement(operator: &str, key: &str, values: &[&str]) -> Selector {
        selector(json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]}))
    }

    #[test]
    fn operators_match_as_in_kubernetes() {
        let pod = json!({"metadata": {"name": "p", "labels": {"app": "web"}}});
        let pod = Item::from_json(&Kind::POD, &pod).unwrap();
        for (selector, expected) in [
            (selector(json!({})), true),
            (selector(json!({"matchLabels": {"app": "web", "tier": "front"}})), false),
            (requirement("In", "app", &["db", "web"]), true),
            (requirement("NotIn", "app", &["web"]), false),
            (requirement("NotIn", "tier", &["front"]), true),
            (requirement("NotIn", "tier", &[]), false),
            (requirement("Exists", "app", &[]), true),
            (requirement("DoesNotExist", "app", &[]), false),
            (requirement("Near", "app", &["web"]), false),
        ] {
            assert_eq!(selector.matches(pod.meta()), expected, "{selector:?}");
        }
    }

    #[test]
    fn what_is_read_is_read_the_same_once_written_out() {
        assert_eq!(
            "a==1, b!=2,c in (x, y),!d,e".parse::<Selector>().unwrap().to_string(),
            "a in (1),b notin (2),c in (x,y),!d,e"
        );
        assert_eq!("a=1,,b".parse::<Selector>().unwrap_err(), "");
        let pieces = ["a", "b/c", "=", "!", ",", "(", ")", " in ", " notin ", " ", "é", ">", "7"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(written) = text.parse::<Selector>().map(|selector| selector.to_string()) {
                assert_eq!(written.parse::<Selector>().unwrap().to_string(), written, "{text}");
            }
        }
    }

    #[test]
    fn what_no_label_can_be_is_refused_as_by_kubectl() {
        let is_taken = |text: &str| text.parse::<Selector>().is_ok();
        for good in ["a-1.b/C_d=E.f_g-h", "a=", "a in ()", "a\tin\t(x)", "a>7"] {
            assert!(is_taken(good), "{good}");
        }
        for bad in ["a=b/c", "a!=b/c", "a=-b", "a in (b,c.)", "a>-1", "a>9223372036854775808"] {
            assert!(!is_taken(bad), "{bad}");
        }
        for key in ["a/b/c", "/a", "a/", "_a", "A.b/c", "a_b/c", "a..b/c", "a-.b/c"] {
            assert!(!is_taken(key), "{key}");
        }
        for (form, longest) in [("X", 63), ("a=X", 63), ("X/a", 253)] {
            let of_length = |length: usize| form.replace('X', &"x".repeat(length));
            assert!(is_taken(&of_length(longest)) && !is_taken(&of_length(longest + 1)), "{form}");
        }
    }

    #[test]
    fn it_is_written_as_the_server_reads_it() {
        let expressions = json!([
            {"key": "b", "operator": "NotIn", "values": ["x", "y"]},
            {"key": "c", "operator": "DoesNotExist"},
        ]);
        let both = selector(json!({"matchLabels": {"a": "1"}, "matchExpressions": expressions}));
        assert_eq!(both.to_string(), "a=1,b notin (x,y),!c");
    }
}
