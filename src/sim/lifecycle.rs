//! How the simulated engine and the simulated router listen and stop.

use anyhow::Context;
use axum::serve::{Listener, ListenerExt};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::{
    faults::{Faults, Kind},
    log::log_line,
};

pub async fn listen(
    name: &str,
    host: &str,
    port: u16,
) -> anyhow::Result<impl Listener<Addr = std::net::SocketAddr> + use<>> {
    crate::system::process::raise_open_file_limit();
    let listener = TcpListener::bind((host.trim_matches(['[', ']']), port))
        .await
        .with_context(|| format!("cannot listen on {host}:{port}"))?;
    // A deep accept queue, as real servers have, for clients that open thousands of connections.
    rustix::net::listen(&listener, 65535)?;
    log_line(&format!("simulated {name} listening on {}", listener.local_addr()?));
    Ok(listener.tap_io(|stream| drop(stream.set_nodelay(true))))
}

/// Catches signals from now on. The future ends at the first that no fault says to ignore.
pub fn stop_signal(faults: &Faults) -> std::io::Result<impl Future<Output = ()> + use<>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (handles_interrupt, handles_terminate) =
        (!faults.has(Kind::IgnoreSigint), !faults.has(Kind::IgnoreSigterm));
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv(), if handles_interrupt => {}
            _ = terminate.recv(), if handles_terminate => {}
            () = std::future::pending() => {}
        }
        log_line("shutting down once open requests have ended");
    })
}
