//! Moves one trial on by one observation. Each phase has a file of its own.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Intent, Note, Observed, Role, Severity, accounts, faults::Fault, observed::TrialWorkers,
    placing::Siblings, queue::Reservation,
};
use crate::{
    api::{
        status::{
            Ending, EngineInfo, Failure, Incident, Phase, Reason, Replica, Trial, TrialStatus,
            shorten,
        },
        topology::Topology,
    },
    plan::{Candidate, TrialPlan},
    strategy::EarlyStopPolicy,
};

/// How often a trial is tried again after faults of the infrastructure.
pub const RETRIES: u32 = 3;

pub struct Attempt<'a> {
    /// As it was stored.
    pub trial: &'a Trial,
    pub status: TrialStatus,
    pub topology: Topology,
    pub early_stop: Option<&'a EarlyStopPolicy<'a>>,
    pub crew: TrialWorkers<'a>,
    pub now: Timestamp,
    notes: Vec<Note>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        trial: &'a Trial,
        observed: &'a Observed,
        early_stop: Option<&'a EarlyStopPolicy<'a>>,
        now: Timestamp,
    ) -> Self {
        let crew = TrialWorkers { observed, trial: &trial.name, attempt: trial.status.attempt };
        Self {
            trial,
            topology: trial.spec.layout.topology(),
            status: trial.status.clone(),
            early_stop,
            crew,
            now,
            notes: Vec::new(),
        }
    }

    pub fn begin(mut self, candidate: &Candidate, berth: Reservation) -> (TrialStatus, Vec<Note>) {
        // A trial that was deleted and made again may still have a pod on a lost node.
        let namesakes =
            self.crew.observed.workers.iter().filter(|worker| worker.id.trial == self.crew.trial);
        let status = &mut self.status;
        status.attempt = namesakes
            .map(|worker| worker.id.attempt)
            .fold(status.attempt, u32::max)
            .saturating_add(1);
        (status.node, status.nodes) = (berth.nodes.first().cloned(), berth.nodes);
        (status.progress.gpus_per_node, status.progress.device_set) =
            (berth.gpus_per_node, berth.lane);
        status.progress.queued_since.get_or_insert(self.now);
        status.replicas.clear();
        status.simulated |= candidate.variant.engine.descriptor().is_simulated;
        status.started_at.get_or_insert(self.now);
        status.progress.not_before = None;
        status.progress.placing_since.get_or_insert(self.now);
        status.progress.retry_key.clone_from(&candidate.retry_key);
        status.progress.stop_seconds = candidate.common.spec.server.stop.longest().as_secs() as u32;
        let attempt = status.attempt;
        self.crew.attempt = attempt;
        let unit = candidate.devices().unit();
        let groups = self.topology.groups().iter().map(|group| {
            format!("{} replica(s) of {} {unit}(s)", group.replicas, group.gpus_per_replica)
        });
        let message = format!("placing {}", Vec::from_iter(groups).join(" and "));
        self.note(Severity::Normal, "Placing", format!("{message}, attempt {attempt}"));
        self.enter(Phase::Placing, message);
        self.accounted()
    }

    /// `planned` is none if the trial is no longer in the sweep.
    pub fn advance(
        mut self,
        planned: Option<&TrialPlan>,
        siblings: Siblings<'_>,
    ) -> (TrialStatus, Vec<Note>) {
        self.record_replicas();
        self.record_inputs();
        if let Some(planned) = planned.filter(|_| self.was_left_idle()) {
            let limit = planned.candidate.common.spec.server.stop.idle_timeout.0;
            let gpus = self.trial.spec.layout.gpus();
            // In a pass of its own, since this one's budget still counts the whole absence.
            if accounts::close_after(&mut self.status, gpus, limit, self.now) {
                return (self.status, self.notes);
            }
        }
        match planned {
            _ if self.status.phase == Phase::Stopping => self.stopping(),
            None => self.stop(Ending::Pause, "the sweep was edited"),
            Some(planned) => {
                self.carry_on(&planned.candidate, siblings);
                self.point_to_the_log(&planned.candidate);
            }
        }
        self.accounted()
    }

    fn accounted(mut self) -> (TrialStatus, Vec<Note>) {
        let has_node =
            self.crew.all().any(|worker| worker.may_hold_gpus() && worker.node.is_some());
        let new_points = self.status.points.iter().skip(self.trial.status.points.len());
        let measured = new_points.map(|point| point.duration_seconds).sum();
        accounts::update(
            &mut self.status,
            self.trial.spec.layout.gpus(),
            has_node,
            measured,
            self.now,
        );
        (self.status, self.notes)
    }

    fn carry_on(&mut self, candidate: &Candidate, siblings: Siblings<'_>) {
        let fault = self.fault(candidate);
        // A point that is finished is stored before anything can end the attempt.
        if self.status.phase == Phase::Measuring && self.collect_point(candidate, fault.as_ref()) {
            return;
        }
        if self.was_left_idle() {
            let message = Failure::left_idle().message;
            self.note(Severity::Normal, "LeftIdle", format!("will start again: {message}"));
            return self.stop(Ending::Pause, &message);
        }
        let pausing = matches!(self.crew.observed.intent, Intent::Pause | Intent::Hurry);
        // A service manager signals the workers together with `gpusweep run`, which is no eviction.
        if let Some(fault) = fault.filter(|fault| !(pausing && fault.transient)) {
            if pausing || self.is_root_cause(&fault) {
                self.suffer(fault);
            }
            return;
        }
        let spent = self.early_stop.and_then(|early_stop| early_stop.budget.as_ref()?.exhausted());
        let changed = self.status.inputs.as_ref().and_then(|inputs| inputs.changed.clone());
        match self.status.phase {
            _ if pausing => self.stop(Ending::Pause, "the sweep was suspended"),
            _ if let Some(why) = spent => self.stop(Ending::Pause, &why),
            _ if let Some(file) = changed => {
                self.stop(Ending::Pause, &format!("{file} has changed"))
            }
            Phase::Placing => self.placing(candidate, siblings),
            Phase::Starting => self.starting(candidate),
            Phase::WarmingUp => self.warming_up(candidate),
            _ => self.measuring(candidate),
        }
    }

    /// Copies what the agents know into the status, and notes each step that shows.
    fn record_replicas(&mut self) {
        // Until the servers start, a replica may still land elsewhere.
        if self.status.phase == Phase::Placing {
            return;
        }
        for worker in self.crew.of(Role::Server) {
            let Some((agent, new)) = worker.agent().zip(self.crew.described(worker)) else {
                continue;
            };
            let Some(stored) = self.status.replicas.get_mut(worker.id.index as usize) else {
                continue;
            };
            let index = new.index;
            let old = stored.clone();
            // A node that is cordoned in mid-trial is no longer described.
            *stored = Replica {
                image_id: new.image_id.clone().or(old.image_id.clone()),
                gpu_model: old.gpu_model.clone().or(new.gpu_model.clone()),
                gpus_shared: old.gpus_shared,
                ..new
            };
            self.status.simulated |= agent.simulated;
            if worker.id.index == 0 && agent.engine != EngineInfo::default() {
                // An attempt that dies while loading says nothing of the points before it.
                let earlier = self.status.engine.take().and_then(|engine| engine.version);
                let version = agent.engine.version.clone().or(earlier);
                self.status.engine = Some(EngineInfo { version, ..agent.engine.clone() });
            }
            if let (None, Some(seconds)) = (old.startup_seconds, agent.replica.startup_seconds) {
                self.note(
                    Severity::Detail,
                    "Healthy",
                    format!("replica {index} healthy after {seconds:.1} s"),
                );
            }
            self.note_ladder(&old, &agent.replica);
        }
    }

    pub fn suffer(&mut self, Fault { failure, transient, node }: Fault) {
        if transient || failure.reason == Reason::GpuFault {
            self.record_incident(&failure, node);
        }
        self.note(Severity::Warning, failure.reason, failure.to_string());
        let retry = transient && self.status.progress.retries < RETRIES;
        self.stop(if retry { Ending::Retry } else { Ending::Fail }, &failure.to_string());
        self.status.failure = (!retry).then_some(failure);
    }

    pub fn fail(&mut self, failure: Failure) {
        self.suffer(Fault { failure, transient: false, node: None });
    }

    pub fn record_incident(&mut self, failure: &Failure, node: Option<String>) {
        self.status.incidents.push(Incident {
            attempt: self.status.attempt,
            reason: failure.reason,
            message: shorten(&failure.message, 300),
            at: Some(self.now),
            node,
        });
    }

    pub fn stop(&mut self, ending: Ending, why: &str) {
        if ending != Ending::Replace {
            self.status.progress.leave_the_queue();
        }
        self.status.progress.failing_since = None;
        if self.status.phase != Phase::Placing {
            self.note(
                Severity::Normal,
                "Stopping",
                format!("stopping {} replica(s)", self.topology.replica_count()),
            );
        }
        self.status.progress.ending = Some(ending);
        self.enter(Phase::Stopping, format!("stopping: {why}"));
    }

    pub fn enter(&mut self, phase: Phase, message: String) {
        self.status.phase = phase;
        self.status.progress.since = Some(self.now);
        self.say(message);
    }

    pub fn say(&mut self, message: String) {
        self.status.message = shorten(&message, 1000);
    }

    pub fn note(&mut self, severity: Severity, reason: impl ToString, message: String) {
        self.notes.push(Note::new(severity, reason, message));
    }

    /// The time in this phase.
    pub fn waited(&self) -> Duration {
        elapsed(self.status.progress.since, self.now)
    }
}

pub fn elapsed(since: Option<Timestamp>, now: Timestamp) -> Duration {
    since.and_then(|since| now.duration_since(since).try_into().ok()).unwrap_or_default()
}

pub fn after(now: Timestamp, wait: Duration) -> Timestamp {
    now.saturating_add(wait).unwrap_or(now)
}
