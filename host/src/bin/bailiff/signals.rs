//! The signals that ask a program to stop.

use std::io;

pub struct Signals {
    source: Source,
    received: usize,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self { source: Source::listen()?, received: 0 })
    }

    pub async fn next(&mut self) {
        self.source.next().await;
        self.received += 1;
    }

    /// Waits until there have been two, which may be so already.
    pub async fn second(&mut self) {
        while self.received < 2 {
            self.next().await;
        }
    }
}

#[cfg(unix)]
struct Source([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Source {
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(windows)]
struct Source(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Source {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
