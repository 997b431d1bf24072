//! The quality check on real llama.cpp. A language model wrote the questions in `tests/capitals.jsonl`.

use serde_json::json;

use crate::support::{machine::Machine, *};

#[test]
#[ignore = "takes about two CPU-minutes; run it with `make test-engines`"]
fn a_damaging_quantization_is_excluded_and_q8_0_is_kept() {
    let path = format!("{}/bin:{}", tools("llama").display(), std::env::var("PATH").unwrap());
    let (machine, models) = (Machine::new().env("PATH", path), tools("quantized"));
    let mut sweep = example("llama-cpp-cpu.yaml");
    let changes = "{gpus: 1, objective: {acrossVariants: true},
        workload: {inputTokens: 24, outputTokens: 6, requests: 4, concurrency: [2]},
        quality: {match: contains, maxTokens: 16, body: {stop: ['.']}, concurrency: 4, baseline: F16, maxDrop: 0.1}}";
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    sweep["spec"]["quality"]["dataset"] = json!(repository("tests/capitals.jsonl"));
    let variant = |name| json!({"name": name, "model": models.join(format!("{name}.gguf"))});
    sweep["spec"]["variants"] = json!(["F16", "Q8_0", "Q2_K"].map(variant));
    let run = machine.run_ranked(&sweep);
    println!("{}", run.output);

    assert_eq!(each(run.trials(), "/phase"), json!(["Succeeded", "Succeeded", "Skipped"]));
    assert!(number(&run.trials()[1]["quality"]["score"]) > 0.8);
    let excluded = &run.results["recommendations"][0]["excluded"];
    assert_eq!(each(excluded, "/candidate"), json!(["Q2_K/tp1x1"]));
    assert_eq!(each(excluded, "/reason"), json!(["QualityTooLow"]));
}
