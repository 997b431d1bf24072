//! Drives the state machine through thousands of seeded, random histories.
//!
//! `world.rs` plays the workers and the scheduler, and checks what must never happen to them. This
//! file plays the controller and the user, and checks the results.

mod world;

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use crate::{
    api::status::{Phase, Point, Reason, SweepPhase, SweepStatus, Trial, TrialStatus, Trials},
    controller::{Intent, Observed, Role, decide::*, summarize},
    plan::{Plan, tests::planned},
    strategy::{self, WantedTrials},
};
use rand::RngExt;
use std::sync::Arc;
use world::{GRACE, World};

const HISTORIES: u64 = 3000;
/// Faults and edits stop after this many passes, and the sweep must then end.
const STORMY_PASSES: u32 = 80;
const MAX_PASSES: u32 = 3000;

/// Edits of one sweep, which share some trials.
fn plans() -> Vec<Plan> {
    let spec = |rest: &str| {
        planned(&format!(
            "gpus: 2, server: {{engine: simulated}}, workload: {{concurrency: [2, 4], requests: 20}}, {rest}"
        ))
        .unwrap()
    };
    [
        "",
        "layouts: [{tp: 1}], repeats: 2",
        "layouts: [{tp: 1}, {tp: 2, args: [x]}], placement: {scout: false}",
        "layouts: [{tp: 2, nodes: 2}, {tp: 1}], repeats: 2, parallelism: 2",
        "layouts: [{prefill: {}, decode: {}}, {dp: 2}], repeats: 2, parallelism: 2",
        "layouts: [{tp: 2, nodes: 2}, {tp: 1}], router: {}, placement: {scout: false}",
        "layouts: [{tp: 2, nodes: 2}, {tp: 1}], placement: {queue: {kind: kueue, name: q}}",
    ]
    .map(spec)
    .into()
}

struct History<'a> {
    world: World,
    plan: &'a Plan,
    valid: bool,
    intent: Intent,
    trials: Trials,
    observed: Observed,
    /// The roles of the workers that were still listed when their trial succeeded.
    outlasted: BTreeSet<Role>,
}

/// The world gives each point that it runs a serial number, as its count of input tokens.
fn serials(status: &TrialStatus) -> Vec<Option<u64>> {
    status
        .points
        .iter()
        .filter(|point| point.valid)
        .map(|point: &Point| point.figures.input_tokens)
        .collect()
}

impl<'a> History<'a> {
    fn meddle(&mut self, plans: &'a [Plan]) {
        match self.world.random.random_range(0..100) {
            0 => {
                (self.plan, self.valid) =
                    (&plans[self.world.random.random_range(0..plans.len())], true)
            }
            1 => {
                self.intent = [Intent::Pause, Intent::Kill, Intent::Drain]
                    [self.world.random.random_range(0..3)]
            }
            2..12 => (self.intent, self.valid) = (Intent::Run, true),
            12 if self.world.is_cluster() => self.valid = false,
            // `kill -9` of `gpusweep run`. An operator's restart needs no event: it keeps nothing.
            12 => {
                self.world.lose_every_worker();
                for trial in self.trials.values_mut().filter(|trial| trial.status.phase.is_active())
                {
                    Arc::make_mut(trial).status = abandoned(&trial.status, self.world.now);
                }
            }
            _ => {}
        }
    }

