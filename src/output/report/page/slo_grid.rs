//! The winners under other SLO limits, for the page's sliders.
//!
//! Each answer is worked out here, by the code behind `gpusweep report --slo`. The page's script
//! only shows one of them, so the page and the command cannot disagree.

use std::collections::HashSet;

use serde_json::json;

use super::answers::about;
use crate::{
    analysis,
    api::{
        spec::{Objective, Slo, Span},
        status::{Point, Results, shorten},
    },
};

/// The most limits on one slider, and the fewest that are worth one.
const MAX_STEPS: usize = 8;
const MIN_STEPS: usize = 3;
/// Bounds the time that a page takes: the points, times the SLOs that each is judged by.
const MAX_JUDGEMENTS: usize = 40_000;
const MAX_ANSWERS: usize = 4;
const MAX_CAVEATS: usize = 2;
/// Limits with two digits are judged most exactly.
const STEPS_IN_A_DECADE: [f64; 10] = [1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0];

/// The limits of an SLO as `--slo` names them, such as `ttft.p99`, each with its value.
type Written = Vec<(String, String)>;

pub struct SloGrid {
    /// One or two. The first is across the rows, and the second across the columns.
    pub sliders: Vec<Slider>,
    pub rows: Vec<Vec<Cell>>,
}

pub struct Slider {
    key: String,
    pub label: String,
    pub steps: Vec<String>,
    /// The step of the sweep's own limit, or else the last.
    pub start: usize,
}

pub struct Cell {
    /// The value of `--slo` that gives these answers.
    pub slo: String,
    pub answers: Vec<CellAnswer>,
}

pub struct CellAnswer {
    pub about: String,
    /// The winner, or a dash.
    pub candidate: String,
    pub sentence: String,
    pub caveats: String,
}

/// None while the sweep runs, and where no limit could change the winner or be judged.
pub fn slo_grid(results: &Results, objective: &Objective) -> Option<SloGrid> {
    let measured = results.full_size_trials().filter(|trial| !trial.status.points.is_empty());
    let candidates: HashSet<&String> = measured.clone().map(|own| &own.spec.candidate).collect();
    let points = Vec::from_iter(measured.flat_map(|trial| &trial.status.points));
    let is_rejudged = points.iter().any(|point| point.slo.is_some_and(|slo| slo.rejudged));
    if !results.phase.is_finished() || candidates.len() < 2 || is_rejudged {
        return None;
    }
    // Screening points change no answer, and there may be many more of them to judge.
    let mut results = results.clone();
    let screening = results.trials.iter_mut().filter(|trial| trial.spec.is_screening());
    screening.for_each(|trial| trial.status.points.clear());
    let own = objective.slo.map(written).unwrap_or_default();
    let keys = keys_to_move(&own, &points);
    let room = (MAX_JUDGEMENTS / points.len()) as f64;
    let steps = (room.powf(1.0 / keys.len() as f64) as usize).min(MAX_STEPS);
    let sliders = keys.iter().filter(|_| steps >= MIN_STEPS);
    let sliders = Vec::from_iter(sliders.filter_map(|key| slider(key, &own, &points, steps)));
    let cell = |places: [usize; 2]| {
        let mut limits = own.clone();
        for (slider, place) in sliders.iter().zip(places) {
            limits.retain(|(key, _)| *key != slider.key);
            limits.push((slider.key.clone(), slider.steps[place].clone()));
        }
        cell(&results, objective, limits)
    };
    let columns = sliders.get(1).map_or(1, |slider| slider.steps.len());
    let row = |row: usize| (0..columns).map(|column| cell([row, column])).collect();
    let rows = (0..sliders.first()?.steps.len()).map(row).collect::<Option<_>>()?;
    Some(SloGrid { sliders, rows })
}

fn written(slo: Slo) -> Written {
    let text = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), Into::into);
    let (fields, mut limits) = (json!(slo), Written::new());
    for (key, value) in fields.as_object().into_iter().flatten() {
        let Some(times) = value.as_object() else {
            limits.push((key.clone(), text(value)));
            continue;
        };
        for (time, statistics) in times {
            let statistics = statistics.as_object().into_iter().flatten();
            limits.extend(statistics.map(|(name, limit)| (format!("{time}.{name}"), text(limit))));
        }
    }
    limits
}

