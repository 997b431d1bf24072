//! Pairs the candidates of two sweeps in one variant and scenario, and judges each pair.

use std::collections::HashMap;

use crate::{
    analysis::{CandidateScore, Ranking},
    api::{
        spec::{DeviceRequest, Objective},
        status::{Basis, CutReason, Load, Phase, Point, Results, Trial},
    },
    output::report::{ranking, units},
};

const CUT_IN_A: Verdict = Verdict::Unjudged("cut short in A");
const CUT_IN_B: Verdict = Verdict::Unjudged("cut short in B");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Better,
    Same,
    Worse,
    /// It was measured again, and failed or met no SLO.
    Lost,
    Unjudged(&'static str),
}

impl Verdict {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Same => "no clear change",
            Self::Worse => "WORSE",
            Self::Lost => "WORSE: no result in B",
            Self::Unjudged(why) => why,
        }
    }
}

/// A candidate's score, with the ranking that gives its unit.
type Ranked<'a> = (&'a Ranking<'a>, &'a CandidateScore<'a>);

/// One line of the comparison, with its figures formatted.
pub struct Row {
    pub label: String,
    pub verdict: Verdict,
    pub before: Option<String>,
    pub after: Option<String>,
    pub change: Option<String>,
    pub basis: Option<String>,
    pub latency_change: Option<String>,
    /// Which of the two points a budget ended early.
    pub shortened: Option<&'static str>,
}

impl Row {
    fn new(label: String, a: Option<Ranked<'_>>, b: Option<Ranked<'_>>, verdict: Verdict) -> Self {
        let shown = |(ranking, scored): Ranked<'_>| {
            units::work(ranking.api, ranking.under_slo, scored.score)
        };
        let load = |side: Ranked<'_>| side.1.point().map(|point| point.load);
        let latency = |side: Ranked<'_>| side.1.mean(|point| point.figures.latency_ms?.p50);
        let change = |a: f64, b: f64| format!("{:+.1}%", 100.0 * (b / a - 1.0));
        let both = a.zip(b).filter(|(a, b)| has_same_unit(a.0, b.0));
        Self {
            label,
            verdict,
            before: a.map(shown),
            after: b.map(shown),
            change: both.map(|(a, b)| change(a.1.score, b.1.score)),
            basis: both.map(|(a, b)| match a.1.interval.zip(b.1.interval) {
                None => "no interval".into(),
                Some((a, b)) if a.basis == b.basis => a.basis.to_string(),
                Some(_) => Basis::WithinRun.to_string(),
            }),
            latency_change: (both.filter(|(a, b)| load(*a) == load(*b)))
                .and_then(|(a, b)| Some(change(latency(a)?, latency(b)?))),
            shortened: match (a.is_some_and(is_shortened), b.is_some_and(is_shortened)) {
                (true, true) => Some("point cut short in A and B"),
                (true, false) => Some("point cut short in A"),
                (false, true) => Some("point cut short in B"),
                (false, false) => None,
            },
        }
    }
}

struct Sweep<'a> {
    results: &'a Results,
    /// The full-size trials, by candidate.
    repeats: HashMap<&'a str, Vec<&'a Trial>>,
}

impl<'a> Sweep<'a> {
    fn new(results: &'a Results) -> Self {
        let mut repeats: HashMap<&str, Vec<&Trial>> = HashMap::new();
        for trial in results.full_size_trials() {
            repeats.entry(&trial.spec.candidate).or_default().push(trial);
        }
        Self { results, repeats }
    }

    fn trials(&self, candidate: &str) -> &[&'a Trial] {
        self.repeats.get(candidate).map_or(&[], Vec::as_slice)
    }

