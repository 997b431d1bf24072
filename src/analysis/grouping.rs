//! Groups points by candidate, repeat and load.

use std::collections::HashMap;

use super::sample::latest;
use crate::api::status::{Point, Trial};

/// A point and the trial that measured it.
pub type TrialPoint<'a> = (&'a Trial, &'a Point);

/// Groups in the order that each key first appears.
pub fn grouped<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut positions = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(item);
    }
    groups
}

/// Each trial with its points.
pub fn by_repeat<'a>(entries: &[TrialPoint<'a>]) -> Vec<(&'a Trial, Vec<&'a Point>)> {
    let repeats = grouped(entries.iter().copied(), |(trial, _)| &trial.name);
    let split = |entries: &Vec<TrialPoint<'a>>| {
        Some((entries.first()?.0, entries.iter().map(|entry| entry.1).collect()))
    };
    repeats.iter().filter_map(split).collect()
}

/// Each repeat's latest point at each load. Those that the client was too slow for are left out.
pub fn by_load<'a>(entries: &[TrialPoint<'a>]) -> Vec<Vec<TrialPoint<'a>>> {
    let entries = by_repeat(entries).into_iter().flat_map(|(trial, mut points)| {
        points.retain(|point| !point.blames_the_client());
        latest(&points).into_iter().map(move |point| (trial, point))
    });
    grouped(entries, |(_, point)| point.load.level().to_bits())
}
