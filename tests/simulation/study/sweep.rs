//! A whole sweep through the real state machine, on one machine that has no faults.

use std::{collections::BTreeMap, sync::Arc};

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use super::{
    engine::Model,
    load::instant,
    running_trial::{NODE, Polling, RunningTrial},
    server::Server,
};
use crate::{
    api::status::{SweepStatus, Trial, Trials},
    controller::{Action, Intent, Observed, Role, Site, WorkerId, decide},
    plan::{Candidate, Plan},
    strategy,
};

const POLL_SECONDS: f64 = 1.0;
/// The time that one pass of the controller takes to have its effect.
const PASS_SECONDS: f64 = 0.25;

pub struct Sweep {
    pub trials: Trials,
    pub status: SweepStatus,
    /// Each estimated finish that was given.
    pub forecasts: Vec<f64>,
    pub now: f64,
    counts_times: bool,
    is_coarse: bool,
    random: Pcg64Mcg,
    /// Those of the machine.
    gpus: u32,
    gpu_seconds: f64,
    /// The trials that have workers, by name.
    running: BTreeMap<String, RunningTrial>,
}

impl Sweep {
    pub fn new(seed: u64) -> Self {
        Self {
            trials: Trials::new(),
            status: SweepStatus::default(),
            forecasts: Vec::new(),
            now: 0.0,
            counts_times: false,
            is_coarse: false,
            random: Pcg64Mcg::seed_from_u64(seed),
            gpus: 0,
            gpu_seconds: 0.0,
            running: BTreeMap::new(),
        }
    }

    /// For text, with the times that percentile limits and another SLO need.
    pub fn with_times(seed: u64) -> Self {
        Self { counts_times: true, ..Self::new(seed) }
    }

    /// For thousands of trials whose scores come from long points.
    pub fn coarse(seed: u64) -> Self {
        Self { is_coarse: true, ..Self::new(seed) }
    }

    /// Runs, or resumes, to the end.
    pub fn run(self, plan: &Plan, model: &dyn Fn(&Candidate) -> Model) -> Self {
        // Only these can end a point early, and watching every point closely would take long.
        let watched =
            plan.spec.budget.is_some()
                || plan.spec.objective.as_ref().is_some_and(|objective| {
                    objective.slo.is_some() || objective.early_stop.is_some()
                });
        let seconds = if watched { POLL_SECONDS } else { f64::INFINITY };
        // While nothing happens, only a budget can run out.
        let longest = plan.spec.budget.map_or(f64::INFINITY, |_| 10.0);
        let polling = Polling { seconds, longest, by_round: false };
        self.run_to_end(plan, &|candidate| Server::new(model(candidate)), polling)
    }

    /// The same for a sweep of many trials that has no budget. A cut takes effect at the end of a
    /// round, so it is enough to poll a closed loop once in each.
    pub fn run_servers(self, plan: &Plan, server: &dyn Fn(&Candidate) -> Server) -> Self {
        let polling = Polling { seconds: POLL_SECONDS, longest: f64::INFINITY, by_round: true };
        self.run_to_end(plan, server, polling)
    }

    fn run_to_end(
        mut self,
        plan: &Plan,
        server: &dyn Fn(&Candidate) -> Server,
        polling: Polling,
    ) -> Self {
        self.gpus = plan.spec.gpus * plan.parallelism() as u32;
        self.create_missing(plan);
        for _ in 0..1_000_000 {
            let decision =
                decide::decide(Some(plan), &self.trials, &self.observe(), instant(self.now));
            let resting = decision.actions.is_empty();
            let ended =
                decision.changes.iter().any(|change| change.trial.status.phase.is_finished());
            let settled = decision.changes.is_empty();
            self.trials.extend(
                decision
                    .changes
                    .into_iter()
                    .map(|change| (change.trial.name.clone(), change.trial)),
            );
            decision.actions.into_iter().for_each(|action| self.perform(action, server));
            if ended || self.running.is_empty() {
                self.create_missing(plan);
                self.status = crate::controller::summarize(
                    plan,
                    &self.trials,
                    Intent::Run,
                    &self.status,
                    instant(self.now),
                );
                self.forecasts
                    .extend(self.status.estimated_finish.map(|finish| finish.as_second() as f64));
                if settled && self.status.phase.is_finished() {
                    return self;
                }
            }
            self.advance(resting, polling);
        }
        panic!("it did not end: {:#?}", self.trials);
    }

