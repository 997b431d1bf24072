//! Points that are not valid, and the warnings that say why.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    machine::{Machine, signal},
    served::*,
    *,
};

#[test]
fn short_replies_give_real_rates_and_an_invalid_point() {
    let served = Served::simulated("--speed 100 --fault short-replies=300");
    let point = served.bench("--requests 2 --input-tokens 5 --output-tokens 700");
    assert_eq!((&point["outputTokens"], &point["valid"]), (&json!(600), &json!(false)));
    assert_mentions(&warning(&point, "TokenCountsOff"), &["300 tokens on average, where 700"]);
}

#[test]
fn cache_hits_invalidate_a_point_unless_they_were_asked_for() {
    let served = Served::simulated("--fault cache-hits");
    let unasked = served.bench("--requests 2 --input-tokens 100 --output-tokens 1");
    assert_eq!(unasked["valid"], false);
    assert_mentions(&warning(&unasked, "CacheHit"), &["100% of the prompt tokens"]);
    assert_eq!(
        warning(
            &served.bench("--requests 2 --input-tokens 100 --output-tokens 1 --shared-prefix 0.95"),
            "CacheHit"
        ),
        ""
    );
}

#[test]
fn failures_are_misses_for_the_slo_and_their_allowed_share_can_be_set() {
    let served = Served::simulated("--fault error-every=4");
    let point = served.bench("--requests 8 --output-tokens 30 --warmup-requests 0 --slo latency=1m --max-failed-share 0.3");
    assert_eq!(
        (&point["slo"], &point["valid"]),
        (
            &json!({"attainment": 0.75, "needed": 0.99, "met": false, "interval": {"low": 0.409275, "high": 0.928521, "basis": "withinRun"}}),
            &json!(true)
        ),
        "{point}"
    );
    assert_eq!(point["goodputPerSecond"], point["requestsPerSecond"]);
    let too_slow = served
        .bench("--requests 2 --output-tokens 3 --warmup-requests 0 --slo tpot=0.001ms,ttft=1m");
    assert_eq!(
        (&too_slow["slo"]["attainment"], &too_slow["goodputPerSecond"]),
        (&json!(0.0), &json!(0.0))
    );
}

#[test]
fn under_an_slo_only_loads_that_meet_it_compete() {
    // One request at a time takes 0.4 s; the last of eight waits for seven others.
    let run = Machine::new().run_undisturbed(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --max-batch=1, --step-time=100ms]}, objective: {slo: {latency: 2s}},
          workload: {outputTokens: 4, concurrencyPerReplica: [1, 8], requests: 8}}",
    ));
    assert_eq!(each(&run.trial()["points"], "/slo/met"), json!([true, false]));
    let best = &run.results["recommendations"][0];
    assert_eq!(
        (&best["load"], &best["goodputPerSecond"]),
        (&json!({"concurrency": 1}), &run.point()["steady"]["goodputPerSecond"])
    );
    assert_mentions(&run.output, &["GOODPUT", "within the SLO, which is missed"]);
}

#[test]
fn an_open_loop_keeps_its_rate_and_shows_a_growing_queue() {
    // It serves ten a second.
    let served = Served::simulated("--max-batch 1 --step-time 50ms");
    let point = served.bench("--rate 40 --arrival constant --duration 1s --input-tokens 1 --output-tokens 2 --slo latency=1h");
    assert_eq!(
        (&point["requests"]["ok"], &point["slo"]["attainment"], &point["slo"]["met"]),
        (&json!(40), &json!(1.0), &json!(false))
    );
    assert_mentions(&warning(&point, "QueueGrowing"), &["would go on growing"]);
    assert!(
        number(&point["engine"]["queueDepth"]["peak"]) > 10.0
            && point["engine"]["kvCacheUsage"]["peak"] == 1.0,
        "{point}"
    );
}

#[test]
fn a_client_that_cannot_run_is_flagged_and_its_delay_counts_as_latency() {
    let served = Served::simulated("");
    let mut command = served.bench_command(
        "--rate 20 --duration 3s --input-tokens 1 --output-tokens 2 --warmup-requests 0 --json",
    );
    let bench = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    eventually("the first request", || (!served.machine.read("requests").is_empty()).then_some(()));
    signal(bench.id() as i32, Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(2));
    signal(bench.id() as i32, Signal::CONT);
    let point: serde_json::Value =
        serde_json::from_slice(&bench.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(point["valid"], false);
    assert_mentions(&warning(&point, "ClientBehind"), &["could not run"]);
    assert!(
        number(&point["ttftMs"]["p99"]) > 1500.0 && number(&point["sendLagMs"]["p99"]) > 1500.0,
        "{point}"
    );
}

#[test]
fn requests_that_queue_inside_the_client_are_flagged() {
    let served = Served::simulated("--max-batch 100 --batch-cost 0");
    let bench = format!(
        "\"$0\" bench --url {} --rate 200 --requests 100 --input-tokens 1 --output-tokens 30 --json",
        served.url
    );
    let point = point_of(
        served
            .machine
            .command("sh")
            .args(["-c", &format!("ulimit -n 48 && exec {bench}")])
            .arg(binary()),
    );
    assert_eq!((&point["requests"]["ok"], &point["valid"]), (&json!(100), &json!(false)));
    assert_ne!(warning(&point, "ClientBehind"), "");
}

#[test]
fn a_slow_replica_is_named_and_a_router_sends_it_less() {
    let run = Machine::new().run(&sweep(
        "{gpus: 3, server: {args: [--load-time=0s, '--fault=slow=10,replica=1']},
          workload: {scenarios: [{name: shares, requests: 6}, {name: routed, rate: [20], requests: 40}]}}",
    ));
    assert_mentions(&warning(run.point(), "Straggler"), &["replica 1 took"]);
    let served = each(&run.trial()["points"][1]["replicas"], "/requests/ok");
    assert!(number(&served[1]) < number(&served[0]).min(number(&served[2])), "{served}");
}
