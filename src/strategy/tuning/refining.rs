//! The screening trials that the model chooses, and when a ranking has had enough of them.

use super::{
    first_round,
    model::{Choice, LAYOUT, VARIANT},
    pool::Pool,
    search::Search,
};
use crate::api::status::Stage;

/// The most that one ranking adds to a round. Each is chosen without the results of the others.
const MAX_SIDE_BY_SIDE: usize = 8;
/// Refining goes on while a trial is expected to add this share to the best score, for each full-size
/// trial's GPUs that it takes. That is for a ranking of the usual size: a larger one is worth more.
const MIN_GAIN: f64 = 0.00008;
const USUAL_CANDIDATES: f64 = 400.0;
/// Once there is a finalist, it takes this many times the gain to go back to refining.
const GAIN_TO_RESUME: f64 = 2.0;
/// Screening starts at most this share of a grid's GPUs, but may always start this many full-size trials' worth.
pub(super) const MAX_SHARE_OF_GRID: f64 = 0.1;
pub(super) const ALWAYS_ALLOWED: f64 = 12.0;
/// Besides one for each layout and variant. It bounds the time that choosing takes.
pub(super) const MAX_TRIALS_OF_A_RANKING: usize = 150;

/// A ranking that has no score is given up between these numbers of trials, once none is likely to start.
const MIN_TRIALS_WITHOUT_A_SCORE: usize = 3;
const MAX_TRIALS_WITHOUT_A_SCORE: usize = 24;

/// `room` is in full-size trials' GPUs. Empty once the ranking needs no more screening.
pub fn next(search: &Search<'_>, pool: &Pool<'_>, room: f64) -> Vec<(Choice, Stage)> {
    let screened = Vec::from_iter(search.own().filter(|seen| !seen.is_full_size));
    let candidates = search.candidates() as f64;
    let first_round =
        [LAYOUT, VARIANT].map(|axis| search.encoding.axes[axis].places.len()).iter().sum::<usize>();
    let allowed = (MAX_SHARE_OF_GRID * candidates).max(ALWAYS_ALLOWED);
    if room <= 0.0
        || screened.iter().map(|seen| seen.choice.share).sum::<f64>() >= allowed
        || screened.len() >= MAX_TRIALS_OF_A_RANKING + first_round
    {
        return Vec::new();
    }
    let leaders = search.advisor.leaders(search.ranking);
    let choices = pool.of_ranking(search.ranking, &leaders);
    let Some(leader) = leaders.first() else {
        let chance = |choice: &Choice| search.advisor.chance_to_run(choice);
        let least_unlikely = choices.iter().max_by(|a, b| chance(a).total_cmp(&chance(b))).cloned();
        // A server that only missed the SLO says too little about the others to conclude that none meets it.
        let has_run = screened.iter().any(|seen| seen.score().is_some());
        let likeliest = first_round::likeliest(search, choices)
            .or(least_unlikely.filter(|_| has_run || screened.len() < MIN_TRIALS_WITHOUT_A_SCORE))
            .filter(|_| screened.len() < MAX_TRIALS_WITHOUT_A_SCORE);
        return likeliest.into_iter().map(|choice| (choice, Stage::Screen)).collect();
    };
    let has_finalist = search.own().any(|seen| seen.is_full_size && seen.is_usable());
    let min_gain = MIN_GAIN
        * (USUAL_CANDIDATES / candidates).sqrt()
        * if has_finalist { GAIN_TO_RESUME } else { 1.0 };
    let round = search.advisor.screening_round(leader, &choices, room, min_gain, MAX_SIDE_BY_SIDE);
    let stage = |choice: &Choice| {
        let pairing = |choice: &Choice| [LAYOUT, VARIANT].map(|axis| choice.values[axis]);
        let has_run = screened
            .iter()
            .any(|seen| seen.is_usable() && pairing(&seen.choice) == pairing(choice));
        if has_run { Stage::Refine } else { Stage::Screen }
    };
    round.into_iter().map(|choice| (choice.clone(), stage(&choice))).collect()
}
