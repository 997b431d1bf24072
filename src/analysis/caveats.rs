//! What to know before acting on a ranking.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{
    bracket::Bracket,
    capacity,
    grouping::{TrialPoint, grouped},
    missing_loads,
    ranking::Ranking,
    score::CandidateScore,
    statistics,
};
use crate::api::{
    spec::{Objective, RankBy},
    status::{
        CutReason, Load, Phase, Point, Purpose, QualityOutcome, Trial, WarningReason, shorten,
    },
};

/// A node is named if its repeats reach less than this share of the others.
const SLOW_NODE_RATIO: f64 = 0.9;

pub(super) fn of(
    ranking: &Ranking<'_>,
    entries: &[TrialPoint<'_>],
    trials: &[&Trial],
    objective: &Objective,
) -> Vec<String> {
    let caveats = [
        unsure_quality(ranking),
        unanswered_questions(ranking, trials),
        different_gpu_models(entries, objective)
            .or_else(|| models_without_prices(ranking, entries, objective)),
        one_model_at_several_prices(entries, objective),
        shared_gpus(entries),
        speculation_on_random_prompts(entries),
        slow_node(ranking),
        energy_unknown(ranking, entries, objective),
        few_prompts(entries),
        limit_not_found(entries),
        over_budget(ranking, trials),
        shortened(entries),
        assumed_counts(entries),
        missing_loads::advice(entries, &ranking.scores),
        below_capacity(ranking, entries),
        not_steady(ranking),
        unconfirmed(ranking),
        invalid_but_better(ranking, entries, objective),
        brief_search(ranking),
        too_few_for_the_slo(ranking),
        undecided(ranking),
        gpu_warning_on_best(ranking),
        no_interval(ranking),
    ];
    caveats.into_iter().flatten().map(|caveat| shorten(&caveat, 500)).collect()
}

fn unsure_quality(ranking: &Ranking<'_>) -> Option<String> {
    let best = ranking.scores.first()?.trial;
    let verdict = best.status.quality_verdict.as_ref()?;
    (verdict.outcome == QualityOutcome::Inconclusive).then(|| {
        format!(
            "The quality of {} is not certain: {}. Raise quality.samples.",
            best.spec.candidate, verdict.message
        )
    })
}

/// Questions that the baseline does not finish cannot show that another candidate is worse.
fn unanswered_questions(ranking: &Ranking<'_>, trials: &[&Trial]) -> Option<String> {
    let best = ranking.scores.first()?.trial;
    let mut own = trials.iter().filter(|trial| trial.spec.candidate == best.spec.candidate);
    let (quality, _) = own.find_map(|trial| trial.status.judged_quality())?;
    let (cut_off, samples) = (quality.cut_off?, quality.samples?);
    (u64::from(cut_off) * 10 > u64::from(samples)).then(|| {
        format!(
            "{cut_off} of the {samples} replies of {} in the quality check were cut off, and count as wrong. Raise quality.maxTokens.",
            best.spec.candidate
        )
    })
}

fn name_list<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    match names.split_at_checked(5) {
        Some((first, rest @ [_, ..])) => {
            Some(format!("{} and {} more", first.join(", "), rest.len()))
        }
        _ => (!names.is_empty()).then(|| names.join(", ")),
    }
}