    fn create_missing(&mut self, plan: &Plan) {
        for planned in strategy::wanted_trials(plan, &self.trials).iter() {
            let new = Trial {
                name: planned.name.clone(),
                spec: planned.spec(),
                status: Default::default(),
            };
            self.trials.entry(planned.name.clone()).or_insert(Arc::new(new));
        }
    }

    pub fn gpu_hours(&self) -> f64 {
        self.status.gpu_hours.unwrap().total
    }

    /// What the servers' own starts and stops add up to, as a check on `gpu_hours`.
    pub fn gpu_hours_of_servers(&self) -> f64 {
        self.gpu_seconds / 3600.0
    }

    fn advance(&mut self, resting: bool, polling: Polling) {
        let activity: f64 = self.running.values().map(RunningTrial::activity).sum();
        for trial in self.running.values_mut() {
            trial.run_ahead(self.now, polling, activity, self.gpus);
        }
        let trials = || self.running.values();
        let next_report = trials().map(RunningTrial::next_report).fold(f64::INFINITY, f64::min);
        let next_phase = trials().map(RunningTrial::next_phase).fold(f64::INFINITY, f64::min);
        let next = next_report.min(next_phase).max(self.now);
        let awaits_pass = !resting && !trials().all(|trial| trial.next_report().is_finite());
        let next = match next.is_finite() {
            true if !awaits_pass => next,
            _ if trials().count() > 1 => next.min(self.now + PASS_SECONDS),
            _ => self.now + PASS_SECONDS,
        };
        let in_use: u32 = trials().map(RunningTrial::gpus_in_use).sum();
        assert!(in_use <= self.gpus, "servers are on {in_use} of {} GPUs", self.gpus);
        self.gpu_seconds += f64::from(in_use) * (next - self.now);
        self.now = next;
        self.running.values_mut().for_each(|trial| trial.reach(next));
    }

    fn observe(&self) -> Observed {
        let workers = self.running.values().flat_map(RunningTrial::workers).collect();
        let site = Site { only_node: Some(NODE.into()), ..Site::default() };
        Observed { workers, site, ..Observed::default() }
    }

    fn trial(&mut self, worker: &WorkerId) -> &mut RunningTrial {
        self.running.get_mut(&worker.trial).unwrap()
    }

    fn perform(&mut self, action: Action, server: &dyn Fn(&Candidate) -> Server) {
        let Self { now, counts_times, is_coarse, .. } = *self;
        match action {
            Action::Launch(launch) if launch.id.role == Role::Client => {
                self.trial(&launch.id).add_client(launch.id)
            }
            Action::Launch(launch) => {
                let random = Pcg64Mcg::from_rng(&mut self.random);
                let new = || RunningTrial::new(&launch, server(&launch.candidate));
                let trial = self.running.entry(launch.id.trial.clone()).or_insert_with(new);
                trial.add_agent(launch.id, random);
            }
            Action::Introduce { .. } => unreachable!("every replica here has one server"),
            Action::IntroduceClients { .. } => unreachable!("no agent here asks for that"),
            Action::StartServer(id) => self.trial(&id).start_server(id, now),
            Action::StopServer(id, _) => self.trial(&id).stop_server(&id, now),
            Action::Prepare(id, job) => self.trial(&id).prepare(id, job),
            Action::StartJob(id, _) => self.trial(&id).start_job(now, counts_times, is_coarse),
            Action::CutJob(id, order) => self.trial(&id).cut(&id, order),
            Action::Remove(id) => {
                self.trial(&id).remove(&id);
                self.running.retain(|_, trial| trial.has_workers());
            }
        }
    }
}
