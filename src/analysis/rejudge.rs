//! Judges stored results by another objective, without measuring anything.

use super::{
    classes, descriptions,
    grouping::grouped,
    recommendations::conclude,
    request_times::{RequestTimes, Within},
    sample::MIN_GAIN,
    sides, slo,
};
use crate::{
    api::{
        spec::{Api, Class, Objective, Slo, SweepSpec, Time},
        status::{
            Basis, CutReason, Figures, Interval, Limits, Point, Purpose, Results, SloOutcome,
            Trial, Tuning, Warning, WarningReason, rounded,
        },
    },
    plan,
};

/// The results as they would be if the sweep had measured the same loads under `objective`.
///
/// An objective without an SLO keeps the stored one, and so do superseded trials.
pub fn rejudged(results: &Results, objective: &Objective) -> Results {
    let mut new = results.clone();
    let own = results.spec.as_ref().map(SweepSpec::objective).unwrap_or_default();
    let old = own.slo;
    let objective = Objective { slo: objective.slo.or(old), ..objective.clone() };
    if let Some(slo) = objective.slo.filter(|slo| Some(*slo) != old) {
        let classes = results.spec.iter().flat_map(SweepSpec::classes).collect();
        let change = SloChange { old, new: slo, classes };
        new.trials.iter_mut().for_each(|trial| change.judge_trial(trial));
    }
    (new.recommendations, new.nearest_misses) = conclude(&Vec::from_iter(&new.trials), &objective);
    let question = |it: &Objective| (it.slo, it.target_rate, it.headroom());
    if let Some(tuning) = new.tuning.as_mut().filter(|_| question(&own) != question(&objective)) {
        tuning.searched_for.get_or_insert_with(|| in_words(&own));
    }
    if let Some(caveat) = new.tuning.as_ref().and_then(Tuning::caveat) {
        new.recommendations.iter_mut().for_each(|best| best.caveats.insert(0, caveat.clone()));
        new.nearest_misses.iter_mut().for_each(|miss| miss.message += &format!(" {caveat}"));
    }
    if let Some(spec) = &mut new.spec {
        spec.objective = Some(objective);
    }
    new
}

fn in_words(objective: &Objective) -> String {
    let slo = objective.slo.map_or("no SLO".into(), |slo| format!("SLO {slo}"));
    match objective.target_rate {
        Some(rate) => format!("{slo}; {rate} requests/s with headroom {}", objective.headroom()),
        None => format!("{slo}; no target rate"),
    }
}

/// Why results that were [`rejudged`] hold no answer, if not one of their points could be judged.
pub fn cannot_answer(results: &Results) -> Option<String> {
    let points = || results.full_size_trials().flat_map(|trial| &trial.status.points);
    if points().any(|point| point.slo.is_some() && !point.warns_of(WarningReason::SloNotJudged)) {
        return None;
    }
    let throughput = |point: &&Point| point.throughput().unwrap_or(0.0);
    let point = points().max_by(|a, b| throughput(a).total_cmp(&throughput(b)))?;
    let why =
        point.warnings.iter().find(|warning| warning.reason == WarningReason::SloNotJudged)?;
    let advice = match (point.api.descriptor().runs_program, why.message == NOT_STORED) {
        (false, true) => format!(
            ". Ask with percentiles, such as latency.p99=30s, or measure the loads again in another folder, from {} down",
            point.load
        ),
        (false, false) => {
            ". Run the sweep with this SLO, which makes its points long enough".into()
        }
        _ => String::new(),
    };
    Some(format!("no stored point can be judged by this SLO: {}{advice}", why.message))
}

const NOT_STORED: &str = "its requests' times are not stored, since an earlier release measured it or detail was dropped";

struct SloChange<'a> {
    old: Option<Slo>,
    new: Slo,
    classes: Vec<&'a Class>,
}

/// What is stored of the requests that one SLO judges: a class of a mix, or else a whole point.
struct Stored<'a> {
    figures: &'a Figures,
    times: Option<&'a str>,
    /// The limits that they were measured under, and the outcome.
    measured_under: Option<(Limits, SloOutcome)>,
}

