//! A tuned sweep of real llama.cpp, against the whole grid of the same space.

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

fn answer(results: &Value) -> &Value {
    &results["recommendations"][0]
}

#[test]
#[ignore = "takes about 40 minutes on two idle cores; run it with `make test-engines`"]
fn the_tuned_pick_is_within_the_interval_of_the_grids_best() {
    let path = format!("{}/bin:{}", tools("llama").display(), std::env::var("PATH").unwrap());
    let mut sweep = example("llama-cpp-cpu.yaml");
    // The layouts are one server with two threads, and two with one each.
    let changes = "{objective: {acrossVariants: true}, server: {args: [--ctx-size, 2048]},
        matrix: [{flag: --parallel, values: [1, 2, 4, 8]}, {flag: --ubatch-size, values: [2, 512]}],
        workload: {inputTokens: 16, outputTokens: 8, concurrency: null, concurrencyPerReplica: [8], requests: null}}";
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    let variant =
        |name| json!({"name": name, "model": tools("quantized").join(format!("{name}.gguf"))});
    sweep["spec"]["variants"] = json!(["Q2_K", "Q8_0"].map(variant));
    let run = |sweep: &Value| {
        let machine = Machine::new().env("PATH", &path);
        let mut running = machine.start(sweep, &[]);
        while !running.has_ended() {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        running.finish().results
    };
    let grid = run(&sweep);
    sweep["spec"]["objective"]["tune"] = json!({});
    let tuned = run(&sweep);

    let (best, pick) = (answer(&grid), answer(&tuned));
    let in_grid =
        items(&grid["trials"]).iter().find(|trial| trial["candidate"] == pick["candidate"]);
    let point = &in_grid.unwrap()["points"][0];
    let score = number(
        point["steady"].get("outputTokensPerSecond").unwrap_or(&point["outputTokensPerSecond"]),
    ) / 2.0;
    for (name, results) in [("grid", &grid), ("tuned", &tuned)] {
        let (trials, hours, own) =
            (items(&results["trials"]).len(), &results["gpuHours"]["total"], answer(results));
        println!(
            "{name}: {trials} trials, {hours} core-hours; {} scores {} {}",
            own["candidate"], own["score"], own["interval"]
        );
    }
    println!("In the grid, the tuned pick scores {score}.");
    // The best's own score may be the end of its interval, and the two are rounded apart.
    assert!(pick["candidate"] == best["candidate"] || score >= number(&best["interval"]["low"]));
}
