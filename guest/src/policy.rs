//! What every policy has: a name, settings and needs.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use crate::{Kind, Lookups, Needs, Request, Scope, SettingsError};

pub(crate) const IDLE_NODES: &str = "idle-nodes";

/// A policy. The implementing type is its settings, read from the configuration on each call.
///
/// A key that the type does not know is an error. A policy without settings is `struct Mine {}`.
pub trait Policy: DeserializeOwned {
    /// The name in reasons and errors.
    const NAME: &str;

    /// The settings, explained for `bailiff policy inspect`.
    const SETTINGS_HELP: &str = "";

    /// Checks what the types cannot. The host calls it at load, before any write.
    fn validate(&self) -> Result<(), SettingsError> {
        Ok(())
    }

    /// What the policy needs to see beyond each pod, its node and its budgets.
    fn needs(&self, _request: &Request) -> Needs {
        Needs::default()
    }

    /// Reads and validates settings as the host would have it done. Override [`Self::validate`], not this.
    fn from_settings(json: &str) -> Result<Self, SettingsError> {
        let mut unknown = None;
        let mut note_unknown = |path: serde_ignored::Path<'_>| {
            unknown.get_or_insert_with(|| keys(&path));
        };
        let mut json = serde_json::Deserializer::from_str(json);
        let reader = serde_ignored::Deserializer::new(&mut json, &mut note_unknown);
        let policy: Self = serde_path_to_error::deserialize(reader).map_err(SettingsError::from_serde)?;
        match unknown {
            Some(path) => Err(SettingsError::at(path, "unknown key")),
            None => policy.validate().map(|()| policy),
        }
    }
}

fn keys(path: &serde_ignored::Path<'_>) -> Vec<String> {
    use serde_ignored::Path;
    match path {
        Path::Root => Vec::new(),
        Path::Seq { parent, index } => [keys(parent), vec![index.to_string()]].concat(),
        Path::Map { parent, key } => [keys(parent), vec![key.clone()]].concat(),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            keys(parent)
        }
    }
}

impl SettingsError {
    /// A mistake at the given keys and list indexes, such as `["rules", "0", "wave"]`.
    pub fn at(path: impl IntoIterator<Item = impl ToString>, message: impl Into<String>) -> Self {
        Self { path: path.into_iter().map(|key| key.to_string()).collect(), message: message.into() }
    }

    fn from_serde(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        // The position is in the JSON that the host made, which the user has never seen.
        let cause = error.inner();
        let position = format!(" at line {} column {}", cause.line(), cause.column());
        Self::at(path, cause.to_string().trim_end_matches(&position))
    }
}

impl Needs {
    /// Also groups pods by the value of this label; see [`Candidate::label_peers`](crate::Candidate::label_peers).
    #[must_use]
    pub fn peers_by_label(mut self, key: impl Into<String>) -> Self {
        self.peer_labels.push(key.into());
        self
    }

    /// Also lists another kind; see [`Batch::listing`](crate::Batch::listing). It needs `--allow read=KIND`.
    #[must_use]
    pub fn kind(mut self, api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        self.kinds.push(Kind { api_version: api_version.into(), kind: kind.into() });
        self
    }

    /// Also looks up what [`Scope::covers`] needs, and warns of a scope that is wider than it looks.
    #[must_use]
    pub fn scope(mut self, scope: &Scope) -> Self {
        self.lookups |= scope.lookups();
        if scope.lists_no_namespace() {
            let message = "a match has an empty list of namespaces, so it covers every namespace";
            return self.warning("empty-match", message);
        }
        self
    }

    /// Has `serve` show [`Selection`](crate::Selection) all its nodes, and read what the policy asks for. Only a job
    /// that [is on request](Request::is_on_request) has any use for it.
    #[must_use]
    pub fn idle_nodes(mut self) -> Self {
        self.other.push(IDLE_NODES.to_owned());
        self
    }

    /// Has the user told something as the job starts, such as that a grant is missing.
    #[must_use]
    pub fn warning(mut self, code: &str, message: &str) -> Self {
        self.other.push(format!("warning:{code}:{message}"));
        self
    }
}

impl From<Lookups> for Needs {
    fn from(lookups: Lookups) -> Self {
        Self { lookups, peer_labels: Vec::new(), kinds: Vec::new(), other: Vec::new() }
    }
}

impl Default for Needs {
    fn default() -> Self {
        Lookups::empty().into()
    }
}

/// Keeps a line for the policy's author. In a native test it goes to standard error.
pub fn log(message: &str) {
    #[cfg(target_arch = "wasm32")]
    crate::bindings::policy::bailiff::policy::log::log(message);
    #[cfg(not(target_arch = "wasm32"))]
    eprintln!("{message}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, serde::Deserialize)]
    struct Rules {
        rules: Vec<Rule>,
    }

    #[derive(Debug, serde::Deserialize)]
    struct Rule {
        wave: i32,
    }

    impl Policy for Rules {
        const NAME: &str = "rules";

        fn validate(&self) -> Result<(), SettingsError> {
            if self.rules.iter().any(|rule| rule.wave < 0) {
                Err(SettingsError::at(["rules"], "negative"))
            } else {
                Ok(())
            }
        }
    }

    #[test]
    fn each_kind_of_mistake_has_its_path() {
        let mistake = |json| Rules::from_settings(json).unwrap_err();
        assert_eq!(
            mistake(r#"{"rules":[{"wave":1,"wav":2}]}"#),
            SettingsError::at(["rules", "0", "wav"], "unknown key")
        );
        assert_eq!(
            mistake(r#"{"rules":[{"wave":"1"}]}"#),
            SettingsError::at(["rules", "0", "wave"], r#"invalid type: string "1", expected i32"#)
        );
        assert_eq!(mistake(r#"{"rules":[{"wave":-1}]}"#), SettingsError::at(["rules"], "negative"));
    }
}
