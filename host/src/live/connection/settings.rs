//! Puts a choice of cluster and user in kube's terms.

use std::collections::HashMap;
use std::path::PathBuf;

use kube::Config;
use kube::config::{AuthInfo, AuthProviderConfig, ExecAuthCluster, ExecConfig, ExecInteractiveMode};

use super::choice::Choice;
use super::kubeconfig::{AuthProvider, Cluster, Plugin, User, Variable};
use crate::live::client::{certificates_in, environment_proxy, parse_address, pem_of};

/// The extension of a cluster that is meant for its credential plugin.
const PLUGIN_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub fn for_kube(Choice { cluster, user, namespace, .. }: &Choice) -> Result<Config, String> {
    let mut config = Config::new(parse_address("server", cluster.server.or_empty())?);
    config.default_namespace.clone_from(namespace);
    config.tls_server_name = cluster.tls_server_name.owned();
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();

    // NO_PROXY does not apply to the kubeconfig's own proxy.
    config.proxy_url = match cluster.proxy_url.get() {
        Some(proxy) => Some(parse_address("proxy", proxy)?),
        None => environment_proxy(&config.cluster_url)?,
    };

    let authority = authority(cluster)?;
    if let Some(pem) = &authority {
        let certificates: Vec<_> = certificates_in(pem).iter().map(|der| der.to_vec()).collect();
        if certificates.is_empty() {
            return Err("the certificate authority holds no certificate in PEM form".to_owned());
        }
        config.root_cert = Some(certificates);
        // The client reads it again, which a pipe would not allow.
        let file = cluster.certificate_authority.get().map(PathBuf::from).filter(|file| file.is_file());
        config.root_cert_file = file.filter(|_| cluster.certificate_authority_data.get().is_none());
    }

    config.auth_info = login(user);
    config.auth_info.exec = user.exec.as_ref().map(|exec| plugin(exec, cluster, authority)).transpose()?;
    Ok(config)
}

/// Its PEM. An empty file leaves it to the system's authorities, as it does for kubectl.
fn authority(cluster: &Cluster) -> Result<Option<Vec<u8>>, String> {
    let (data, file) = (cluster.certificate_authority_data.get(), cluster.certificate_authority.get());
    Ok(pem_of("certificate-authority", data, file)?.filter(|pem| !pem.is_empty()))
}

fn login(user: &User) -> AuthInfo {
    let extra = user.as_user_extra.iter().flatten().map(|(key, values)| (key.clone(), values.0.clone()));
    AuthInfo {
        token: user.token.owned().map(Into::into),
        token_file: user.token_file.owned(),
        username: user.username.owned(),
        password: user.password.owned().map(Into::into),
        client_certificate: user.client_certificate.owned(),
        client_certificate_data: user.client_certificate_data.owned(),
        client_key: user.client_key.owned(),
        client_key_data: user.client_key_data.owned().map(Into::into),
        auth_provider: user.auth_provider.as_ref().map(provider),
        impersonate: user.as_user.owned(),
        impersonate_uid: user.as_uid.owned(),
        impersonate_groups: Some(user.as_groups.0.clone()),
        impersonate_user_extra: Some(extra.collect()),
        ..AuthInfo::default()
    }
}

fn provider(provider: &AuthProvider) -> AuthProviderConfig {
    let settings = provider.config.iter().flatten();
    AuthProviderConfig {
        name: provider.name.or_empty().to_owned(),
        config: settings.filter_map(|(key, value)| Some((key.clone(), value.owned()?))).collect(),
        other: Default::default(),
    }
}

fn plugin(plugin: &Plugin, cluster: &Cluster, authority: Option<Vec<u8>>) -> Result<ExecConfig, String> {
    let interactive_mode = match plugin.interactive_mode.get() {
        Some("Never") => ExecInteractiveMode::Never,
        Some("IfAvailable") | None => ExecInteractiveMode::IfAvailable,
        Some("Always") => ExecInteractiveMode::Always,
        Some(other) => {
            return Err(format!(
                "the kubeconfig's interactiveMode {other:?} is not Never, IfAvailable or Always"
            ));
        }
    };
    let variable = |Variable { name, value }: &Variable| {
        HashMap::from(
            [("name", name), ("value", value)]
                .map(|(key, text)| (key.to_owned(), text.or_empty().to_owned())),
        )
    };
    let extension = cluster.extensions.0.iter().find(|named| named.name.get() == Some(PLUGIN_EXTENSION));
    let cluster_info = ExecAuthCluster {
        server: cluster.server.owned(),
        insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
        certificate_authority_data: authority,
        proxy_url: cluster.proxy_url.owned(),
        tls_server_name: cluster.tls_server_name.owned(),
        config: extension.and_then(|named| named.extension.clone()),
    };
    Ok(ExecConfig {
        api_version: plugin.api_version.owned(),
        command: Some(plugin.command.owned().ok_or("the kubeconfig's credential plugin has no command")?),
        args: Some(plugin.args.0.clone()),
        env: Some(plugin.env.0.iter().map(variable).collect()),
        install_hint: plugin.install_hint.owned(),
        interactive_mode: Some(interactive_mode),
        provide_cluster_info: plugin.provide_cluster_info.unwrap_or_default(),
        cluster: Some(cluster_info),
        ..ExecConfig::default()
    })
}
