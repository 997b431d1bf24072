//! What a tuned sweep promises, case by case. `tuning` measures how well it does on many spaces.

use super::{engine::Model, plan, server::Server, sweep::Sweep, text};
use crate::{
    api::status::{Phase, Reason, Stage, SweepPhase, Trial, Trials},
    plan::{Candidate, Plan},
    strategy,
};

const SPEEDS: &str = "[1, 2, 3, 4]";

fn space(speeds: &str, objective: &str, rest: &str) -> Plan {
    plan(&format!(
        "gpus: 4, workload: {{inputTokens: 100, outputTokens: 100}}, objective: {{{objective}}}, {rest}
         matrix: [{{flag: --batch, values: [2, 4, 8, 16]}}, {{flag: --speed, values: {speeds}}}, {{flag: --idle, values: [a, b]}}]"
    ))
}

fn flag(candidate: &Candidate, name: &str) -> f64 {
    candidate.matrix[name].parse().unwrap()
}

/// TP 2 does most for each GPU, and the largest batch and speed are best.
fn model(candidate: &Candidate) -> Model {
    let of_tp = [0.0, 0.85, 2.0, 0.0, 3.0][candidate.layout.gpus_per_replica as usize];
    text(of_tp * (1.0 + 0.1 * flag(candidate, "--speed")), flag(candidate, "--batch") as usize)
}

fn answer(sweep: &Sweep) -> &str {
    assert_eq!(sweep.status.phase, SweepPhase::Succeeded, "{}", sweep.status.message);
    sweep.status.recommendations[0].candidate.rsplit_once("/idle").unwrap().0
}

fn trials(sweep: &Sweep, is_screening: bool) -> Vec<&Trial> {
    let all = sweep.trials.values().map(|trial| &**trial);
    all.filter(|trial| trial.spec.is_screening() == is_screening).collect()
}

#[test]
fn small_trials_run_side_by_side_and_only_the_finalists_are_repeated_and_ranked() {
    let sweep = Sweep::new(1).run(&space(SPEEDS, "tune: {}", "repeats: 2,"), &model);
    assert_eq!(answer(&sweep), "tp2x2/batch=16/speed=4");
    let (screened, confirmed) = (trials(&sweep, true), trials(&sweep, false));
    assert!(screened.len() < 32, "{} of 96", screened.len());
    assert!(screened.iter().all(|trial| trial.spec.layout.replicas == 1 && trial.spec.repeat == 0));
    assert!(confirmed.iter().all(|trial| trial.spec.layout.gpus() == 4));
    assert_eq!(confirmed.iter().map(|trial| trial.spec.repeat).sum::<u32>(), 2);

    let running_at_the_start_of = |trial: &Trial| {
        let at = trial.status.started_at;
        let all = sweep.trials.values();
        let running =
            all.filter(|other| other.status.started_at <= at && at < other.status.finished_at);
        Vec::from_iter(running.map(|other| other.spec.layout.gpus()))
    };
    assert!(screened.iter().any(|trial| running_at_the_start_of(trial).len() > 1));
    assert!(screened.iter().all(|trial| running_at_the_start_of(trial).iter().sum::<u32>() <= 4));
    assert!(confirmed.iter().all(|trial| running_at_the_start_of(trial) == [4]));

    let excluded = &sweep.status.recommendations[0].excluded;
    assert_eq!(excluded.len(), screened.len() - 2);
    assert!(excluded.iter().all(|own| own.reason == "NotConfirmed"));
    let tuning = sweep.status.tuning.as_ref().unwrap();
    assert_eq!(
        (tuning.candidates, tuning.tried as usize, tuning.confirmed),
        (96, screened.len(), 2)
    );
    let search = &tuning.searches[0];
    assert_eq!(search.progress.last().unwrap().stage, Stage::Confirm);
    assert_eq!(search.effects[0].axis, "--batch");
    assert!(
        search.effects.iter().all(|effect| effect.axis != "--idle" || effect.estimated_loss < 0.05)
    );
}

