//! `gpusweep bench` with several loads, and its folder beside a sweep's.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::reports::{expect, schema_error};
use crate::support::{machine::Machine, served::Served, *};

const SHORT: &str = "--input-tokens 16 --output-tokens 8";

fn stored(served: &Served, folder: &str) -> Value {
    serde_json::from_str(&served.machine.read(&format!("{folder}/results.json"))).unwrap()
}

#[test]
fn several_loads_make_a_folder_that_compares_with_a_sweep_only_if_its_gpus_are_known() {
    let served = Served::simulated("");
    let bench = |flags: &str| {
        succeed(
            &mut served.bench_command(&format!("{SHORT} --concurrency 1,2 --requests 8 {flags}")),
        )
    };
    let printed =
        bench("--out known --gpus 64 --replicas 2 --target-rate 1 --price-per-gpu-hour 3");
    assert_mentions(
        &printed,
        &[
            "concurrency 1",
            "concurrency 2",
            "1 replica on 32 GPUs",
            "96.0 an hour",
            "known/report.html",
        ],
    );
    let known = stored(&served, "known");
    assert_eq!(schema_error(&known), None);
    assert_eq!(
        json!([known["url"], known["simulated"], known["trials"][0]["layout"]]),
        json!([served.url, true, {"name": "current", "replicas": 2, "gpusPerReplica": 32, "nodes": 1}])
    );
    assert_eq!(each(&known["trials"][0]["points"], "/load/concurrency"), json!([1, 2]));

    let printed = bench("--out unknown");
    bench("--out named --variant FP8");
    assert!(printed.contains("per deployment") && !printed.contains("GPU"), "{printed}");
    let machine = &served.machine;
    let swept = Machine::new().run_undisturbed(&sweep("{gpus: 1}")).results;
    std::fs::create_dir(machine.path("out")).unwrap();
    served.write("out/results.json", swept.to_string());
    expect(machine, "report known out", 0, &["the best: current, then tp1x1", "1 better"]);
    expect(machine, "report unknown out", 0, &["no --gpus", "not the same figure"]);
    expect(machine, "report named out", 0, &["no variant and scenario in common"]);
    expect(machine, "export known", 2, &["did not start"]);

    for (flags, message) in [
        ("--out known", "already holds results"),
        ("--out out", "already holds results"),
        ("--search", "--search: search needs an slo"),
        ("--search --slo ttft=1s --precision 7", "--precision: "),
        ("--gpus 4 --replicas 3", "do not divide"),
        ("--target-rate 4", "--gpus"),
    ] {
        let (code, error) = served.refused(flags);
        assert_eq!(code, Some(2), "{flags}");
        assert_mentions(&error, &[message]);
    }
    assert_eq!(stored(&served, "known"), known);
}

#[test]
fn a_search_ends_between_a_rate_that_passed_and_one_that_failed() {
    // It serves at most 10 requests a second.
    let served = Served::simulated("--max-batch=1 --step-time=50ms");
    let results = served.bench(
        "--input-tokens 16 --output-tokens 2 --search --precision 1 --arrival constant --duration 2s --slo latency=600ms,attainment=0.9",
    );
    let points = items(&results["trials"][0]["points"]);
    assert_eq!(points[0]["search"], "probe");
    let rate = number(&results["recommendations"][0]["load"]["rate"]);
    let failed = |point: &Value| point["slo"]["met"] == false || point["valid"] == false;
    assert!(rate < 11.0, "{rate}");
    assert!(points[1..].iter().any(|point| number(&point["load"]["rate"]) > rate && failed(point)));
}

#[test]
fn an_interrupt_keeps_the_points_that_are_finished() {
    let served = Served::simulated("");
    let flags = format!("{SHORT} --rate 50,0.001 --requests 4 --out out");
    let machine = Machine::new();
    let mut running = machine
        .spawn(machine.gpusweep().args(["bench", "--url", &served.url]).args(flags.split(' ')));
    running.wait_for("at 50 requests/s");
    running.signal(Signal::INT);
    let ended = running.finish();
    assert_eq!((ended.code, &ended.results["phase"]), (Some(130), &json!("Suspended")));
    assert_eq!(each(&ended.trials()[0]["points"], "/load/rate"), json!([50.0]));
}