/// The sweep's own first two limits. Without any, TTFT and TPOT, or else latency.
fn keys_to_move(own: &Written, points: &[&Point]) -> Vec<String> {
    let limits = own.iter().filter(|(_, value)| value.parse::<Span>().is_ok());
    let mut keys =
        Vec::from_iter(limits.map(|(key, _)| key.clone()).filter(|key| key != "attainment"));
    keys.sort_by_key(|key| {
        ["ttft", "tpot", "itl", "latency"].iter().position(|time| key.starts_with(time))
    });
    keys.truncate(2);
    if !keys.is_empty() {
        return keys;
    }
    let is_streamed = points.iter().all(|point| point.figures.tpot_ms.is_some());
    let usual: &[&str] = if is_streamed { &["ttft", "tpot"] } else { &["latency"] };
    usual.iter().map(|key| (*key).into()).collect()
}

/// Round limits from below the fastest median to above the slowest tail, and the sweep's own.
fn slider(key: &str, own: &Written, points: &[&Point], count: usize) -> Option<Slider> {
    let (time, statistic) = key.split_once('.').unwrap_or((key, ""));
    let times = points.iter().filter(|point| point.valid).filter_map(|point| match time {
        "ttft" => point.figures.ttft_ms,
        "tpot" => point.figures.tpot_ms,
        "itl" => point.figures.itl_ms,
        _ => point.figures.latency_ms,
    });
    let low = times.clone().filter_map(|times| times.p50).reduce(f64::min)?;
    let high = times.filter_map(|times| times.p99).reduce(f64::max)?;
    let round = (-1..8).flat_map(|power| STEPS_IN_A_DECADE.map(|step| step * 10f64.powi(power)));
    let round = Vec::from_iter(round.filter(|ms| (low / 1.35..=high * 1.5).contains(ms)));
    let own =
        own.iter().find(|(name, _)| name == key).and_then(|(_, limit)| limit.parse::<Span>().ok());
    let count = (count - usize::from(own.is_some())).min(round.len());
    let spread = (0..count).map(|step| round[step * (round.len() - 1) / (count - 1).max(1)]);
    let span = |ms: f64| Span(std::time::Duration::from_micros((1e3 * ms).round() as u64));
    let mut steps = Vec::from_iter(spread.map(span).chain(own));
    steps.sort_by_key(|step| step.0);
    steps.dedup();
    let name = if time == "latency" { "Latency".into() } else { time.to_uppercase() };
    Some(Slider {
        key: key.into(),
        label: format!("{name} {statistic}").trim_end().into(),
        start: steps.iter().position(|step| Some(*step) == own).or(steps.len().checked_sub(1))?,
        steps: steps.iter().map(Span::to_string).collect(),
    })
}

fn cell(results: &Results, objective: &Objective, mut limits: Written) -> Option<Cell> {
    limits.sort();
    let slo = Vec::from_iter(limits.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
    let objective = Objective { slo: Some(slo.parse().ok()?), ..objective.clone() };
    let results = analysis::rejudged(results, &objective);
    if analysis::cannot_answer(&results).is_some() {
        return None;
    }
    let is_across = objective.across_variants == Some(true);
    let about =
        |variant: &str, scenario| shorten(&about((!is_across).then_some(variant), scenario), 200);
    let won = results.recommendations.iter().map(|best| CellAnswer {
        about: about(&best.variant, &best.scenario),
        candidate: shorten(&best.candidate, 200),
        sentence: shorten(&best.message, 1000),
        caveats: shorten(&best.caveats[..best.caveats.len().min(MAX_CAVEATS)].join(" "), 1000),
    });
    let missed = results.nearest_misses.iter().map(|miss| CellAnswer {
        about: about(&miss.variant, &miss.scenario),
        candidate: "–".into(),
        sentence: shorten(&miss.message, 1000),
        caveats: String::new(),
    });
    let mut answers = Vec::from_iter(won.chain(missed));
    // So that each keeps its place as the sliders move.
    answers.sort_by(|a, b| a.about.cmp(&b.about));
    answers.truncate(MAX_ANSWERS);
    Some(Cell { slo, answers })
}