    /// The screening trial of a candidate that has no other.
    fn only_screened(&self, candidate: &str) -> Option<&'a Trial> {
        let own = self.results.trials.iter().find(|trial| trial.spec.candidate == candidate);
        own.filter(|_| self.trials(candidate).is_empty())
    }

    fn points(&self, candidate: &str, scenario: &str) -> Vec<&'a Point> {
        let points = self.trials(candidate).iter().flat_map(|trial| &trial.status.points);
        points.filter(|point| point.scenario == scenario).collect()
    }

    /// Whether the candidate's best load may be one that it did not get to, or that a budget left
    /// too short to count. A later repeat that was left out changes nothing.
    fn was_cut(&self, candidate: &str, scenario: &str) -> bool {
        let is_too_short_to_score = |point: &Point| {
            point.scenario == scenario
                && point.was_cut_for(CutReason::Budget)
                && point.score().is_none()
        };
        self.trials(candidate).first().is_some_and(|trial| {
            trial.status.cut_short.iter().any(|cut| cut.scenario == scenario)
                || trial.status.points.iter().any(is_too_short_to_score)
        })
    }

    /// The candidate's trials with only their points at one load.
    fn at_load(&self, candidate: &str, scenario: &str, load: Load) -> Vec<Trial> {
        let narrowed = |trial: &&Trial| {
            let mut trial = (*trial).clone();
            trial.status.points.retain(|point| point.scenario == scenario && point.load == load);
            trial
        };
        self.trials(candidate).iter().map(narrowed).collect()
    }
}

pub struct Sweeps<'a> {
    a: Sweep<'a>,
    b: Sweep<'a>,
    threshold: f64,
}

impl<'a> Sweeps<'a> {
    pub fn new(a: &'a Results, b: &'a Results, threshold: f64) -> Self {
        Self { a: Sweep::new(a), b: Sweep::new(b), threshold }
    }

    pub fn rows(&self, old: Option<&'a Ranking<'a>>, new: Option<&'a Ranking<'a>>) -> Vec<Row> {
        let mut unmatched: HashMap<&str, Ranked<'_>> =
            ranked_candidates(new).map(|after| (candidate(after), after)).collect();
        let mut rows = Vec::from_iter(
            self.winners(ranked_candidates(old).next().zip(ranked_candidates(new).next())),
        );
        for before in ranked_candidates(old) {
            let (label, scenario) = (candidate(before), before.0.scenario);
            let after = unmatched.remove(label);
            let has_failed = |trial: &&Trial| trial.status.phase == Phase::Failed;
            let has_succeeded = |trial: &&Trial| trial.status.phase == Phase::Succeeded;
            let trials = self.b.trials(label);
            let verdict = match after {
                Some(after) => self.judge_best(before, after),
                None if trials.iter().any(has_failed) => Verdict::Lost,
                None if let Some(screening) = self.b.only_screened(label) => {
                    if has_failed(&screening) {
                        Verdict::Lost
                    } else {
                        Verdict::Unjudged("only screened in B")
                    }
                }
                None if self.b.points(label, scenario).is_empty() => {
                    Verdict::Unjudged("not measured in B")
                }
                None if self.b.was_cut(label, scenario) => CUT_IN_B,
                None if trials.iter().any(has_succeeded) => Verdict::Lost,
                None => Verdict::Unjudged("not measured in B"),
            };
            rows.push(Row::new(label.into(), Some(before), after, verdict));
            if [CUT_IN_A, CUT_IN_B].contains(&verdict) {
                rows.extend(self.at_shared_load(label, scenario));
            }
        }
        let added =
            ranked_candidates(new).filter(|after| unmatched.contains_key(candidate(*after)));
        rows.extend(added.map(|after| {
            let verdict = Verdict::Unjudged(match self.a.only_screened(candidate(after)) {
                Some(screening) if screening.status.phase != Phase::Failed => "only screened in A",
                _ => "no result in A",
            });
            Row::new(candidate(after).into(), None, Some(after), verdict)
        }));
        rows
    }

