//! What the search, early stopping and budgets do to a sweep.

use super::{Model, plan, shape, sweep::Sweep, text, truth::Truth, video};
use crate::{
    api::status::{CutReason, Phase, SearchStep, SweepPhase, Trial},
    plan::Candidate,
};

const LAYOUTS: &str = "gpus: 8, layouts: [{tp: 8}, {tp: 4}, {tp: 2}]";

/// The reference run's first variant, in which TP 4 is worse than both of its neighbours.
fn reference(candidate: &Candidate) -> Model {
    let seconds = [(8, 131.4), (4, 310.1), (2, 389.4)]
        .into_iter()
        .find(|(tp, _)| *tp == candidate.layout.tp.unwrap());
    Model { request_noise: 0.003, ..video(seconds.unwrap().1) }
}

fn trials<'a>(sweep: &'a Sweep, candidate: &str) -> Vec<&'a Trial> {
    let mut repeats: Vec<&Trial> = sweep
        .trials
        .values()
        .map(|trial| &**trial)
        .filter(|trial| trial.spec.candidate == candidate)
        .collect();
    repeats.sort_by_key(|trial| trial.spec.repeat);
    repeats
}

fn searching(search: &str, slo: &str) -> Sweep {
    let plan = plan(&format!(
        "gpus: 1, workload: {{outputTokens: 200}}, objective: {{slo: {{{slo}}}, search: {{{search}}}}}"
    ));
    Sweep::new(0).run(&plan, &|_| text(1.0, 32))
}

#[test]
fn a_search_narrows_to_its_precision_on_one_start_and_cuts_only_what_has_failed() {
    let sweep = searching("precision: 0.02", "tpot: 50ms, ttft: 1s");
    let status = &trials(&sweep, "tp1x1")[0].status;
    let (probe, rates) = status.points.split_first().unwrap();
    assert_eq!((status.attempt, probe.search, probe.score()), (1, Some(SearchStep::Probe), None));
    for point in rates {
        let cut = point.cut_short.as_ref().map(|cut| cut.reason);
        assert!(cut.is_none() || (cut == Some(CutReason::SloMissed) && !point.slo.unwrap().met));
    }
    assert!(rates.iter().any(|point| point.cut_short.is_some()));
    let found = sweep.status.recommendations[0].load.level();
    let failed = rates
        .iter()
        .map(|point| point.load.level())
        .filter(|rate| *rate > found)
        .fold(f64::MAX, f64::min);
    let same =
        plan("gpus: 1, workload: {outputTokens: 200}, objective: {slo: {tpot: 50ms, ttft: 1s}}");
    let (truth, _) = Truth::new(text(1.0, 32), shape(&same), 20_000).highest_rate(1);
    assert!(failed / found < 1.021, "{found} {failed}");
    assert!((found / truth - 1.0).abs() < 0.15, "{found}");
}

#[test]
fn a_search_says_when_nothing_passes_and_when_its_limit_does() {
    for search in ["", "minRate: 0.5"] {
        let status = searching(search, "tpot: 10ms").status;
        assert_eq!((status.phase, status.recommendations.len()), (SweepPhase::Succeeded, 0));
        assert!(
            status.nearest_misses[0]
                .message
                .starts_with("No candidate met the SLO. Nearest was tp1x1 at")
        );
    }
    let capped = searching("maxRate: 0.3", "tpot: 50ms").status.recommendations.remove(0);
    assert_eq!(capped.load.rate, Some(0.3));
    assert!(capped.caveats[0].contains("may go higher"), "{capped:?}");
}

#[test]
fn a_loser_is_dropped_by_its_own_figures_and_comes_back_when_the_leader_leaves() {
    let spec = |layouts: &str| {
        plan(&format!(
            "{layouts}, repeats: 3, workload: {{api: video, requests: 32}}, objective: {{earlyStop: {{dropLosers: true}}}}"
        ))
    };
    let sweep =
        Sweep::new(0).run(&spec("gpus: 8, layouts: [{tp: 8}, {tp: 4}, {tp: 2}]"), &reference);
    let phases = |sweep: &Sweep, name| {
        Vec::from_iter(trials(sweep, name).iter().map(|trial| trial.status.phase))
    };
    assert_eq!(sweep.status.recommendations[0].layout, "tp2x4");
    assert_eq!(phases(&sweep, "tp2x4"), [Phase::Succeeded; 3]);
    assert_eq!(phases(&sweep, "tp8x1"), [Phase::Succeeded, Phase::Skipped, Phase::Skipped]);
    assert_eq!(trials(&sweep, "tp8x1")[1].status.message, "it can reach at most 74% of tp2x4");

    let sweep = sweep.run(&spec("gpus: 8, layouts: [{tp: 8}, {tp: 4}]"), &reference);
    assert_eq!(phases(&sweep, "tp8x1"), [Phase::Succeeded; 3]);
}