/// Which candidates ran on which GPU model, if there is more than one model.
fn several_models(entries: &[TrialPoint<'_>]) -> Option<String> {
    let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (trial, point) in entries {
        for model in &point.gpu_models {
            users.entry(model).or_default().push(&trial.spec.candidate);
        }
    }
    let each = |(model, names): (&&str, &Vec<&str>)| {
        Some(format!("{} on {model}", name_list(names.iter().copied())?))
    };
    (users.len() > 1).then(|| Vec::from_iter(users.iter().filter_map(each)).join("; "))
}

/// Variants that choose their own hardware are meant to differ from each other.
fn different_gpu_models(entries: &[TrialPoint<'_>], objective: &Objective) -> Option<String> {
    let by_hardware =
        grouped(entries.iter().copied(), |(trial, _)| objective.hardware_of(&trial.spec.variant));
    let models = by_hardware.iter().find_map(|entries| several_models(entries))?;
    Some(format!(
        "Different GPU models are compared, which may decide the ranking; choose one model with a nodeSelector: {models}."
    ))
}

/// The score takes GPUs of different models for equals, unless each has its price.
fn models_without_prices(
    ranking: &Ranking<'_>,
    entries: &[TrialPoint<'_>],
    objective: &Objective,
) -> Option<String> {
    let counts_as_equal = |(trial, _): &TrialPoint<'_>| match ranking.ranked_by {
        RankBy::Gpu => true,
        RankBy::Cost => objective.own_price_of(&trial.spec.variant).is_none(),
        RankBy::Energy => false,
    };
    let models = several_models(&Vec::from_iter(entries.iter().copied().filter(counts_as_equal)))?;
    Some(format!(
        "The score counts different GPU models as equal; give each variant a pricePerGpuHour, and rank by cost: {models}."
    ))
}

/// A variant that selects no nodes can land on another's, and one machine has only its own GPUs.
fn one_model_at_several_prices(
    entries: &[TrialPoint<'_>],
    objective: &Objective,
) -> Option<String> {
    let mut prices: BTreeMap<&str, BTreeMap<u64, &str>> = BTreeMap::new();
    for (trial, point) in entries {
        let Some(price) = objective.price_of(&trial.spec.variant) else { continue };
        for model in &point.gpu_models {
            prices.entry(model).or_default().insert(price.to_bits(), &trial.spec.variant);
        }
    }
    let (model, variants) = prices.into_iter().find(|(_, variants)| variants.len() > 1)?;
    Some(format!(
        "Variants {} have different prices, but each ran on {model}; check that they got the GPUs that you meant.",
        name_list(variants.into_values())?
    ))
}

fn shared_gpus(entries: &[TrialPoint<'_>]) -> Option<String> {
    let names = candidates_where(entries, |(_, point)| point.warns_of(WarningReason::GpuShared))?;
    Some(format!("{names} ran on time-sliced or shared GPUs."))
}

fn speculation_on_random_prompts(entries: &[TrialPoint<'_>]) -> Option<String> {
    let reason = WarningReason::SpeculationOnRandomPrompts;
    let names = candidates_where(entries, |(_, point)| point.warns_of(reason))?;
    Some(format!(
        "{names} used speculative decoding, which prompts of random words misjudge; measure again with workload.dataset."
    ))
}

/// Compares each repeat with its candidate's repeats on other nodes.
fn slow_node(ranking: &Ranking<'_>) -> Option<String> {
    let mut shares: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for scored in &ranking.scores {
        let by_node = grouped(
            scored.points.iter().filter_map(|point| point.node.as_deref().zip(point.score())),
            |(node, _)| *node,
        );
        let sum = |scores: &[(&str, f64)]| scores.iter().map(|(_, score)| score).sum::<f64>();
        let (total, count) = by_node
            .iter()
            .fold((0.0, 0), |all, on_node| (all.0 + sum(on_node), all.1 + on_node.len()));
        for on_node in by_node.iter().filter(|on_node| on_node.len() < count) {
            let elsewhere = (total - sum(on_node)) / (count - on_node.len()) as f64;
            shares
                .entry(on_node[0].0)
                .or_default()
                .push(sum(on_node) / on_node.len() as f64 / elsewhere);
        }
    }
    let means = shares.iter().filter_map(|(node, shares)| Some((node, statistics::mean(shares)?)));
    let (node, share) =
        means.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, share)| *share < SLOW_NODE_RATIO)?;
    Some(format!(
        "Repeats on {node} were {:.0}% slower than on other nodes.",
        100.0 * (1.0 - share)
    ))
}

fn energy_unknown(
    ranking: &Ranking<'_>,
    entries: &[TrialPoint<'_>],
    objective: &Objective,
) -> Option<String> {
    objective.rank_by.filter(|asked| *asked == RankBy::Energy)?;
    if ranking.ranked_by != RankBy::Energy {
        return Some("No energy was measured, so the ranking is per GPU.".into());
    }
    let unknown = entries
        .iter()
        .filter(|(_, point)| point.score().is_some() && point.energy_joules.is_none());
    let names = name_list(unknown.map(|(trial, _)| trial.spec.candidate.as_str()))?;
    Some(format!("Points with no energy reading are not ranked: those of {names}."))
}

/// A search that never saw the server fail has measured the search's own limit.
fn limit_not_found(entries: &[TrialPoint<'_>]) -> Option<String> {
    let open_ended = |entries: &&Vec<TrialPoint<'_>>| {
        let bracket = Bracket::of(entries.iter().map(|(_, point)| *point));
        let client_failed =
            bracket.failed.is_none_or(|point| point.warns_of(WarningReason::ClientBehind));
        bracket.passed.is_some() && client_failed
    };
    let trials = grouped(entries.iter().copied(), |(trial, _)| &trial.name);
    let names = name_list(
        trials.iter().filter(open_ended).flatten().map(|(trial, _)| trial.spec.candidate.as_str()),
    )?;
    Some(format!("{names} met the SLO at the highest rate that could be tried, and may go higher."))
}

fn over_budget(ranking: &Ranking<'_>, trials: &[&Trial]) -> Option<String> {
    let cut = |trial: &&&Trial| {
        let status = &trial.status;
        ranking.variant.is_none_or(|variant| variant == trial.spec.variant)
            && !trial.spec.is_screening()
            && (trial.spec.repeat == 0 || status.phase != Phase::Skipped)
            && status.ran_out_in(ranking.scenario)
    };
    let names = name_list(trials.iter().filter(cut).map(|trial| trial.spec.candidate.as_str()))?;
    Some(format!("The budget left loads of {names} unmeasured."))
}

fn candidates_where<'a>(
    entries: &[TrialPoint<'a>],
    which: impl Fn(&TrialPoint<'a>) -> bool,
) -> Option<String> {
    name_list(
        entries.iter().filter(|entry| which(entry)).map(|(trial, _)| trial.spec.candidate.as_str()),
    )
}

fn shortened(entries: &[TrialPoint<'_>]) -> Option<String> {
    let names = candidates_where(entries, |(_, point)| point.was_cut_for(CutReason::Budget))?;
    Some(format!("The budget shortened points of {names}."))
}

fn few_prompts(entries: &[TrialPoint<'_>]) -> Option<String> {
    let names = candidates_where(entries, |(_, point)| point.warns_of(WarningReason::FewPrompts))?;
    Some(format!(
        "The dataset was too small to measure {names} in full. Add prompts, or set workload.reusePrompts."
    ))
}

fn unconfirmed(ranking: &Ranking<'_>) -> Option<String> {
    let explored = ranking
        .scores
        .iter()
        .filter(|scored| scored.points.iter().any(|point| point.purpose == Some(Purpose::Explore)));
    let names = name_list(explored.map(|scored| scored.trial.spec.candidate.as_str()))?;
    Some(format!("No long point confirmed the score of {names}, which is that of a short one."))
}

/// With no miss in n requests, up to 3/n of them may still miss (95%).
fn too_few_for_the_slo(ranking: &Ranking<'_>) -> Option<String> {
    let best = ranking.scores.first()?;
    best.point()?.judged().enumerate().find_map(|(index, judged)| {
        let repeats = best.points.iter().filter_map(|point| point.judged().nth(index));
        let requests: u64 = repeats.map(|judged| judged.sent()).sum();
        let needed = judged.slo?.needed.filter(|needed| *needed < 1.0)?;
        let (enough, class) = ((3.0 / (1.0 - needed)).round(), judged.of_class());
        ((requests as f64) < enough).then(|| {
            format!(
                "The SLO was judged on {requests} requests{class}, but {enough} are needed to show its attainment."
            )
        })
    })
}

fn assumed_counts(entries: &[TrialPoint<'_>]) -> Option<String> {
    let names = candidates_where(entries, |(_, point)| point.valid && !point.has_counts())?;
    Some(format!(
        "Nothing counted the requests of {names}, so their rates assume that workload.requests were served. Have the command write SWEEP_RESULT_FILE."
    ))
}

fn below_capacity(ranking: &Ranking<'_>, entries: &[TrialPoint<'_>]) -> Option<String> {
    let mut measured: HashMap<&String, Vec<&Point>> = HashMap::new();
    for (trial, point) in entries {
        measured.entry(&trial.spec.candidate).or_default().push(point);
    }
    let curves = ranking.curves.iter();
    let curves: HashMap<_, _> =
        curves.filter_map(|curve| Some((&curve.first()?.trial.spec.candidate, curve))).collect();
    let missing = ranking.scores.iter().filter_map(|scored| {
        let name = &scored.trial.spec.candidate;
        let load = capacity::load_to_add(scored, curves.get(name)?, measured.get(name)?)?;
        (!scored.trial.status.ran_out_in(ranking.scenario)).then_some((scored, load))
    });
    let missing: Vec<(&CandidateScore<'_>, Load)> = missing.collect();
    let names = name_list(missing.iter().map(|(scored, _)| scored.trial.spec.candidate.as_str()))?;
    let loads = grouped(missing.iter().map(|(_, load)| load.to_string()), String::clone);
    let loads = Vec::from_iter(loads.iter().filter_map(|same| same.first()).take(3).cloned());
    Some(format!(
        "Capacity was not reached by {names}: a higher load may serve more than the score says. Add {}.",
        loads.join(" and ")
    ))
}

/// One request at a time has no ramp and no drain, and a command's are not known.
fn not_steady(ranking: &Ranking<'_>) -> Option<String> {
    let has_drain = |scored: &&CandidateScore<'_>| {
        scored.points.iter().any(|point| {
            let overlaps = point
                .load
                .concurrency
                .is_none_or(|all| all > scored.trial.spec.layout.topology().serving_replicas());
            overlaps
                && !point.api.descriptor().runs_program
                && point.ranked_part().is_none()
                && point.search.is_none()
        })
    };
    let whole = ranking.scores.iter().filter(has_drain);
    Some(format!(
        "The scores of {} include the ramp and the drain, and may be below capacity. Either their points need more requests, or an earlier release measured them and they need measuring again.",
        name_list(whole.map(|scored| scored.trial.spec.candidate.as_str()))?
    ))
}

fn undecided(ranking: &Ranking<'_>) -> Option<String> {
    let undecided = ranking.scores.iter().filter(|scored| scored.undecided);
    let names = name_list(undecided.map(|scored| scored.trial.spec.candidate.as_str()))?;
    Some(format!("Too little was measured to rule out {names}; add requests or repeats."))
}

/// A brief disturbance can invalidate the point that would have won.
fn invalid_but_better(
    ranking: &Ranking<'_>,
    entries: &[TrialPoint<'_>],
    objective: &Objective,
) -> Option<String> {
    let best = ranking.scores.first()?;
    let better = |(trial, point): &TrialPoint<'_>| {
        let work = point.slo.map_or(point.throughput(), |slo| point.goodput().filter(|_| slo.met));
        // A ladder has measured such a load again, if that could help.
        !point.valid
            && (point.purpose.is_none() || point.blames_the_client())
            && trial.spec.candidate != best.trial.spec.candidate
            && work.is_some_and(|work| match ranking.score_of_work(work, &trial.spec, objective) {
                Some(score) => score > best.score,
                None => work > best.per_gpu * f64::from(trial.spec.layout.gpus()),
            })
    };
    Some(format!(
        "A point of {} looked better but is not valid; measure that trial again.",
        candidates_where(entries, better)?
    ))
}

/// A queue that grows slowly does not show in a point of a few request lifetimes.
fn brief_search(ranking: &Ranking<'_>) -> Option<String> {
    let point = ranking.scores.first()?.point().filter(|point| point.search.is_some())?;
    let lifetimes = point.duration_seconds * 1e3 / point.figures.latency_ms?.mean;
    (lifetimes < 8.0 || point.duration_seconds < 4.0).then(|| {
        "The winning point was too short to show that its rate can be kept up; give it more requests.".into()
    })
}

fn gpu_warning_on_best(ranking: &Ranking<'_>) -> Option<String> {
    use WarningReason::{GpuErrors, IdleGpu, Throttled};
    let best = ranking.scores.first()?;
    let mut warnings = best.points.iter().flat_map(|point| &point.warnings);
    let warning =
        warnings.find(|warning| matches!(warning.reason, Throttled | IdleGpu | GpuErrors))?;
    Some(format!("While {} was measured, {}.", best.trial.spec.candidate, warning.message))
}

fn no_interval(ranking: &Ranking<'_>) -> Option<String> {
    let close = ranking.scores.get(..2)?.iter().filter(|scored| {
        scored.interval.is_none() && scored.points.iter().all(|point| point.search.is_none())
    });
    let names = name_list(close.map(|scored| scored.trial.spec.candidate.as_str()))?;
    Some(format!("Too little of {names} was measured for an interval; add repeats or requests."))
}
