//! Sweeps that are easy to get wrong, each with its right answer.

use std::cell::Cell;

use super::{Model, plan, shape, sweep::Sweep, text, truth::Truth};
use crate::api::status::{Basis, Point, Purpose, Recommendation};

/// Sweeps TP 1 and 2 on two GPUs. Returns the answer, and each layout's true score.
fn two_layouts(rest: &str, model: impl Fn(u32) -> Model) -> (Recommendation, [f64; 2]) {
    let plan = plan(&format!("gpus: 2, {rest}"));
    let mut sweep = Sweep::new(0).run(&plan, &|candidate| model(candidate.layout.tp.unwrap()));
    let truth = |tp: u32| Truth::new(model(tp), shape(&plan), 20_000).capacity() / f64::from(tp);
    (sweep.status.recommendations.remove(0), [1, 2].map(truth))
}

/// Checks the pick, and that the score and the lead are within 3% of the truth.
#[track_caller]
fn assert_true((answer, truth): (Recommendation, [f64; 2]), layout: &str) {
    let (best, other) = (truth[0].max(truth[1]), truth[0].min(truth[1]));
    let errors = [answer.score.unwrap() / best, (1.0 + answer.margin.unwrap()) * other / best];
    assert_eq!(answer.layout, layout, "{answer:?}");
    assert!(errors.iter().all(|ratio| (ratio - 1.0).abs() < 0.03), "{truth:?} {answer:?}");
}

fn points(sweep: &Sweep) -> Vec<&Point> {
    sweep.trials.values().flat_map(|trial| &trial.status.points).collect()
}

#[test]
fn the_drain_of_a_long_reply_is_not_taken_for_saturation() {
    let lengths = "inputTokens: 32, outputTokens: {distribution: lognormal, mean: 30, stddev: 45}";
    let model = |tp| if tp == 1 { text(1.0, 16) } else { text(1.75, 16) };
    for loads in ["", ", concurrencyPerReplica: [16]"] {
        assert_true(two_layouts(&format!("workload: {{{lengths}{loads}}}"), model), "tp1x2");
    }
}

#[test]
fn rare_errors_do_not_end_the_ladder() {
    let model =
        |tp| if tp == 1 { text(1.0, 32) } else { Model { error_share: 0.0067, ..text(2.5, 32) } };
    for seed in 0..3 {
        let workload = format!("workload: {{inputTokens: 32, outputTokens: 16, seed: {seed}}}");
        let with_noise = |tp| Model { request_noise: 0.01 * f64::from(seed), ..model(tp) };
        assert_true(two_layouts(&workload, with_noise), "tp2x1");
    }
}

#[test]
fn on_the_ladder_requests_is_a_minimum_and_at_a_listed_load_it_is_exact() {
    let model = |tp| if tp == 1 { text(1.0, 128) } else { text(1.7, 128) };
    assert_true(
        two_layouts("workload: {inputTokens: 32, outputTokens: 16, requests: 100}", model),
        "tp1x2",
    );
    let sent = |loads: &str| {
        let plan = plan(&format!("gpus: 1, workload: {{outputTokens: 16, requests: 100{loads}}}"));
        Vec::from_iter(
            points(&Sweep::new(0).run(&plan, &|_| model(1))).iter().map(|point| point.sent()),
        )
    };
    assert!(sent("").iter().all(|requests| *requests >= 100));
    assert_eq!(sent(", concurrency: [8, 64]"), [100, 100]);
}

#[test]
fn a_dip_and_a_compile_do_not_end_the_ladder_or_lower_the_score() {
    let model = |tp| Model {
        speculation: (4, 2.3),
        compile_seconds: 30.0,
        ..text(f64::from(tp).powf(0.8), 64)
    };
    for objective in ["", "slo: {ttft: 300ms, tpot: 1s}"] {
        let spec =
            format!("workload: {{inputTokens: 32, outputTokens: 16}}, objective: {{{objective}}}");
        assert_true(two_layouts(&spec, model), "tp1x2");
    }
}

#[test]
fn a_compile_at_a_new_batch_size_does_not_lower_what_a_search_finds() {
    let plan = plan(
        "gpus: 1, workload: {inputTokens: 32, outputTokens: 64}, objective: {slo: {ttft: 300ms}, search: {}}",
    );
    let [warm, cold] = [0.0, 20.0].map(|compile_seconds| {
        let model = Model { compile_seconds, batch_cost: 0.005, ..text(1.0, 96) };
        Sweep::new(0).run(&plan, &|_| model).status.recommendations[0].load.level()
    });
    assert!(cold > warm / 1.06, "{cold} {warm}");
}

#[test]
fn noise_beyond_saturation_does_not_raise_the_recommended_load() {
    let plan = plan("gpus: 1, workload: {inputTokens: 32, outputTokens: 16}");
    for seed in 0..20 {
        let sweep = Sweep::new(seed).run(&plan, &|_| Model { request_noise: 0.1, ..text(1.0, 8) });
        let loads = Vec::from_iter(points(&sweep).iter().map(|point| point.load.level()));
        assert!(sweep.status.recommendations[0].load.level() <= 32.0, "{loads:?}");
    }
}

#[test]
fn a_search_goes_down_from_a_rate_whose_short_point_was_cut_for_failures() {
    let plan =
        plan("gpus: 1, workload: {outputTokens: 16}, objective: {slo: {ttft: 1s}, search: {}}");
    let sweep = Sweep::new(0).run(&plan, &|_| Model { error_share: 0.04, ..text(1.0, 16) });
    let rates = Vec::from_iter(points(&sweep)[1..3].iter().map(|point| point.load.level()));
    assert!(rates[1] < rates[0] && sweep.status.recommendations.is_empty(), "{rates:?}");
}

