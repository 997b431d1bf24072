//! A replica of several servers: learns who leads it, and makes sure that it still does.
//!
//! The leader's agent is asked with its own token, which no pod of another attempt has. A server
//! that is cut off from it is stopped long before another attempt can reuse the leader's address.

use std::time::{Duration, Instant};

use serde::de::IgnoredAny;

use super::state::Agent;
use crate::{
    api::status::{Failure, Reason},
    protocol::LeaderInfo,
    system::control::{ControlClient, Endpoint},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(200);
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Returns once the leader is known and can be reached; at once for a server that is alone.
pub async fn join(agent: &Agent) -> Result<(), Failure> {
    if agent.config.member.is_none() {
        return Ok(());
    }
    agent.update(|report| report.waiting = Some("waiting for its leader's address".into()));
    // The sender lives in the agent, so the channel cannot close.
    let _ = agent.leader_info.subscribe().wait_for(Option::is_some).await;
    reach(agent).await?;
    agent.update(|report| report.waiting = None);
    Ok(())
}

/// Returns only if the leader is lost.
pub async fn follow(agent: &Agent) -> Failure {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        if let Err(failure) = reach(agent).await {
            return failure;
        }
    }
}

async fn reach(agent: &Agent) -> Result<(), Failure> {
    let leader_info = agent.leader_info.borrow().clone();
    let follower = agent.config.member.filter(|member| member.rank > 0);
    let Some((member, LeaderInfo { own, leader, token })) = follower.zip(leader_info) else {
        return Ok(());
    };
    let unreachable = |why: &dyn std::fmt::Display| {
        Failure::new(
            Reason::Unreachable,
            format!("{own} cannot reach its leader at {leader}: {why}"),
        )
    };
    let caller = ControlClient::new().map_err(|error| unreachable(&error))?;
    let (endpoint, began) = (Endpoint { address: leader, token }, Instant::now());
    while let Err(error) = caller.get::<IgnoredAny>(&endpoint, "/alive").await {
        if error.status().is_some() {
            return Err(unreachable(&"another pod has that address"));
        }
        let failure = unreachable(&if error.is_timeout() { "no answer" } else { "no connection" });
        if began.elapsed() >= member.leader_timeout.0 {
            return Err(failure);
        }
        agent.update(|report| report.waiting = Some(failure.message));
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
    Ok(())
}