#[test]
fn a_budget_covers_every_layout_and_is_kept() {
    for (budget, gpu_hours) in [("gpuHours: 10", 10.0), ("wallTime: 75m", 10.0)] {
        let plan = plan(&format!(
            "{LAYOUTS}, repeats: 2, workload: {{api: video, requests: 32}}, budget: {{{budget}}}"
        ));
        let sweep = Sweep::new(0).run(&plan, &reference);
        assert!((0.7 * gpu_hours..gpu_hours).contains(&sweep.gpu_hours()), "{}", sweep.gpu_hours());
        assert_eq!(sweep.status.recommendations[0].layout, "tp2x4");
        for (name, clips_per_hour) in [("tp8x1", 27.4), ("tp4x2", 23.2), ("tp2x4", 37.0)] {
            let [first, second] = trials(&sweep, name)[..] else { panic!() };
            let point = &first.status.points[0];
            assert_eq!(point.cut_short.as_ref().unwrap().reason, CutReason::Budget);
            assert!(
                (point.throughput().unwrap() * 3600.0 / clips_per_hour - 1.0).abs() < 0.01,
                "{point:?}"
            );
            assert!(
                second.status.phase == Phase::Skipped && second.status.message.contains("budget")
            );
        }
    }
}

#[test]
fn a_budget_that_runs_out_still_ends_with_an_answer_and_a_larger_one_goes_on() {
    let spec = |gpu_hours: f64| {
        plan(&format!(
            "{LAYOUTS}, workload: {{api: video, concurrencyPerReplica: [1, 2]}}, budget: {{gpuHours: {gpu_hours}}}"
        ))
    };
    let sweep = Sweep::new(0).run(&spec(1.5), &reference);
    let answer = &sweep.status.recommendations[0];
    assert_eq!((sweep.status.phase, answer.layout.as_str()), (SweepPhase::Succeeded, "tp8x1"));
    assert_eq!(answer.caveats[0], "The budget left loads of tp2x4, tp4x2, tp8x1 unmeasured.");
    // Only stopping the servers goes over it.
    assert!(sweep.gpu_hours() < 1.6, "{}", sweep.gpu_hours());

    let kept = trials(&sweep, "tp8x1")[0].status.points[0].clone();
    let sweep = sweep.run(&spec(100.0), &reference);
    assert_eq!(trials(&sweep, "tp8x1")[0].status.points[0], kept);
    assert!(
        sweep
            .trials
            .values()
            .all(|trial| trial.status.points.len() == 2 && trial.status.cut_short.is_empty())
    );
}

#[test]
fn gpu_hours_add_up_and_the_finish_time_is_estimated() {
    let plan =
        plan("gpus: 8, layouts: [{tp: 8}], repeats: 4, workload: {api: video, requests: 10}");
    let sweep = Sweep::new(0).run(&plan, &|_| video(100.0));
    let hours = sweep.status.gpu_hours.unwrap();
    let seconds = [hours.loading, hours.warmup, hours.measuring, hours.stopping, hours.idle]
        .map(|part| part * 3600.0 / 32.0);
    for (seconds, expected) in seconds.into_iter().zip([80.0, 100.0, 1000.0, 15.0, 0.0]) {
        assert!((seconds - expected).abs() < 2.0, "{hours:?}");
    }
    assert!((hours.total * 3600.0 / 8.0 - sweep.now).abs() < 5.0);
    assert!(
        sweep.forecasts.len() >= 3
            && sweep.forecasts.iter().all(|finish| (finish - sweep.now).abs() < 65.0)
    );
    assert_eq!(sweep.status.estimated_finish, None);
}
