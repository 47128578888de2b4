//! Writes renewed OpenID Connect tokens back to the kubeconfig, where kubectl will look for them.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use tempfile::NamedTempFile;

use super::files;
use crate::live::{OidcTokens, TokenStore};

/// kubectl holds the lock only while it writes.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK_POLL: Duration = Duration::from_millis(20);

pub struct TokensInKubeconfig {
    /// The one that defines the user.
    pub file: PathBuf,
    pub user: String,
}

impl TokenStore for TokensInKubeconfig {
    fn load(&self) -> io::Result<OidcTokens> {
        self.locked(|documents| {
            File::options().write(true).open(&self.file)?;
            let settings = self.settings_in(documents)?;
            let token = |key: &str| settings.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
            Ok(OidcTokens { id_token: token("id-token"), refresh_token: token("refresh-token") })
        })
    }

    fn save(&self, tokens: &OidcTokens) -> io::Result<()> {
        self.locked(|documents| {
            let settings = self.settings_in(documents)?;
            settings.insert("id-token".to_owned(), tokens.id_token.as_str().into());
            settings.insert("refresh-token".to_owned(), tokens.refresh_token.as_str().into());
            let text = serde_saphyr::to_string_multiple(&*documents).map_err(io::Error::other)?;
            overwrite(&self.file.canonicalize()?, &text)
        })
    }
}

impl TokensInKubeconfig {
    /// Hands `work` the file's documents, which no kubectl changes meanwhile.
    fn locked<T>(&self, work: impl FnOnce(&mut [Value]) -> io::Result<T>) -> io::Result<T> {
        let done = Lock::take(&self.file).and_then(|_lock| {
            let text = with_overflows_quoted(&files::read(&self.file)?);
            let mut documents = files::parse::<Value>(&self.file, &text)
                .map_err(|_| io::Error::other("it is no longer valid YAML"))?;
            work(&mut documents)
        });
        done.map_err(|error| io::Error::other(format!("cannot update {}: {error}", self.file.display())))
    }

    fn settings_in<'a>(&self, documents: &'a mut [Value]) -> io::Result<&'a mut Map<String, Value>> {
        documents
            .iter_mut()
            .filter_map(|document| document.get_mut("users")?.as_array_mut())
            .flatten()
            .find(|named| named["name"].as_str().unwrap_or_default() == self.user)
            .and_then(|named| named.pointer_mut("/user/auth-provider/config")?.as_object_mut())
            .ok_or_else(|| io::Error::other(format!("it has no user {:?} with an auth-provider", self.user)))
    }
}

/// To kubectl a number that overflows is text, so it writes a commit hash such as `7e41234` without quotes.
/// `serde_saphyr` would lose its spelling.
fn with_overflows_quoted(text: &str) -> String {
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let Event::Scalar(scalar, ScalarStyle::Plain, ..) = event
            && scalar.parse::<f64>().is_ok_and(f64::is_infinite)
            && let Some(place) = span.byte_range()
        {
            quoted.extend([&text[copied..place.start], "'", &*scalar, "'"]);
            copied = place.end;
        }
    }
    quoted + &text[copied..]
}

/// kubectl's lock: a file beside the kubeconfig, which exists for as long as the lock is held.
struct Lock(PathBuf);

impl Lock {
    fn take(kubeconfig: &Path) -> io::Result<Self> {
        let (path, since) = (kubeconfig.with_added_extension("lock"), Instant::now());
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                Err(_) if since.elapsed() < LOCK_PATIENCE => std::thread::sleep(LOCK_POLL),
                Err(_) => {
                    let why = format!("it is locked; remove {} if no program is writing it", path.display());
                    return Err(io::Error::other(why));
                }
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A file that cannot be replaced, such as one that is mounted into a container, is written in place.
fn overwrite(file: &Path, text: &str) -> io::Result<()> {
    match replace(file, text) {
        Err(error) if matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::PermissionDenied) => {
            fs::write(file, text)
        }
        replaced => replaced,
    }
}

/// No reader sees half a file, and its owner and mode stay.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let old = fs::metadata(file)?;
    let mut new = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    new.as_file().set_permissions(old.permissions())?;
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(file)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_tokens_change() {
        let folder = tempfile::tempdir().unwrap();
        let store = TokensInKubeconfig { file: folder.path().join("config"), user: "zoë".to_owned() };
        let text = "\
users: [{name: zoë, user: {auth-provider: {config: {refresh-token: old, client-id: 7e41234}}}}]
current-context: 1e999
preferences: {colors: true, count: 2, text: '2'}
";
        fs::write(&store.file, text).unwrap();
        assert_eq!(store.load().unwrap().refresh_token, "old");

        store.save(&OidcTokens { id_token: "id".to_owned(), refresh_token: "new".to_owned() }).unwrap();

        let config = json!({"id-token": "id", "refresh-token": "new", "client-id": "7e41234"});
        let expected = json!({
            "users": [{"name": "zoë", "user": {"auth-provider": {"config": config}}}],
            "current-context": "1e999",
            "preferences": {"colors": true, "count": 2, "text": "2"},
        });
        assert_eq!(store.locked(|documents| Ok(documents.to_vec())).unwrap(), [expected]);
    }
}
