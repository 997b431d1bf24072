//! `objective.tune` with real processes, on the GPUs of the test NVML library.

use std::{collections::BTreeSet, fs, time::Duration};

use jiff::Timestamp;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::support::{finished::FinishedTrials, machine::Machine, *};

fn stored_trials(machine: &Machine) -> Value {
    let files = fs::read_dir(machine.path("out/trials")).into_iter().flatten().flatten();
    let files =
        files.map(|file| file.path()).filter(|path| path.extension() == Some("json".as_ref()));
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    files.map(read).collect()
}

#[test]
fn a_run_that_is_killed_at_random_moments_repeats_no_finished_trial() {
    let (machine, sweep) = (Machine::with_gpus(""), tuned_sweep());
    let (mut random, mut finished) = (Pcg64Mcg::seed_from_u64(1), FinishedTrials::default());
    for _ in 0..5 {
        let (mut running, before) = (machine.start(&sweep, &[]), finished.count());
        eventually("another trial to finish", || {
            finished.check(&stored_trials(&machine));
            (finished.count() > before || running.has_ended()).then_some(())
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..1200)));
        running.kill();
        finished.check(&stored_trials(&machine));
    }
    let run = machine.run(&sweep);
    finished.check(run.trials());
    assert_eq!(run.code, Some(0));

    let trials = items(run.trials());
    let answer = &run.results["recommendations"][0]["candidate"];
    assert_mentions(answer, &["prefill-time=5ms"]);
    assert!(
        trials.iter().any(|trial| trial["candidate"] == *answer && trial["stage"] == "confirm")
    );
    assert!(trials.iter().any(|trial| number(&trial["attempt"]) > 1.0), "no trial was interrupted");
}

#[test]
fn screening_trials_run_side_by_side_on_gpus_and_ports_of_their_own() {
    let mut sweep = tuned_sweep();
    let changes = "{matrix: [{flag: --max-batch, values: [4, 8]}], objective: {tune: {finalists: 1}}, workload: {requests: null, duration: 1s}}";
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    let run = Machine::with_gpus("").run(&sweep);
    let trials = items(run.trials());
    assert!(
        trials
            .iter()
            .all(|trial| trial["phase"] == "Succeeded"
                && trial["replicas"][0]["gpusWereFree"] == true)
    );
    let span = |trial: &Value| {
        ["startedAt", "finishedAt"]
            .map(|at| trial[at].as_str().unwrap().parse::<Timestamp>().unwrap())
    };
    let held = |trial: &Value| {
        let each = items(&trial["replicas"]).iter();
        let each = each.flat_map(|server| items(&server["gpus"]).iter().chain([&server["port"]]));
        BTreeSet::from_iter(each.map(Value::to_string))
    };
    let mut side_by_side = 0;
    for (index, a) in trials.iter().enumerate() {
        let overlaps = |b: &&Value| span(a)[0] < span(b)[1] && span(b)[0] < span(a)[1];
        for b in trials[..index].iter().filter(overlaps) {
            assert!(
                held(a).is_disjoint(&held(b)) && a["stage"] != "confirm" && b["stage"] != "confirm"
            );
            side_by_side += 1;
        }
    }
    assert!(side_by_side > 0);
}

#[test]
fn a_fast_variant_that_answers_badly_is_not_refined() {
    let machine = Machine::new();
    let row = |n| format!("{}\n", json!({"question": format!("{n} + 1?"), "answer": n + 1}));
    fs::write(machine.path("q.jsonl"), String::from_iter((0..60).map(row))).unwrap();
    let mut sweep = tuned_sweep();
    let changes = "{layouts: [{tp: 1}], matrix: [{flag: --max-batch, values: [4, 8, 16, 32]}],
        server: {args: [--load-time=0s, --step-time=1ms, --answers=q.jsonl]}, objective: {acrossVariants: true, tune: {finalists: 1}},
        variants: [{name: bad, args: [--accuracy=0.3, --speed=4]}, {name: base, args: [--accuracy=0.95]}],
        quality: {dataset: q.jsonl, baseline: base}}";
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    let run = machine.run(&sweep);
    assert_eq!(
        (&run.trial()["variant"], &run.trial()["stage"]),
        (&json!("base"), &json!("screen"))
    );
    assert_eq!(each(&run.results["recommendations"], "/variant"), json!(["base"]));
    let bad = Vec::from_iter(items(run.trials()).iter().filter(|trial| trial["variant"] == "bad"));
    assert!((1..=3).contains(&bad.len()) && bad.iter().all(|trial| trial["points"] == json!([])));
    assert_mentions(&run.results["recommendations"][0]["excluded"], &["QualityTooLow"]);
}

