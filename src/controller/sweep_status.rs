//! The sweep's status, from its trials.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Intent, forecast, node_history::NodeHistory};
use crate::{
    analysis,
    api::{
        spec::Problem,
        status::{
            NodeUse, PendingNodes, Phase, QualityOutcome, SweepPhase, SweepStatus, Trial,
            TrialCounts, Trials, set_condition, shorten,
        },
    },
    plan::{NodeAssignment, Plan},
    strategy,
};

/// Keeps the status small with hundreds of nodes.
const MAX_LISTED: usize = 20;

pub fn summarize(
    plan: &Plan,
    trials: &Trials,
    intent: Intent,
    previous: &SweepStatus,
    now: Timestamp,
) -> SweepStatus {
    let wanted = strategy::wanted_trials(plan, trials);
    let own = wanted.stored(trials);
    let count =
        |phase: Phase| own.iter().filter(|trial| trial.status.phase == phase).count() as u32;
    let counts = TrialCounts {
        total: wanted.count() as u32,
        succeeded: count(Phase::Succeeded),
        failed: count(Phase::Failed),
        skipped: count(Phase::Skipped),
    };
    let finished = counts.succeeded + counts.failed + counts.skipped;
    let mut active: Vec<&Trial> = trials
        .values()
        .map(|trial| &**trial)
        .filter(|trial| trial.status.phase.is_active())
        .collect();
    active.sort_by_key(|trial| trial.status.started_at);
    let next = own.iter().find(|trial| trial.status.phase == Phase::Pending);
    let (phase, message) = match active.first() {
        Some(trial) => {
            let more = if active.len() > 1 {
                format!("{} trials at once; ", active.len())
            } else {
                String::new()
            };
            (
                SweepPhase::Running,
                format!("{more}{}: {}", trial.spec.candidate, trial.status.message),
            )
        }
        None if finished == counts.total => verdict(plan, &own, counts),
        None if intent != Intent::Run => (
            SweepPhase::Suspended,
            format!("suspended with {} trial(s) to go", counts.total - finished),
        ),
        None => {
            let started = own.iter().any(|trial| trial.status.attempt > 0);
            let wait = next
                .filter(|trial| !trial.status.message.is_empty())
                .map(|trial| format!("{}: {}", trial.spec.candidate, trial.status.message));
            (
                if started { SweepPhase::Running } else { SweepPhase::Pending },
                wait.unwrap_or("waiting to start the next trial".into()),
            )
        }
    };
    let (recommendations, nearest_misses) = analysis::conclude(&own, &plan.spec.objective());
    let nodes = NodeHistory::new(&wanted, trials);
    let mut status = SweepStatus {
        progress: format!("{finished}/{}", counts.total),
        trials: counts,
        best: analysis::headline(&recommendations)
            .or((!nearest_misses.is_empty()).then(|| "none meets the SLO".into()))
            .or_else(|| {
                let is_all = phase.is_finished() && own.iter().all(|trial| is_too_low(trial));
                is_all.then(|| "none is good enough".into())
            }),
        recommendations,
        nearest_misses,
        gpu_hours: trials.values().filter_map(|trial| trial.status.gpu_hours).reduce(|a, b| a + b),
        tuning: strategy::tuning_summary(plan, trials),
        // A search does not know how many trials it will take.
        estimated_finish: (phase == SweepPhase::Running && plan.spec.tune().is_none())
            .then(|| forecast::finish(&wanted, trials, &own, now))
            .flatten(),
        nodes: Some(node_use(&active, &nodes)).filter(|nodes| *nodes != NodeUse::default()),
        nodes_set_aside: nodes.set_aside.keys().map(|node| (*node).into()).collect(),
        ..previous.clone()
    };
    let reason =
        if phase == SweepPhase::Failed { "TrialsFailed".into() } else { phase.to_string() };
    set_phase(&mut status, phase, &reason, &message, now);
    status
}

fn node_use(active: &[&Trial], nodes: &NodeHistory<'_>) -> NodeUse {
    let waits = |trial: &&&Trial| trial.status.waits_for_nodes();
    let pending = |trial: &&Trial| PendingNodes {
        trial: trial.name.clone(),
        nodes: NodeAssignment::of(trial).slots(),
        message: shorten(&trial.status.message, 300),
    };
    let in_use = BTreeSet::from_iter(active.iter().flat_map(|trial| &trial.status.nodes).cloned());
    NodeUse {
        in_use: in_use.into_iter().take(50 * MAX_LISTED).collect(),
        pending: active.iter().filter(waits).take(MAX_LISTED).map(pending).collect(),
        recently_failed: nodes.failed().into_iter().take(MAX_LISTED).collect(),
    }
}

/// The status of a sweep whose spec is not valid. It waits for an edit.
pub fn refuse(problems: &[Problem], previous: &SweepStatus, now: Timestamp) -> SweepStatus {
    let mut status = previous.clone();
    let message = problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("; ");
    set_phase(&mut status, SweepPhase::Failed, "InvalidSpec", &message, now);
    status
}

