//! What the clients and agents reported about one point.

use std::collections::{BTreeMap, BTreeSet};

use super::slo;
use crate::{
    api::status::{GpuUsage, Point, Replica, RouterUsage, SloOutcome, rounded},
    plan::{Candidate, NextPoint, Scenario},
    protocol::{LaneResult, RequestShape, Subset, Window},
};

pub struct Measurement<'a> {
    pub candidate: &'a Candidate,
    pub planned: &'a NextPoint,
    pub attempt: u32,
    pub node: Option<&'a str>,
    /// The trial's previous point.
    pub earlier: Option<&'a Point>,
    /// The servers, as their agents describe them.
    pub servers: &'a [Replica],
    pub window: Window,
    pub lanes: &'a [&'a LaneResult],
    /// For each server, its GPUs over the window; none if its agent did not answer.
    pub usage: &'a [Option<&'a [GpuUsage]>],
    pub router: Option<RouterUsage>,
}

impl Measurement<'_> {
    pub(super) fn scenario(&self) -> &Scenario {
        &self.candidate.variant.scenarios[self.planned.scenario]
    }

    /// What each lane tallied of each subset of the requests.
    pub(super) fn subsets(&self) -> BTreeMap<Subset, Vec<&LaneResult>> {
        let mut subsets: BTreeMap<Subset, Vec<&LaneResult>> = BTreeMap::new();
        for (subset, result) in self.lanes.iter().flat_map(|lane| &lane.subsets) {
            subsets.entry(*subset).or_default().push(result);
        }
        subsets
    }

    /// The same for each class of the scenario's mix, in order.
    pub(super) fn classes(&self) -> Vec<(&RequestShape, Vec<&LaneResult>)> {
        let mut subsets = self.subsets();
        let lanes = (0..).map(|class| subsets.remove(&Subset::Class(class)).unwrap_or_default());
        self.scenario().shape.mix.iter().zip(lanes).collect()
    }

    pub(super) fn gpu_models(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(
            self.servers.iter().filter_map(|server| server.gpu_model.clone()),
        ))
    }

    /// The requests that were sent at a time of their own, and not after another's reply.
    pub(super) fn arrivals(&self, point: &Point) -> u64 {
        point.sent().saturating_sub(self.lanes.iter().map(|lane| lane.later_turns).sum())
    }

    /// The rate of a point with conversations. Their turns outlast the arrivals, and a cut drops
    /// some, so counting requests would not give it.
    fn rate_of_turns(&self, point: &Point) -> Option<f64> {
        point.load.rate.filter(|_| self.arrivals(point) < point.sent())
    }

    pub(super) fn arrival_rate(&self, point: &Point) -> Option<f64> {
        let last_sent = self.lanes.iter().filter_map(|lane| lane.steady_until).max()?;
        let gaps = point.sent().saturating_sub(1);
        let rate = gaps as f64 / Window { from: self.window.from, to: last_sent }.seconds();
        self.rate_of_turns(point).or(Some(rounded(rate)).filter(|rate| rate.is_normal()))
    }

    /// The rates at which requests came and were served, if an open loop's queue was growing.
    ///
    /// It was if the last requests waited much longer than the first, by a share of the whole point.
    pub(super) fn backlog(&self, point: &Point) -> Option<(f64, f64)> {
        let last_sent = self
            .lanes
            .iter()
            .filter_map(|lane| lane.steady_until)
            .max()
            .filter(|_| point.load.concurrency.is_none())?;
        let arrivals = Window { from: self.window.from, to: last_sent }.seconds();
        let trends: Vec<(f64, f64)> =
            self.lanes.iter().filter_map(|lane| lane.timeline.wait_trend()).collect();
        let (first, last) =
            trends.iter().fold((0.0, 0.0), |sums, trend| (sums.0 + trend.0, sums.1 + trend.1));
        let growth = (last - first) / trends.len().max(1) as f64;
        let requests = point.sent() as f64;
        let offered = self.rate_of_turns(point).unwrap_or(requests / arrivals);
        (last > 1.5 * first && growth > 0.05 * arrivals && requests >= 20.0)
            .then(|| (offered, offered * arrivals / (arrivals + growth)))
    }

    pub(super) fn slo_outcome(&self, point: &Point) -> Option<SloOutcome> {
        let good: u64 = self.lanes.iter().map(|lane| lane.good).sum();
        let outcome =
            slo::outcome(self.scenario().shape.slo?, point.api, &point.figures, good as f64);
        Some(if self.backlog(point).is_some() { slo::with_backlog(outcome) } else { outcome })
    }
}
