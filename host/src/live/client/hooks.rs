//! What only the program around the library knows: where tokens are kept, and who wants to see requests.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

/// Where the tokens of an `auth-provider: oidc` login are kept between runs, such as a kubeconfig file.
///
/// Its methods may block.
pub trait TokenStore: Send + Sync {
    /// The latest tokens, which another program may have renewed. It is called before each refresh, and should
    /// fail if [`Self::save`] would, so that a refresh token that works only once is not spent.
    fn load(&self) -> io::Result<OidcTokens>;

    /// Keeps the tokens that a refresh gave.
    fn save(&self, tokens: &OidcTokens) -> io::Result<()>;
}

/// The tokens of an OpenID Connect login. One that is absent is empty.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct OidcTokens {
    /// What the API server is shown.
    pub id_token: String,
    /// What the identity provider takes in exchange for new tokens.
    pub refresh_token: String,
}

impl fmt::Debug for OidcTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OidcTokens").finish_non_exhaustive()
    }
}

/// One request to the API server. It holds no credentials.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RequestRecord {
    /// The HTTP method.
    pub method: String,
    /// The whole URL, with its query.
    pub url: String,
    /// The HTTP status, or none if no answer came.
    pub status: Option<u16>,
    /// How long it took until the answer began, or the request failed or was given up.
    pub elapsed: Duration,
}

pub type RequestLog = Arc<dyn Fn(&RequestRecord) + Send + Sync>;

#[derive(Default)]
pub struct Hooks {
    pub token_store: Mutex<Option<Arc<dyn TokenStore>>>,
    pub request_log: Mutex<Option<RequestLog>>,
}
