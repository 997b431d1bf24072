//! The stop ladder: SIGINT to the server, SIGTERM to its group, SIGKILL to every descendant.

use std::time::{Duration, Instant};

use rustix::process::Signal as Os;

use super::{Agent, Order, occupancy, seconds, server::Server};
use crate::{
    api::status::{Failure, Reason, Signal},
    system::{
        gpu::Snapshot,
        process::{self, Member},
    },
};

/// Once a step's own processes are gone, how long the rest get to follow by themselves.
const STRAGGLERS: Duration = Duration::from_secs(2);
/// The least time given to SIGKILL. Tearing down a large GPU context is slow.
const KILL_WAIT: Duration = Duration::from_secs(5);

pub async fn stop(agent: &Agent, server: &Server, baseline: Option<Snapshot>) {
    let started = Instant::now();
    let graces = agent.config.stop;
    let announce = |signal: Signal, whom: &str| {
        agent.log.remark(&format!("{signal} to {whom}"));
        agent.update(|report| {
            report.replica.stopped_by = Some(signal);
            report.waiting = Some(format!("sent {signal} to {whom}"));
        });
    };
    let group_lives = || descendants().iter().any(|member| member.group == server.pid);

    server.reap();
    if !server.has_exited() {
        announce(Signal::Interrupt, "the server");
        process::signal(server.pid, Os::INT);
        wait(agent, server, graces.interrupt_grace.0, || !server.has_exited()).await;
    }
    if server.reap() && group_lives() && *agent.order.borrow() < Order::Hurry {
        announce(Signal::Terminate, "its process group");
        process::signal_group(server.pid, Os::TERM);
        wait(agent, server, graces.terminate_grace.0, group_lives).await;
    }
    if server.reap() {
        announce(Signal::Kill, "every descendant");
        let deadline = Instant::now() + graces.release_timeout.0.max(KILL_WAIT);
        // Again and again, since a process may fork between the listing and the signal.
        while server.reap() && Instant::now() < deadline {
            process::kill_descendants(process::own_pid());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    if server.reap() {
        let message = format!(
            "{} process(es) outlived SIGKILL, and may be stuck in the driver",
            descendants().len()
        );
        return agent.update(|report| {
            report.stop_failure = Some(Failure::new(Reason::GpuNotReleased, message))
        });
    }
    agent.log.remark("every process is gone");
    agent.update(|report| {
        report.replica.stop_seconds = report.replica.stopped_by.map(|_| seconds(started.elapsed()))
    });
    tokio::select! {
        biased;
        () = occupancy::await_release(agent, baseline) => {}
        () = agent.ordered(Order::Hurry) => {}
    }
}

fn descendants() -> Vec<Member> {
    process::descendants(process::own_pid(), &process::all())
}

/// Waits out one step, which ends early once no process is left or its own have been gone a while.
async fn wait(agent: &Agent, server: &Server, grace: Duration, signalled_live: impl Fn() -> bool) {
    let started = Instant::now();
    let mut deadline = started + grace;
    while server.reap() && Instant::now() < deadline && *agent.order.borrow() < Order::Hurry {
        if !signalled_live() {
            deadline = deadline.min(Instant::now() + STRAGGLERS);
        }
        tokio::time::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)),
        )
        .await;
    }
}