#[test]
fn a_new_controller_wants_the_same_trials_after_every_round() {
    let sweep = Sweep::new(2).run(&space(SPEEDS, "tune: {}", ""), &model);
    let mut stored = Trials::new();
    while stored.len() < sweep.trials.len() {
        let (fresh, before) = (space(SPEEDS, "tune: {}", ""), stored.len());
        for planned in strategy::wanted_trials(&fresh, &stored.clone()).iter() {
            stored.insert(planned.name.clone(), sweep.trials[&planned.name].clone());
        }
        assert!(stored.len() > before);
    }
    assert_eq!(
        strategy::wanted_trials(&space(SPEEDS, "tune: {}", ""), &stored).count(),
        stored.len()
    );
}

#[test]
fn a_wider_space_keeps_every_trial_and_is_searched() {
    let first = Sweep::new(3).run(&space(SPEEDS, "tune: {}", ""), &model);
    let before = first.trials.clone();
    let sweep = first.run(&space("[1, 2, 3, 4, 8]", "tune: {}", ""), &model);
    assert_eq!(answer(&sweep), "tp2x2/batch=16/speed=8");
    assert!(before.iter().all(|(name, trial)| sweep.trials[name] == *trial));
}

#[test]
fn a_grid_that_becomes_a_search_keeps_what_it_measured() {
    let grid = Sweep::new(4).run(&space("[4]", "", "layouts: [{tp: 2}],"), &model);
    let before = grid.trials.clone();
    let sweep = grid.run(&space(SPEEDS, "tune: {}", "layouts: [{tp: 2}],"), &model);
    assert_eq!(answer(&sweep), "tp2x2/batch=16/speed=4");
    assert!(before.iter().all(|(name, trial)| sweep.trials[name] == *trial));
}

#[test]
fn a_budget_keeps_enough_to_confirm_and_a_larger_one_goes_on() {
    let whole = Sweep::new(5).run(&space(SPEEDS, "tune: {}", ""), &model);
    let within = |share: f64| {
        space(SPEEDS, "tune: {}", &format!("budget: {{gpuHours: {}}},", share * whole.gpu_hours()))
    };
    for share in [0.2, 0.5] {
        let sweep = Sweep::new(5).run(&within(share), &model);
        assert!(!answer(&sweep).is_empty());
        assert!(sweep.gpu_hours() <= share * whole.gpu_hours(), "{share}");
        assert!(sweep.status.tuning.as_ref().unwrap().limited_by_budget);
        let sweep = sweep.run(&within(3.0), &model);
        assert_eq!(answer(&sweep), "tp2x2/batch=16/speed=4");
        assert!(!sweep.status.tuning.unwrap().limited_by_budget);
    }
    let hours = whole.now / 3600.0 / 2.0;
    let sweep = Sweep::new(5).run(
        &space(SPEEDS, "tune: {}", &format!("budget: {{wallTime: {}s}},", (hours * 3600.0) as u32)),
        &model,
    );
    assert!(!answer(&sweep).is_empty() && sweep.now <= hours * 3600.0);
}

#[test]
fn a_layout_that_fails_its_screening_at_full_size_loses_to_the_next() {
    let crowded = |candidate: &Candidate| {
        let is_crowded = candidate.layout.name == "tp2x2" && candidate.layout.replicas > 1;
        model(candidate).slowed(if is_crowded { 1.5 } else { 1.0 })
    };
    let sweep = Sweep::new(6).run(&space(SPEEDS, "tune: {finalists: 1}", ""), &crowded);
    assert_eq!(answer(&sweep), "tp1x4/batch=16/speed=4");
    let honest = Sweep::new(6).run(&space(SPEEDS, "tune: {finalists: 1}", ""), &model);
    assert!(trials(&honest, false).len() < trials(&sweep, false).len());
}

