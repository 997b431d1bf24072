//! The answer and the ranked tables, as every format shows them.

use super::{
    classes,
    document::{Block, figure, name, prose},
    sides, turns, units,
};
use crate::{
    analysis::{self, CandidateScore, Ranking, number},
    api::{
        spec::{Objective, RankBy, SweepSpec},
        status::{
            Exclusion, NearestMiss, Percentiles, Phase, Point, Purpose, Results, Trial, Tuning,
        },
    },
};

pub const SIMULATED: &str = "simulated: these are not measurements of a real engine";

/// Results that do not hold their spec are ranked by the default objective.
pub fn objective(results: &Results) -> Objective {
    results.spec.as_ref().map(SweepSpec::objective).unwrap_or_default()
}

pub fn rankings<'a>(results: &'a Results, objective: &Objective) -> Vec<Ranking<'a>> {
    rankings_of(&results.trials, results, objective)
}

/// Ranks `trials`, with the device name that `results` uses.
pub fn rankings_of<'a>(
    trials: &'a [Trial],
    results: &Results,
    objective: &Objective,
) -> Vec<Ranking<'a>> {
    let all = analysis::rankings(&Vec::from_iter(trials), objective);
    let named =
        |ranking: Ranking<'a>| Ranking { device: device(results, ranking.variant), ..ranking };
    all.into_iter().map(named).collect()
}

/// What one variant's devices are called, or those of all.
pub fn device(results: &Results, variant: Option<&str>) -> &'static str {
    match (&results.spec, variant) {
        (Some(spec), Some(variant)) => spec.devices_of(variant).unit(),
        (Some(spec), None) => spec.device_unit(),
        (None, _) => "GPU",
    }
}

pub fn spending(results: &Results) -> Option<String> {
    let hours = results.gpu_hours.filter(|hours| hours.total > 0.0)?;
    let objective = objective(results);
    let cost_of = |trial: &Trial| {
        let hours = trial.status.gpu_hours?.total / f64::from(trial.spec.layout.gpus().max(1));
        Some(hours * analysis::cost_per_hour(&objective, &trial.spec)?)
    };
    let trials = results.trials.iter().chain(&results.superseded_trials);
    // A sum without the variants that have no price would read as the whole cost.
    let cost: Option<f64> =
        trials.filter(|trial| trial.status.gpu_hours.is_some()).map(cost_of).sum();
    let cost = cost.filter(|cost| *cost > 0.0);
    Some(format!(
        "It used {} {}-hours, {:.0}% of them measuring{}.",
        number(hours.total),
        device(results, None),
        100.0 * hours.measuring / hours.total,
        cost.map_or(String::new(), |cost| format!(", which cost {}", number(cost))),
    ))
}

pub fn is_simulated(ranking: &Ranking<'_>) -> bool {
    ranking.scores.iter().any(|scored| scored.trial.status.simulated)
}

pub fn title(variant: Option<&str>, scenario: &str) -> String {
    match variant {
        Some(variant) => format!("Variant {variant}, scenario {scenario}"),
        None => format!("All variants, scenario {scenario}"),
    }
}

pub fn title_of_miss(miss: &NearestMiss, objective: &Objective) -> String {
    title((objective.across_variants != Some(true)).then_some(&miss.variant), &miss.scenario)
}

/// The winner's confidence interval, and whether it is within one run or across restarts.
pub fn winner_interval(ranking: &Ranking<'_>) -> Option<String> {
    let interval = ranking.scores.first()?.interval?;
    let end = |value: f64| analysis::score(ranking, value);
    let range = units::range(&end(interval.low), &end(interval.high));
    // The answer names no score where it has a sizing.
    let whose = if ranking.scores.first()?.sizing.is_some() { "Its score's" } else { "Its" };
    Some(format!("{whose} 95% interval, {}, is {range}.", interval.basis))
}

/// The ranking's caveats, and a count of what was not ranked, which may include the true winner.
pub fn caveats(ranking: &Ranking<'_>, results: &Results) -> Vec<String> {
    let is_in_section =
        |trial: &&Trial| ranking.variant.is_none_or(|name| name == trial.spec.variant);
    let trials = results.full_size_trials().filter(is_in_section);
    let failed = trials.clone().filter(|trial| trial.status.phase == Phase::Failed).count();
    let invalid = trials.flat_map(|trial| &trial.status.points).filter(|point| {
        !point.valid
            && point.scenario == ranking.scenario
            && !point.is_probe()
            && point.purpose != Some(Purpose::Explore)
    });
    let counts =
        [(failed, "trial(s) that failed"), (invalid.count(), "point(s) that are not valid")];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let unranked = Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}")));
    let unranked =
        (!unranked.is_empty()).then(|| format!("Not ranked: {}.", unranked.join(", and ")));
    let searched = results.tuning.as_ref().and_then(Tuning::caveat);
    searched.into_iter().chain(ranking.caveats.iter().cloned()).chain(unranked).collect()
}

/// In [`units::cost_unit`].
pub fn cost(scored: &CandidateScore<'_>, objective: &Objective) -> Option<f64> {
    let (_, count) = units::cost_unit(scored.points.first()?.api);
    let rate = scored.mean(Point::throughput)? / count;
    analysis::cost_per_unit(objective, &scored.trial.spec, rate)
}