    fn wanted(&self) -> WantedTrials<'a> {
        strategy::wanted_trials(self.plan, &self.trials)
    }

    /// Returns whether anything was stored.
    fn pass(&mut self) -> bool {
        for planned in self.wanted().iter() {
            let new = || {
                Arc::new(Trial {
                    name: planned.name.clone(),
                    spec: planned.spec(),
                    status: TrialStatus::default(),
                })
            };
            self.trials.entry(planned.name.clone()).or_insert_with(new);
        }
        // Only a cluster's view comes from a cache that can lag.
        if !(self.world.is_cluster() && self.world.unlucky(10)) {
            self.observed = self.world.observe();
        }
        self.observed.intent = self.intent;
        let decision = decide(
            Some(self.plan).filter(|_| self.valid),
            &self.trials,
            &self.observed,
            self.world.now,
        );
        self.check_finished_points_are_taken(&decision);

        let changed = !decision.changes.is_empty();
        for Change { trial, .. } in decision.changes {
            // The write fails or the controller dies, and so nothing is done.
            if self.world.unlucky(4) {
                return true;
            }
            assert!(
                serials(&trial.status).starts_with(&serials(&self.trials[&trial.name].status)),
                "a result was lost"
            );
            let began = trial.status.phase.is_active()
                && !self.trials[&trial.name].status.phase.is_active();
            self.check_overlap(&trial);
            self.trials.insert(trial.name.clone(), trial);
            let active =
                self.trials.values().filter(|trial| trial.status.phase.is_active()).count();
            assert!(!began || active <= self.plan.parallelism(), "too many trials are active");
        }
        for name in decision.discard {
            assert_eq!(
                self.trials.remove(&name).unwrap().status.points,
                [],
                "a result was discarded"
            );
            self.world.forget(&name);
        }
        decision.actions.iter().for_each(|action| self.world.perform(action));
        changed
    }

    /// A trial may succeed while its pods are being deleted, but only its clients may still run.
    fn check_overlap(&mut self, new: &Trial) {
        let old = &self.trials[&new.name].status;
        let is_in_time = old.progress.since.is_some_and(|since| self.world.now < since + GRACE);
        if old.phase == Phase::Stopping && new.status.phase == Phase::Succeeded && is_in_time {
            for (role, exited) in self.world.workers_of(&new.name) {
                assert!(exited || role == Role::Client, "a trial ended before its {role:?}");
                self.outlasted.insert(role);
            }
        }
    }

    /// A point that every worker has reported cleanly is stored, whatever else happens in that pass.
    fn check_finished_points_are_taken(&self, decision: &Decision) {
        for trial in self.trials.values().filter(|trial| {
            trial.status.phase == Phase::Measuring
                && self.valid
                && self.wanted().get(&trial.name).is_some()
        }) {
            let workers = TrialWorkers {
                observed: &self.observed,
                trial: &trial.name,
                attempt: trial.status.attempt,
            };
            let topology = trial.spec.layout.topology();
            let current = crate::protocol::JobId::Point(trial.status.points.len() as u32);
            let clean = |client: &&crate::protocol::ClientReport| {
                client.job.as_ref().is_some_and(|job| job.id == current)
                    && client
                        .lanes()
                        .is_some_and(|lanes| lanes.iter().all(|lane| lane.failed.is_empty()))
            };
            let sound = |replica| {
                workers.agent(replica).is_some_and(|agent| {
                    agent.failure.as_ref().is_none_or(|failure| failure.reason != Reason::GpuFault)
                })
            };
            if workers
                .clients(topology.serving_replicas())
                .is_some_and(|clients| clients.iter().all(clean))
                && topology.servers().all(sound)
                && (topology.router().is_none()
                    || workers.router().is_some_and(|own| own.agent().is_some()))
            {
                let stored = decision.changes.iter().find(|change| change.trial.name == trial.name);
                assert_eq!(
                    stored.map(|change| change.trial.status.points.len()),
                    Some(trial.status.points.len() + 1),
                    "a finished point was dropped"
                );
            }
        }
    }

    fn check_results(&self) {
        let mut seen = HashSet::new();
        for trial in self.trials.values() {
            assert!(
                serials(&trial.status).into_iter().all(|serial| seen.insert(serial)),
                "a result was counted twice"
            );
            assert!(
                trial.status.phase.is_finished()
                    && trial.status.superseded == self.wanted().get(&trial.name).is_none(),
                "{trial:?}"
            );
            let loads: Vec<String> =
                trial.status.points.iter().map(|point| point.load.to_string()).collect();
            let planned = ["concurrency 2", "concurrency 4"];
            assert!(
                loads == planned[..loads.len()]
                    && (loads.len() == 2 || trial.status.phase != Phase::Succeeded),
                "{trial:?}"
            );
            assert_eq!(trial.status.failure.is_some(), trial.status.phase == Phase::Failed);
        }
    }
}

fn play(seed: u64, plans: &[Plan]) -> History<'_> {
    let mut history = History {
        world: World::new(seed),
        plan: &plans[[0, 3, 4, 5, 6][seed as usize % 5]],
        valid: true,
        intent: Intent::Run,
        trials: Trials::new(),
        observed: Observed::default(),
        outlasted: BTreeSet::new(),
    };
    let mut step = Duration::ZERO;
    for pass in 0..MAX_PASSES {
        history.world.stormy = pass < STORMY_PASSES;
        if history.world.stormy {
            history.meddle(plans);
        } else {
            (history.intent, history.valid) = (Intent::Run, true);
        }
        // Time runs faster while nothing happens, to reach the deadlines.
        step = if history.pass() {
            Duration::from_millis(500)
        } else {
            (step * 2).clamp(Duration::from_millis(500), Duration::from_secs(600))
        };
        history.world.advance(step);
        if !history.world.stormy
            && history.world.is_at_rest()
            && history.trials.values().all(|trial| trial.status.phase.is_finished())
        {
            history.pass();
            let status = summarize(
                history.plan,
                &history.trials,
                Intent::Run,
                &SweepStatus::default(),
                history.world.now,
            );
            if matches!(status.phase, SweepPhase::Succeeded | SweepPhase::Failed) {
                history.check_results();
                assert!(!history.pass(), "a sweep at rest was written to");
                return history;
            }
        }
    }
    panic!("it did not end: {:#?}", history.trials);
}

#[test]
fn every_history_ends_with_no_gpu_shared_and_no_result_lost_or_doubled() {
    let plans = plans();
    let (mut outcomes, mut blamed) = (BTreeSet::new(), BTreeSet::new());
    let mut outlasted = BTreeSet::new();
    for seed in 0..HISTORIES {
        let history = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| play(seed, &plans)))
            .unwrap_or_else(|_| panic!("seed {seed}"));
        outlasted.extend(history.outlasted);
        for status in history.trials.values().map(|trial| &trial.status) {
            outcomes.insert(status.phase.to_string());
            outcomes.extend(status.failure.iter().map(|failure| failure.reason.to_string()));
            blamed.extend(status.failure.iter().map(|failure| failure.role.to_string()));
            outcomes.extend(status.incidents.iter().map(|incident| incident.reason.to_string()));
        }
    }
    // The histories are worth little unless they reach these.
    let reached = "ClientFailed Evicted Failed GpuFault GpuNotReleased NodeLost ServerExited Skipped StartupTimeout Succeeded Unschedulable";
    assert_eq!(Vec::from_iter(outcomes).join(" "), reached);
    assert_eq!(Vec::from_iter(blamed).join(" "), "both decode prefill router");
    assert!(outlasted.is_superset(&[Role::Server, Role::Client].into()), "{outlasted:?}");
}
