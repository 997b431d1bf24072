//! Notices that the controller has gone and the server has no load, so that its GPUs can be freed.

use std::time::Duration;

use futures::future::join_all;

use super::state::Agent;
use crate::{
    protocol::{ClientReport, JobState},
    system::control::ControlClient,
};

/// The longest pause between two checks.
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// Returns once the controller has been silent for `stop.idleTimeout`, and no client sends load.
pub async fn wait(agent: &Agent) {
    let timeout = agent.config.stop.idle_timeout.0;
    let controller_is_silent = || agent.contact.lock().at.elapsed() >= timeout;
    loop {
        tokio::time::sleep(MAX_CHECK_INTERVAL.min(timeout / 4)).await;
        // Asking the clients takes time, in which the controller may return.
        if controller_is_silent() && !has_load(agent).await && controller_is_silent() {
            return;
        }
    }
}

/// A client that does not answer counts as idle, or a lost one would hold the GPUs for ever.
async fn has_load(agent: &Agent) -> bool {
    let (clients, Ok(caller)) = (agent.contact.lock().clients.clone(), ControlClient::new()) else {
        return false;
    };
    let reports = clients.iter().map(|client| caller.get::<ClientReport>(client, "/status"));
    let mut jobs = join_all(reports).await.into_iter().filter_map(|report| report.ok()?.job);
    jobs.any(|job| job.state == JobState::Running)
}
