//! Ends points, scenarios and repeats early, when the result is clear or the budget is used.
//!
//! A candidate is only ever judged by its own measurements. Nothing is inferred from its TP.

use jiff::Timestamp;

use super::{
    budget::RemainingBudget,
    next_point::{points_left, points_of},
    percentiles,
    wanted_trials::WantedTrials,
};
use crate::{
    analysis::{self, CandidateScore, Ranking, early, number},
    api::{
        spec::Objective,
        status::{
            Cut, CutReason, Phase, Purpose, SearchStep, Shortfall, Trial, TrialStatus, Trials,
        },
    },
    plan::{Candidate, NextPoint, Scenario},
    protocol::{ClassTotals, CutRequest, JobReport, Length, LiveTotals, Rounds},
};

/// An open loop is not cut before this many requests have ended: the first number to show that it
/// missed the SLO, and the second to give it a score.
const MIN_REQUESTS_TO_FAIL: u64 = 10;
const MIN_REQUESTS_TO_PASS: u64 = 20;

const BUDGET_SHARE_USED: &str = "it has used its share of the budget";

/// Applies `objective.earlyStop` and `spec.budget`.
pub struct EarlyStopPolicy<'a> {
    objective: Objective,
    /// Of the trials that have finished; none unless losers are dropped.
    rankings: Vec<Ranking<'a>>,
    pub budget: Option<RemainingBudget>,
    now: Timestamp,
}

impl<'a> EarlyStopPolicy<'a> {
    pub fn new(wanted: &WantedTrials<'_>, trials: &'a Trials, now: Timestamp) -> Self {
        let objective = wanted.plan.spec.objective();
        let rankings = match objective.drops_losers() {
            true => analysis::rankings(&wanted.stored(trials), &objective),
            false => Vec::new(),
        };
        Self { objective, rankings, budget: RemainingBudget::new(wanted, trials, now), now }
    }