#[test]
fn layouts_that_cannot_divide_the_model_never_start_a_server() {
    let machine = Machine::with_gpus("");
    fs::create_dir_all(machine.path("bin")).unwrap();
    fs::create_dir(machine.path("model")).unwrap();
    fs::write(machine.path("model/config.json"), r#"{"num_attention_heads": 9}"#).unwrap();
    // Stands for vLLM, whose command line gpusweep knows.
    let script = format!(
        "#!/bin/sh\necho \"$SWEEP_TP\" >>starts\nexec {} simulate --port \"$SWEEP_PORT\" --load-time 0s\n",
        binary().display()
    );
    fs::write(machine.path("bin/vllm"), script).unwrap();
    fs::set_permissions(
        machine.path("bin/vllm"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let path = format!("{}:{}", machine.path("bin").display(), std::env::var("PATH").unwrap());
    let machine = machine.env("PATH", path);
    let mut sweep = tuned_sweep();
    let changes = "{gpus: 2, server: {engine: vllm, model: model, args: null}, objective: {tune: {finalists: 1}},
        matrix: [{flag: --max-num-seqs, values: [64, 128, 256]}]}";
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    let run = machine.run(&sweep);
    assert_eq!(each(&run.results["recommendations"], "/layout"), json!(["tp1x2"]));
    assert!(machine.read("starts").lines().all(|tp| tp == "1"));
    assert_eq!(items(run.trials()).iter().filter(|trial| trial["layout"]["tp"] == 2).count(), 1);
    let why = "tp2x1: TP 2 does not divide the model's 9 attention heads";
    assert_eq!(run.results["tuning"]["pruned"], json!([{"candidates": 3, "message": why}]));

    let check = succeed(machine.gpusweep().args(["plan", "sweep.yaml", "--check=machine"]));
    assert_mentions(&check, &["will be left out: TP 2 does not divide"]);
}

#[test]
fn the_warm_ups_of_a_ttft_limit_do_not_fill_the_prefix_cache_for_each_other() {
    let run = Machine::new().run(&sweep(
"{gpus: 1, matrix: [{flag: --max-batch, values: [16, 32]}], objective: {tune: {finalists: 1}, slo: {ttft: 20s}},
          workload: {inputTokens: 256, outputTokens: 1, concurrencyPerReplica: [4], requests: null}}",
));
    assert_eq!(
        (&run.trial()["stage"], &run.point()["engine"]["prefixCacheHits"]),
        (&json!("screen"), &json!(0)),
        "{}",
        run.point()
    );
}

#[test]
fn a_search_with_no_valid_point_tries_several_candidates_and_fails() {
    let run = Machine::new().run(&sweep(
"{gpus: 1, matrix: [{flag: --max-batch, values: [16, 32, 64]}], objective: {tune: {finalists: 1}},
          server: {args: [--load-time=0s, --fault=cache-hits]}, workload: {requests: 8}}",
));
    assert_eq!((run.code, items(run.trials()).len()), (Some(1), 3));
    assert_mentions(
        &run.results["message"],
        &["no candidate was fit to be a finalist", "is not valid"],
    );
}

#[test]
fn tune_without_a_value_is_refused_instead_of_running_the_grid() {
    let mut file = sweep("{}");
    file["spec"]["objective"] = json!({"tune": null});
    let run = Machine::new().run(&file);
    assert_eq!(run.code, Some(2));
    assert!(run.output.contains("write `tune: {}`"), "{}", run.output);
}
