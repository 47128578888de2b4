//! The host's end of the way by which the API server calls a pod. `tunnel.sh` is the machine's.

use std::net::Ipv4Addr;
use std::path::Path;

use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;

use crate::task::Task;

/// Passes each connection to `socket` on to the port of loopback that QEMU forwards into a machine.
pub fn relay(socket: &Path, port: u16) -> Task {
    let listener = UnixListener::bind(socket).expect("a lab with a pod network can boot only one machine");
    Task::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            let (server, _) = listener.accept().await.expect("cannot accept a connection");
            connections.spawn(pass_on(server, port));
            while connections.try_join_next().is_some() {}
        }
    })
}

/// The API server sees any failure as a broken connection.
async fn pass_on(mut server: UnixStream, port: u16) -> std::io::Result<()> {
    let mut machine = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    tokio::io::copy_bidirectional(&mut server, &mut machine).await.map(drop)
}