    fn ranking(&self, candidate: &Candidate, scenario: &Scenario) -> Option<&Ranking<'a>> {
        let is_own = |ranking: &&Ranking<'_>| {
            ranking.is_for(&candidate.variant.name, &scenario.name, scenario.shape.api)
        };
        self.rankings.iter().find(is_own)
    }

    /// Why a trial whose [`Point::score`] is at most `ceiling` has lost, if it has.
    ///
    /// A later repeat is skipped whole or measured whole, since half of one would bias the mean.
    fn cannot_win(
        &self,
        trial: &Trial,
        candidate: &Candidate,
        scenario: &Scenario,
        ceiling: f64,
    ) -> Option<String> {
        let ranking = self.ranking(candidate, scenario).filter(|_| trial.spec.repeat == 0)?;
        let hardware = self.objective.hardware_of(&trial.spec.variant);
        let is_other_model = |model: &String| {
            let mut models = ranking.gpu_models(&self.objective);
            models.any(|(meant_for, theirs)| meant_for == hardware && theirs != model)
        };
        if trial
            .status
            .replicas
            .iter()
            .any(|server| server.gpu_model.as_ref().is_some_and(is_other_model))
        {
            return None;
        }
        let ceiling = ranking.score_of_work(ceiling, &trial.spec, &self.objective)?;
        let leader = ranking.beats(ceiling, &self.objective)?;
        Some(behind_leader(ceiling / leader.score, leader))
    }

    /// Why a trial's search of this scenario need not be narrowed further, if that is so.
    pub fn search_has_lost(
        &self,
        trial: &Trial,
        status: &TrialStatus,
        candidate: &Candidate,
        scenario: &Scenario,
    ) -> Option<String> {
        self.cannot_win(
            trial,
            candidate,
            scenario,
            early::search_ceiling(points_of(status, scenario))?,
        )
    }

    /// Why a trial that has `status` by now should leave out the rest of a scenario, if it should.
    pub fn shortfall(
        &self,
        trial: &Trial,
        status: &TrialStatus,
        candidate: &Candidate,
        scenario: &Scenario,
    ) -> Option<Shortfall> {
        let lost = self.search_has_lost(trial, status, candidate, scenario);
        let unaffordable = || {
            (has_score(status, scenario) && self.budget.as_ref()?.seconds_for(trial) <= 0.0)
                .then(|| (CutReason::Budget, BUDGET_SHARE_USED.into()))
        };
        let (reason, message) =
            lost.map(|why| (CutReason::CannotWin, why)).or_else(unaffordable)?;
        Some(Shortfall { scenario: scenario.name.clone(), reason, message })
    }

    /// Why a trial should not be started, if it should not. `first` is its candidate's first repeat.
    pub fn reason_to_skip(
        &self,
        trial: &Trial,
        candidate: &Candidate,
        first: Option<&Trial>,
    ) -> Option<Cut> {
        let first = first.filter(|first| trial.spec.repeat > 0 && first.status.phase.is_finished());
        let clearly_behind = |scenario: &Scenario| {
            let ranking = self.ranking(candidate, scenario)?;
            let leader = ranking.leader_clearly_ahead_of(&candidate.name, &self.objective)?;
            let scored = ranking.score_of(&candidate.name)?;
            Some(behind_leader(scored.envelope.as_ref()?.end() / leader.score, leader))
        };
        let lost = first.and_then(|_| {
            let mut each: Vec<String> =
                candidate.variant.scenarios.iter().map(clearly_behind).collect::<Option<_>>()?;
            Some(Cut { reason: CutReason::CannotWin, message: each.pop()? })
        });
        lost.or_else(|| {
            let budget = self.budget.as_ref()?;
            // Loading the model again would use up all that is left to it.
            let loading = trial
                .status
                .timeline
                .iter()
                .rfind(|phase_time| phase_time.phase == Phase::Starting);
            let reloading = || {
                let all_scored = candidate
                    .variant
                    .scenarios
                    .iter()
                    .all(|scenario| has_score(&trial.status, scenario));
                (all_scored && budget.seconds_for(trial) <= loading?.seconds(self.now))
                    .then(|| BUDGET_SHARE_USED.into())
            };
            let message =
                budget.exhausted().or_else(|| budget.cannot_repeat(first?)).or_else(reloading)?;
            Some(Cut { reason: CutReason::Budget, message })
        })
    }

    /// The order that ends a running point early, if it should be given. `jobs` has every client's.
    pub fn cut(
        &self,
        trial: &Trial,
        candidate: &Candidate,
        point: &NextPoint,
        jobs: &[&JobReport],
    ) -> Option<CutRequest> {
        // Once one client has the order, every client must get the same one.
        if let Some(order) = jobs.iter().find_map(|job| job.cut.clone()) {
            return Some(order);
        }
        if point.search == Some(SearchStep::Probe) {
            return None;
        }
        let scenario = &candidate.variant.scenarios[point.scenario];
        let live: Vec<&LiveTotals> = jobs.iter().flat_map(|job| job.live.values()).collect();
        let loops: Vec<&Rounds> = jobs.iter().flat_map(|job| job.rounds.values()).collect();
        let estimate = early::estimate(&loops, scenario.shape.api, scenario.shape.slo.is_some());
        let precise = || {
            // Rare misses need the whole point to show.
            let judges_slo =
                point.purpose == Some(Purpose::Confirm) && scenario.shape.slo.is_some();
            let is_too_short =
                !judges_percentiles(scenario, &live, jobs) && point.purpose.is_none();
            let precision = self.objective.precision().filter(|_| !judges_slo && !is_too_short)?;
            (estimate.as_ref()?.relative_error <= precision)
                .then(|| format!("it is known to within {}%", number(100.0 * precision)))
        };
        let lost = || self.cannot_win(trial, candidate, scenario, *estimate.as_ref()?.range.end());
        // The figures so far say little about a mix whose rare class has hardly been sent.
        let rarest = class_totals(jobs).iter().map(|class| class.ended).min().unwrap_or(u64::MAX);
        let (reason, message) = [
            (CutReason::SloMissed, self.slo_missed(scenario, point, jobs)),
            (CutReason::PreciseEnough, precise().filter(|_| rarest >= MIN_REQUESTS_TO_PASS)),
            (CutReason::CannotWin, lost().filter(|_| rarest >= MIN_REQUESTS_TO_FAIL)),
            (
                CutReason::Budget,
                self.out_of_budget(trial, candidate, point, &live).filter(|_| rarest > 0),
            ),
        ]
        .into_iter()
        .find_map(|(reason, message)| Some((reason, message?)))?;
        // Every loop ends on the same round, or some replicas would sit idle inside the point.
        let rounds = loops.iter().map(|rounds| rounds.begun()).max().unwrap_or(0);
        Some(CutRequest { id: point.id, cut: Cut { reason, message }, rounds })
    }

    /// Only a point that can no longer pass is cut, so cutting never changes a verdict.
    fn slo_missed(
        &self,
        scenario: &Scenario,
        point: &NextPoint,
        jobs: &[&JobReport],
    ) -> Option<String> {
        let wanted = point.search.is_some()
            || point.purpose == Some(Purpose::Confirm)
            || (point.purpose.is_none() && self.objective.drops_losers());
        let slo = scenario.shape.slo.filter(|_| wanted)?;
        if !scenario.shape.mix.is_empty() {
            return class_missed_slo(scenario, jobs);
        }
        let length = point.size.length.and_then(Length::requests).map(u64::from);
        let planned = jobs.iter().find_map(|job| job.planned).or(length)? as f64;
        let live: Vec<&LiveTotals> = jobs.iter().flat_map(|job| job.live.values()).collect();
        let ended = ended(&live);
        let misses = ended.saturating_sub(live.iter().map(|live| live.good).sum());
        let too_many_misses = ((planned - misses as f64) / planned < slo.attainment()).then(|| {
            format!("{misses} of its first {ended} requests missed the SLO, more than it allows in all {planned}")
        });
        too_many_misses
            .or_else(|| percentiles::cannot_be_met(slo, 0, planned as u64, jobs))
            .filter(|_| ended >= MIN_REQUESTS_TO_FAIL)
    }

    /// Why the point must end, if it has used its share of the budget that its trial has left.
    fn out_of_budget(
        &self,
        trial: &Trial,
        candidate: &Candidate,
        point: &NextPoint,
        live: &[&LiveTotals],
    ) -> Option<String> {
        let waited = trial
            .status
            .progress
            .since
            .map_or(0.0, |since| analysis::seconds_since(since, self.now));
        let allowed = (self.budget.as_ref()?.seconds_for(trial) + waited)
            / points_left(candidate, &trial.status).max(1) as f64;
        let ok: u64 = live.iter().map(|live| live.ok).sum();
        let drain = live.iter().map(|live| live.latency_seconds).sum::<f64>() / ok.max(1) as f64;
        let enough = point.load.concurrency.is_some() || ended(live) >= MIN_REQUESTS_TO_PASS;
        (enough && waited + drain >= allowed).then(|| BUDGET_SHARE_USED.into())
    }
}