#[test]
fn running_out_of_memory_costs_a_start_and_rules_out_larger_settings() {
    let server = |candidate: &Candidate| {
        let fits = flag(candidate, "--batch") <= 4.0 * f64::from(candidate.layout.gpus_per_replica);
        Server { out_of_memory: (!fits).then_some(0.5), ..Server::new(model(candidate)) }
    };
    let sweep = Sweep::new(7).run_servers(&space(SPEEDS, "tune: {}", ""), &server);
    assert_eq!(answer(&sweep), "tp4x1/batch=16/speed=4");
    let failed =
        Vec::from_iter(sweep.trials.values().filter(|it| it.status.phase == Phase::Failed));
    assert!((1..=6).contains(&failed.len()), "{} of the 24 that cannot run", failed.len());
    for trial in failed {
        assert_eq!(trial.status.failure.as_ref().unwrap().reason, Reason::OutOfMemory);
        assert_eq!((trial.status.attempt, trial.status.gpu_hours.unwrap().measuring), (1, 0.0));
    }
}

#[test]
fn a_search_ends_when_nothing_starts_or_nothing_meets_the_slo() {
    let broken = |candidate: &Candidate| Server {
        out_of_memory: Some(0.5),
        ..Server::new(model(candidate))
    };
    let sweep = Sweep::new(8).run_servers(&space(SPEEDS, "tune: {}", ""), &broken);
    assert_eq!(sweep.status.phase, SweepPhase::Failed);
    assert!(sweep.trials.len() <= 24 && trials(&sweep, false).is_empty());

    let sweep = Sweep::new(8).run(&space(SPEEDS, "tune: {}, slo: {tpot: 1ms}", ""), &model);
    assert_eq!(sweep.status.best.as_deref(), Some("none meets the SLO"));
    assert_eq!(trials(&sweep, false).len(), 1);
}

#[test]
fn a_search_finds_the_few_candidates_that_meet_a_tight_slo() {
    let model = |candidate: &Candidate| {
        let is_fast = candidate.layout.gpus_per_replica == 4 && flag(candidate, "--batch") == 2.0;
        if is_fast { model(candidate) } else { model(candidate).slowed(1000.0) }
    };
    let sweep = Sweep::new(8).run(&space(SPEEDS, "tune: {}, slo: {tpot: 100ms}", ""), &model);
    assert!(answer(&sweep).starts_with("tp4x1/batch=2/"), "{}", answer(&sweep));
}

#[test]
fn the_search_follows_the_ranking() {
    let run =
        |objective: &str, rest: &str| Sweep::new(9).run(&space(SPEEDS, objective, rest), &model);
    // One GPU carries this rate, so the layout that does most for each of two GPUs costs more.
    let sized = run("tune: {}, targetRate: 3", "");
    assert!(answer(&sized).starts_with("tp1x4"), "{}", answer(&sized));
    assert_eq!(sized.status.recommendations[0].sizing.unwrap().gpus, 1);

    let priced = run(
        "tune: {}",
        "variants: [{name: dear, pricePerGpuHour: 2}, {name: cheap, pricePerGpuHour: 1}],",
    );
    assert_eq!(answer(&priced), "cheap/tp2x2/batch=16/speed=4");

    let apart = run("tune: {}", "variants: [{name: a}, {name: b}],");
    let answers =
        apart.status.recommendations.iter().map(|own| own.candidate.split_once("/idle").unwrap().0);
    let mut answers = Vec::from_iter(answers);
    answers.sort_unstable();
    assert_eq!(answers, ["a/tp2x2/batch=16/speed=4", "b/tp2x2/batch=16/speed=4"]);

    let searched = run("tune: {}, slo: {latency: 4s, attainment: 0.9}, search: {}", "");
    assert_eq!(answer(&searched), "tp2x2/batch=16/speed=4");
    assert!(searched.status.recommendations[0].load.rate.is_some());
}
