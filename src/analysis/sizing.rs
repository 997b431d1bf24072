//! How many replicas of a candidate carry a rate, and which candidate does that for least.
//!
//! Each replica is given the rate that it was measured to carry, and never one between a load that
//! passed and one that failed.

use super::{sample::MIN_GAIN, score::CandidateScore};
use crate::api::{
    spec::Objective,
    status::{DeploymentSize, Point, rounded},
};

/// Rates are stored to six digits, so a smaller excess is no reason for another replica.
const ROUNDING: f64 = 1e-5;

/// The highest load that one replica of a candidate is known to carry.
#[derive(Clone, Copy)]
pub struct ReplicaLoad {
    /// Requests per second.
    pub rate: f64,
    /// The mean number of requests in flight at that rate.
    pub concurrency: Option<f64>,
}

impl ReplicaLoad {
    /// That of the slowest repeat, since a deployment can have that start too.
    pub fn of(scored: &CandidateScore<'_>) -> Option<Self> {
        let each = scored.points.iter().map(|point| Some((carried_rate(point)?, *point)));
        let each: Vec<(f64, &Point)> = each.collect::<Option<_>>()?;
        let (total, point) = each.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let rate = total / f64::from(scored.trial.spec.layout.replicas.max(1));
        // Little's law.
        let concurrency = point.figures.latency_ms.map(|latency| rate * latency.mean / 1e3);
        Some(Self { rate, concurrency })
    }
}

/// Requests per second, counting each turn of a conversation and every class of a mix.
fn carried_rate(point: &Point) -> Option<f64> {
    let served = point.request_rate().filter(|rate| rate.is_normal())?;
    // A server that kept up serves a little more or less than the offered rate, by sampling error
    // and by a request at the point's edge. But a conversation's later turns wait for replies, so
    // they can really come more slowly.
    let tolerance = MIN_GAIN + 1.0 / point.sent().max(1) as f64;
    let kept_up = |offered: f64| {
        point.slo.is_some() && point.turns.is_empty() && served * tolerance >= offered
    };
    Some(match point.load.rate {
        Some(offered) if kept_up(offered) => offered,
        Some(offered) => offered.min(served),
        None => served,
    })
}

fn replicas_for(rate: f64, rate_per_replica: f64) -> u32 {
    ((rate / rate_per_replica * (1.0 - ROUNDING)).ceil() as u32).max(1)
}

/// The fewest replicas that carry `target_rate` and the objective's headroom.
pub fn sizing(
    scored: &CandidateScore<'_>,
    objective: &Objective,
    target_rate: f64,
) -> Option<DeploymentSize> {
    let (spec, load) = (&scored.trial.spec, ReplicaLoad::of(scored)?);
    let replicas = replicas_for(target_rate * (1.0 + objective.headroom()), load.rate);
    let gpus = replicas.saturating_mul(spec.layout.gpus_per_replica);
    let cost = objective.price_of(&spec.variant).map(|price| price * f64::from(gpus));
    let tokens_each = scored.mean(|point| Some(point.token_rate()? / point.request_rate()?));
    let per_million = |(cost, tokens): (f64, f64)| cost / 3600.0 / (target_rate * tokens) * 1e6;
    Some(DeploymentSize {
        replicas,
        gpus,
        cost_per_hour: cost.map(rounded),
        cost_per_million_tokens: (cost.zip(tokens_each).map(per_million))
            .filter(|cost| cost.is_finite())
            .map(rounded),
        extrapolated: replicas > spec.layout.replicas,
        target_rate,
        headroom: objective.headroom(),
        rate_per_replica: rounded(load.rate),
        concurrency_per_replica: load.concurrency.map(rounded),
    })
}

/// What the sizings of one ranking are compared in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expense {
    Money,
    Gpus,
}

impl Expense {
    /// Money only if every candidate has a price.
    pub fn among(scores: &[CandidateScore<'_>]) -> Self {
        let all_priced = scores.iter().all(|scored| scored.cost_per_hour.is_some());
        if all_priced { Self::Money } else { Self::Gpus }
    }

    /// Infinite for a candidate with no sizing, so that it comes last.
    pub fn of(self, scored: &CandidateScore<'_>) -> f64 {
        let amount = scored.sizing.and_then(|size| match self {
            Self::Money => size.cost_per_hour,
            Self::Gpus => Some(f64::from(size.gpus)),
        });
        amount.unwrap_or(f64::INFINITY)
    }
}

/// With a target rate, sizes each candidate and puts the cheapest first. Equals keep their order.
pub(super) fn order_by_expense(scores: &mut [CandidateScore<'_>], objective: &Objective) {
    let Some(rate) = objective.target_rate else { return };
    for scored in scores.iter_mut() {
        scored.sizing = sizing(scored, objective, rate);
    }
    let expense = Expense::among(scores);
    scores.sort_by(|a, b| expense.of(a).total_cmp(&expense.of(b)));
}

/// Corrects what scores alone say of ties. A candidate that costs more than the first is not tied
/// with it, and is undecided only if it would cost no more at the top of its interval.
pub(super) fn untie_the_dearer(scores: &mut [CandidateScore<'_>], objective: &Objective) {
    let expense = Expense::among(scores);
    let Some((best, others)) = scores.split_first_mut() else { return };
    let least = expense.of(best);
    for other in others.iter_mut().filter(|other| expense.of(other) > least) {
        let at_best = other.sizing.zip(other.interval).map(|(size, interval)| {
            let rate = size.rate_per_replica * interval.high / other.score;
            let replicas = replicas_for(size.target_rate * (1.0 + objective.headroom()), rate);
            rounded(expense.of(other) * f64::from(replicas) / f64::from(size.replicas))
        });
        let may_match = at_best.is_some_and(|amount| amount <= least);
        (other.tied, other.undecided) = (false, (other.tied || other.undecided) && may_match);
    }
}

/// The share of a sizing's capacity that its rate and headroom take up.
pub(super) fn used_share(size: DeploymentSize) -> f64 {
    size.target_rate * (1.0 + size.headroom) / (f64::from(size.replicas) * size.rate_per_replica)
}
