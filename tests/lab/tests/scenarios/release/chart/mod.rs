//! The Helm chart of `host/deploy`.

mod releases;
mod rendering;

use std::path::PathBuf;

use super::checkout;

fn deploy() -> PathBuf {
    checkout().join("host/deploy")
}
