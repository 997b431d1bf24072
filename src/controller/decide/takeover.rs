//! Gives a new trial the points of the one that it replaces, when an edit changed only listed loads.

use std::collections::HashMap;

use super::{pass::Pass, transitions::finish};
use crate::{
    analysis,
    api::status::{Phase, Progress, Trial, TrialStatus},
    controller::{Note, Severity},
    strategy::{self, WantedTrials},
};

impl Pass {
    pub fn take_over_points(&mut self, wanted: &WantedTrials<'_>) {
        if self.trials.len() <= wanted.count() {
            return;
        }
        let trials = self.trials.clone();
        let mut replaced: HashMap<(&str, u32), Vec<&Trial>> = HashMap::new();
        for trial in trials.values().filter(|trial| wanted.get(&trial.name).is_none()) {
            if let Some(key) = &trial.status.setup_key
                && trial.status.failure.is_none()
                && trial.status.inputs.as_ref().is_none_or(|inputs| inputs.changed.is_none())
            {
                replaced.entry((key.as_str(), trial.spec.repeat)).or_default().push(trial);
            }
        }
        for (planned, trial) in wanted.with_stored(&trials) {
            let (candidate, status) = (&planned.candidate, &trial.status);
            // One that has a key has been started, or has had its turn here.
            if status.phase != Phase::Pending || status.attempt > 0 || status.setup_key.is_some() {
                continue;
            }
            let same = replaced.get(&(candidate.setup_key(), planned.repeat)).into_iter().flatten();
            let offers =
                same.map(|earlier| (earlier, strategy::points_to_take_over(candidate, earlier)));
            let best =
                offers.max_by_key(|(earlier, points)| (points.len(), earlier.status.started_at));
            let Some((earlier, points)) = best.filter(|(_, points)| !points.is_empty()) else {
                continue;
            };
            let message = format!("took over {} point(s) from {}", points.len(), earlier.name);
            // The rest describes the servers and the files, which are the same. The digests among it
            // have the points measured again if a file has changed.
            let mut status = TrialStatus {
                phase: Phase::Pending,
                message: message.clone(),
                superseded: false,
                attempt: 0,
                nodes: Vec::new(),
                node: None,
                started_at: None,
                finished_at: None,
                summary: analysis::summary(
                    &points,
                    earlier.status.simulated,
                    earlier.spec.is_screening(),
                ),
                incidents: Vec::new(),
                earlier_failures: Vec::new(),
                points,
                cut_short: Vec::new(),
                gpu_hours: None,
                timeline: Vec::new(),
                progress: Progress::default(),
                conditions: Vec::new(),
                ..earlier.status.clone()
            };
            if earlier.status.phase == Phase::Succeeded
                && strategy::next_point(candidate, &status).is_none()
            {
                status.progress.retry_key.clone_from(&candidate.retry_key);
                (status.node, status.nodes) =
                    (earlier.status.node.clone(), earlier.status.nodes.clone());
                status.started_at = Some(self.now);
                finish(&mut status, Phase::Succeeded, message.clone(), self.now);
            }
            self.change(
                trial,
                status,
                vec![Note::new(Severity::Normal, "PointsTakenOver", message)],
            );
        }
    }
}