fn verdict(plan: &Plan, trials: &[&Trial], counts: TrialCounts) -> (SweepPhase, String) {
    let TrialCounts { succeeded, failed, skipped, .. } = counts;
    let finished = || trials.iter().filter(|trial| trial.status.phase == Phase::Succeeded);
    let unusable = finished().filter(|trial| trial.status.is_worth_retrying()).count();
    let first_unusable = finished().find_map(|trial| {
        let (scenario, why) = analysis::unusable_scenario(&trial.status.points)?;
        Some(format!("; {}, scenario {scenario}: {why}", trial.spec.candidate))
    });
    let caveat =
        if unusable > 0 { format!(" ({unusable} with no valid point)") } else { String::new() };
    let tally = format!("{succeeded} succeeded{caveat}, {failed} failed, {skipped} skipped");
    let too_low = trials.iter().filter(|trial| is_too_low(trial));
    let tally = match BTreeSet::from_iter(too_low.map(|trial| &trial.spec.candidate)).len() {
        0 => tally,
        count => format!("{tally}; the quality of {count} candidate(s) is too low"),
    };
    // To find that a variant is not good enough is a result, and no failure.
    let served: BTreeSet<&str> = trials
        .iter()
        .filter(|trial| {
            let is_judged = trial.status.quality_outcome().is_none_or(QualityOutcome::passes);
            (trial.status.phase == Phase::Succeeded && is_judged) || is_too_low(trial)
        })
        .map(|trial| trial.spec.variant.as_str())
        .collect();
    match trials.iter().find(|trial| !served.contains(trial.spec.variant.as_str())) {
        None if let Some(why) = lacks_a_finalist(plan, trials) => {
            (SweepPhase::Failed, format!("{tally}; {why}"))
        }
        None => (SweepPhase::Succeeded, tally + &first_unusable.unwrap_or_default()),
        Some(first) => {
            let Trial { spec, status, .. } = first;
            let cause = match status
                .quality_verdict
                .as_ref()
                .filter(|_| status.phase == Phase::Succeeded)
            {
                Some(verdict) => format!("{} is not checked: {}", spec.candidate, verdict.message),
                None => format!(
                    "variant {} has no trial that succeeded; {}: {}",
                    spec.variant, spec.candidate, status.message
                ),
            };
            (SweepPhase::Failed, format!("{tally}; {cause}"))
        }
    }
}

/// Why a tuned sweep has no answer though its screening ran, if that is so.
fn lacks_a_finalist(plan: &Plan, trials: &[&Trial]) -> Option<String> {
    if trials.is_empty() {
        return Some("no candidate can run".into());
    }
    let compete = plan.spec.objective().across_variants == Some(true);
    let (screening, full_size): (Vec<&Trial>, Vec<&Trial>) =
        trials.iter().partition(|trial| trial.spec.is_screening());
    let rivals = |own: &'_ Trial| {
        let variant = own.spec.variant.clone();
        full_size.iter().filter(move |other| compete || other.spec.variant == variant)
    };
    let unconfirmed = screening.iter().find(|trial| {
        (trial.status.phase == Phase::Succeeded
            || trial.status.points.iter().any(|point| point.score().is_some()))
            && !is_too_low(trial)
            && rivals(trial).all(|other| other.status.phase != Phase::Succeeded)
    })?;
    Some(match rivals(unconfirmed).next_back() {
        Some(last) => {
            format!("no finalist was confirmed; {}: {}", last.spec.candidate, last.status.message)
        }
        None if let Some((_, why)) = analysis::unusable_scenario(&unconfirmed.status.points) => {
            format!("no candidate was fit to be a finalist; {}: {why}", unconfirmed.spec.candidate)
        }
        None if plan.spec.budget.is_some() => {
            "no finalist was confirmed within the budget; raise it to go on".into()
        }
        None => "no candidate was fit to be a finalist".into(),
    })
}

fn is_too_low(trial: &Trial) -> bool {
    trial.status.quality_outcome() == Some(QualityOutcome::TooLow)
}

fn set_phase(
    status: &mut SweepStatus,
    phase: SweepPhase,
    reason: &str,
    message: &str,
    now: Timestamp,
) {
    status.phase = phase;
    status.message = shorten(message, 2000);
    for (kind, holds) in [
        ("Complete", phase == SweepPhase::Succeeded),
        ("Failed", phase == SweepPhase::Failed),
        ("Suspended", phase == SweepPhase::Suspended),
        ("Finished", phase.is_finished()),
        // Flux takes a resource for healthy unless this is true.
        ("Stalled", phase == SweepPhase::Failed),
    ] {
        set_condition(
            &mut status.conditions,
            kind,
            holds,
            reason,
            if holds { &status.message } else { "" },
            now,
        );
    }
}