/// Each class of a mix, over all clients.
fn class_totals(jobs: &[&JobReport]) -> Vec<ClassTotals> {
    let mut totals: Vec<ClassTotals> = Vec::new();
    for job in jobs {
        totals.resize(totals.len().max(job.classes.len()), ClassTotals::default());
        for (total, own) in totals.iter_mut().zip(&job.classes) {
            total.planned = total.planned.max(own.planned);
            (total.ended, total.good) = (total.ended + own.ended, total.good + own.good);
        }
    }
    totals
}

/// Why a mix can no longer pass: one class has had more misses than it is allowed in the whole point.
fn class_missed_slo(scenario: &Scenario, jobs: &[&JobReport]) -> Option<String> {
    let totals = class_totals(jobs);
    if totals.iter().map(|class| class.ended).sum::<u64>() < MIN_REQUESTS_TO_FAIL {
        return None;
    }
    let mut classes = scenario.shape.mix.iter().zip(totals).enumerate();
    classes.find_map(|(index, (shape, ClassTotals { planned, ended, good }))| {
        let (name, planned, misses) = (&shape.class.as_ref()?.name, planned?, ended.saturating_sub(good));
        if let Some(why) = percentiles::cannot_be_met(shape.slo?, index, planned, jobs) {
            return Some(format!("class {name}: {why}"));
        }
        ((planned as f64 - misses as f64) / (planned as f64) < shape.slo?.attainment()).then(|| {
            format!("{misses} of the first {ended} requests of class {name} missed its SLO, more than it allows in all {planned}")
        })
    })
}

/// Whether a running point has had enough successful requests to judge its SLO's percentiles.
fn judges_percentiles(scenario: &Scenario, live: &[&LiveTotals], jobs: &[&JobReport]) -> bool {
    let counts = match scenario.shape.mix.is_empty() {
        true => vec![live.iter().map(|live| live.ok).sum()],
        false => Vec::from_iter(class_totals(jobs).iter().map(|class| class.good)),
    };
    let mut classes = scenario.shape.classes().iter().zip(counts);
    classes.all(|(class, count)| class.slo.is_none_or(|slo| count >= slo.requests_to_judge()))
}

fn has_score(status: &TrialStatus, scenario: &Scenario) -> bool {
    points_of(status, scenario).any(|point| point.score().is_some())
}

fn ended(live: &[&LiveTotals]) -> u64 {
    live.iter().map(|live| live.ok + live.failed).sum()
}

fn behind_leader(share: f64, leader: &CandidateScore<'_>) -> String {
    format!("it can reach at most {:.0}% of {}", 100.0 * share, leader.trial.spec.candidate)
}
