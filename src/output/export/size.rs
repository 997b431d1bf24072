//! How many replicas to export, how long each drains, and when to add another.

use std::time::Duration;

use super::choice::Choice;
use crate::{
    analysis::{self, CandidateScore, Ranking, ReplicaLoad, number},
    api::{spec::Objective, status::Layout},
};

/// For proxies to learn that a pod is going, before its last requests are counted.
const UNLISTING_SECONDS: f64 = 10.0;
const MAX_DRAIN_SECONDS: f64 = 24.0 * 3600.0;
const MAX_REPLICAS: u32 = 10_000;
/// Behind a router each is two objects, and an argument of the router.
const MAX_ROUTED_REPLICAS: u32 = 500;

pub struct Size {
    pub replicas: u32,
    pub drain: Duration,
    pub notes: Vec<String>,
}

/// The candidate's place in one ranking.
type Ranked<'a> = (&'a Ranking<'a>, &'a CandidateScore<'a>);

impl Size {
    /// The largest of the candidate's sizings, in `scenario` or in all. `given` replaces that.
    pub fn of(
        choice: &Choice<'_>,
        objective: &Objective,
        scenario: Option<&str>,
        given: Option<u32>,
    ) -> Result<Self, String> {
        let (name, layout) = (choice.candidate, &choice.trials[0].spec.layout);
        let rankings = analysis::rankings(&Vec::from_iter(&choice.results.trials), objective);
        let asked = rankings.iter().filter(|own| scenario.is_none_or(|name| name == own.scenario));
        let ranked: Vec<Ranked<'_>> =
            asked.filter_map(|ranking| Some((ranking, ranking.score_of(name)?))).collect();
        let sizings = ranked.iter().filter_map(|(ranking, scored)| Some((ranking, scored.sizing?)));
        let (replicas, note) = match (given, sizings.max_by_key(|(_, size)| size.replicas)) {
            (Some(replicas), _) => (
                replicas,
                Some(format!(
                    "It has the {replicas} of --replicas, and was measured with {}.",
                    layout.replicas
                )),
            ),
            (None, Some((ranking, size))) => {
                let note = format!(
                    "Sized for scenario {}: {}, {}.",
                    ranking.scenario,
                    analysis::sizing_in_words(ranking, layout, size),
                    analysis::sizing_basis(layout, size)
                );
                (size.replicas, Some(note))
            }
            (None, None) => {
                let note =
                    "It has no score to size it from, so it has the replicas that were measured.";
                (layout.replicas, objective.target_rate.map(|_| note.into()))
            }
        };
        check_limit(replicas, layout)?;
        let mut notes = Vec::from_iter(note);
        notes.extend(ranked.iter().filter_map(|ranked| scale_out(*ranked, layout, objective)));
        if layout.is_disaggregated() && replicas > 1 {
            notes.push(format!(
                "Each side has {replicas} times the replicas that were measured, behind one router."
            ));
        }
        Ok(Self { replicas, drain: drain(&ranked), notes })
    }
}

fn check_limit(replicas: u32, layout: &Layout) -> Result<(), String> {
    let each = if layout.is_disaggregated() { layout.topology().replica_count() } else { 1 };
    let max = if layout.router.is_some() { MAX_ROUTED_REPLICAS } else { MAX_REPLICAS };
    match replicas.saturating_mul(each) {
        all if all > max && replicas > layout.replicas => Err(format!(
            "that is {all} replicas, and at most {max} can be exported; give fewer with --replicas"
        )),
        _ => Ok(()),
    }
}

/// Twice the slowest requests at the load that the candidate is deployed for.
fn drain(ranked: &[Ranked<'_>]) -> Duration {
    let points = ranked.iter().flat_map(|(_, scored)| &scored.points);
    let latencies = points.filter_map(|point| point.figures.latency_ms);
    let slowest = latencies.map(|latency| latency.p99.unwrap_or(latency.mean)).fold(0.0, f64::max);
    let seconds = (UNLISTING_SECONDS + 2.0 * slowest / 1e3).min(MAX_DRAIN_SECONDS);
    Duration::from_secs(seconds.ceil() as u64)
}

/// The load at which a replica has only its headroom left.
fn scale_out(
    (ranking, scored): Ranked<'_>,
    layout: &Layout,
    objective: &Objective,
) -> Option<String> {
    let (load, share) = (ReplicaLoad::of(scored)?, 1.0 / (1.0 + objective.headroom()));
    let in_flight =
        load.concurrency.map(|open| format!(", or {} requests in flight", number(open * share)));
    Some(format!(
        "In scenario {}, scale out above {}{} for each {}. {}",
        ranking.scenario,
        analysis::request_rate(ranking.api, load.rate * share),
        in_flight.unwrap_or_default(),
        if layout.is_disaggregated() {
            "measured set of prefill and decode replicas"
        } else {
            "replica"
        },
        match (ranking.under_slo, share < 1.0) {
            (true, true) => "That leaves the headroom for new replicas to start.",
            (true, false) => "That is the highest load that met the SLO, with nothing to spare.",
            (false, _) => "No SLO was measured, so check the latency at that load.",
        }
    ))
}
