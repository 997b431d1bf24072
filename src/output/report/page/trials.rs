//! Every trial, down to its points, replicas and GPUs.

use std::collections::HashSet;

use crate::{
    analysis::{self, Ranking, number},
    api::status::{MeanAndPeak, Point, Requests, Results, ServerRole, Trial, rounded},
    output::report::{
        classes,
        document::{Block, figure, name, prose},
        turns,
        units::{self, median_and_tail},
    },
};

const MAX_ROWS: usize = 200;
const MAX_IN_DETAIL: usize = 48;
const MAX_DEVICES: usize = 64;
const MAX_SCENARIOS: usize = 4;
const MAX_MIXED_POINTS: usize = 32;

pub fn section(results: &Results, rankings: &[Ranking<'_>]) -> Vec<Block> {
    // A tuned sweep's finalists run last, and must not be the ones that are left out.
    let mut trials = Vec::from_iter(&results.trials);
    trials.sort_by_key(|trial| trial.spec.is_screening());
    let mut blocks = Vec::from_iter(overview(&trials[..trials.len().min(MAX_ROWS)]));
    blocks.extend(Block::left_out(trials.len(), MAX_ROWS, "trials"));

    let winners = rankings.iter().filter_map(|ranking| ranking.scores.first());
    let winners: HashSet<&String> = winners.map(|best| &best.trial.name).collect();
    let mut started: Vec<&Trial> =
        trials.into_iter().filter(|trial| !trial.status.replicas.is_empty()).collect();
    started.sort_by_key(|trial| !winners.contains(&trial.name));
    blocks
        .extend((!started.is_empty()).then(|| Block::Heading("Points, replicas and GPUs".into())));
    blocks.extend(started.iter().take(MAX_IN_DETAIL).enumerate().map(|(index, trial)| {
        let won = winners.contains(&trial.name);
        let summary = trial.spec.label() + if won { " (recommended)" } else { "" };
        Block::Folded { summary, open: won && index < 4, blocks: detail(trial) }
    }));
    if started.len() > MAX_IN_DETAIL {
        let more = started.len() - MAX_IN_DETAIL;
        blocks.push(Block::Text(format!("The detail of {more} more trials is in results.json.")));
    }
    if let count @ 1.. = results.superseded_trials.len() {
        let text = format!(
            "An edit took {count} earlier trial(s) out of the sweep; results.json keeps them."
        );
        blocks.push(Block::Text(text));
    }
    blocks
}

fn overview(trials: &[&Trial]) -> Option<Block> {
    Block::table(trials.iter().map(|trial| {
        let (status, layout) = (&trial.status, &trial.spec.layout);
        let startups = status.replicas.iter().filter_map(|replica| replica.startup_seconds);
        let took =
            status.finished_at.zip(status.started_at).map(|(to, from)| to.duration_since(from));
        let reason = status.failure.as_ref().map(|failure| format!(": {}", failure.reason));
        [
            name("Trial", trial.spec.label()),
            name("Stage", trial.spec.stage.map(|stage| stage.to_string())),
            figure("Replicas × devices", layout.division()),
            name("Router", layout.router.as_ref().map(ToString::to_string)),
            name("Outcome", format!("{}{}", status.phase, reason.unwrap_or_default())),
            figure("Points", status.points.len().to_string()),
            figure("Start-up", startups.reduce(f64::max).map(units::seconds)),
            figure("In all", took.map(|took| units::seconds(took.as_secs_f64()))),
            figure("Device-hours", status.gpu_hours.map(|hours| number(hours.total))),
            name("Node", status.node.clone()),
            name("Name", trial.name.clone()),
        ]
    }))
}

fn detail(trial: &Trial) -> Vec<Block> {
    let points = &trial.status.points;
    let screening = trial.spec.is_screening().then(|| {
        let division = trial.spec.layout.division();
        format!("A screening trial: short points, on {division} devices. They are not ranked.")
    });
    let mut blocks = Vec::from_iter(screening.map(Block::Notice));
    blocks.extend(self::points(points));
    let mixed = points.iter().filter(|point| !point.classes.is_empty()).take(MAX_MIXED_POINTS);
    let by_class = classes::table(mixed.map(|point| (None, point)));
    blocks.extend(by_class.map(|table| Block::Folded {
        summary: "Each class at each load".into(),
        open: false,
        blocks: vec![table],
    }));
    let mut scenarios: Vec<&str> = points.iter().map(|point| point.scenario.as_str()).collect();
    scenarios.dedup();
    for scenario in scenarios.iter().take(MAX_SCENARIOS) {
        let in_scenario = points.iter().filter(|point| point.scenario == *scenario);
        let score = |point: &Point| point.score().unwrap_or(0.0);
        let Some(best) = in_scenario.max_by(|a, b| score(a).total_cmp(&score(b))) else { continue };
        let tables = [turns::table(best), replicas(best), gpus(best)];
        if tables.iter().any(Option::is_some) {
            blocks.push(Block::Text(format!("Scenario {scenario} at {}:", best.load)));
        }
        blocks.extend(tables.into_iter().flatten());
    }
    blocks.push(Block::Text("How its servers started and stopped:".into()));
    blocks.extend(servers(trial));
    blocks
}

fn counts(point: &Point, requests: &Requests) -> String {
    if point.has_counts() {
        format!("{} / {}", requests.ok, requests.failed)
    } else {
        "not counted".into()
    }
}

fn throughput(point: &Point, rate: f64) -> String {
    analysis::throughput(point.api, rate) + if point.has_counts() { "" } else { " (assumed)" }
}

fn points(points: &[Point]) -> Option<Block> {
    let several = points.iter().any(|point| point.scenario != points[0].scenario);
    Block::table(points.iter().map(|point| {
        let figures = &point.figures;
        let invalid = (!point.valid).then(|| "not valid".to_owned());
        let step = point.search.map(|step| format!("{step:?}").to_lowercase());
        let purpose = point.purpose.map(|purpose| format!("{purpose:?}").to_lowercase());
        let cut = point.cut_short.as_ref().map(|cut| format!("cut short: {}", cut.message));
        let warnings = point.warnings.iter().map(|warning| warning.reason.to_string());
        let notes: Vec<String> =
            [invalid, step, purpose, cut].into_iter().flatten().chain(warnings).collect();
        [
            name("Scenario", several.then(|| point.scenario.clone())),
            name("Load", point.load.to_string()),
            figure("OK / failed", counts(point, &figures.requests)),
            figure("Throughput", point.throughput().map(|rate| throughput(point, rate))),
            figure("Within the SLO", point.slo.map(units::slo_outcome)),
            figure("TTFT p50 / p99", median_and_tail(figures.ttft_ms)),
            figure("TPOT p50 / p99", median_and_tail(figures.tpot_ms)),
            figure("Queued p50 / p99", median_and_tail(figures.queue_ms)),
            figure("Latency p50 / p99", median_and_tail(figures.latency_ms)),
            figure("Cache hits", figures.cache_hit_share().map(units::percent)),
            figure("Drafts accepted", figures.draft_acceptance_rate.map(units::percent)),
            figure("Image tokens", figures.image_tokens.map(|tokens| tokens.to_string())),
            name("Limited by", point.limited_by.as_ref().map(|side| side.role.to_string())),
            figure("Router's cores", point.router.map(|usage| number(usage.cores))),
            prose("Notes", notes.join("; ")),
        ]
    }))
}

fn side(role: ServerRole) -> Option<String> {
    (!role.is_both()).then(|| role.to_string())
}

fn replicas(point: &Point) -> Option<Block> {
    Block::table(point.replicas.iter().take(MAX_DEVICES).map(|replica| {
        let (figures, api) = (&replica.figures, point.api);
        let engine = figures.engine.unwrap_or_default();
        let rate = figures.throughput(api);
        [
            name("Replica", replica.index.to_string()),
            name("Side", side(replica.role)),
            figure(
                "OK / failed",
                (!figures.requests.is_empty()).then(|| counts(point, &figures.requests)),
            ),
            figure("Served", engine.requests.map(|count| count.to_string())),
            figure("Throughput", rate.map(|rate| throughput(point, rate))),
            figure("TTFT p50 / p99", median_and_tail(figures.ttft_ms)),
            figure("TPOT p50 / p99", median_and_tail(figures.tpot_ms)),
            figure("Latency p50 / p99", median_and_tail(figures.latency_ms)),
            figure("Peak queue", engine.queue_depth.map(|depth| rounded(depth.peak).to_string())),
            figure("Peak KV cache", engine.kv_cache_usage.map(|share| units::percent(share.peak))),
            figure("Cache hits", figures.cache_hit_share().map(units::percent)),
            figure("Preemptions", engine.preemptions.map(|count| count.to_string())),
        ]
    }))
}

fn gpus(point: &Point) -> Option<Block> {
    Block::table(point.gpus.iter().take(MAX_DEVICES).map(|gpu| {
        let mean = |of: Option<MeanAndPeak>, unit| of.map(|of| format!("{:.0}{unit}", of.mean));
        let peak = |of: Option<MeanAndPeak>, unit| of.map(|of| format!("{:.0}{unit}", of.peak));
        let errors = gpu.ecc_errors.filter(|count| *count > 0).map(|n| format!("{n} ECC errors"));
        let xids = gpu.xids.iter().map(|xid| format!("XID {xid}"));
        let notes: Vec<String> =
            gpu.throttle_reasons.iter().cloned().chain(errors).chain(xids).collect();
        [
            name("GPU", gpu.uuid.clone()),
            figure("Replica", gpu.replica.to_string()),
            figure("Busy", mean(gpu.utilization_percent, "%")),
            figure("Peak memory", gpu.memory_bytes.map(|bytes| units::gibibytes(bytes.peak))),
            figure("Mean power", mean(gpu.power_watts, " W")),
            figure(
                "Energy",
                gpu.energy_joules.map(|joules| format!("{} kJ", number(joules / 1e3))),
            ),
            figure("Hottest", peak(gpu.temperature_celsius, " °C")),
            figure("SM clock", mean(gpu.sm_clock_mhz, " MHz")),
            figure("Throttled", gpu.throttled_seconds.filter(|s| *s > 0.0).map(units::seconds)),
            prose("Notes", notes.join("; ")),
        ]
    }))
}

fn servers(trial: &Trial) -> Option<Block> {
    let answer = |known: Option<bool>| known.map(|yes| if yes { "yes" } else { "NO" }.to_owned());
    let all = trial.status.replicas.iter().take(MAX_DEVICES).chain(&trial.status.router);
    Block::table(all.map(|replica| {
        [
            name(
                "Replica",
                (replica.role != ServerRole::Router).then(|| replica.index.to_string()),
            ),
            name("Role", side(replica.role)),
            name("Node", replica.node.clone()),
            prose("Devices", replica.gpus.join(", ")),
            name("Free before", answer(replica.gpus_were_free)),
            figure("Start-up", replica.startup_seconds.map(units::seconds)),
            name("Stopped by", replica.stopped_by.map(|signal| signal.to_string())),
            figure("Stop", replica.stop_seconds.map(units::seconds)),
            name("Free after", answer(replica.gpus_released)),
            prose("Notes", replica.gpu_note.clone()),
        ]
    }))
}