impl Stored<'_> {
    fn within(&self, slo: Slo) -> Option<Within> {
        let requests = &self.figures.requests;
        let on_each = |limits: Limits| Limits { percentiles: None, ..limits };
        if let Some((limits, outcome)) = self.measured_under
            && on_each(limits) == on_each(slo.into())
        {
            let sent = (requests.ok + requests.failed) as f64;
            return Some(Within::exactly((outcome.attainment * sent).round()));
        }
        let stored = self.times.and_then(RequestTimes::decode).map(|times| times.within(slo));
        stored.or((!slo.limits_each_request()).then_some(Within::exactly(requests.ok as f64)))
    }

    /// The outcome, and the requests that were within the limits.
    fn judge(&self, slo: Slo, api: Api) -> Option<(SloOutcome, f64)> {
        let Within { least, estimate, most } = self.within(slo)?;
        let [worst, outcome, best] =
            [least, estimate, most].map(|good| slo::outcome(slo, api, self.figures, good));
        let interval = worst.interval.zip(best.interval);
        let outcome = SloOutcome {
            met: worst.met,
            undecided: !worst.met && (best.met || best.undecided),
            interval: interval.map(|(worst, best)| Interval { high: best.high, ..worst }),
            rejudged: true,
            ..outcome
        };
        Some((outcome, estimate))
    }
}

impl SloChange<'_> {
    fn judge_trial(&self, trial: &mut Trial) {
        let (status, topology) = (&mut trial.status, trial.spec.layout.topology());
        for point in &mut status.points {
            point.warnings.retain(|warning| warning.reason != WarningReason::SloNotJudged);
            let doubt = self.judge_point(point).unwrap_or_else(|why| {
                (point.valid, point.slo) = (false, None);
                point.classes.iter_mut().for_each(|class| class.slo = None);
                Some(why.into())
            });
            let warning = |message| Warning { reason: WarningReason::SloNotJudged, message };
            point.warnings.extend(doubt.map(warning));
            set_goodput(point);
            point.limited_by = sides::bottleneck(point, &topology, Some(self.new));
        }
        rank_short_points_too(&mut status.points);
        status.summary =
            descriptions::summary(&status.points, status.simulated, trial.spec.is_screening());
    }

    /// Returns what to warn of, if the point is undecided. An error says why it cannot be judged at all.
    fn judge_point(&self, point: &mut Point) -> Result<Option<String>, &'static str> {
        let api = point.api;
        if api.descriptor().runs_program {
            return Err("a command sent its requests, and gpusweep did not see them");
        }
        let applies = |slo: &Slo| api.descriptor().streams_tokens || slo.limits(Time::Latency);
        let (mut slos, mut good) = (Vec::new(), 0.0);
        for class in &mut point.classes {
            let slo = self.of_class(&class.name, class.limits);
            let stored = Stored {
                figures: &class.figures,
                times: class.request_times.as_deref(),
                measured_under: class.limits.zip(class.slo),
            };
            let (outcome, own) = stored.judge(slo, api).ok_or(NOT_STORED)?;
            let was_sent = class.figures.requests.ok + class.figures.requests.failed > 0;
            (class.slo, class.limits) = (was_sent.then_some(outcome), Some(slo.into()));
            good += own;
            slos.push(slo);
        }
        let mut outcome = if slos.is_empty() {
            slos.push(self.new);
            let stored = Stored {
                figures: &point.figures,
                times: point.request_times.as_deref(),
                measured_under: self.old.map(Limits::from).zip(point.slo),
            };
            stored.judge(self.new, api).ok_or(NOT_STORED)?.0
        } else {
            let overall = Slo { attainment: Some(0.0), ..Slo::default() };
            let whole = slo::outcome(overall, api, &point.figures, good);
            classes::with_classes(SloOutcome { rejudged: true, ..whole }, &point.classes)
        };
        if !slos.iter().all(applies) {
            return Err("it has no tokens to time, so the SLO needs a latency");
        }
        if point.warns_of(WarningReason::QueueGrowing) {
            outcome = slo::with_backlog(outcome);
        }
        let was_cut = outcome.met && point.was_cut_for(CutReason::SloMissed);
        if was_cut {
            (outcome.met, outcome.undecided) = (false, true);
        }
        point.slo = Some(outcome);
        let otherwise = match was_cut {
            true => "it was cut short when it missed the sweep's own SLO",
            false => "it is nearer to the limits than its stored times can tell",
        };
        Ok((outcome.undecided && !point.explores() && !point.is_probe()).then(|| {
            slo::why_point_is_undecided(point, slos.into_iter().map(Some))
                .unwrap_or(otherwise.into())
        }))
    }

    /// A class that has an SLO of its own keeps it. Its name alone may fit several scenarios' classes.
    fn of_class(&self, name: &str, limits: Option<Limits>) -> Slo {
        let own = self.classes.iter().find(|class| {
            class.name == name && class.slo.is_some() && class.slo.map(Limits::from) == limits
        });
        own.and_then(|class| plan::slo_of_class(class, Some(self.new))).unwrap_or(self.new)
    }
}

