//! Servers that give a surface's throughput and TPOT at each of its loads.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    super::{Model, Server, text},
    read::{Configuration, Row, Surface},
};

/// The tables have none of these.
const LOAD_SECONDS: f64 = 300.0;
const RESTART_NOISE: f64 = 0.015;
const REQUEST_NOISE: f64 = 0.005;
const USUAL_OUTPUT_TOKENS: f64 = 256.0;
const USUAL_BATCH: f64 = 32.0;
/// The share of its requests that a failed point loses.
const FAILED_SHARE: f64 = 0.5;
/// Where rows give no concurrency, a surface's throughputs are all divided by one factor, so that
/// its largest batch is at most this and the concurrency ladder reaches it.
const MAX_BATCH: f64 = 128.0;

/// What a server does with its batch full.
#[derive(Clone, Copy)]
struct Level {
    batch: u32,
    tokens_per_second: f64,
    tpot: Option<f64>,
}

impl Level {
    /// The time of a request for each of its tokens, with the wait for the first.
    fn step(self) -> f64 {
        f64::from(self.batch) / self.tokens_per_second
    }

    /// A median can be above the mean, but here all requests are alike.
    fn served_tpot(self) -> f64 {
        self.tpot.map_or(self.step(), |tpot| tpot.min(self.step()))
    }

    fn model(self) -> Model {
        Model {
            load_seconds: LOAD_SECONDS,
            prefill_seconds: 0.0,
            step_seconds: self.step(),
            batch_cost: 0.0,
            silent_share: 1.0 - self.served_tpot() / self.step(),
            request_noise: REQUEST_NOISE,
            restart_noise: RESTART_NOISE,
            ..text(1.0, self.batch as usize)
        }
    }
}

/// One configuration, lowest load first.
pub struct Curve {
    levels: Vec<Level>,
    failed: BTreeSet<u32>,
}

fn mean(figures: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = figures.fold((0.0, 0.0), |(count, sum), own| (count + 1.0, sum + own));
    (count > 0.0).then(|| sum / count)
}

impl Curve {
    /// Rows at the same load are averaged.
    fn new(rows: &[Row], scale: f64) -> Self {
        let mut curve = Self { levels: Vec::new(), failed: BTreeSet::new() };
        for load in BTreeSet::from_iter(rows.iter().map(|row| row.concurrency)) {
            let same = || rows.iter().filter(|row| row.concurrency == load);
            let Some(tokens) = mean(same().filter_map(|row| row.tokens_per_second)) else {
                curve.failed.extend(load);
                continue;
            };
            let (tokens_per_second, tpot) =
                (tokens * scale, mean(same().filter_map(|row| row.tpot_seconds)));
            let implied =
                tpot.map_or(USUAL_BATCH, |tpot| (tpot * tokens_per_second).ceil().max(1.0));
            curve.levels.push(Level {
                batch: load.unwrap_or(implied as u32),
                tokens_per_second,
                tpot,
            });
        }
        curve
    }

    /// The best throughput of a row within this limit on TPOT.
    pub fn best(&self, limit: Option<f64>) -> f64 {
        let within = |level: &&Level| limit.is_none_or(|limit| level.served_tpot() <= limit);
        self.levels.iter().filter(within).map(|level| level.tokens_per_second).fold(0.0, f64::max)
    }

    /// A load that has no row never scores more than one that has. Between two rows it gets a
    /// throughput between theirs, and the TPOT of the higher. Above the last row, requests queue.
    fn at(&self, load: u32) -> Option<Model> {
        let below = self.levels.iter().rfind(|level| level.batch <= load);
        let above = self.levels.iter().find(|level| level.batch >= load);
        let model = match (below, above) {
            (Some(low), Some(high)) if low.batch < high.batch => {
                let way = (f64::from(load) / f64::from(low.batch))
                    .log(f64::from(high.batch) / f64::from(low.batch));
                let tokens = low.tokens_per_second
                    * (high.tokens_per_second / low.tokens_per_second).powf(way);
                let tpot = low.served_tpot().max(high.served_tpot());
                Level {
                    batch: load,
                    tokens_per_second: tokens.min(f64::from(load) / tpot),
                    tpot: Some(tpot),
                }
                .model()
            }
            _ => below.or(above)?.model(),
        };
        Some(Model {
            error_share: if self.failed.contains(&load) { FAILED_SHARE } else { 0.0 },
            ..model
        })
    }

    /// A configuration with no figures at all does not start.
    pub fn server(&self, loads: &[u32]) -> Server {
        let Some(highest) = self.levels.last() else {
            let model = Model { load_seconds: LOAD_SECONDS, ..text(1.0, 1) };
            return Server { out_of_memory: Some(1.0), ..Server::new(model) };
        };
        let by_load = loads.iter().filter_map(|load| Some((*load, self.at(*load)?))).collect();
        Server { by_load, ..Server::new(highest.model()) }
    }
}

pub struct Curves<'a> {
    pub each: BTreeMap<&'a Configuration, Curve>,
    /// Every concurrency of the surface.
    pub loads: Vec<u32>,
    pub output_tokens: u32,
}

impl<'a> Curves<'a> {
    pub fn new(surface: &'a Surface) -> Self {
        let rows = || surface.rows.values().flatten();
        let loads = Vec::from_iter(BTreeSet::from_iter(rows().filter_map(|row| row.concurrency)));
        let batches = rows().filter_map(|row| Some(row.tokens_per_second? * row.tpot_seconds?));
        let scale =
            if loads.is_empty() { MAX_BATCH / batches.fold(MAX_BATCH, f64::max) } else { 1.0 };
        let output_tokens =
            mean(rows().filter_map(|row| row.output_tokens)).unwrap_or(USUAL_OUTPUT_TOKENS);
        let each = surface.rows.iter().map(|(own, rows)| (own, Curve::new(rows, scale))).collect();
        Self { each, loads, output_tokens: output_tokens.max(2.0) as u32 }
    }

    /// A limit on TPOT that a quarter to three quarters of the rows meet, if all have a TPOT. It is
    /// in the widest gap between them, so that noise seldom moves a row across it.
    pub fn tpot_limit(&self) -> Option<f64> {
        let levels = self.each.values().flat_map(|curve| &curve.levels);
        let mut times: Vec<f64> =
            levels.map(|level| level.tpot.map(|_| level.served_tpot())).collect::<Option<_>>()?;
        times.retain(|time| *time > 0.0);
        times.sort_by(f64::total_cmp);
        let middle = times[times.len() / 4..times.len() - times.len() / 4].windows(2);
        let widest = middle.max_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])))?;
        (widest[1] > widest[0]).then(|| (widest[0] * widest[1]).sqrt())
    }
}
