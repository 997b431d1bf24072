//! Variants with hardware and prices of their own, on one machine.

use serde_json::json;

use crate::support::{machine::Machine, *};

#[test]
fn priced_variants_share_one_table_and_a_new_price_measures_nothing() {
    let machine = Machine::new();
    let priced = |price: f64| {
        sweep(&format!(
            "{{gpus: 1, variants: [{{name: fast, pricePerGpuHour: 2}},
              {{name: slow, pricePerGpuHour: {price}, args: [--step-time=40ms], podTemplate: {{spec: {{nodeSelector: {{a: b}}}}}}}}]}}"
        ))
    };
    let (first, second) = (machine.run_ranked(&priced(200.0)), machine.run(&priced(0.02)));
    assert_eq!(each(&first.results["recommendations"], "/candidate"), json!(["fast/tp1x1"]));
    assert_eq!(each(&second.results["recommendations"], "/candidate"), json!(["slow/tp1x1"]));
    assert_eq!(first.results["trials"], second.results["trials"]);
    assert_mentions(
        &second.output,
        &["ignores the hardware that variants choose", "All variants", "per unit of money", "0.02"],
    );
    assert_mentions(
        &machine.read("out/report.html"),
        &["price per GPU-hour", "per unit of money an hour"],
    );
    let csv = machine.read("out/results.csv");
    let mut rows = csv::Reader::from_reader(csv.as_bytes());
    let column = rows.headers().unwrap().iter().position(|name| name == "pricePerGpuHour").unwrap();
    let prices = Vec::from_iter(rows.records().map(|row| row.unwrap()[column].to_owned()));
    assert_eq!(prices, ["2.0", "0.02"]);

    let export = |flags: &[&str]| succeed(machine.gpusweep().args(["export", "out"]).args(flags));
    assert_mentions(&export(&[]), &["Candidate slow/tp1x1", "a: b"]);
    assert_mentions(&export(&["--variant", "fast"]), &["Candidate fast/tp1x1"]);

    for (fields, error) in [
        ("resource: amd.com/gpu", "differs from variant a only in its image, resource"),
        ("podTemplate: {spec: {nodeSelector: {a: b}}}", "differs from variant a only in"),
        (
            "resource: cpu",
            "spec.variants[1].resource: one machine runs a sweep on GPUs or on cores",
        ),
    ] {
        let file = sweep(&format!("{{variants: [{{name: a}}, {{name: b, {fields}}}]}}"));
        let refused = Machine::new().run(&file);
        assert_eq!(refused.code, Some(2), "{fields}");
        assert_mentions(&refused.output, &[error]);
    }
}