/// Derives every goodput from the new outcomes. Those of replicas and turns cannot be derived.
fn set_goodput(point: &mut Point) {
    let share_of_ok = |figures: &Figures, slo: Option<SloOutcome>| {
        let (ok, failed) = (figures.requests.ok as f64, figures.requests.failed as f64);
        Some((slo?.attainment * (ok + failed) / ok.max(1.0)).min(1.0))
    };
    let part = |rate: Option<f64>, share: Option<f64>| Some(rounded(rate? * share?));
    for class in &mut point.classes {
        let share = share_of_ok(&class.figures, class.slo);
        class.figures.goodput_per_second = part(class.figures.requests_per_second, share);
        if let Some(steady) = &mut class.steady {
            steady.goodput_per_second = part(Some(steady.requests_per_second), share);
        }
    }
    point.replicas.iter_mut().for_each(|replica| replica.figures.goodput_per_second = None);
    point.turns.iter_mut().for_each(|turn| turn.slo_attainment = None);

    let share = share_of_ok(&point.figures, point.slo);
    let whole = part(point.figures.requests_per_second, share);
    point.figures.goodput_per_second = whole;
    let throughput = point.figures.throughput(point.api);
    point.goodput_interval =
        interval_of(whole, point.throughput_interval.zip(throughput), point.slo);
    let goodput = point.steady_goodput();
    let interval = interval_of(goodput, point.intervals().0.zip(point.throughput()), point.slo);
    if let Some(steady) = &mut point.steady {
        (steady.goodput_per_second, steady.goodput_interval) = (goodput, interval);
    }
}

/// The errors of the throughput and, if any request missed, of the attainment add as squares.
fn interval_of(
    goodput: Option<f64>,
    throughput: Option<(Interval, f64)>,
    slo: Option<SloOutcome>,
) -> Option<Interval> {
    let (goodput, (rates, rate), slo) = (goodput?, throughput?, slo?);
    let shares = slo.interval.filter(|_| slo.attainment < 1.0);
    let error = |end: fn(Interval) -> f64| {
        let of_share = shares.map_or(0.0, |shares| end(shares) / slo.attainment - 1.0);
        (end(rates) / rate - 1.0).hypot(of_share)
    };
    let (down, up) = (error(|interval| interval.low), error(|interval| interval.high));
    let range = goodput * (1.0 - down).max(0.0)..=goodput * (1.0 + up);
    (down + up).is_finite().then(|| Interval::new(range, Basis::WithinRun))
}

/// Long points confirmed the best load under the sweep's own SLO. Where a short point does much better
/// under the new one, they count as short points too, so that it can give the score.
fn rank_short_points_too(points: &mut [Point]) {
    let is_outdone = |own: &Vec<&Point>| {
        let (short, long): (Vec<&Point>, Vec<&Point>) =
            own.iter().filter(|point| !point.is_probe()).partition(|point| point.explores());
        let best =
            |points: &[&Point]| points.iter().filter_map(|point| point.score()).fold(0.0, f64::max);
        // A long point that missed is a limit which no short one overrules.
        long.iter().all(|point| point.slo.is_some_and(|slo| slo.met || slo.undecided))
            && best(&short) > MIN_GAIN * best(&long)
    };
    let scenarios = grouped(points.iter(), |point| point.scenario.clone());
    let outdone = scenarios.iter().filter(|own| is_outdone(own)).map(|own| own[0].scenario.clone());
    let outdone = Vec::from_iter(outdone);
    for point in points.iter_mut().filter(|point| outdone.contains(&point.scenario)) {
        point.purpose = point.purpose.map(|_| Purpose::Explore);
    }
}
