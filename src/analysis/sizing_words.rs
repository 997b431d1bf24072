//! A sizing in words, and what to know before deploying it.

use super::{
    format::{number, request_rate},
    ranking::Ranking,
    score::CandidateScore,
    sizing::Expense,
};
use crate::api::{
    spec::{DeviceRequest, Routing},
    status::{DeploymentSize, Layout},
};

fn counted(count: u32, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

/// A disaggregated layout grows only by whole deployments.
pub fn replicas_in_words(count: u32, layout: &Layout) -> String {
    counted(count, if layout.is_disaggregated() { "deployment" } else { "replica" })
}

/// Words such as " on 4 GPUs". Empty where nobody said how many there are.
pub(super) fn on_devices(count: u32, device: &str) -> String {
    match device {
        DeviceRequest::DEPLOYMENT_UNIT => String::new(),
        device => format!(" on {}", counted(count, device)),
    }
}

pub(super) fn for_cost(per_hour: Option<f64>) -> String {
    per_hour.map(|cost| format!(", for {} an hour", number(cost))).unwrap_or_default()
}

/// Such as "5 replicas on 10 GPUs carry 40.0 requests/s within the SLO, for 25.0 an hour".
pub fn sizing_in_words(ranking: &Ranking<'_>, layout: &Layout, size: DeploymentSize) -> String {
    let headroom = (size.headroom > 0.0)
        .then(|| format!(" with {}% headroom", (size.headroom * 1e4).round() / 1e2));
    format!(
        "{}{} {} {}{}{}{}",
        replicas_in_words(size.replicas, layout),
        on_devices(size.gpus, ranking.device),
        if size.replicas == 1 { "carries" } else { "carry" },
        request_rate(ranking.api, size.target_rate),
        if ranking.under_slo { " within the SLO" } else { "" },
        headroom.unwrap_or_default(),
        for_cost(size.cost_per_hour),
    )
}

/// How a sizing relates to the size that was measured.
pub fn sizing_basis(layout: &Layout, size: DeploymentSize) -> String {
    let measured = replicas_in_words(layout.replicas, layout);
    match size.replicas.cmp(&layout.replicas) {
        std::cmp::Ordering::Greater => format!("extrapolated from {measured}"),
        std::cmp::Ordering::Less => format!("scaled down from {measured}"),
        std::cmp::Ordering::Equal => "measured at that size".into(),
    }
}

/// How the second candidate compares, if both have a sizing.
pub(super) fn runner_up(ranking: &Ranking<'_>) -> Option<String> {
    let [best, second] = ranking.scores.first_chunk()?;
    let (name, expense) = (&second.trial.spec.candidate, Expense::among(&ranking.scores));
    let size = best.sizing.and(second.sizing)?;
    let doubt =
        if second.undecided { ", but too little was measured to be sure of it" } else { "" };
    Some(match size.cost_per_hour.filter(|_| expense == Expense::Money) {
        _ if expense.of(second) == expense.of(best) => format!(
            "{name} needs as much, and scores {}% less{doubt}.",
            number(100.0 * (1.0 - second.score / best.score))
        ),
        Some(cost) => format!("{name} would cost {} an hour{doubt}.", number(cost)),
        None => format!("{name} would need {}{doubt}.", counted(size.gpus, ranking.device)),
    })
}

/// Why the winner's sizing may be too small.
pub(super) fn caveats(ranking: &Ranking<'_>) -> Vec<String> {
    let of_best = |best: &CandidateScore<'_>| {
        let (size, point, layout) = (best.sizing?, best.point()?, &best.trial.spec.layout);
        let is_closed_loop = point.load.concurrency.is_some();
        let shares_load = layout.router.is_some() || point.routing == Routing::LeastOpen;
        let no_slo = (!ranking.under_slo).then(|| {
            "With no SLO, each replica is sized at its highest throughput, where requests wait longest; set objective.slo.".to_owned()
        });
        let no_bursts = (ranking.under_slo && is_closed_loop).then(|| {
            format!(
                "The sizing comes from {}, which has no bursts. Requests that arrive at random need more replicas; size from objective.search, or add objective.headroom.",
                point.load
            )
        });
        let fewer = (ranking.under_slo && shares_load && size.replicas < layout.replicas).then(|| {
            format!(
                "The {} measured replicas took each other's bursts, which {} can do less. Measure with gpus: {}, or add objective.headroom.",
                layout.replicas, size.replicas, size.gpus
            )
        });
        let one_router = (size.extrapolated && layout.router.is_some())
            .then(|| "The sizing takes it that the router keeps up with more replicas than were measured.".to_owned());
        Some([no_slo, no_bursts, fewer, one_router])
    };
    ranking.scores.first().and_then(of_best).into_iter().flatten().flatten().collect()
}
