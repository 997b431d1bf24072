//! `gpusweep run --metrics`, a real Prometheus, and the chart's dashboards and alerts.

use std::{collections::BTreeMap, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{machine::Machine, prometheus::*, *};

/// Something for every panel: a mix of text at two loads, embeddings, clips that miss the SLO, and a
/// variant that fails requests in one layout and does not start in the other.
fn of_every_kind() -> Value {
    sweep(
        r#"
        layouts: [{tp: 2}, {tp: 1}]
        repeats: 2
        variants:
          - {name: text, workload: {requests: null, duration: 1s, concurrency: [2, 4], mix: [{name: a}, {name: b, inputTokens: 32}]}}
          - {name: vectors, workload: {api: embeddings, batchSize: 2}}
          - {name: clips, args: [--video-time=2=2100ms], workload: {api: video, pollInterval: 100ms, requests: 1}}
          - {name: flaky, args: ["--fault=error-every=2", "--fault=exit-loading,tp=2"]}
        exclude: [{variant: clips, layout: tp1x2}, {variant: vectors, layout: tp1x2}]
        workload: {warmupRequests: 0, turns: 2}
        server: {args: [--load-time=100ms, --draft-tokens=1]}
        objective: {slo: {latency: 2s}, pricePerGpuHour: 2, targetRate: 1}
        "#,
    )
}

/// By candidate and load.
type Figures = BTreeMap<(String, String), f64>;

fn load(load: &Value) -> String {
    format!("concurrency={}", load["concurrency"])
}

/// The mean over repeats of a figure in `results.json`, for the points that have it.
fn stored(results: &Value, figure: impl Fn(&Value) -> Option<f64>) -> Figures {
    let mut all: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for trial in items(&results["trials"]) {
        for point in items(&trial["points"]).iter().filter(|point| point["valid"] == true) {
            let key = (trial["candidate"].as_str().unwrap().into(), load(&point["load"]));
            figure(point)
                .into_iter()
                .for_each(|value| all.entry(key.clone()).or_default().push(value));
        }
    }
    all.into_iter()
        .map(|(key, values)| (key, values.iter().sum::<f64>() / values.len() as f64))
        .collect()
}

/// Each candidate's highest.
fn peaks(mut figures: Figures) -> Figures {
    let all = figures.clone();
    figures.retain(|(own, _), value| {
        all.iter().all(|((other, _), other_value)| other != own || other_value <= value)
    });
    figures
}

#[track_caller]
fn assert_shows(shown: Vec<Value>, expected: &Figures) {
    assert!(!expected.is_empty() && shown.len() == expected.len(), "{shown:?} is not {expected:?}");
    for series in shown {
        let label = |name: &str| series[name].as_str().unwrap().to_owned();
        let expected = expected[&(label("candidate"), label("load"))];
        assert!(
            (number(&series["value"]) - expected).abs() <= 1e-5 * expected.abs(),
            "{series} is not {expected}"
        );
        assert_eq!(series["simulated"], "true");
    }
}

fn check_results(dashboard: &Dashboard<'_>, results: &Value) {
    let at = |pointer: &str, scale: f64| {
        stored(results, |point| Some(point.pointer(pointer)?.as_f64()? * scale))
    };
    let hourly = |scale: f64| {
        stored(results, |point| {
            (point["api"] == "video").then(|| number(&point["requestsPerSecond"]) * scale)
        })
    };
    let throughput = "Throughput of $variant by layout";
    assert_shows(dashboard.shows(throughput, 0), &peaks(at("/outputTokensPerSecond", 1.0)));
    assert_shows(dashboard.shows(throughput, 1), &hourly(3600.0));
    assert_shows(
        dashboard.shows("Throughput per GPU", 0),
        &peaks(at("/outputTokensPerSecond", 0.5)),
    );
    assert_shows(dashboard.shows("Throughput per GPU", 1), &hourly(1800.0));
    assert_shows(dashboard.shows(throughput, 2), &at("/inputsPerSecond", 1.0));
    assert_shows(dashboard.shows("Throughput per GPU", 2), &at("/inputsPerSecond", 0.5));
    for (column, pointer, scale) in [(0, "requestsPerSecond", 1.0), (3, "tpotMs/p99", 1e-3)] {
        let mut shown = dashboard.shows("Each class of a mix", column);
        shown.retain(|row| row["class"] == "b");
        assert_shows(shown, &at(&format!("/classes/1/{pointer}"), scale));
    }
    let goodput = peaks(stored(results, |point| {
        point["goodputPerSecond"].as_f64().filter(|_| point["slo"]["met"] == true)
    }));
    assert_shows(dashboard.shows("Goodput", 0), &goodput);
    for (title, pointer, scale) in [
        ("Latency, p50", "/latencyMs/p50", 1e-3),
        ("Latency, p99", "/latencyMs/p99", 1e-3),
        ("TTFT, p99", "/ttftMs/p99", 1e-3),
        ("TPOT, p99", "/tpotMs/p99", 1e-3),
        ("Drafts accepted", "/draftAcceptanceRate", 1.0),
        ("Energy per request", "/energyPerRequestJoules", 1.0),
        ("Energy per token", "/energyPerTokenJoules", 1.0),
    ] {
        let mut at_best_load = at(pointer, scale);
        // The clips met the SLO at no load, and are marked.
        at_best_load.retain(|key, _| goodput.contains_key(key) || key.0.starts_with("clips"));
        let shown = dashboard.shows(title, 0);
        for bar in &shown {
            assert_eq!(bar["missed"].is_string(), bar["candidate"] == "clips/tp2x1", "{bar}");
        }
        assert_shows(shown, &at_best_load);
    }
    let columns = [
        at("/requestsPerSecond", 1.0),
        at("/outputTokensPerSecond", 1.0),
        at("/slo/attainment", 1.0),
        at("/latencyMs/p50", 1e-3),
        at("/ttftMs/p99", 1e-3),
        at("/itlMs/p99", 1e-3),
    ];
    for (column, expected) in columns.iter().enumerate() {
        assert_shows(dashboard.shows("Every valid point", column), expected);
    }

    let mut second_turns = at("/turns/1/ttftMs/p99", 1e-3);
    second_turns.retain(|key, _| goodput.contains_key(key));
    let mut shown = dashboard.shows("Each turn of a conversation", 2);
    shown.retain(|row| row["turn"] == "2");
    assert_shows(shown, &second_turns);

    let answers = |list: &str, pointer: &str| {
        let figure = |answer: &Value| {
            let key = (answer["candidate"].as_str()?.into(), load(&answer["load"]));
            Some((key, answer.pointer(pointer)?.as_f64()?))
        };
        items(&results[list]).iter().filter_map(figure).collect::<Figures>()
    };
    let columns = [
        "/requestsPerSecond",
        "/outputTokensPerSecond",
        "/goodputPerSecond",
        "/score",
        "/interval/low",
        "/interval/high",
        "/margin",
    ];
    for (column, pointer) in columns.into_iter().enumerate() {
        assert_shows(
            dashboard.shows("Recommendations", column),
            &answers("recommendations", pointer),
        );
    }
    assert_shows(
        dashboard.shows("Recommendations", 8),
        &answers("recommendations", "/costPerMillionTokens"),
    );
    for (column, field) in (9..).zip(["replicas", "gpus", "costPerHour"]) {
        assert_shows(
            dashboard.shows("Recommendations", column),
            &answers("recommendations", &format!("/sizing/{field}")),
        );
    }
    assert_shows(
        dashboard.shows("Nearest to a missed SLO", 0),
        &answers("nearestMisses", "/attainment"),
    );

    let failed = dashboard.shows("Failed trials", 0);
    assert_eq!([&failed[0]["candidate"], &failed[0]["reason"]], ["flaky/tp2x1", "ServerExited"]);
    let invalid = dashboard.shows("Points that are not valid", 0);
    assert!(invalid.iter().any(|row| row["candidate"] == "flaky/tp1x2"), "{invalid:?}");
    assert_eq!(each(&json!(dashboard.shows("Figures", 0)), "/value"), json!([1.0]));
    assert_eq!(each(&json!(dashboard.shows("Trials left out", 0)), "/value"), json!([0.0]));
}

fn check_live(dashboard: &Dashboard<'_>, results: &Value) {
    let highest = |title: &str| {
        dashboard.shows(title, 0).iter().map(|series| number(&series["value"])).fold(0.0, f64::max)
    };
    let readings = ["Utilization", "Memory", "Power", "Temperature", "SM clock"].map(highest);
    assert_eq!(readings, [0.95, (60_u64 << 30) as f64, 400.0, 70.0, 1.9e9]);
    assert_eq!(
        [highest("Throttled"), highest("Requests in flight"), highest("Finished")],
        [0.0, 4.0, 1.0]
    );

    // A replica's count runs on over a trial's points. The last requests may end between scrapes.
    let mut passed_a_point = false;
    for series in dashboard.shows("Requests done", 0) {
        let is_its = |trial: &&Value| {
            trial["candidate"] == series["candidate"]
                && series["repeat"].as_str() == Some(&trial["repeat"].to_string())
        };
        let points = &items(&results["trials"]).iter().find(is_its).unwrap()["points"];
        let done =
            each(points, &format!("/replicas/{}/requests/ok", series["replica"].as_str().unwrap()));
        let (shown, done) = (number(&series["value"]), items(&done).iter().map(number));
        assert!(shown <= done.clone().sum(), "{series}");
        passed_a_point |= shown > done.fold(0.0, f64::max);
    }
    assert!(passed_a_point);
}

#[test]
fn every_panel_shows_what_results_json_holds() {
    let machine = Machine::with_gpus("");
    let port = (machine.port + 90).to_string();
    let (address, flags) = (format!("127.0.0.1:{port}"), ["--metrics", &port, "--keep-serving"]);
    let page = || fetch(&format!("http://{address}/metrics")).unwrap_or_default();
    let prometheus = Prometheus::scraping(&address);
    let mut running = machine.start(&of_every_kind(), &flags);
    running.wait_for(&format!("serving metrics at http://{address}/metrics"));
    assert_well_formed(&eventually("live figures", || {
        Some(page()).filter(|page| page.contains("_ttft_seconds_total"))
    }));
    running.wait_for("still serving");
    prometheus.wait_for(r#"gpusweep_sweep_phase{phase="Succeeded"} == 1"#);
    let results: Value = serde_json::from_str(&machine.read("out/results.json")).unwrap();

    for name in ["results", "live"] {
        let dashboard = prometheus.dashboard(name, &[]);
        let offered = ["namespace", "sweep", "variant"].map(|name| &dashboard.variables[name]);
        assert_eq!(offered, ["local", "test", "clips|flaky|text|vectors"]);
        assert_eq!(dashboard.empty_queries(), [""; 0]);
    }
    check_results(&prometheus.dashboard("results", &[]), &results);
    check_live(&prometheus.dashboard("live", &[]), &results);
    let of_clips = prometheus.dashboard("results", &[("variant", "clips")]);
    assert_eq!(each(&json!(of_clips.shows("Start-up", 0)), "/note"), json!([" (simulated)"]));
    assert_eq!(prometheus.now(r#"{__name__=~"gpusweep_(replica|gpu)_.*"}"#), Vec::<Value>::new());

    let finished = page();
    assert_well_formed(&finished);
    running.signal(Signal::INT);
    assert_eq!(running.finish().code, Some(0));

    // The same series come back from the stored trials alone.
    let mut again = machine.start(&of_every_kind(), &flags);
    again.wait_for("still serving");
    assert_eq!(stored_series(&page()), stored_series(&finished));
    again.signal(Signal::TERM);
    assert_eq!(again.finish().code, Some(0));
}

#[test]
fn a_hot_gpu_that_is_not_released_alerts_and_the_last_scrape_is_waited_for() {
    let machine = Machine::with_gpus("hot=0 linger=9999");
    let address = format!("127.0.0.1:{}", machine.port + 90);
    let prometheus = Prometheus::scraping(&address);
    let sweep = sweep(
        "{gpus: 1, server: {stop: {releaseTimeout: 2s}}, workload: {requests: null, duration: 2s}}",
    );
    let run = machine.start(&sweep, &["--metrics", &address]).finish();
    run.failure("GpuNotReleased");
    assert_mentions(&run.output, &["waiting up to a minute for the last scrape"]);
    prometheus.wait_for(r#"max_over_time(gpusweep_sweep_phase{phase="Failed"}[5m]) == 1"#);
    for alert in ["GpusweepGpuNotReleased", "GpusweepGpuThrottled"] {
        let query = format!(r#"ALERTS{{alertname="{alert}", sweep="test"}}"#);
        let raised = eventually(alert, || prometheus.peaks(&query).pop());
        assert_eq!(raised["node"], run.trials()[0]["node"]);
    }
}

#[test]
fn the_alert_rules_pass_their_tests() {
    let mut promtool = Command::new(tools("prometheus").join("bin/promtool"));
    succeed(promtool.args(["test", "rules"]).arg(repository("tests/alerts.yaml")));
}

#[test]
fn a_metrics_address_that_cannot_be_had_starts_nothing() {
    let machine = Machine::new();
    let taken = (machine.port + 99).to_string();
    for (address, error) in
        [(&*taken, "cannot serve metrics on 127.0.0.1:"), ("soon", "expected a port")]
    {
        let run = machine.start(&sweep("{}"), &["--metrics", address]).finish();
        assert_eq!((run.code, machine.path("out").exists()), (Some(2), false));
        assert_mentions(&run.output, &[error]);
    }
}

#[test]
fn json_prints_the_results_file_and_nothing_else() {
    let machine = Machine::new();
    machine.write(&sweep("{gpus: 1}"));
    let output =
        machine.gpusweep().args(["run", "sweep.yaml", "--out=out", "--json"]).output().unwrap();
    assert_eq!(
        (output.status.code(), text(&output.stdout)),
        (Some(0), machine.read("out/results.json"))
    );
    assert_mentions(&text(&output.stderr), &["out/results.json", "out/report.html"]);
}
