//! Pages of made-up sweeps. `tests/it/local/metrics.rs` has real ones, and a real Prometheus.

use serde_json::{Value, json};

use super::*;
use crate::{
    api::status::{Replica, SweepPhase, Trial},
    controller::{Report, Role, State, WorkerId},
    protocol::{AgentReport, ClientReport, GpuReading, JobId, JobReport, LiveTotals},
};

fn point(load: Value) -> Value {
    json!({"scenario": "s", "api": "video", "load": load, "attempt": 1, "valid": true,
        "startedAt": "2026-01-01T00:00:00Z", "durationSeconds": 2.0, "requests": {"ok": 4, "failed": 0},
        "requestsPerSecond": 2.0, "latencyMs": {"mean": 1500.0}})
}

/// Each is a trial with these changes to one that succeeded.
fn trials<const N: usize>(changes: [Value; N]) -> Trials {
    let changed = |(number, changes): (usize, Value)| {
        let mut trial = json!({"name": format!("t{number}"), "candidate": "c", "variant": "v", "repeat": 0,
            "layout": {"name": "l", "tp": 1, "pp": 1, "replicas": 2, "gpusPerReplica": 1, "nodes": 1},
            "phase": "Succeeded", "attempt": 1, "points": [point(json!({"concurrency": 2}))]});
        json_patch::merge(&mut trial, &changes);
        let trial: Trial = serde_json::from_value(trial).unwrap();
        (trial.name.clone(), Arc::new(trial))
    };
    changes.into_iter().enumerate().map(changed).collect()
}

fn shown(exporter: &Exporter, sweep: &str, trials: &Trials) -> SweepMetrics {
    let metrics = exporter.register("n", sweep, Timestamp::UNIX_EPOCH);
    metrics.show(None, trials, &[], &SweepStatus::default());
    metrics
}

/// The lines of one metric, without its name.
fn lines(exporter: &Exporter, name: &str) -> Vec<String> {
    let page = exporter.render();
    let rests = page.lines().filter_map(|line| line.strip_prefix("gpusweep_")?.strip_prefix(name));
    rests.filter(|rest| rest.starts_with(['{', ' '])).map(Into::into).collect()
}

