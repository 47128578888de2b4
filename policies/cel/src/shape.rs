//! Which fields a value has, as far as can be told before there is one.

use crate::spelling::nearest;

/// The records that the variables are made of, with every field that Kubernetes 1.30 to 1.37 gives them.
///
/// Each is `RECORD = FIELD…;`. A field that is no scalar is followed by `:` and a record, `[ELEMENT]` for a
/// list, `{}` or `{Quantity}` for a map, or `Hidden` if the host scrubs it. The text is searched as it is,
/// since a table would have to be built again on every call.
const RECORDS: &str = include_str!("records.txt");

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// Anything, so nothing below it is checked.
    Unknown,
    /// `[]` or `{}`, which can stand in for any list, map or record.
    Empty,
    Scalar,
    Record(&'static str),
    List(Box<Shape>),
    /// Strings under keys of the user's choice. `blank` is the CEL for a value that amounts to none.
    Map {
        blank: &'static str,
    },
    Optional(Box<Shape>),
}

impl Shape {
    fn parse(notation: &'static str) -> Self {
        match notation {
            "" => Self::Scalar,
            "{}" => Self::Map { blank: "''" },
            "{Quantity}" => Self::Map { blank: "'0'" },
            _ if notation.starts_with('[') => Self::parse(notation.trim_matches(['[', ']'])).list(),
            _ => Self::Record(notation),
        }
    }

    pub fn list(self) -> Self {
        Self::List(Box::new(self))
    }

    pub fn optional(self) -> Self {
        match self {
            Self::Optional(_) => self,
            _ => Self::Optional(Box::new(self)),
        }
    }

    /// The shape of a value that has either.
    pub fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Empty, shape) | (shape, Self::Empty) => shape.clone(),
            _ if self == other => self.clone(),
            _ => Self::Unknown,
        }
    }

    /// What indexing it gives, whatever the index.
    pub fn element(&self) -> Self {
        match self {
            Self::List(element) => Self::clone(element),
            Self::Optional(value) => value.element().optional(),
            _ => Self::Unknown,
        }
    }

    /// The shape of a field, or what to write in its place. `owner` is how the rule spells this value.
    pub fn field(&self, owner: &str, name: &str) -> Result<Self, String> {
        match self {
            Self::Unknown | Self::Empty => Ok(Self::Unknown),
            Self::Map { .. } => Ok(Self::Scalar),
            Self::Optional(value) => value.field(owner, name).map(Self::optional),
            Self::Scalar => {
                Err(format!("{owner} has no fields; a key with dots is written like ['example.com/key']"))
            }
            Self::List(_) => {
                Err(format!("{owner} is a list, so it has no field {name}; write {owner}.exists(each, …)"))
            }
            Self::Record(record) => match fields(record).find(|(field, _)| *field == name) {
                Some((_, "Hidden")) => {
                    Err(format!("{owner}.{name} is hidden from policies, since it may hold a secret"))
                }
                Some((_, notation)) => Ok(Self::parse(notation)),
                None => Err(format!("{owner} has no field {name}; {}", advice(record, owner, name))),
            },
        }
    }
}

/// The name and the notation of each field. There are none if `record` is no record.
pub fn fields(record: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let listed =
        RECORDS.split(';').find_map(|entry| entry.trim_start().strip_prefix(record)?.strip_prefix(" ="));
    listed
        .unwrap_or_default()
        .split_ascii_whitespace()
        .map(|field| field.split_once(':').unwrap_or((field, "")))
}

/// Also looks one level down, for those who write `pod.labels`.
fn advice(record: &str, owner: &str, name: &str) -> String {
    let own: Vec<_> = fields(record).map(|(field, _)| field.to_owned()).collect();
    let below = fields(record)
        .flat_map(|(field, inner)| fields(inner).map(move |(below, _)| format!("{field}.{below}")));
    match nearest(name, own.iter().cloned().chain(below)) {
        Some(path) => format!("write {owner}.{path}"),
        None => format!("its fields are {}", own.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_record_that_is_named_is_described() {
        let records = RECORDS.split(';').filter_map(|entry| entry.split_ascii_whitespace().next());
        for (field, notation) in records.flat_map(fields).filter(|(_, notation)| *notation != "Hidden") {
            let shape = Shape::parse(notation);
            if let (Shape::Record(record), _) | (_, Shape::Record(record)) = (shape.element(), shape) {
                assert!(fields(record).next().is_some(), "{field} is a {record}");
            }
        }
    }
}
