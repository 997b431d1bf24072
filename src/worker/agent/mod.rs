//! The agent: supervises one server, as PID 1 of its container or as a child of `gpusweep run`.
//!
//! It checks the GPUs, starts the server when told to, watches it, and runs the stop sequence. It
//! then stays to report until it gets SIGTERM, which runs the same sequence at any earlier point.
//! If the controller has been gone for long and there is no load, it stops and exits by itself.

mod caches;
mod environment;
mod health;
mod idle;
mod leader;
mod occupancy;
mod pod;
mod routes;
mod server;
mod state;
mod stop;
mod supervise;
mod version;

use std::{fs, net::SocketAddr, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use anyhow::Context;
pub use state::Options;
use state::{Agent, Instruction};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    api::status::Failure,
    engines::diagnosis::Exit,
    protocol::AgentConfig,
    system::{control, process},
};

/// Copies this binary into a volume that the server's container shares.
pub fn install(destination: &Path) -> anyhow::Result<()> {
    fs::copy("/proc/self/exe", destination)
        .and_then(|_| fs::set_permissions(destination, fs::Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot copy the agent to {}", destination.display()))
}

/// Returns the exit code.
pub async fn run(listen: Option<SocketAddr>, options: Options) -> anyhow::Result<u8> {
    let mut config: AgentConfig = control::own_config()?;
    pod::adapt(&mut config);
    process::become_subreaper().context("cannot become a subreaper")?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let agent = Arc::new(Agent::new(config, options));
    control::serve(routes::router(agent.clone()), listen).await?;

    let terminated = async {
        let code = tokio::select! {
            _ = terminate.recv() => 0,
            _ = interrupt.recv() => 0,
            () = idle::wait(&agent) => {
                let failure = Failure::left_idle();
                agent.log.note(&failure.message);
                agent.update(|report| _ = report.failure.get_or_insert(failure));
                Exit::LEFT_IDLE
            }
        };
        agent.instruct(Instruction::Stop);
        code
    };
    Ok(tokio::join!(agent.supervise(), terminated).1)
}
