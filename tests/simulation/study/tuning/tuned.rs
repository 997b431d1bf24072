//! Runs a tuned sweep, and reads its answer and its cost.

use std::fmt;

use super::{Server, Sweep};
use crate::{
    api::status::{GpuHours, Stage, TrialSpec},
    plan::{Candidate, Plan},
};

const STAGES: [Stage; 3] = [Stage::Screen, Stage::Refine, Stage::Confirm];

pub struct Tuned {
    pub pick: Option<TrialSpec>,
    /// The pick's measured requests per second that count towards its score.
    pub measured: f64,
    pub gpu_hours: GpuHours,
    pub wall_hours: f64,
    /// The trials that started in each stage, and their GPU-hours.
    stages: [(usize, f64); 3],
    failed: usize,
}

impl Tuned {
    pub fn run(plan: &Plan, seed: u64, server: &dyn Fn(&Candidate) -> Server) -> Self {
        let sweep = Sweep::new(seed).run_servers(plan, server);
        assert!(
            sweep.gpu_hours() >= 0.99 * sweep.gpu_hours_of_servers(),
            "seed {seed}: GPU time is missing"
        );
        let started = || sweep.trials.values().filter(|trial| trial.status.attempt > 0);
        let answer = sweep.status.recommendations.first();
        let pick = answer.map(|answer| {
            let mut own = started().filter(|trial| trial.spec.candidate == answer.candidate);
            let confirmed = own.find(|trial| trial.spec.stage == Some(Stage::Confirm));
            let spec = &confirmed.expect("only a confirmed candidate is recommended").spec;
            let spare = plan.spec.gpus - spec.layout.gpus();
            assert!(
                spare < spec.layout.gpus_per_replica,
                "seed {seed}: not confirmed at full size"
            );
            spec.clone()
        });
        let spent = |stage: Stage| {
            let own = started().filter(|trial| trial.spec.stage == Some(stage));
            let hours = own.map(|trial| trial.status.gpu_hours.unwrap_or_default().total);
            hours.fold((0, 0.0), |(count, sum), hours| (count + 1, sum + hours))
        };
        Self {
            pick,
            measured: answer
                .map_or(0.0, |own| own.goodput_per_second.unwrap_or(own.requests_per_second)),
            gpu_hours: sweep.status.gpu_hours.unwrap(),
            wall_hours: sweep.now / 3600.0,
            stages: STAGES.map(spent),
            failed: started().filter(|trial| trial.status.failure.is_some()).count(),
        }
    }
}

impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [screen, refine, confirm] = self.stages;
        let GpuHours { total, loading, measuring, .. } = self.gpu_hours;
        write!(
            f,
            "trials {}+{}+{} ({} failed), GPU-hours {:.1}+{:.1}+{:.1} = {total:.1} \
             ({loading:.1} loading, {measuring:.1} measuring), wall {:.1} h",
            screen.0,
            refine.0,
            confirm.0,
            self.failed,
            screen.1,
            refine.1,
            confirm.1,
            self.wall_hours,
        )
    }
}
