//! Which cluster, user and namespace a connection, the kubeconfig and the pod come to, by client-go's rules.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Connection;
use super::kubeconfig::{Cluster, Context, Kubeconfig, List, Text, User};
use super::pod::Pod;
use crate::Error;

pub struct Choice {
    /// It has a server.
    pub cluster: Cluster,
    pub user: User,
    /// What the kubeconfig calls the user.
    pub user_name: Option<String>,
    pub namespace: String,
}

impl Connection {
    pub(super) fn choose(&self, kubeconfig: &Kubeconfig, pod: Option<&Pod>) -> Result<Choice, Error> {
        let mut context = self.chosen_context(kubeconfig)?;
        let is_cluster_flagged = context.cluster.replace(&self.cluster);
        let is_user_flagged = context.user.replace(&self.user);
        context.namespace.replace(&self.namespace);

        // A name that leads nowhere must never come to some other cluster, or to the anonymous user.
        let clusters = kubeconfig.clusters.0.iter().map(|named| (&named.name, &named.cluster));
        let mut cluster = match look_up("cluster", &context.cluster, clusters) {
            Err(_) if !is_cluster_flagged && is_given(&self.server) => Cluster::default(),
            found => found?,
        };
        self.override_cluster(&mut cluster);
        let pod_in_use = match (cluster.server.get(), pod) {
            (Some(_), _) => None,
            (None, Some(pod)) => Some(pod),
            (None, None) => return Err(no_server(kubeconfig, &context)),
        };
        let has_tls = cluster.server.or_empty().to_lowercase().starts_with("https://");

        let needs_no_user = !has_tls || is_given(&self.token) || is_given(&as_text(&self.client_certificate));
        let users = kubeconfig.users.0.iter().map(|named| (&named.name, &named.user));
        let mut user = match look_up("user", &context.user, users) {
            Err(_) if !is_user_flagged && needs_no_user => User::default(),
            found => found?,
        };
        let mut user_name = context.user.owned();
        if let Some(pod) = pod_in_use {
            cluster = pod.cluster.clone();
            self.override_cluster(&mut cluster);
            user = User { token_file: pod.token_file.clone(), ..user.without_credentials() };
            user_name = None;
        }
        self.override_user(&mut user)?;
        // kubectl sends no credentials in the clear.
        if !has_tls && pod_in_use.is_none() {
            user = user.without_credentials();
        }
        Ok(Choice { cluster, user, user_name, namespace: namespace(&context, pod)? })
    }

    fn chosen_context(&self, kubeconfig: &Kubeconfig) -> Result<Context, Error> {
        let mut name = kubeconfig.current_context.clone();
        name.replace(&self.context);
        let contexts = kubeconfig.contexts.0.iter().map(|named| (&named.name, &named.context));
        look_up("context", &name, contexts)
            .map_err(|_| no_context(kubeconfig, &format!("no context {:?}", name.or_empty())))
    }

    fn override_cluster(&self, cluster: &mut Cluster) {
        // The kubeconfig's name is that of the kubeconfig's server.
        if cluster.server.replace(&self.server) {
            cluster.tls_server_name = Text::default();
        }
        cluster.tls_server_name.replace(&self.tls_server_name);
        let authority = as_text(&self.certificate_authority);
        if self.insecure_skip_tls_verify || is_given(&authority) {
            cluster.insecure_skip_tls_verify = Some(self.insecure_skip_tls_verify);
            cluster.certificate_authority = authority.into();
            cluster.certificate_authority_data = Text::default();
        }
    }

    fn override_user(&self, user: &mut User) -> Result<(), Error> {
        if user.token.replace(&self.token) {
            user.token_file = Text::default();
        }
        if user.client_certificate.replace(&as_text(&self.client_certificate)) {
            user.client_certificate_data = Text::default();
        }
        if user.client_key.replace(&as_text(&self.client_key)) {
            user.client_key_data = Text::default();
        }
        user.as_user.replace(&self.as_user);
        user.as_uid.replace(&self.as_uid);
        if !self.as_groups.is_empty() {
            user.as_groups = List(self.as_groups.clone());
        }
        let mut flagged: HashMap<String, List<String>> = HashMap::new();
        for (key, value) in &self.as_user_extra {
            flagged.entry(key.clone()).or_default().0.push(value.clone());
        }
        let extra = user.as_user_extra.get_or_insert_default();
        extra.extend(flagged);

        let has_attributes = !extra.is_empty() || !user.as_groups.0.is_empty() || user.as_uid.get().is_some();
        if has_attributes && user.as_user.get().is_none() {
            let message = "--as-group, --as-uid and --as-user-extra, and their like in a kubeconfig, need a user \
                           to impersonate; add --as";
            return Err(Error::Invalid(message.to_owned()));
        }
        Ok(())
    }
}

fn is_given(flag: &Option<String>) -> bool {
    flag.as_ref().is_some_and(|value| !value.is_empty())
}

/// A path as a kubeconfig would hold it.
fn as_text(path: &Option<PathBuf>) -> Option<String> {
    path.as_ref().map(|path| path.to_string_lossy().into_owned())
}

/// The first entry of that name. Where none is named, none need exist.
fn look_up<'a, T: Clone + Default + 'a>(
    what: &str,
    name: &Text,
    entries: impl Iterator<Item = (&'a Text, &'a Option<T>)> + Clone,
) -> Result<T, Error> {
    match (entries.clone().find(|(own, _)| own.get() == name.get()), name.get()) {
        (Some((_, entry)), _) => Ok(entry.clone().unwrap_or_default()),
        (None, None) => Ok(T::default()),
        (None, Some(name)) => {
            let known: Vec<_> = entries.filter_map(|(own, _)| own.get()).collect();
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Err(Error::Kubeconfig(format!("the kubeconfig has no {what} {name:?}; it has: {known}")))
        }
    }
}