    fn winners(&self, winners: Option<(Ranked<'_>, Ranked<'_>)>) -> Option<Row> {
        let (before, after) = winners.filter(|(a, b)| candidate(*a) != candidate(*b))?;
        let verdict = match self.b.results.phase.is_finished() {
            true => self.judge_best(before, after),
            false => Verdict::Unjudged("B is not finished"),
        };
        let label = format!("the best: {}, then {}", candidate(before), candidate(after));
        Some(Row::new(label, Some(before), Some(after), verdict))
    }

    /// The lower of two scores is not judged if its sweep was cut short before its higher loads.
    fn judge_best(&self, before: Ranked<'_>, after: Ranked<'_>) -> Verdict {
        let was_cut = |sweep: &Sweep<'_>| {
            [before, after].iter().any(|side| sweep.was_cut(candidate(*side), side.0.scenario))
        };
        match judge(before, after, self.threshold) {
            Verdict::Worse if was_cut(&self.b) => CUT_IN_B,
            Verdict::Better if was_cut(&self.a) => CUT_IN_A,
            verdict => verdict,
        }
    }

    /// Where one sweep got to loads that the other did not: the two at the highest load that both did.
    fn at_shared_load(&self, label: &str, scenario: &str) -> Option<Row> {
        let loads = |sweep: &Sweep<'_>| {
            let points = sweep.points(label, scenario).into_iter();
            let scored = points.filter(|point| point.score().is_some() && point.search.is_none());
            Vec::from_iter(scored.map(|point| point.load))
        };
        let (in_a, in_b) = (loads(&self.a), loads(&self.b));
        let shared = in_a.iter().filter(|load| in_b.contains(load));
        let load = *shared.max_by(|a, b| a.level().total_cmp(&b.level()))?;
        if in_a.iter().chain(&in_b).all(|other| other.level() <= load.level()) {
            return None;
        }
        let trials = [&self.a, &self.b].map(|sweep| sweep.at_load(label, scenario, load));
        let old = ranking::rankings_of(&trials[0], self.a.results, &Objective::default());
        let new = ranking::rankings_of(&trials[1], self.b.results, &Objective::default());
        let (before, after) =
            ranked_candidates(old.first()).zip(ranked_candidates(new.first())).next()?;
        let verdict = judge(before, after, self.threshold);
        Some(Row::new(format!("{label} at {load}"), Some(before), Some(after), verdict))
    }
}

fn candidate<'a>((_, scored): Ranked<'a>) -> &'a str {
    &scored.trial.spec.candidate
}

fn ranked_candidates<'a>(ranking: Option<&'a Ranking<'a>>) -> impl Iterator<Item = Ranked<'a>> {
    ranking
        .into_iter()
        .flat_map(|ranking| ranking.scores.iter().map(move |scored| (ranking, scored)))
}

fn is_shortened((_, scored): Ranked<'_>) -> bool {
    scored.points.iter().any(|point| point.was_cut_for(CutReason::Budget))
}

fn has_same_unit(a: &Ranking<'_>, b: &Ranking<'_>) -> bool {
    let is_whole = |ranking: &Ranking<'_>| ranking.device == DeviceRequest::DEPLOYMENT_UNIT;
    a.under_slo == b.under_slo
        && is_whole(a) == is_whole(b)
        && (a.api == b.api || (a.api.counts_tokens() && b.api.counts_tokens()))
}

fn judge(before: Ranked<'_>, after: Ranked<'_>, threshold: f64) -> Verdict {
    let (a, b) = (before.1, after.1);
    if !has_same_unit(before.0, after.0) {
        return Verdict::Unjudged("not the same figure");
    }
    let (lower, higher) = if b.score < a.score { (b, a) } else { (a, b) };
    // Only an interval says how much less a short point is worth.
    let is_too_short = |side: Ranked<'_>| is_shortened(side) && side.1.interval.is_none();
    if higher.score - lower.score <= lower.sampling_error_to(higher).max(threshold * a.score) {
        Verdict::Same
    } else if is_too_short(after) {
        CUT_IN_B
    } else if is_too_short(before) {
        CUT_IN_A
    } else if b.score < a.score {
        Verdict::Worse
    } else {
        Verdict::Better
    }
}
