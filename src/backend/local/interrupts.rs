//! The signals that ask a run to stop.

use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C and SIGTERM. SIGHUP is left alone, so that `nohup` works.
pub struct Interrupts(Signal, Signal);

impl Interrupts {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }

    /// Sleeps, and returns whether an interrupt ended the sleep early.
    pub async fn within(&mut self, wait: Duration) -> bool {
        tokio::time::timeout(wait, self.next()).await.is_ok()
    }
}
