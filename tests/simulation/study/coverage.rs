//! The intervals against the truth.

use super::{Model, plan, shape, sweep::Sweep, text, truth::Truth, video};
use crate::api::status::{Basis, Recommendation};

/// The recommendation of each of so many seeded sweeps, whose layouts all have this model.
fn answers(spec: &str, model: Model, sweeps: u64) -> Vec<Recommendation> {
    let answer = |seed: u64| {
        let plan = plan(&spec.replace("VARIED", VARIED).replace("SEED", &seed.to_string()));
        Sweep::new(seed).run(&plan, &|_| model).status.recommendations.remove(0)
    };
    (0..sweeps).map(answer).collect()
}

fn share(answers: &[Recommendation], holds: impl Fn(&Recommendation) -> bool) -> f64 {
    answers.iter().filter(|answer| holds(answer)).count() as f64 / answers.len() as f64
}

fn noisy_video() -> Model {
    Model { request_noise: 0.05, ..video(100.0) }
}

const VARIED: &str = "outputTokens: {distribution: lognormal, mean: 200, stddev: 60}, seed: SEED";

fn varied_text() -> Model {
    Model { request_noise: 0.1, ..text(1.0, 16) }
}

#[test]
fn intervals_cover_the_truth_about_95_times_in_100() {
    let restarts = Model { restart_noise: 0.05, ..noisy_video() };
    let varied = plan(&format!("gpus: 1, workload: {{{}}}", VARIED.replace("SEED", "0")));
    let tokens = Truth::new(varied_text(), shape(&varied), 20_000).tokens(8);
    for (spec, model, per_gpu, basis) in [
        ("gpus: 1, workload: {api: video, requests: 8}", noisy_video(), 0.01, Basis::WithinRun),
        ("gpus: 4, workload: {api: video, requests: 32}", noisy_video(), 0.01, Basis::WithinRun),
        (
            "gpus: 1, workload: {api: video, requests: 99}, objective: {earlyStop: {precision: 0.03}}",
            noisy_video(),
            0.01,
            Basis::WithinRun,
        ),
        (
            "gpus: 1, workload: {concurrency: [8], requests: 80, VARIED}",
            varied_text(),
            tokens,
            Basis::WithinRun,
        ),
        (
            "gpus: 1, workload: {rate: [0.5], requests: 150, VARIED}",
            varied_text(),
            100.0,
            Basis::WithinRun,
        ),
        (
            "gpus: 1, repeats: 3, workload: {api: video, requests: 4}",
            restarts,
            0.01,
            Basis::AcrossRestarts,
        ),
    ] {
        let answers = answers(&format!("layouts: [{{tp: 1}}], {spec}"), model, 200);
        let covered = share(&answers, |answer| {
            let interval = answer.interval.unwrap();
            assert_eq!(interval.basis, basis);
            (interval.low..=interval.high).contains(&per_gpu)
        });
        println!("{covered:.3} covered: {spec}");
        assert!((0.92..=0.99).contains(&covered), "{covered} covered: {spec}");
    }
}

#[test]
fn a_search_reads_true_and_its_interval_covers_the_truth_about_95_times_in_100() {
    const SWEEPS: u64 = 200;
    let spec = |pace: f64, seed: u64| {
        let slo = format!("slo: {{latency: {:.3}s, attainment: 0.9}}", 300.0 * pace);
        plan(&format!(
            "gpus: 4, layouts: [{{tp: 1}}], workload: {{api: video, seed: {seed}}}, objective: {{{slo}, search: {{}}}}"
        ))
    };
    let (rate, goodput) = Truth::new(noisy_video(), shape(&spec(1.0, 0)), 100_000).highest_rate(4);
    let measure = |seed: u64| {
        // A search tries rates 5% apart, so the truth is moved through every place between two.
        let pace = 1.05_f64.powf(seed as f64 / SWEEPS as f64);
        let model = Model { step_seconds: noisy_video().step_seconds * pace, ..noisy_video() };
        let answer =
            Sweep::new(seed).run(&spec(pace, seed), &|_| model).status.recommendations.remove(0);
        let (interval, truth) = (answer.interval.unwrap(), goodput / 4.0 / pace);
        let covers = (interval.low..=interval.high).contains(&truth);
        [covers.into(), answer.load.level() * pace / rate, answer.score.unwrap() / truth]
    };
    let sweeps: Vec<[f64; 3]> = (0..SWEEPS).map(measure).collect();
    let [covered, rate_found, score] = [0, 1, 2]
        .map(|figure| sweeps.iter().map(|sweep| sweep[figure]).sum::<f64>() / SWEEPS as f64);
    println!(
        "{covered:.3} covered: a search, with {rate_found:.2} of the true rate and {score:.2} of the true score"
    );
    assert!((0.92..=0.99).contains(&covered), "{covered} covered");
    assert!((0.97..=1.03).contains(&rate_found), "{rate_found} of the true rate");
    // A rate passes more often when few requests happen to miss, but that adds no more than the misses.
    assert!((0.97..rate / goodput).contains(&score), "{score} of the true score");
}

#[test]
fn identical_layouts_are_not_told_apart_and_different_ones_are() {
    let twins = "gpus: 2, layouts: [{name: a}, {name: b}]";
    let restarts = Model { restart_noise: 0.05, ..noisy_video() };
    for (spec, model) in [
        ("workload: {api: video, requests: 16}, objective: {tieMargin: 0}", noisy_video()),
        (
            "workload: {concurrency: [8], requests: 48, VARIED}, objective: {tieMargin: 0}",
            varied_text(),
        ),
        ("workload: {api: video, requests: 4}, repeats: 3, objective: {tieMargin: 0}", restarts),
        (
            "workload: {api: video}, objective: {slo: {latency: 300s, attainment: 0.9}, search: {}}",
            noisy_video(),
        ),
    ] {
        let tied = share(&answers(&format!("{twins}, {spec}"), model, 60), |answer| {
            answer.tied_with.len() + answer.undecided.len() == 1
        });
        println!("{tied:.3} tied: {spec}");
        assert!(tied >= 0.93, "{tied} tied: {spec}");
    }
    // The second has the same replicas on twice the GPUs.
    let unlike =
        "gpus: 4, layouts: [{tp: 1, replicas: 2}, {tp: 2}], workload: {api: video, requests: 16}";
    let answers = answers(unlike, noisy_video(), 60);
    assert_eq!(
        share(&answers, |answer| answer.layout == "tp1x2" && answer.tied_with.is_empty()),
        1.0
    );
}
