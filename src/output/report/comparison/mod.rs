//! Two sweeps side by side, and whether the second is worse.

mod quality;
mod rows;

use std::collections::BTreeSet;

use rows::{Row, Sweeps, Verdict};
use serde_json::json;

use super::{
    document::{Block, figure, name},
    page,
    ranking::{self, SIMULATED},
    text, units,
};
use crate::{
    analysis::Ranking,
    api::{
        spec::{DeviceRequest, Objective},
        status::Results,
    },
};

pub struct Comparison {
    title: String,
    blocks: Vec<Block>,
    /// What it lacks to show that there is no regression.
    pub lacks: Option<&'static str>,
    pub regressions: usize,
}

impl Comparison {
    pub fn text(&self) -> String {
        text::terminal(&self.blocks)
    }

    pub fn markdown(&self) -> String {
        text::markdown(&self.title, &self.blocks)
    }

    pub fn html(&self) -> anyhow::Result<String> {
        page::plain(&self.title, &self.blocks)
    }
}

/// A change counts if it is beyond both sweeps' intervals, and more than the share `threshold`.
pub fn compare(a: (&str, &Results), b: (&str, &Results), threshold: f64) -> Comparison {
    let by_whole = [a.1, b.1].map(is_ranked_by_whole);
    // A steady part reads higher than a whole point, which would hide a loss or show a false gain.
    let wholes = (by_whole[0] != by_whole[1]).then(|| [a.1, b.1].map(ranked_by_whole));
    let (a, b) = wholes.as_ref().map_or((a, b), |[first, second]| ((a.0, first), (b.0, second)));
    // Whatever each was ranked by, work per GPU is what both have.
    let per_gpu = Objective::default();
    let (before, after) = (ranking::rankings(a.1, &per_gpu), ranking::rankings(b.1, &per_gpu));
    let same =
        |x: &Ranking<'_>, y: &Ranking<'_>| (x.variant, x.scenario) == (y.variant, y.scenario);
    let kept = before.iter().map(|old| (old, Some(old), after.iter().find(|new| same(old, new))));
    let added = after.iter().filter(|new| !before.iter().any(|old| same(old, new)));
    let sweeps = Sweeps::new(a.1, b.1, threshold);
    let slo = |results: &Results| {
        let spec = results.spec.as_ref()?;
        Some((spec.objective().slo, Vec::from_iter(spec.classes().filter_map(|class| class.slo))))
    };
    let slos_differ = slo(a.1).zip(slo(b.1)).is_some_and(|(a, b)| a != b);

    let (mut tables, mut verdicts) = (Vec::new(), Vec::new());
    for (either, old, new) in kept.chain(added.map(|new| (new, None, Some(new)))) {
        let mut rows = sweeps.rows(old, new);
        for row in rows.iter_mut().filter(|_| slos_differ) {
            row.verdict = Verdict::Unjudged("not the same figure");
        }
        verdicts.extend(rows.iter().map(|row| row.verdict));
        tables.push(Block::Section(ranking::title(either.variant, either.scenario)));
        tables.extend(table(&rows));
    }
    let (quality_table, quality_verdicts) = quality::section(a.1, b.1);
    let is_judged = |verdict: &Verdict| !matches!(verdict, Verdict::Unjudged(_));
    let lacks = if !verdicts.iter().any(is_judged) {
        Some("a variant and scenario that both sweeps measured")
    } else if !b.1.phase.is_finished() {
        Some("the later sweep to have finished")
    } else if !quality_verdicts.is_empty() && !quality_verdicts.iter().any(is_judged) {
        Some("the later sweep to answer the same quality questions as the first")
    } else {
        None
    };
    tables.extend(quality_table);
    verdicts.extend(quality_verdicts);
    let count = |wanted: Verdict| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    let regressions = count(Verdict::Worse) + count(Verdict::Lost);
    let (better, unchanged) = (count(Verdict::Better), count(Verdict::Same));
    let judged = regressions + better + unchanged;

    let others = match verdicts.len() - judged {
        0 => String::new(),
        others => format!(", {others} not judged"),
    };
    let mut blocks = vec![Block::Notice(match judged {
        0 => "The two have no results that can be compared.".into(),
        _ => format!(
            "From A to B: {regressions} worse, {better} better, {unchanged} with no clear change{others}."
        ),
    })];
    let side = |letter: &str, (place, results): (&str, &Results)| {
        let label = if results.simulated { format!(" ({SIMULATED})") } else { String::new() };
        format!("{letter} is sweep {} in {place}, {}{label}.", results.sweep, results.phase)
    };
    let rule = format!(
        "A change counts if it is over {} and beyond the two 95% intervals.",
        units::percent(threshold)
    );
    let method =
        "One is from an earlier release, so both are judged by whole points, with ramp and drain.";
    let facts = [side("A", a), side("B", b), rule].into_iter();
    let facts = facts.chain(wholes.is_some().then(|| method.into()));
    blocks.push(Block::List(facts.chain(differences(a.1, b.1, &before, &after)).collect()));
    blocks.extend(tables);
    Comparison { title: format!("{} against {}", b.0, a.0), blocks, lacks, regressions }
}

