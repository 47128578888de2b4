//! What a release promises: its contract with later versions, its manual, and its manners.

mod chart;
mod connection;
mod contract;
mod manual;
mod stuck_output;
mod usage;

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use tokio::net::TcpSocket;

const BASH: &str = "/bin/bash";

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().expect("the checkout exists")
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()))
}

/// What a folder holds, in order of name.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing =
        fs::read_dir(folder).unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()));
    let mut paths: Vec<_> = listing.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths.sort();
    paths
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|own| own == extension)
}

/// A loopback port that refuses connections. It is bound but not listening, so nothing else can take it.
struct ClosedPort(TcpSocket);

impl ClosedPort {
    fn reserve() -> Self {
        let socket = TcpSocket::new_v4().expect("cannot open a socket");
        socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).expect("there is no free port on loopback");
        Self(socket)
    }

    fn address(&self) -> String {
        self.0.local_addr().expect("the socket is bound").to_string()
    }
}
