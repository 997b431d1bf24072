//! The stop sequence: SIGINT to the server, SIGTERM to its group, SIGKILL to every descendant.

use std::time::{Duration, Instant};

use rustix::process::Signal as Os;

use super::{
    occupancy,
    server::Server,
    state::{Agent, Instruction, seconds},
};
use crate::{
    api::status::{Failure, Reason, Signal},
    system::{
        gpu::Snapshot,
        process::{self, ProcessInfo},
    },
};

/// How long the other processes get to exit, once those that a step signalled are gone.
const CHILD_EXIT_GRACE: Duration = Duration::from_secs(2);
/// The least time given to SIGKILL. Tearing down a large GPU context is slow.
const MIN_KILL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn stop(agent: &Agent, server: &Server, baseline: Option<Snapshot>) {
    let started = Instant::now();
    let graces = agent.config.stop;
    let announce = |signal: Signal, target: &str| {
        agent.log.note(&format!("{signal} to {target}"));
        agent.update(|report| {
            report.replica.stopped_by = Some(signal);
            report.waiting = Some(format!("sent {signal} to {target}"));
        });
    };
    let group_lives = || descendants().iter().any(|process| process.group == server.pid);

    server.reap();
    if !server.has_exited() {
        announce(Signal::Interrupt, "the server");
        process::signal(server.pid, Os::INT);
        wait(agent, server, graces.interrupt_grace.0, || !server.has_exited()).await;
    }
    if server.reap() && group_lives() && *agent.instruction.borrow() < Instruction::StopAtOnce {
        announce(Signal::Terminate, "its process group");
        process::signal_group(server.pid, Os::TERM);
        wait(agent, server, graces.terminate_grace.0, group_lives).await;
    }
    if server.reap() {
        announce(Signal::Kill, "every descendant");
        let deadline = Instant::now() + graces.release_timeout.0.max(MIN_KILL_TIMEOUT);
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
    agent.log.note("every process is gone");
    agent.update(|report| {
        report.replica.stop_seconds = report.replica.stopped_by.map(|_| seconds(started.elapsed()))
    });
    tokio::select! {
        biased;
        () = occupancy::await_release(agent, baseline) => {}
        () = agent.instructed(Instruction::StopAtOnce) => {}
    }
}

fn descendants() -> Vec<ProcessInfo> {
    process::descendants(process::own_pid(), &process::all())
}

/// Waits for one step. It ends early if no process is left, or soon after those that it signalled.
async fn wait(agent: &Agent, server: &Server, grace: Duration, signalled_live: impl Fn() -> bool) {
    let started = Instant::now();
    let mut deadline = started + grace;
    while server.reap()
        && Instant::now() < deadline
        && *agent.instruction.borrow() < Instruction::StopAtOnce
    {
        if !signalled_live() {
            deadline = deadline.min(Instant::now() + CHILD_EXIT_GRACE);
        }
        tokio::time::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(100)),
        )
        .await;
    }
}
