//! What a kubeconfig holds. To kubectl a null or empty value is an absent one, which kube's types cannot say.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;

/// A string that is absent if it is null or empty.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Option<String>")]
pub struct Text(Option<String>);

impl From<Option<String>> for Text {
    fn from(text: Option<String>) -> Self {
        Self(text.filter(|text| !text.is_empty()))
    }
}

impl Text {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub fn owned(&self) -> Option<String> {
        self.0.clone()
    }

    pub fn or_empty(&self) -> &str {
        self.get().unwrap_or_default()
    }

    /// Takes a flag's value, and returns whether it had one.
    pub fn replace(&mut self, flag: &Option<String>) -> bool {
        let flag = Self::from(flag.clone());
        let is_given = flag.0.is_some();
        if is_given {
            *self = flag;
        }
        is_given
    }
}

/// A list that may be null, and whose null entries are empty ones.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Option<Vec<Option<T>>>")]
pub struct List<T: Default>(pub Vec<T>);

impl<T: Default> From<Option<Vec<Option<T>>>> for List<T> {
    fn from(entries: Option<Vec<Option<T>>>) -> Self {
        Self(entries.into_iter().flatten().map(Option::unwrap_or_default).collect())
    }
}

/// Where a name occurs twice, the first counts.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Kubeconfig {
    pub current_context: Text,
    pub contexts: List<NamedContext>,
    pub clusters: List<NamedCluster>,
    pub users: List<NamedUser>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedContext {
    pub name: Text,
    pub context: Option<Context>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedCluster {
    pub name: Text,
    pub cluster: Option<Cluster>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedUser {
    pub name: Text,
    pub user: Option<User>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: Text,
    pub user: Text,
    pub namespace: Text,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    pub server: Text,
    pub tls_server_name: Text,
    pub insecure_skip_tls_verify: Option<bool>,
    pub certificate_authority: Text,
    pub certificate_authority_data: Text,
    pub proxy_url: Text,
    pub extensions: List<Extension>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Extension {
    pub name: Text,
    pub extension: Option<serde_json::Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    pub token: Text,
    #[serde(rename = "tokenFile")]
    pub token_file: Text,
    pub username: Text,
    pub password: Text,
    pub client_certificate: Text,
    pub client_certificate_data: Text,
    pub client_key: Text,
    pub client_key_data: Text,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Plugin>,
    #[serde(rename = "as")]
    pub as_user: Text,
    pub as_uid: Text,
    pub as_groups: List<String>,
    pub as_user_extra: Option<HashMap<String, List<String>>>,
    #[serde(skip)]
    pub defined_in: Option<PathBuf>,
}

impl User {
    /// Leaves only whom it impersonates.
    pub fn without_credentials(self) -> Self {
        let Self { as_user, as_uid, as_groups, as_user_extra, .. } = self;
        Self { as_user, as_uid, as_groups, as_user_extra, ..Self::default() }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: Text,
    pub config: Option<HashMap<String, Text>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    pub api_version: Text,
    pub command: Text,
    pub args: List<String>,
    pub env: List<Variable>,
    pub install_hint: Text,
    pub interactive_mode: Text,
    pub provide_cluster_info: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: Text,
    pub value: Text,
}