fn values(exporter: &Exporter, name: &str) -> Vec<f64> {
    lines(exporter, name)
        .iter()
        .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn a_load_that_is_measured_twice_has_two_series_and_a_superseded_trial_none() {
    let exporter = Exporter::new(DEFAULT_SERIES);
    let loads = [json!({"concurrency": 2}), json!({"rate": 2.0}), json!({"rate": 2.0})];
    let _shown = shown(
        &exporter,
        "s",
        &trials([json!({"points": loads.map(point)}), json!({"superseded": true})]),
    );
    let lines = lines(&exporter, "point_valid");
    let loads: Vec<&str> = lines.iter().map(|line| line.rsplit('"').nth(1).unwrap()).collect();
    assert_eq!(loads, ["concurrency=2", "rate=2", "rate=2#2"]);
}

#[test]
fn points_are_ranked_as_the_recommendation_ranks_them() {
    let at = |concurrency: u32, attainment: f64| {
        let mut point = point(json!({"concurrency": concurrency}));
        point["slo"] = json!({"attainment": attainment, "met": attainment == 1.0});
        point["goodputPerSecond"] = json!(f64::from(concurrency) * attainment);
        point
    };
    let searched = |step: &str, load: Value| {
        let mut point = at(1, 1.0);
        (point["search"], point["load"]) = (json!(step), load);
        point
    };
    let (probe, found) =
        (searched("probe", json!({"concurrency": 9})), searched("bracket", json!({"rate": 1.0})));
    let crash = json!({"reason": "ServerExited", "message": "", "hint": ""});
    let trials = trials([
        json!({"candidate": "split", "points": [at(1, 1.0), at(2, 1.0)]}),
        json!({"candidate": "split", "points": [at(1, 1.0), at(2, 0.9)]}),
        json!({"candidate": "crashed", "points": [at(8, 1.0)]}),
        json!({"candidate": "crashed", "points": [at(8, 1.0)], "phase": "Failed", "failure": crash}),
        json!({"candidate": "slow", "points": [at(1, 0.5), at(2, 0.5), at(4, 0.1)]}),
        json!({"candidate": "searched", "points": [probe, found]}),
    ]);
    let exporter = Exporter::new(DEFAULT_SERIES);
    let _shown = shown(&exporter, "s", &trials);
    let flags = |name| String::from_iter(values(&exporter, name).iter().map(f64::to_string));
    assert_eq!(flags("point_eligible"), ["11", "11", "0", "0", "111", "01"].concat());
    assert_eq!(flags("point_ranked"), ["10", "10", "0", "0", "000", "01"].concat());
    assert_eq!(flags("point_best"), ["10", "10", "0", "0", "100", "01"].concat());
    assert_eq!(values(&exporter, "point_score"), [1.0; 3]);
}

#[test]
fn a_name_stays_within_its_label_and_what_was_not_measured_has_no_series() {
    let exporter = Exporter::new(DEFAULT_SERIES);
    let _shown =
        shown(&exporter, "s", &trials([json!({"candidate": "a\\\"} 9\nb", "simulated": true})]));
    assert_eq!(
        lines(&exporter, "point_latency_seconds"),
        [concat!(
            r#"{namespace="n",sweep="s",variant="v",layout="l",candidate="a\\\"} 9\nb",repeat="0","#,
            r#"trial="t0",simulated="true",scenario="s",load="concurrency=2",stat="mean"} 1.5"#
        )]
    );
    for name in ["point_energy_joules", "point_output_tokens_per_second", "trial_startup_seconds"] {
        assert_eq!(lines(&exporter, name), [""; 0]);
    }
}

#[test]
fn series_go_with_their_sweep_and_a_new_sweep_of_the_same_name_keeps_its_own() {
    let exporter = Exporter::new(DEFAULT_SERIES);
    let old = shown(&exporter, "s", &trials([json!({}), json!({})]));
    let new = shown(&exporter, "s", &trials([json!({})]));
    assert_eq!(values(&exporter, "point_valid"), [1.0]);
    drop(old);
    assert_eq!(values(&exporter, "point_valid"), [1.0]);
    drop(new);
    assert!(!exporter.render().contains("sweep=\""));
}

#[test]
fn the_limit_leaves_out_whole_trials_and_the_oldest_first() {
    let at = |day: u32| json!({"finishedAt": format!("2026-01-0{day}T00:00:00Z")});
    let kept = |limit: usize| {
        let exporter = Exporter::new(limit);
        let _old = shown(&exporter, "a", &trials([at(1), json!({"phase": "Measuring"})]));
        let _new = shown(&exporter, "b", &trials([at(2)]));
        let series = exporter.render().matches("sweep=\"").count();
        assert!(series <= limit && values(&exporter, "metrics_series") == [series as f64]);
        assert_eq!(
            lines(&exporter, "trial_phase").len(),
            lines(&exporter, "point_latency_seconds").len()
        );
        let of = |line: &String| line.split('"').nth(3).unwrap().to_owned();
        let sweeps: String = lines(&exporter, "trial_phase").iter().map(of).collect();
        format!("{sweeps} {:?}", values(&exporter, "metrics_omitted"))
    };
    let mut stages: Vec<String> = (0..130).map(kept).collect();
    stages.dedup();
    assert_eq!(
        stages,
        [
            " [2.0, 3.0]",
            " [1.0, 3.0]",
            " [0.0, 3.0]",
            "a [0.0, 2.0]",
            "ab [0.0, 1.0]",
            "aba [0.0, 0.0]"
        ]
    );
}

fn worker(trial: &str, role: Role, index: u32, report: Report) -> Worker {
    let id = WorkerId { trial: trial.into(), attempt: 1, role, index };
    let node = Some(format!("node-{index}"));
    Worker { id, node, url: None, image_id: None, preemption: None, state: State::Answered(report) }
}

fn client(trial: &str, index: u32, id: JobId, ok: u64) -> Worker {
    let live = [(0, LiveTotals { ok, open: 1, ..LiveTotals::default() })].into();
    let job = Some(JobReport { live, ..JobReport::preparing(id) });
    worker(
        trial,
        Role::Client,
        index,
        Report::Client(Box::new(ClientReport { job, ..ClientReport::default() })),
    )
}

#[test]
fn live_counts_grow_over_points_and_clients_and_end_with_their_attempt() {
    let exporter = Exporter::new(DEFAULT_SERIES);
    let running = trials([json!({"phase": "Measuring"}), json!({"phase": "Measuring"})]);
    let metrics = shown(&exporter, "s", &running);
    let status = SweepStatus { phase: SweepPhase::Running, ..SweepStatus::default() };
    let after = |trials: &Trials, workers: &[Worker]| {
        metrics.show(None, trials, workers, &status);
        let ok = values(&exporter, "replica_requests_total").into_iter().step_by(2).collect();
        let moved = values(&exporter, "sweep_last_progress_timestamp_seconds") != [0.0];
        (ok, values(&exporter, "replica_open_requests"), moved)
    };
    let (first, second) = (JobId::Point(0), JobId::Point(1));
    assert_eq!(after(&running, &[client("t0", 0, JobId::Warmup, 9)]), (vec![], vec![], false));
    let both = [client("t0", 0, first, 3), client("t0", 1, first, 4), client("t1", 0, first, 5)];
    for _ in 0..2 {
        assert_eq!(after(&running, &both), (vec![7.0, 5.0], vec![2.0, 1.0], false));
    }
    after(&running, &[client("t0", 0, second, 0)]);
    assert_eq!(
        after(&running, &[client("t0", 0, second, 10)]),
        (vec![17.0, 5.0], vec![1.0, 0.0], true)
    );
    let moved_on = trials([json!({"phase": "Placing", "attempt": 2}), json!({})]);
    assert_eq!(after(&moved_on, &both), (vec![], vec![], true));
}

#[test]
fn a_replica_on_two_nodes_shows_the_gpus_of_both_and_a_scout_none() {
    let agent = |role, index| {
        let reading = GpuReading {
            uuid: format!("GPU-{index}"),
            power_watts: Some(300.0),
            ..GpuReading::default()
        };
        let replica = Replica { index: 1, ..Replica::default() };
        let report = AgentReport { replica, readings: vec![reading], ..AgentReport::default() };
        worker("t0", role, index, Report::Agent(Box::new(report)))
    };
    let (exporter, running) =
        (Exporter::new(DEFAULT_SERIES), trials([json!({"phase": "Starting"})]));
    let metrics = shown(&exporter, "s", &running);
    let workers = [agent(Role::Scout, 0), agent(Role::Server, 2), agent(Role::Server, 3)];
    metrics.show(None, &running, &workers, &SweepStatus::default());
    let lines = lines(&exporter, "gpu_power_watts");
    let ends: Vec<&str> = lines.iter().map(|line| line.split_once("replica=").unwrap().1).collect();
    assert_eq!(
        ends,
        [r#""1",node="node-2",gpu="GPU-2"} 300"#, r#""1",node="node-3",gpu="GPU-3"} 300"#]
    );
    assert_eq!(values(&exporter, "gpu_throttled"), [0.0; 0]);
}
