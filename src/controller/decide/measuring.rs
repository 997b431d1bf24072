//! Measuring: stores each point once all of its clients have finished it.

use std::time::Duration;

use super::{attempt::Attempt, retries::Fault};
use crate::{
    analysis::{self, Measurement},
    api::status::{Ending, Failure, FailureKind, Phase, Reason},
    controller::{Intent, Role, Severity, clock::elapsed},
    plan::Candidate,
    protocol::{JobId, LaneResult, Length, Pace, Window},
    strategy,
};

/// After failed requests, how long to wait for the crash or bad health that may explain them.
const CAUSE_TIMEOUT: Duration = Duration::from_secs(3);

impl<'a> Attempt<'a> {
    /// The results of a job, once every client has them.
    pub fn finished_lanes(&self, candidate: &Candidate, id: JobId) -> Option<Vec<&'a LaneResult>> {
        let mut lanes = Vec::new();
        for client in self.workers.clients(candidate.clients())? {
            client.job.as_ref().filter(|job| job.id == id)?;
            lanes.extend(client.lanes()?);
        }
        Some(lanes)
    }

    /// Returns whether a finished point has taken this pass, by being stored or waited for.
    pub fn collect_point(&mut self, candidate: &Candidate, fault: Option<&Fault>) -> bool {
        let Some(next) = strategy::next_point(candidate, &self.status) else { return false };
        let Some(lanes) = self.finished_lanes(candidate, next.id) else { return false };
        let Some(window) = Window::over(lanes.iter().copied()) else {
            self.fail(Failure::new(
                Reason::ClientFailed,
                "the clients finished without sending a request",
            ));
            return true;
        };
        let clean = lanes.iter().all(|lane| lane.failed.is_empty());
        let usage: Vec<_> = self
            .topology
            .servers()
            .map(|server| self.workers.agent(server)?.usage.as_deref())
            .collect();
        let router = self.workers.router().and_then(|worker| worker.agent());
        let lacks_readings = usage.contains(&None)
            || (candidate.router.is_some() && router.is_none_or(|agent| agent.usage.is_none()));
        let hurried = self.workers.observed.intent == Intent::Kill;
        match fault {
            // The fault cut the point short, or may have slowed it.
            Some(fault)
                if !clean
                    || matches!(fault.failure.reason, Reason::GpuFault | Reason::GpuError) =>
            {
                return false;
            }
            None if !clean && elapsed(Some(window.to), self.now) < CAUSE_TIMEOUT => {
                return !hurried;
            }
            None if lacks_readings && !hurried => return true,
            _ => {}
        }

        let point = analysis::point(&Measurement {
            candidate,
            planned: &next,
            attempt: self.status.attempt,
            node: self.status.node.as_deref(),
            earlier: self.status.points.last(),
            servers: &self.status.replicas,
            window,
            lanes: &lanes,
            usage: &usage,
            router: router.and_then(|agent| agent.router_usage),
        });
        self.note(Severity::Normal, "Measured", analysis::describe(&point, self.status.simulated));
        for warning in &point.warnings {
            self.note(
                if point.valid { Severity::Detail } else { Severity::Warning },
                warning.reason,
                warning.message.clone(),
            );
        }
        let had_valid_point = self.status.points.iter().any(|point| point.valid);
        self.status.points.push(point);
        self.status.progress.retries = 0;
        self.status.summary =
            analysis::summary(&self.status.points, self.status.simulated, candidate.is_screening());
        match lanes.iter().find_map(|lane| served_nothing(lane, &lanes, had_valid_point)) {
            Some(failure) => self.fail(self.with_server_log(failure)),
            None => self.next_point_or_stop(candidate),
        }
        true
    }

    /// Ends each scenario whose next point is not worth its time.
    fn end_scenarios_early(&mut self, candidate: &Candidate) {
        while let Some(next) = strategy::next_point(candidate, &self.status)
            && let scenario = &candidate.variant.scenarios[next.scenario]
            && let Some(cut) = self.early_stop.and_then(|early_stop| {
                early_stop.shortfall(self.trial, &self.status, candidate, scenario)
            })
        {
            self.note(
                Severity::Normal,
                "CutShort",
                format!("leaving out the rest of {}: {}", cut.scenario, cut.message),
            );
            self.status.progress.budget = candidate.common.spec.budget;
            self.status.cut_short.push(cut);
        }
    }

    pub fn next_point_or_stop(&mut self, candidate: &Candidate) {
        self.end_scenarios_early(candidate);
        let Some(next) = strategy::next_point(candidate, &self.status) else {
            return self.stop(Ending::Succeed, "its measurements are done");
        };
        let what = format!("{} at {}", candidate.variant.scenarios[next.scenario].name, next.load);
        self.note(Severity::Detail, "Measuring", format!("measuring {what}"));
        for (client, job) in candidate.point_jobs(&next).iter().enumerate() {
            for lane in &job.lanes {
                let targets = self.topology.name_of_targets(&lane.replicas);
                let has_turns = candidate.variant.scenarios[next.scenario].shape.mean_turns() > 1.0;
                let counts_turns = !has_turns || lane.default_length.is_none();
                let unit = if counts_turns { "requests" } else { "conversations" };
                let mut share =
                    lane.requests().map_or("its share".into(), |count| format!("{count} {unit}"));
                if let Pace::Closed { slots, .. } = lane.pace {
                    share += &format!(", {slots} at a time");
                }
                self.note(
                    Severity::Detail,
                    "Measuring",
                    format!("client {client} sends {targets} {share}"),
                );
            }
        }
        self.enter(Phase::Measuring, format!("measuring {what}"));
    }

    /// The clients bound this wait, by the request timeout and the stall timeout.
    pub fn measuring(&mut self, candidate: &Candidate) {
        let Some(next) = strategy::next_point(candidate, &self.status) else {
            return self.next_point_or_stop(candidate);
        };
        let jobs = self.workers.of(Role::Client).filter_map(|worker| worker.client()?.job.as_ref());
        let jobs: Vec<_> = jobs.filter(|job| job.id == next.id).collect();
        let finished: u64 = jobs.iter().map(|job| job.finished).sum();
        let planned = jobs.iter().find_map(|job| job.planned);
        let progress = match next.size.length {
            Some(Length::Requests(requests)) => {
                format!("{finished}/{} requests", planned.unwrap_or(requests.into()))
            }
            Some(Length::Duration(duration)) => {
                format!("{finished} requests of a {duration} point")
            }
            None if let Some(planned) = planned => format!("{finished}/{planned} requests"),
            None => format!("{finished} requests"),
        };
        self.set_message(format!(
            "measuring {} at {}: {progress}",
            candidate.variant.scenarios[next.scenario].name, next.load
        ));
    }
}

/// A replica that failed every request will fail the next point too. The exception is overload:
/// timeouts on a replica that is working, and has had a valid point at another load.
pub fn served_nothing(
    lane: &LaneResult,
    all: &[&LaneResult],
    had_valid_point: bool,
) -> Option<Failure> {
    // The timeline has the warm-up too, which may be all that an overloaded replica had room for.
    let has_served = |other: &LaneResult| other.ok > 0 || other.timeline.has_work();
    let served = all.iter().any(|other| other.replica == lane.replica && has_served(other));
    let kind = lane
        .failed
        .keys()
        .find(|kind| **kind != FailureKind::Timeout || !(had_valid_point && lane.progressed))
        .filter(|_| !served)?;
    let reason = if matches!(kind, FailureKind::Refused | FailureKind::Malformed) {
        Reason::ClientFailed
    } else {
        Reason::Stalled
    };
    let first = lane.first_error.as_deref().unwrap_or_default();
    Some(
        Failure::new(reason, format!("every request failed, the first with: {first}"))
            .on_replica(lane.replica),
    )
}
