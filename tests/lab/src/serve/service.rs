//! Stands in for a Service, which the lab has no network for.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::task::Task;

/// Hands each connection to the next replica in turn that accepts it.
#[must_use = "the Service stops when this is dropped"]
pub struct Service {
    pub(super) address: SocketAddr,
    _listener: Task,
}

impl Service {
    pub(super) async fn start(replicas: Vec<SocketAddr>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("cannot listen on loopback");
        let address = listener.local_addr().expect("a listener has an address");
        Self { address, _listener: Task::spawn(listen(listener, replicas)) }
    }
}

async fn listen(listener: TcpListener, mut replicas: Vec<SocketAddr>) {
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.expect("cannot accept a connection");
        connections.spawn(relay(client, replicas.clone()));
        replicas.rotate_left(1);
        while connections.try_join_next().is_some() {}
    }
}

/// The client sees any failure as a broken connection.
async fn relay(mut client: TcpStream, replicas: Vec<SocketAddr>) -> std::io::Result<()> {
    let mut replica = TcpStream::connect(replicas.as_slice()).await?;
    client.set_nodelay(true)?;
    replica.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut replica).await.map(drop)
}
