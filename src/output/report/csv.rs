//! `results.csv`: a row for each point, and one for each trial that has none.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{classes, quality, ranking, sides, sizing::Sizings, turns};
use crate::{
    analysis,
    api::{
        spec::Objective,
        status::{Figures, Point, Results, Trial, rounded, shorten},
    },
};

/// Columns are named by their path in `results.json`, where they have one.
pub fn csv(results: &Results) -> anyhow::Result<String> {
    let axes: BTreeSet<&String> =
        results.trials.iter().flat_map(|trial| trial.spec.matrix.keys()).collect();
    let objective = &ranking::objective(results);
    let mut writer = csv::Writer::from_writer(Vec::new());
    let class_names = classes::names(results);
    let turn_numbers = turns::numbers(results);
    let of_subsets = |point| {
        let of_turns = turn_numbers.iter().flat_map(move |turn| turns::columns(*turn, point));
        class_names.iter().flat_map(move |name| classes::columns(name, point)).chain(of_turns)
    };
    let names = columns(results, None, None, objective).into_iter().map(|(name, _)| name);
    let sizings = Sizings::of(results, objective);
    let names = names.chain(sizings.columns(None).into_iter().map(|(name, _)| name));
    let names = names.chain(axes.iter().map(|axis| cell_text(&format!("matrix.{axis}"))));
    writer.write_record(names.chain(of_subsets(None).map(|(name, _)| cell_text(&name))))?;
    for trial in &results.trials {
        let points = &trial.status.points;
        for point in points.iter().map(Some).chain(points.is_empty().then_some(None)) {
            let values =
                columns(results, Some(trial), point, objective).into_iter().map(|(_, value)| value);
            let sizing = sizings.columns(point.map(|point| (trial, point)));
            let values = values.chain(sizing.into_iter().map(|(_, value)| value));
            let matrix = axes.iter().map(|axis| json!(trial.spec.matrix.get(*axis)));
            let subsets = of_subsets(point).map(|(_, value)| value);
            writer.write_record(values.chain(matrix).chain(subsets).map(|value| match value {
                Value::Null => String::new(),
                Value::String(value) => cell_text(&value),
                value => value.to_string(),
            }))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn cell_text(cell_text: &str) -> String {
    let cell_text = shorten(cell_text, 2000);
    let is_number = cell_text.parse().is_ok_and(f64::is_finite);
    if cell_text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
        format!("'{cell_text}")
    } else {
        cell_text
    }
}

fn columns(
    results: &Results,
    trial: Option<&Trial>,
    point: Option<&Point>,
    objective: &Objective,
) -> Vec<(String, Value)> {
    let (spec, status) = (trial.map(|trial| &trial.spec), trial.map(|trial| &trial.status));
    let layout = spec.map(|spec| &spec.layout);
    let failure = status.and_then(|status| status.failure.as_ref());
    let figures = point.map(|point| &point.figures);
    let engine = figures.and_then(|figures| figures.engine);
    let counted = point.filter(|point| point.has_counts()).map(|point| &point.figures.requests);
    let cost = |rate: Option<f64>, count: f64| {
        analysis::cost_per_unit(objective, spec?, rate? / count).map(rounded)
    };
    let throughput = point.and_then(|point| point.throughput_interval);
    let goodput = point.and_then(|point| point.goodput_interval);
    let steady = point.and_then(|point| point.steady.as_ref());
    let cut = point.and_then(|point| point.cut_short.as_ref());
    let warnings = point.map(|point| {
        point
            .warnings
            .iter()
            .map(|warning| warning.reason.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    });
    let shortfalls = status.map(|status| {
        let of_scenario = status
            .cut_short
            .iter()
            .filter(|shortfall| point.is_none_or(|point| point.scenario == shortfall.scenario));
        of_scenario.map(|shortfall| shortfall.message.as_str()).collect::<Vec<_>>().join("; ")
    });

    let mut all = Vec::new();
    macro_rules! add {
        ($($name:expr => $value:expr,)*) => { $(all.push((String::from($name), json!($value)));)* };
    }
    add! {
        "sweep" => results.sweep,
        "trial" => trial.map(|trial| &trial.name),
        "candidate" => spec.map(|spec| &spec.candidate),
        "variant" => spec.map(|spec| &spec.variant),
        "layout" => layout.map(|layout| &layout.name),
        "tp" => layout.map(|layout| layout.tp),
        "pp" => layout.map(|layout| layout.pp),
        "replicas" => layout.map(|layout| layout.replicas),
        "gpusPerReplica" => layout.map(|layout| layout.gpus_per_replica),
        "nodes" => layout.map(|layout| layout.nodes),
        "repeat" => spec.map(|spec| spec.repeat),
        "phase" => status.map(|status| status.phase),
        "simulated" => status.map(|status| status.simulated),
        "scenario" => point.map(|point| &point.scenario),
        "api" => point.map(|point| point.api),
        "load.concurrency" => point.map(|point| point.load.concurrency),
        "load.rate" => point.map(|point| point.load.rate),
        "load.traceSpeed" => point.map(|point| point.load.trace_speed),
        "routing" => point.map(|point| point.routing),
        "search" => point.map(|point| point.search),
        "valid" => point.map(|point| point.valid),
        "startedAt" => point.map(|point| point.started_at),
        "durationSeconds" => point.map(|point| point.duration_seconds),
        "requests.ok" => counted.map(|requests| requests.ok),
        "requests.failed" => counted.map(|requests| requests.failed),
        "inputTokens" => figures.map(|figures| figures.input_tokens),
        "outputTokens" => figures.map(|figures| figures.output_tokens),
        "requestsPerSecond" => figures.map(|figures| figures.requests_per_second),
        "outputTokensPerSecond" => figures.map(|figures| figures.output_tokens_per_second),
        "throughputInterval.low" => throughput.map(|interval| interval.low),
        "throughputInterval.high" => throughput.map(|interval| interval.high),
        "goodputPerSecond" => figures.map(|figures| figures.goodput_per_second),
        "goodputInterval.low" => goodput.map(|interval| interval.low),
        "goodputInterval.high" => goodput.map(|interval| interval.high),
        "slo.attainment" => point.and_then(|point| point.slo).map(|slo| slo.attainment),
        "slo.met" => point.and_then(|point| point.slo).map(|slo| slo.met),
    }
    for (name, times) in [
        ("ttftMs", figures.and_then(|figures| figures.ttft_ms)),
        ("tpotMs", figures.and_then(|figures| figures.tpot_ms)),
        ("itlMs", figures.and_then(|figures| figures.itl_ms)),
        ("latencyMs", figures.and_then(|figures| figures.latency_ms)),
        ("queueMs", figures.and_then(|figures| figures.queue_ms)),
        ("generationMs", figures.and_then(|figures| figures.generation_ms)),
    ] {
        add! {
            format!("{name}.mean") => times.map(|times| times.mean),
            format!("{name}.p50") => times.map(|times| times.p50),
            format!("{name}.p90") => times.map(|times| times.p90),
            format!("{name}.p99") => times.map(|times| times.p99),
        }
    }
    add! {
        "energyJoules" => point.map(|point| point.energy_joules),
        "energyPerRequestJoules" => point.map(|point| point.energy_per_request_joules),
        "energyPerTokenJoules" => point.map(|point| point.energy_per_token_joules),
        "costPerRequest" => figures.map(|figures| cost(figures.requests_per_second, 1.0)),
        "costPerMillionTokens" => figures.map(|figures| cost(figures.output_tokens_per_second.or(figures.input_tokens_per_second), 1e6)),
        "node" => point.map_or(status.map(|status| &status.node), |point| Some(&point.node)),
        "warnings" => warnings,
        "cutShort.reason" => cut.map(|cut| cut.reason),
        "cutShort.message" => cut.map(|cut| &cut.message),
        "scenarioCutShort" => shortfalls,
        "failure.reason" => failure.map(|failure| failure.reason),
        "message" => status.map(|status| &status.message),
        "requests.assumed" => figures.map(|figures| figures.requests.assumed),
        "templateTokens" => figures.map(|figures| figures.template_tokens),
        "cachedTokens" => figures.map(|figures| figures.cached_tokens),
        "engine.prefixCacheHits" => engine.map(|engine| engine.prefix_cache_hits),
        "engine.prefixCacheQueries" => engine.map(|engine| engine.prefix_cache_queries),
        "cacheHitShare" => figures.map(Figures::cache_hit_share),
        "purpose" => point.map(|point| point.purpose),
        "steady.requestsPerSecond" => steady.map(|steady| steady.requests_per_second),
        "steady.outputTokensPerSecond" => steady.map(|steady| steady.output_tokens_per_second),
        "steady.goodputPerSecond" => steady.map(|steady| steady.goodput_per_second),
        "draftAcceptanceRate" => figures.map(|figures| figures.draft_acceptance_rate),
        "imageTokens" => figures.map(|figures| figures.image_tokens),
        "inputs" => figures.map(|figures| figures.inputs),
        "inputsPerSecond" => figures.map(|figures| figures.inputs_per_second),
        "inputTokensPerSecond" => figures.map(|figures| figures.input_tokens_per_second),
        "steady.inputsPerSecond" => steady.map(|steady| steady.inputs_per_second),
        "resource" => results.spec.as_ref().zip(spec).map(|(all, spec)| all.devices_of(&spec.variant).name().to_owned()),
        "gpuModels" => point.map(|point| point.gpu_models.join("; ")),
        "pricePerGpuHour" => spec.map(|spec| objective.price_of(&spec.variant)),
    }
    let router = layout.and_then(|layout| layout.router.as_ref());
    let routing = point.and_then(|point| point.router);
    add! {
        "dp" => layout.map(|layout| layout.dp),
        "ep" => layout.map(|layout| layout.ep),
        "router.kind" => router.map(|router| router.kind),
        "router.policy" => router.map(|router| &router.policy),
        "router.cores" => routing.map(|usage| usage.cores),
        "router.busiestThread" => routing.map(|usage| usage.busiest_thread),
    }
    all.extend(sides::columns(layout, point));
    all.extend(quality::columns(trial));
    add! {
        "stage" => spec.map(|spec| spec.stage),
    }
    all
}

#[cfg(test)]
mod tests {
    use super::cell_text;

    #[test]
    fn no_cell_is_a_formula() {
        for (written, cell) in [
            ("=SUM(A1)", "'=SUM(A1)"),
            ("\t@cmd", "' @cmd"),
            ("\r+1+1", "' +1+1"),
            ("\x1b[0m-2+3", "'-2+3"),
            ("-inf", "'-inf"),
            ("-1", "-1"),
            ("a=b", "a=b"),
        ] {
            assert_eq!(cell_text(written), cell);
        }
    }
}