/// As with kubectl, a pod's own namespace counts even where the cluster comes from a kubeconfig.
fn namespace(context: &Context, pod: Option<&Pod>) -> Result<String, Error> {
    let name = context.namespace.get().or(pod.and_then(|pod| pod.namespace.get())).unwrap_or("default");
    // The server would read these as part of a path.
    if matches!(name.trim(), "" | "." | "..") || name.contains(['/', '%']) {
        let remedy = "pass another with -n, or correct the context";
        return Err(Error::Kubeconfig(format!("{name:?} cannot be the name of a namespace; {remedy}")));
    }
    Ok(name.to_owned())
}

fn no_server(kubeconfig: &Kubeconfig, context: &Context) -> Error {
    Error::Kubeconfig(match context.cluster.get() {
        Some(name) => format!("the kubeconfig's cluster {name:?} has no server; pass --server"),
        None if kubeconfig.current_context.get().is_some() => {
            "the context names no cluster; pass --cluster or --server".to_owned()
        }
        None => return no_context(kubeconfig, "no current context"),
    })
}

fn no_context(kubeconfig: &Kubeconfig, lack: &str) -> Error {
    let known: Vec<_> = kubeconfig.contexts.0.iter().filter_map(|named| named.name.get()).collect();
    Error::Kubeconfig(if known.is_empty() {
        "found no kubeconfig with a context; pass --kubeconfig FILE or --server, or set KUBECONFIG".to_owned()
    } else {
        format!("the kubeconfig has {lack}; pass --context with one of: {}", known.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "
current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: ''}}]
clusters:
- {name: k, cluster: {server: 'https://k', tls-server-name: k.example, insecure-skip-tls-verify: true}}
users: [{name: u, user: {token: t}}]
";

    fn choose(connection: &Connection, kubeconfig: &str, pod: Option<&Pod>) -> Result<Choice, Error> {
        connection.choose(&serde_saphyr::from_str(kubeconfig).unwrap(), pod)
    }

    fn to_server(server: &str) -> Connection {
        Connection { server: Some(server.to_owned()), ..Connection::default() }
    }

    fn pod(namespace_file: &str) -> Pod {
        let account = tempfile::tempdir().unwrap();
        std::fs::write(account.path().join("token"), "t").unwrap();
        std::fs::write(account.path().join("namespace"), namespace_file).unwrap();
        let variable = |name: &str| match name {
            "KUBERNETES_SERVICE_HOST" => Some("fd00::1".to_owned()),
            "KUBERNETES_SERVICE_PORT" => Some("443".to_owned()),
            _ => Some(String::new()),
        };
        Pod::from_parts(account.path(), variable).unwrap()
    }

    #[test]
    fn the_namespace_is_never_blank() {
        let namespace = |kubeconfig: &str, pod: Option<&Pod>| {
            choose(&Connection::default(), kubeconfig, pod).unwrap().namespace
        };
        assert_eq!(namespace(PLAIN, None), "default");
        assert_eq!(namespace("{}", Some(&pod(" \n"))), "default");
        assert_eq!(namespace("{}", Some(&pod("team\n"))), "team");
        assert_eq!(namespace(PLAIN, Some(&pod("team"))), "team");
        assert_eq!(namespace(&PLAIN.replace("''", "default"), Some(&pod("team"))), "default");
        for bad in ["' '", "'..'"] {
            assert!(choose(&Connection::default(), &PLAIN.replace("''", bad), None).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_pod_stands_in_only_where_no_cluster_is_named() {
        let pod = pod("team");
        let only_namespace = "{current-context: c, contexts: [{name: c, context: {namespace: other}}]}";
        let choice = choose(&Connection::default(), only_namespace, Some(&pod)).unwrap();
        assert_eq!(choice.cluster.server.get(), Some("https://[fd00::1]:443"));
        assert_eq!(choice.user.token_file.get(), pod.token_file.get());
        assert_eq!(choice.namespace, "other");

        assert_eq!(
            choose(&Connection::default(), PLAIN, Some(&pod)).unwrap().cluster.server.get(),
            Some("https://k")
        );
        let gone = || Some("gone".to_owned());
        for connection in [
            Connection { context: gone(), ..Connection::default() },
            Connection { cluster: gone(), ..Connection::default() },
            Connection { user: gone(), ..Connection::default() },
        ] {
            assert!(choose(&connection, "{}", Some(&pod)).is_err(), "{connection:?}");
        }
        assert!(
            choose(&Connection::default(), &PLAIN.replace("cluster: k,", "cluster: gone,"), Some(&pod))
                .is_err()
        );
    }

    #[test]
    fn a_flag_also_clears_what_went_with_the_value_that_it_replaces() {
        let connection = Connection { certificate_authority: Some("ca".into()), ..to_server("https://b") };
        let cluster = choose(&connection, PLAIN, None).unwrap().cluster;
        assert_eq!((cluster.tls_server_name.get(), cluster.insecure_skip_tls_verify), (None, Some(false)));
    }

    #[test]
    fn credentials_go_only_to_a_server_with_tls() {
        for (server, expected) in [("https://b", Some("t")), ("http://b", None), ("b:8001", None)] {
            assert_eq!(
                choose(&to_server(server), PLAIN, None).unwrap().user.token.get(),
                expected,
                "{server}"
            );
        }
    }
}