#[test]
fn under_an_slo_the_ladder_narrows_down_on_the_limit() {
    // A step at these batches takes just under the limit.
    let holding = |streams: f64| Model {
        batch_cost: 0.995 / (streams - 1.0),
        prefill_seconds: 0.0,
        ..text(1.0, 256)
    };
    for (streams, found) in [(63.0, 61..=63), (32.0, 32..=32), (5.0, 5..=5)] {
        let plan = plan("gpus: 1, workload: {outputTokens: 16}, objective: {slo: {tpot: 60ms}}");
        let sweep = Sweep::new(0).run(&plan, &|_| holding(streams));
        let answer = &sweep.status.recommendations[0];
        let (interval, truth) = (answer.interval.unwrap(), streams / 16.0 / 0.05985);
        assert!(found.contains(&answer.load.concurrency.unwrap()), "{answer:?}");
        assert!((answer.score.unwrap() / truth - 1.0).abs() < 0.02, "{truth} {answer:?}");
        assert!(interval.high > 0.999 * truth && answer.caveats.is_empty(), "{truth} {answer:?}");
    }
}

#[test]
fn a_load_that_failed_in_later_repeats_is_not_recommended() {
    for loads in ["concurrency: [4, 16]", ""] {
        let plan = plan(&format!(
            "gpus: 1, repeats: 3, workload: {{outputTokens: 16, inputTokens: 32, {loads}}}, objective: {{slo: {{ttft: 100ms}}}}"
        ));
        let calls = Cell::new(0);
        let model = |_: &_| text(1.0, if calls.replace(calls.get() + 1) == 0 { 64 } else { 4 });
        let answer = Sweep::new(0).run(&plan, &model).status.recommendations.remove(0);
        let truth = Truth::new(text(1.0, 4), shape(&plan), 100).requests(4);
        assert_eq!(answer.load.concurrency, Some(4), "{answer:?}");
        assert!((answer.score.unwrap() / truth - 1.0).abs() < 0.03, "{truth} {answer:?}");
    }
}

#[test]
fn a_score_below_capacity_says_so_and_names_the_load_to_add() {
    for (loads, slo, to_add) in [
        ("concurrency: [2, 4]", "", Some("Add concurrency 8.")),
        ("concurrency: [4]", "", Some("Add concurrency 8.")),
        ("rate: [1, 2]", "", Some("Add 4 requests/s.")),
        ("concurrency: [2, 16]", "slo: {tpot: 36ms}", Some("Add concurrency 9.")),
        ("concurrency: [16, 32]", "", None),
        ("", "", None),
    ] {
        let plan = plan(&format!(
            "gpus: 1, workload: {{outputTokens: 16, inputTokens: 32, {loads}}}, objective: {{{slo}}}"
        ));
        let caveats =
            Sweep::new(0).run(&plan, &|_| text(1.0, 16)).status.recommendations.remove(0).caveats;
        let caveat =
            caveats.iter().find(|caveat| caveat.starts_with("Capacity was not reached by tp1x1"));
        assert_eq!(caveat.and_then(|text| Some(&text[text.find("Add")?..])), to_add, "{loads}");
    }
}

#[test]
fn repeats_get_new_work_and_the_layouts_of_one_repeat_the_same() {
    let plan = plan(
        "gpus: 2, repeats: 2, workload: {outputTokens: {distribution: lognormal, mean: 30, stddev: 45}, rate: [2], requests: 50}",
    );
    let sweep = Sweep::new(0).run(&plan, &|_| text(1.0, 16));
    let tokens = |repeat: u32| {
        let trials = sweep.trials.values().filter(|trial| trial.spec.repeat == repeat);
        Vec::from_iter(trials.map(|trial| trial.status.points[0].figures.output_tokens.unwrap()))
    };
    let (first, second) = (tokens(0), tokens(1));
    assert!(
        first[0] == first[1] && second[0] == second[1] && first != second,
        "{first:?} {second:?}"
    );
}

#[test]
fn with_two_repeats_a_clear_loser_is_told_from_the_best() {
    let plan =
        plan("gpus: 2, repeats: 2, workload: {outputTokens: 16, concurrencyPerReplica: [4]}");
    let model = |tp: u32| Model { restart_noise: 0.03, ..text(if tp == 1 { 1.0 } else { 1.6 }, 4) };
    let is_told = |seed: &u64| {
        let answer = Sweep::new(*seed)
            .run(&plan, &|candidate| model(candidate.layout.tp.unwrap()))
            .status
            .recommendations
            .remove(0);
        assert_eq!(answer.interval.unwrap().basis, Basis::AcrossRestarts);
        assert!(answer.layout == "tp1x2" && answer.tied_with.is_empty(), "{answer:?}");
        answer.undecided.is_empty()
    };
    let told = (0..50).filter(is_told).count();
    assert!(told >= 43, "{told}");
}

#[test]
fn a_search_ends_at_once_where_a_lower_rate_does_not_lessen_failures() {
    let plan =
        plan("gpus: 1, workload: {outputTokens: 16}, objective: {slo: {ttft: 1s}, search: {}}");
    let sweep = Sweep::new(0).run(&plan, &|_| Model { error_share: 0.3, ..text(1.0, 16) });
    let rates = points(&sweep).into_iter().filter(|point| point.purpose == Some(Purpose::Explore));
    assert_eq!((rates.count(), points(&sweep).len()), (2, 3));
    assert!(sweep.status.message.contains("requests failed"), "{}", sweep.status.message);
}
