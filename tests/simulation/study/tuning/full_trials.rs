//! Full-size trials of the candidates that a baseline asks for, one at a time, with early stop.

use std::sync::Arc;

use super::{EARLY_STOP, Sweep, space::Space};
use crate::{analysis, api::status::Trial};

#[derive(Clone, Copy)]
pub struct Measured {
    /// Zero for a candidate that failed, or met the SLO at no load.
    pub score: f64,
    pub gpu_hours: f64,
}

pub struct Leader {
    pub index: usize,
    score: f64,
    trial: Arc<Trial>,
}

pub struct FullTrials<'a> {
    space: &'a Space,
    seed: u64,
    /// The best that was measured so far.
    pub leader: Option<Leader>,
}

impl<'a> FullTrials<'a> {
    pub fn new(space: &'a Space, seed: u64) -> Self {
        Self { space, seed, leader: None }
    }

    /// Runs a sweep of this candidate and the leader's stored trial, which is all that early stop
    /// needs of the trials before.
    pub fn measure(&mut self, index: usize) -> Measured {
        let leader = self.leader.as_ref().filter(|leader| leader.index != index);
        let (mut variants, mut excluded) = (Vec::new(), Vec::new());
        for own in leader.map(|leader| leader.index).into_iter().chain([index]) {
            let layout = self.space.axes.choice(own).layout;
            let others = self.space.axes.layouts.iter().filter(|other| **other != layout);
            variants.push(format!("{{name: c{own}}}"));
            excluded.extend(
                others.map(|other| format!("{{variant: c{own}, layout: {}}}", other.name())),
            );
        }
        let fields =
            format!("variants: [{}], exclude: [{}]", variants.join(", "), excluded.join(", "));
        let (plan, name) = (self.space.plan(&fields, EARLY_STOP), format!("c{index}"));
        let mut sweep = Sweep::coarse(self.seed << 16 | index as u64);
        sweep.trials.extend(leader.map(|leader| (leader.trial.name.clone(), leader.trial.clone())));
        let sweep = sweep.run_servers(&plan, &|candidate| {
            assert_eq!(candidate.variant.name, name, "the leader's trial must not run again");
            self.space.servers[index].clone()
        });
        let trial = sweep.trials.values().find(|trial| trial.spec.variant == name).unwrap();
        let rankings = analysis::rankings(&[trial], &plan.spec.objective());
        let score = rankings.first().map_or(0.0, |ranking| ranking.scores[0].score);
        if score > self.leader.as_ref().map_or(0.0, |leader| leader.score) {
            self.leader = Some(Leader { index, score, trial: trial.clone() });
        }
        Measured { score, gpu_hours: trial.status.gpu_hours.unwrap().total }
    }
}
