//! When a running sweep should end.

use std::{collections::HashMap, time::Duration};

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};

use super::clock::after;
use crate::{
    api::status::{Phase, Trial, Trials},
    strategy::{RemainingBudget, WantedTrials},
};

/// The seconds for which a trial has held GPUs. A wait for a node cannot be predicted.
fn seconds_holding_gpus(trial: &Trial, now: Timestamp) -> f64 {
    let times = trial.status.timeline.iter().filter(|time| time.holds_gpus);
    times.map(|time| time.seconds(now)).sum()
}

/// None until a trial has succeeded. Each of the others is taken to last as long as the finished
/// trials of its candidate, or else of its variant, or else of the sweep.
pub fn finish(
    wanted: &WantedTrials<'_>,
    trials: &Trials,
    wanted_stored: &[&Trial],
    now: Timestamp,
) -> Option<Timestamp> {
    fn similarity_keys(trial: &Trial) -> [(u8, &str); 3] {
        [(0, &trial.spec.candidate), (1, &trial.spec.variant), (2, "")]
    }
    let mut known: HashMap<(u8, &str), (f64, f64)> = HashMap::new();
    for trial in wanted_stored
        .iter()
        .filter(|trial| trial.status.phase == Phase::Succeeded && !trial.status.timeline.is_empty())
    {
        for key in similarity_keys(trial) {
            let (sum, count) = known.entry(key).or_default();
            (*sum, *count) = (*sum + seconds_holding_gpus(trial, now), *count + 1.0);
        }
    }
    let left = |trial: &&Trial| {
        let (sum, count) = similarity_keys(trial).iter().find_map(|key| known.get(key))?;
        Some((sum / count - seconds_holding_gpus(trial, now)).max(0.0))
    };
    let unfinished = wanted_stored.iter().filter(|trial| !trial.status.phase.is_finished());
    let left: Vec<f64> = unfinished.map(left).collect::<Option<_>>()?;
    // There may be fewer nodes than `parallelism` allows for.
    let at_once = wanted_stored.iter().filter(|trial| trial.status.holds_gpus()).count().max(1);
    let mut seconds =
        f64::max(left.iter().sum::<f64>() / at_once as f64, left.iter().copied().reduce(f64::max)?);
    if let Some(budget) = RemainingBudget::new(wanted, trials, now) {
        seconds = seconds.min(budget.seconds_left(wanted.plan.spec.gpus * at_once as u32));
    }
    // In whole minutes, since each new value is a write to the API server.
    let minutes = TimestampRound::new().smallest(Unit::Minute).mode(RoundMode::Ceil);
    after(now, Duration::try_from_secs_f64(seconds).ok()?).round(minutes).ok()
}