pub fn median(
    scored: &CandidateScore<'_>,
    times: fn(&Point) -> Option<Percentiles>,
) -> Option<String> {
    scored.mean(|point| times(point)?.p50).map(analysis::duration)
}

/// The best `max` candidates.
pub fn score_table(ranking: &Ranking<'_>, objective: &Objective, max: usize) -> Vec<Block> {
    let (api, all) = (ranking.api, &ranking.scores);
    let best = all.first().map_or(1.0, |best| best.score);
    let row = |(rank, scored): (usize, &CandidateScore<'_>)| {
        let gpus = f64::from(scored.trial.spec.layout.gpus());
        let share = |value: f64| format!("{:.0}%", 100.0 * value / best);
        let tied = match scored {
            CandidateScore { tied: true, .. } => " (tied)",
            CandidateScore { undecided: true, .. } => " (too little data)",
            _ => "",
        };
        let throughput = scored.mean(Point::throughput);
        let models = scored.point().map(|point| point.gpu_models.join(", "));
        let models =
            models.filter(|models| !models.is_empty() && !objective.own_hardware.is_empty());
        let price = objective.price_of(&scored.trial.spec.variant);
        let price = price.filter(|_| objective.has_variant_prices());
        let ranked = (ranking.ranked_by != RankBy::Gpu).then_some(scored.score);
        [
            figure("#", rank.to_string()),
            name("Candidate", scored.trial.spec.candidate.clone()),
            name("GPU", models),
            figure("Price", price.map(|price| price.to_string())),
            figure("Replicas", scored.sizing.map(|size| size.replicas.to_string())),
            figure("Devices", scored.sizing.map(|size| size.gpus.to_string())),
            figure("Cost per hour", scored.sizing.and_then(|size| size.cost_per_hour).map(number)),
            figure(
                "Per 1M tokens",
                scored.sizing.and_then(|size| size.cost_per_million_tokens).map(number),
            ),
            name("Measured on", scored.sizing.map(|_| scored.trial.spec.layout.division())),
            figure("Throughput", throughput.map(|rate| analysis::throughput(api, rate))),
            figure("Input tokens/s", scored.mean(Point::input_token_rate).map(number)),
            figure(
                "Goodput",
                ranking.under_slo.then(|| analysis::request_rate(api, scored.per_gpu * gpus)),
            ),
            match ranked {
                Some(score) => figure("Score", analysis::score(ranking, score)),
                None => figure("Per device", units::work(api, ranking.under_slo, scored.per_gpu)),
            },
            figure("Of best", share(scored.score) + tied),
            figure(
                "95% interval",
                scored.interval.map(|interval| {
                    format!("{:.0}–{}", 100.0 * interval.low / best, share(interval.high))
                }),
            ),
            name("At", scored.point().map(|point| point.load.to_string())),
            figure("TTFT p50", median(scored, |point| point.figures.ttft_ms)),
            figure("TPOT p50", median(scored, |point| point.figures.tpot_ms)),
            figure("Latency p50", median(scored, |point| point.figures.latency_ms)),
            figure("Energy", scored.mean(units::joules_each).map(|j| units::energy(api, j))),
            // At the target rate, part of a sized deployment is idle, so it costs more than this.
            figure(
                units::cost_unit(api).0,
                cost(scored, objective).filter(|_| scored.sizing.is_none()).map(number),
            ),
        ]
    };
    let table = Block::table((1..).zip(all).take(max).map(row));
    let ranked = table.into_iter().chain(Block::left_out(all.len(), max, "candidates"));
    let subsets = classes::of_ranking(ranking).into_iter().chain(turns::of_ranking(ranking));
    ranked
        .chain(subsets)
        .chain(sides::of_ranking(ranking))
        .chain(excluded(&ranking.excluded, max))
        .collect()
}

/// The exclusions that each deserve a line, and one sentence for the candidates that are no finalists.
pub fn exclusions_to_list(all: &[Exclusion]) -> (Vec<&Exclusion>, Option<String>) {
    let (unconfirmed, others): (Vec<_>, Vec<_>) =
        all.iter().partition(|exclusion| analysis::is_unconfirmed(exclusion));
    let count = Some(unconfirmed.len()).filter(|count| *count > 0);
    let sentence = count.map(|count| {
        format!("{count} candidate(s) were only screened, and do not compete (NotConfirmed).")
    });
    (others, sentence)
}

/// The first `max` candidates that did not compete.
pub fn excluded(all: &[Exclusion], max: usize) -> Vec<Block> {
    let (all, unconfirmed) = exclusions_to_list(all);
    let row = |exclusion: &&Exclusion| {
        [
            name("Excluded", exclusion.candidate.clone()),
            name("Reason", exclusion.reason.clone()),
            prose("Why", exclusion.message.clone()),
        ]
    };
    let table = Block::table(all.iter().take(max).map(row));
    let left_out = Block::left_out(all.len(), max, "excluded");
    table.into_iter().chain(left_out).chain(unconfirmed.map(Block::Text)).collect()
}
