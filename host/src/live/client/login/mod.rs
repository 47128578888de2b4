//! Who requests are sent as: which of a user's logins counts, and when it is renewed.

mod oidc;
mod plugin;
mod stored;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig};
use oidc::Oidc;
use tokio::sync::Mutex;

use super::authorization::bearer;
use super::hooks::Hooks;
use super::tls::ClientCertificate;
use super::transport::{Connector, Transport};
use crate::live::api::{LoginError, lock};
use crate::live::task::joined;

/// A failed renewal is the answer for this long, or each request that waited for it would try one of its own.
const FAILURE_HOLDS: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    certificate: Option<ClientCertificate>,
    /// When to fetch it again, unless it is refused sooner.
    expiry: Timestamp,
}

/// A credential, and connections that present its certificate.
pub struct Session {
    pub credential: Credential,
    pub transport: Transport,
}

enum Source {
    Stored(Arc<AuthInfo>),
    Plugin(Arc<ExecConfig>),
    /// A stored client certificate is presented too.
    Oidc(Arc<AuthInfo>, Arc<Oidc>),
}

impl Source {
    /// As in client-go, a token or a password comes before a provider, and a certificate too before a plugin.
    fn of(user: &AuthInfo) -> Self {
        let stored = Arc::new(user.clone());
        match (&user.auth_provider, &user.exec) {
            _ if stored::has_authorization(user) => Self::Stored(stored),
            (Some(provider), _) if provider.name == oidc::NAME => {
                Self::Oidc(stored, Arc::new(Oidc::new(provider.config.clone())))
            }
            (None, Some(plugin)) if !stored::has_certificate(user) => Self::Plugin(Arc::new(plugin.clone())),
            _ => Self::Stored(stored),
        }
    }
}

/// Whether the login is by a provider that kubectl has dropped and kube still has, such as `gcp`.
pub fn is_left_to_kube(user: &AuthInfo) -> bool {
    !stored::has_authorization(user)
        && user.auth_provider.as_ref().is_some_and(|provider| provider.name != oidc::NAME)
}

pub struct Login {
    source: Source,
    connector: Connector,
    hooks: Arc<Hooks>,
    /// Locked during a renewal, so that requests share one.
    state: Mutex<State>,
}

struct State {
    session: Arc<Session>,
    failure: Option<(Instant, String)>,
    renewal: plugin::Renewal,
}

impl Login {
    /// Runs a plugin at once and with no time limit, since it may be waiting for someone to sign in.
    pub fn begin(user: &AuthInfo, connector: Connector, hooks: Arc<Hooks>) -> Result<Self, String> {
        let source = Source::of(user);
        let credential = match &source {
            Source::Stored(user) => stored::read(user)?,
            Source::Plugin(plugin) => plugin::run(plugin).map_err(|failure| failure.with_advice(plugin))?,
            // Its token may take a request to get, and so waits for the first.
            Source::Oidc(user, _) => Credential { expiry: Timestamp::MIN, ..stored::read(user)? },
        };
        let transport = connector.open(credential.certificate.as_ref());
        let session = Arc::new(Session { credential, transport });
        let state = State { session, failure: None, renewal: plugin::Renewal::default() };
        Ok(Self { source, connector, hooks, state: Mutex::new(state) })
    }

    /// What to send a request with.
    pub async fn session(&self) -> Result<Arc<Session>, LoginError> {
        let mut state = self.state.lock().await;
        if state.session.credential.expiry <= Timestamp::now() {
            self.renew(&mut state).await.map_err(LoginError)?;
        }
        Ok(state.session.clone())
    }

    /// What to try in place of a session that was refused, unless there is nothing new to try.
    pub async fn replace(&self, refused: &Arc<Session>) -> Result<Option<Arc<Session>>, LoginError> {
        let mut state = self.state.lock().await;
        if Arc::ptr_eq(&state.session, refused) {
            self.renew(&mut state).await.map_err(LoginError)?;
        }
        let (old, new) = (&refused.credential, &state.session.credential);
        // A plugin may have made the same token good again.
        let is_worth_trying = matches!(self.source, Source::Plugin(_))
            || old.authorization != new.authorization
            || old.certificate != new.certificate;
        Ok(is_worth_trying.then(|| state.session.clone()))
    }

    async fn renew(&self, state: &mut State) -> Result<(), String> {
        if let Some((when, why)) = &state.failure
            && when.elapsed() < FAILURE_HOLDS
        {
            return Err(why.clone());
        }
        let last = state.session.clone();
        let fetched = self.fetch(&last.credential, &mut state.renewal).await;
        let credential = fetched.inspect_err(|why| state.failure = Some((Instant::now(), why.clone())))?;
        let transport = if credential.certificate == last.credential.certificate {
            last.transport.clone()
        } else {
            self.connector.open(credential.certificate.as_ref())
        };
        state.session = Arc::new(Session { credential, transport });
        Ok(())
    }

    async fn fetch(&self, last: &Credential, renewal: &mut plugin::Renewal) -> Result<Credential, String> {
        match &self.source {
            Source::Stored(user) => Ok(stored::read_again(user, last)),
            Source::Plugin(plugin) => {
                renewal.run(plugin).await.map_err(|failure| format!("the credential plugin {failure}"))
            }
            Source::Oidc(user, oidc) => {
                let store = lock(&self.hooks.token_store).clone();
                // A task of its own, so that new tokens are kept even if the request is given up.
                let (token, expiry) = joined(tokio::spawn(oidc.clone().id_token(store))).await?;
                let stored = stored::read_again(user, last);
                let (authorization, expiry) = (Some(bearer(&token)?), expiry.min(stored.expiry));
                Ok(Credential { authorization, expiry, ..stored })
            }
        }
    }
}

/// To client-go, an empty string is an absent one.
fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}
