//! An HTTP or SOCKS5 proxy that asks for a login. Whatever it is asked for, it connects to one port on loopback.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Clone, Copy)]
pub enum Protocol {
    Connect,
    Socks,
}

pub struct Relay {
    pub address: SocketAddr,
    targets: Arc<Mutex<BTreeSet<String>>>,
}

impl Relay {
    /// `login` is `USER:PASSWORD`.
    pub async fn start(protocol: Protocol, login: &'static str, upstream_port: u16) -> Self {
        let targets = Arc::new(Mutex::new(BTreeSet::new()));
        let seen = targets.clone();
        let serve = move |mut client: TcpStream| {
            let seen = seen.clone();
            async move {
                let target = match protocol {
                    Protocol::Connect => accept_connect(&mut client, login).await?,
                    Protocol::Socks => accept_socks(&mut client, login).await?,
                };
                seen.lock().unwrap().insert(target);
                let mut upstream = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream_port)).await?;
                tokio::io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
            }
        };
        Self { address: super::listen(serve).await, targets }
    }

    /// Each `HOST:PORT` that a client with the right login asked for.
    pub fn targets(&self) -> Vec<String> {
        self.targets.lock().unwrap().iter().cloned().collect()
    }
}

async fn accept_connect(client: &mut TcpStream, login: &str) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(char::from(client.read_u8().await?));
    }
    if !head.contains(&format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login))) {
        client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?;
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(head.split(' ').nth(1).unwrap().to_owned())
}

/// RFC 1928 with the login of RFC 1929, for a target that is given by name.
async fn accept_socks(client: &mut TcpStream, login: &str) -> io::Result<String> {
    const PASSWORD_METHOD: u8 = 2;
    const CONNECT_BY_NAME: u32 = 0x05_01_00_03;

    let _version = client.read_u8().await?;
    let _methods = counted(client).await?;
    client.write_all(&[5, PASSWORD_METHOD]).await?;

    let _version = client.read_u8().await?;
    let (user, password) = (counted(client).await?, counted(client).await?);
    if format!("{user}:{password}") != login {
        client.write_all(&[1, 1]).await?;
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    client.write_all(&[1, 0]).await?;

    let request = client.read_u32().await?;
    assert_eq!(request, CONNECT_BY_NAME);
    let (host, port) = (counted(client).await?, client.read_u16().await?);
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{host}:{port}"))
}

/// A field that begins with its length.
async fn counted(client: &mut TcpStream) -> io::Result<String> {
    let length = usize::from(client.read_u8().await?);
    let mut field = vec![0; length];
    client.read_exact(&mut field).await?;
    Ok(String::from_utf8_lossy(&field).into_owned())
}
