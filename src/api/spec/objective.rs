//! `spec.objective` and `spec.budget`: what counts as serving well, and what finding out may cost.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Slo, Span};

/// What counts as serving well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Objective {
    /// Latency limits for each request, or for percentiles of all. With them, candidates are ranked by goodput, which is the requests per second that met every limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<Slo>,
    /// Makes each trial search for the highest request rate that meets `slo`, or the highest speed of its `trace`. Write `{}` for the defaults. A scenario that lists its own loads keeps them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    /// Whether candidates are ranked by their work per GPU (`gpu`), per joule (`energy`) or per unit of money (`cost`). Default: `cost` if a variant has a price of its own and none lacks a price, else `gpu`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_by: Option<RankBy>,
    /// The price of one GPU for an hour, in any currency. It adds costs to the results. A variant can have its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub price_per_gpu_hour: Option<f64>,
    /// The requests per second to size a deployment for. Candidates are then ranked by the cost of the replicas that carry it, or by their GPUs if there is no price. Changing it measures nothing again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.00001, max = 1_000_000))]
    pub target_rate: Option<f64>,
    /// The spare capacity to size for, as a fraction of `targetRate`, such as 0.2 for 20% more. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 10))]
    pub headroom: Option<f64>,
    /// A candidate whose score is within this fraction of the best is always reported as tied with it. Default: 0.02.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub tie_margin: Option<f64>,
    /// Ranks all variants together, so that each scenario has one recommendation. Default: true if a variant has a price of its own, none lacks a price, and all have the same model and workload. Also true if the variants differ only in `router`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub across_variants: Option<bool>,
    /// Ends measurements early when their result is already clear. Default: off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early_stop: Option<EarlyStop>,
    /// Searches the layouts, variants and matrix for the best candidate, and runs only the trials that this needs. Write `{}` for the defaults. Default: every candidate is run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tune: Option<Tune>,
    /// The variants that choose their hardware or its price, each with its own price if it has one.
    /// `SweepSpec::objective` fills this in.
    #[serde(skip)]
    pub own_hardware: BTreeMap<String, Option<f64>>,
    /// What answers call one of the sweep's GPUs or cores. `SweepSpec::objective` fills this in.
    #[serde(skip)]
    pub device: Option<&'static str>,
}

impl Objective {
    /// Of one of a variant's GPUs, for an hour.
    pub fn price_of(&self, variant: &str) -> Option<f64> {
        self.own_price_of(variant).or(self.price_per_gpu_hour)
    }

    pub fn own_price_of(&self, variant: &str) -> Option<f64> {
        *self.own_hardware.get(variant)?
    }

    pub fn has_variant_prices(&self) -> bool {
        self.own_hardware.values().any(Option::is_some)
    }

    /// Whether candidates with the same work per GPU can have different scores for their prices.
    pub fn ranks_by_variant_prices(&self) -> bool {
        self.rank_by == Some(RankBy::Cost) && self.has_variant_prices()
    }

    /// Equal for variants that are meant to run on the same GPUs.
    pub fn hardware_of<'a>(&self, variant: &'a str) -> Option<&'a str> {
        self.own_hardware.contains_key(variant).then_some(variant)
    }

    pub fn headroom(&self) -> f64 {
        self.headroom.unwrap_or(0.0)
    }

    pub fn tie_margin(&self) -> f64 {
        self.tie_margin.unwrap_or(0.02)
    }

    /// The precision at which a point ends early.
    pub fn precision(&self) -> Option<f64> {
        self.early_stop?.precision
    }

    pub fn drops_losers(&self) -> bool {
        self.early_stop.is_some_and(|early| early.drop_losers == Some(true))
    }
}

/// The search for the best candidate. It screens candidates on one replica, and confirms the best at full size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tune {
    /// How many candidates of each ranking are measured at full size. More are if those contradict the screening, and fewer if the budget is short. Default: 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 32))]
    pub finalists: Option<u32>,
}

impl Tune {
    pub fn finalists(&self) -> usize {
        self.finalists.unwrap_or(2) as usize
    }
}

/// The search for the highest arrival rate that meets the SLO.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.minRate) || !has(self.maxRate) || self.minRate <= self.maxRate",
    "message": "minRate is more than maxRate",
}, {
    "rule": "!has(self.minTraceSpeed) || !has(self.maxTraceSpeed) || self.minTraceSpeed <= self.maxTraceSpeed",
    "message": "minTraceSpeed is more than maxTraceSpeed",
}]))]
pub struct Search {
    /// The lowest rate to try, in requests per second over all replicas. Default: one so low that requests hardly overlap.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.00001, max = 1_000_000))]
    pub min_rate: Option<f64>,
    /// The highest rate to try, in requests per second over all replicas. Default: no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.00001, max = 1_000_000))]
    pub max_rate: Option<f64>,
    /// For a `trace`: the lowest speed to try. Default: 0.25.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.001, max = 1_000_000))]
    pub min_trace_speed: Option<f64>,
    /// For a `trace`: the highest speed to try. Default: 10000.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.001, max = 1_000_000))]
    pub max_trace_speed: Option<f64>,
    /// The search ends when a rate that failed is within this fraction of a rate that passed. Default: 0.05.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.005, max = 1))]
    pub precision: Option<f64>,
}

impl Search {
    /// The factor between neighbouring loads.
    pub fn ratio(&self) -> f64 {
        1.0 + self.precision.unwrap_or(0.05)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RankBy {
    #[default]
    Gpu,
    Energy,
    Cost,
}

/// Ways to end a measurement before its planned length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.precision) || has(self.dropLosers)",
    "message": "set precision, dropLosers or both",
}]))]
pub struct EarlyStop {
    /// Ends a point at a concurrency once its 95% interval is within this fraction of its result, such as 0.02 for ±2%. Default: off.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.0001, max = 1))]
    pub precision: Option<f64>,
    /// Stops measuring a candidate once its figures show that it can neither win nor tie. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_losers: Option<bool>,
}

/// The most that the sweep may spend. Every candidate gets a share, and raising it later goes on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.gpuHours) || has(self.wallTime)",
    "message": "set gpuHours, wallTime or both",
}]))]
pub struct Budget {
    /// The limit on the GPUs that trials hold, multiplied by the hours that they hold them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub gpu_hours: Option<f64>,
    /// The limit on the time during which any trial is running or waiting for a node. Time spent suspended does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall_time: Option<Span>,
}
