//! kubectl's flags for finding a cluster.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bailiff_host::{Cluster, RequestRecord};

use crate::{output, values};

/// The level from which kubectl shows requests.
const SHOWS_REQUESTS: u32 = 6;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file [default: the files in KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: Option<OsString>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the objects that are named, where not the context's
    #[arg(short, long, global = true, value_name = "NAME", value_parser = values::object_name)]
    pub namespace: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate (repeatable)
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// How long one request may take [default: 40s, which 0 also means]
    #[arg(long, global = true, value_name = "DURATION", value_parser = values::duration_or_seconds)]
    request_timeout: Option<Duration>,
    /// From level 6 on, show each request on standard error
    #[arg(short = 'v', long = "v", global = true, value_name = "LEVEL")]
    verbosity: Option<u32>,

    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// An extra attribute of the user to impersonate (repeatable)
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = user_extra, hide_short_help = true)]
    as_user_extra: Vec<(String, String)>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The certificate authority's file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<String>,
    /// The client certificate's file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_certificate: Option<String>,
    /// The client key's file
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    client_key: Option<String>,
    /// The name to check the server's certificate against
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, hide_short_help = true)]
    insecure_skip_tls_verify: bool,
}

pub struct Connected {
    pub cluster: Cluster,
    /// From the flag, the context or the pod. It is never blank.
    pub namespace: String,
}

impl Connection {
    pub async fn connect(&self) -> Result<Connected> {
        let mut cluster = Cluster::connect(&self.for_library())?;
        if let Some(timeout) = values::limit(self.request_timeout) {
            cluster = cluster.request_timeout(timeout);
        }
        if self.verbosity.is_some_and(|level| level >= SHOWS_REQUESTS) {
            cluster = cluster.log_requests(show_request);
        }
        Ok(Connected { namespace: cluster.namespace().to_owned(), cluster })
    }

    fn for_library(&self) -> bailiff_host::Connection {
        let mut connection = bailiff_host::Connection::default();
        connection.kubeconfig = self.kubeconfig.as_ref().map(PathBuf::from);
        connection.context = self.context.clone();
        connection.cluster = self.cluster.clone();
        connection.user = self.user.clone();
        connection.namespace = self.namespace.clone();
        connection.server = self.server.clone();
        connection.certificate_authority = self.certificate_authority.as_ref().map(PathBuf::from);
        connection.tls_server_name = self.tls_server_name.clone();
        connection.insecure_skip_tls_verify = self.insecure_skip_tls_verify;
        connection.token = self.token.clone();
        connection.client_certificate = self.client_certificate.as_ref().map(PathBuf::from);
        connection.client_key = self.client_key.as_ref().map(PathBuf::from);
        connection.as_user = self.as_user.clone();
        connection.as_uid = self.as_uid.clone();
        connection.as_groups = self.as_group.clone();
        connection.as_user_extra = self.as_user_extra.clone();
        connection
    }
}

fn user_extra(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("expected KEY=VALUE"),
    }
}

fn show_request(request: &RequestRecord) {
    let status = request.status.map_or_else(|| "no answer".to_owned(), |status| status.to_string());
    let line = format!("{} {} {status} in {} ms", request.method, request.url, request.elapsed.as_millis());
    // A log that nobody reads is no reason to stop a job.
    let _ = writeln!(std::io::stderr(), "{}", output::inert(&line));
}
