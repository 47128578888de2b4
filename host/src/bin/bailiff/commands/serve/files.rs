//! Notices when files change.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// Looking is one `stat` for each file. Unlike a file system's notifications it follows any swap of symlinks.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Where a path leads, and the size and time of what is there. None if nothing is.
type Stamp = Option<(PathBuf, u64, SystemTime)>;

/// Some files as they were at one moment.
#[derive(Default, PartialEq)]
pub struct Files(Vec<(PathBuf, Stamp)>);

impl Files {
    /// Look before reading, so that a change in between is not missed.
    pub fn look(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |path: &PathBuf| {
            let found = path.metadata().ok()?;
            Some((path.canonicalize().ok()?, found.len(), found.modified().ok()?))
        };
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    fn again(&self) -> Self {
        Self::look(self.0.iter().map(|(path, _)| path.clone()))
    }

    /// Waits until they have changed and are still again: half a file may well be a valid one.
    pub async fn changed(&self) {
        let mut last = self.again();
        loop {
            tokio::time::sleep(LOOK_INTERVAL).await;
            let now = self.again();
            if now != *self && now == last {
                return;
            }
            last = now;
        }
    }
}
