//! Sizing for a target rate, checked by deploying that size.

use serde_json::json;

use super::reports::expect;
use crate::support::{machine::Machine, *};

/// A replica serves one request at a time in 0.4 s, so it carries 2 a second and never 2.5.
#[test]
fn a_sizing_meets_the_slo_at_its_target_and_one_replica_fewer_does_not() {
    let spec = |gpus: u32, rates: &str, objective: &str| {
        sweep(&format!(
            "{{gpus: {gpus}, server: {{args: [--load-time=0s, --max-batch=1, --step-time=200ms]}},
              workload: {{outputTokens: 2, concurrencyPerReplica: null, rate: [{rates}], arrival: constant, requests: null, duration: 5s}},
              objective: {{slo: {{latency: 1500ms, attainment: 0.9}}, pricePerGpuHour: 3, {objective}}}}}"
        ))
    };
    let machine = Machine::new();
    let measured = machine.run_undisturbed(&spec(1, "2, 4", "targetRate: 40, headroom: 0.2"));
    assert_eq!(each(&measured.trial()["points"], "/slo/met"), json!([true, false]));
    let sentence = "Deploy tp1x1: 24 replicas on 24 GPUs carry 40.0 requests/s within the SLO with 20% headroom, for 72.0 an hour (simulated), extrapolated from 1 replica.";
    assert_mentions(&measured.output, &[sentence]);
    assert_mentions(&measured.results["recommendations"][0]["message"], &[sentence]);
    for file in ["out/summary.md", "out/report.html"] {
        assert_mentions(&machine.read(file), &["24 replicas on 24 GPUs"]);
    }
    let csv = machine.read("out/results.csv");
    let mut rows = csv::Reader::from_reader(csv.as_bytes());
    let column = rows.headers().unwrap().iter().position(|name| name == "sizing.gpus").unwrap();
    let gpus = Vec::from_iter(rows.records().map(|row| row.unwrap()[column].to_owned()));
    assert_eq!(gpus, ["24", ""]);

    for (flags, parts) in [
        ("", ["replicas: 24\n", "scale out above 1.67 requests/s"]),
        (" --target-rate 9 --headroom 0", ["replicas: 5\n", "scale out above 2.00 requests/s"]),
        (" --replicas 3", ["replicas: 3\n", "kind: PodDisruptionBudget"]),
    ] {
        expect(&machine, &format!("export out{flags}"), 0, &parts);
    }
    expect(&machine, "export out --target-rate 1000000", 2, &["at most 10000", "--replicas"]);

    let resized = machine.run(&spec(1, "2, 4", "targetRate: 4"));
    assert_eq!(resized.trials(), measured.trials());
    let replicas = number(&resized.results["recommendations"][0]["sizing"]["replicas"]) as u32;
    let meets_the_slo = |replicas: u32| {
        Machine::new().run_undisturbed(&spec(replicas, "4", "")).point()["slo"]["met"].clone()
    };
    assert_eq!(
        json!([replicas, meets_the_slo(replicas), meets_the_slo(replicas - 1)]),
        json!([2, true, false])
    );

    let refused = Machine::new().run(&spec(1, "2", "headroom: 0.2"));
    assert_eq!(refused.code, Some(2));
    assert_mentions(&refused.output, &["spec.objective.headroom", "targetRate"]);
}
