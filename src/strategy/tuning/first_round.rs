//! The trials that need no model: one for each layout and variant that has not been seen to run.
//!
//! Throughput is not monotonic in TP, so no layout is left out on a prediction.

use std::collections::HashSet;

use super::{
    model::{Choice, LAYOUT, VARIANT},
    pool::Pool,
    search::Search,
};
use crate::plan::Pairing;

/// A layout or a variant that has failed this often is left to the model.
const MAX_FAILURES: usize = 3;
/// One that has failed is tried again only with a candidate that is this likely to run.
const MIN_CHANCE: f64 = 0.25;

/// Their candidates have the middle of each range of numbers, so that layouts are compared alike.
pub fn unscreened(search: &Search<'_>, pool: &Pool<'_>) -> Vec<Choice> {
    let Search { encoding, ranking, .. } = *search;
    let is_open = |axis: usize, value: usize| {
        let own = search.own().filter(|seen| seen.choice.values[axis] == value);
        own.clone().all(|seen| !seen.is_usable()) && own.count() < MAX_FAILURES
    };
    let mut pairings: Vec<(&Pairing, Choice)> = encoding
        .pairings(ranking)
        .filter_map(|pairing| Some((pairing, encoding.choice(pairing.ids().start)?)))
        .collect();
    // A variant is screened in a layout that takes few GPUs.
    pairings.sort_by(|a, b| a.1.share.total_cmp(&b.1.share));
    let (mut covered, mut round) = (HashSet::new(), Vec::new());
    for at_least in [2, 1] {
        for (pairing, example) in &pairings {
            let keys = [LAYOUT, VARIANT].map(|axis| (axis, example.values[axis]));
            let open = keys.iter().filter(|key| !covered.contains(*key) && is_open(key.0, key.1));
            if open.count() >= at_least
                && let Some(choice) = likeliest(search, pool.of_pairing(pairing))
            {
                covered.extend(keys);
                round.push(choice);
            }
        }
    }
    round
}

/// The most central of those that are about as likely to run as any.
pub fn likeliest(search: &Search<'_>, choices: Vec<Choice>) -> Option<Choice> {
    let each =
        Vec::from_iter(choices.into_iter().map(|it| (search.advisor.chance_to_run(&it), it)));
    let enough = (0.8 * each.iter().map(|(chance, _)| *chance).fold(0.0, f64::max)).max(MIN_CHANCE);
    let offset = |choice: &Choice| -> f64 {
        let matrix = search.encoding.axes.iter().zip(&choice.values).skip(VARIANT + 1);
        matrix
            .map(|(axis, value)| {
                axis.places[*value].map_or(*value as f64, |place| (place - 0.51).abs())
            })
            .sum()
    };
    let likely = each.into_iter().filter(|(chance, _)| *chance >= enough).map(|(_, choice)| choice);
    likely.min_by(|a, b| offset(a).total_cmp(&offset(b)))
}
