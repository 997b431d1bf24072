//! One candidate's points at one load, over its repeats.

use super::{
    grouping::{TrialPoint, by_load},
    statistics,
};
use crate::api::status::{Point, Trial, rounded};

/// A candidate at one load.
pub struct LoadLevel<'a> {
    /// Its first repeat.
    pub trial: &'a Trial,
    /// One for each repeat that has a valid one.
    pub points: Vec<&'a Point>,
}

impl<'a> LoadLevel<'a> {
    pub(super) fn all(entries: &[TrialPoint<'a>]) -> Vec<Self> {
        let level = |mut repeats: Vec<TrialPoint<'a>>| {
            repeats.retain(|(_, point)| point.valid);
            let points = repeats.iter().map(|(_, point)| *point).collect();
            Some(Self { trial: repeats.first()?.0, points })
        };
        let mut levels: Vec<Self> = by_load(entries).into_iter().filter_map(level).collect();
        let size = |level: &Self| level.mean(|point| Some(point.load.level())).unwrap_or(0.0);
        levels.sort_by(|a, b| size(a).total_cmp(&size(b)));
        levels
    }

    /// A figure's mean over the repeats that have it.
    pub fn mean(&self, figure: impl Fn(&Point) -> Option<f64>) -> Option<f64> {
        mean_of(&self.points, figure)
    }
}

pub fn mean_of(points: &[&Point], figure: impl Fn(&Point) -> Option<f64>) -> Option<f64> {
    let values: Vec<f64> = points.iter().filter_map(|point| figure(point)).collect();
    statistics::mean(&values).map(rounded)
}