/// Whether any point is from a release that ranked by whole points, and not by their steady part.
fn is_ranked_by_whole(results: &Results) -> bool {
    let mut points = results.trials.iter().flat_map(|trial| &trial.status.points);
    points.any(|point| point.steady.as_ref().is_some_and(|steady| !steady.ranked))
}

fn ranked_by_whole(results: &Results) -> Results {
    let mut results = results.clone();
    let points = results.trials.iter_mut().flat_map(|trial| &mut trial.status.points);
    points.filter_map(|point| point.steady.as_mut()).for_each(|steady| steady.ranked = false);
    results
}

fn table(rows: &[Row]) -> Option<Block> {
    Block::table(rows.iter().map(|row| {
        [
            name("Candidate", row.label.clone()),
            figure("A, per device", row.before.clone()),
            figure("B, per device", row.after.clone()),
            figure("Change", row.change.clone()),
            name("Verdict", row.verdict.label().to_owned()),
            name("Judged", row.basis.clone()),
            figure("Latency p50", row.latency_change.clone()),
            name("Budget", row.shortened.map(String::from)),
        ]
    }))
}

/// What else changed, and so may be the cause.
fn differences(
    a: &Results,
    b: &Results,
    before: &[Ranking<'_>],
    after: &[Ranking<'_>],
) -> Vec<String> {
    let mut notes = Vec::new();
    for (letter, results) in [("A", a), ("B", b)] {
        let Some((url, spec)) = results.url.as_ref().zip(results.spec.as_ref()) else { continue };
        let unknown = match spec.device_unit() {
            DeviceRequest::DEPLOYMENT_UNIT => {
                " It had no --gpus, so its figures are for the whole deployment, and are not judged against figures per GPU."
            }
            _ => "",
        };
        notes.push(format!("{letter} was measured by gpusweep bench, at {url}.{unknown}"));
    }
    for (letter, _) in [("A", a), ("B", b)].iter().filter(|(_, own)| own.tuning.is_some()) {
        notes.push(format!("{letter} was tuned, so only its finalists are compared."));
    }
    // The spec of a bench says nothing of its server.
    let has_bench = a.url.is_some() || b.url.is_some();
    let is_paired = |old: &Ranking<'_>| {
        after.iter().any(|new| (old.variant, old.scenario) == (new.variant, new.scenario))
    };
    if has_bench && !before.is_empty() && !after.is_empty() && !before.iter().any(is_paired) {
        notes.push("They have no variant and scenario in common; give gpusweep bench the sweep's names with --variant and --scenario.".into());
    }
    let known = |spec| {
        let spec = json!(spec);
        if has_bench {
            json!({"workload": spec["workload"], "objective": spec["objective"]})
        } else {
            spec
        }
    };
    if let Some((a, b)) = a.spec.as_ref().zip(b.spec.as_ref()) {
        let patch = json_patch::diff(&known(a), &known(b));
        let paths = patch.iter().map(|edit| edit.path().as_str()[1..].replace('/', "."));
        let mut paths = Vec::from_iter(paths);
        paths.dedup();
        paths.truncate(20);
        notes.extend(
            (!paths.is_empty()).then(|| format!("The specs differ in {}.", paths.join(", "))),
        );
    }
    let (old, new) = (hardware_and_images(before), hardware_and_images(after));
    for ((what, old), (_, new)) in old.iter().zip(&new) {
        if old != new && !old.is_empty() && !new.is_empty() {
            notes.push(format!("The {what} changed from {old} to {new}."));
        }
    }
    notes
}

fn hardware_and_images(rankings: &[Ranking<'_>]) -> [(&'static str, String); 3] {
    let scores = rankings.iter().flat_map(|ranking| &ranking.scores);
    let replicas = scores.flat_map(|scored| &scored.trial.status.replicas);
    let devices = replicas.clone().flat_map(|replica| &replica.devices);
    let listed = |all: BTreeSet<&str>| Vec::from_iter(all).join(" and ");
    [
        ("GPU", listed(devices.clone().filter_map(|device| device.model.as_deref()).collect())),
        ("driver", listed(devices.filter_map(|device| device.driver.as_deref()).collect())),
        ("image", listed(replicas.filter_map(|replica| replica.image_id.as_deref()).collect())),
    ]
}
