//! `api: embeddings`, against real llama.cpp and the simulated engine.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{machine::Machine, served::*, *};

#[test]
fn embeddings_are_swept_on_real_llama_cpp_and_our_token_counts_are_its_own() {
    let path = format!("{}/bin:{}", tools("llama").display(), std::env::var("PATH").unwrap());
    let machine = Machine::new().env("PATH", path);
    let mut sweep = sweep(
        "{gpus: 1, resource: cpu, server: {engine: llama-cpp, args: [--pooling, mean, --ctx-size, 1024, --log-file, server.log]},
          workload: {api: embeddings, inputTokens: 12, outputTokens: null, batchSize: 3, concurrencyPerReplica: [1, 2], warmupRequests: 0}}",
    );
    sweep["spec"]["server"]["model"] = json!(tools("model").join("model.gguf"));
    let run = machine.run_undisturbed(&sweep);
    let points = &run.trial()["points"];
    for (field, expected) in [
        ("/valid", json!(true)),
        ("/promptSizing", json!("server")),
        ("/inputs", json!(4 * 3)),
        ("/inputTokens", json!(4 * 3 * 12)),
        ("/ttftMs", Value::Null),
        ("/outputTokens", Value::Null),
    ] {
        assert_eq!(each(points, field), json!([expected, expected]), "{field} of {points}");
    }
    // Its metrics do not count embeddings, but it logs the tokens of each input that it has finished.
    let log = machine.read("server.log");
    let finished = log.lines().filter_map(|line| line.split_once("stop processing: n_tokens = "));
    let tokens = finished.map(|(_, rest)| rest.split(',').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(Vec::from_iter(tokens), [12; 2 * 4 * 3]);
    assert_mentions(&run.output, &["inputs/s per core"]);
}

#[test]
fn a_sweep_is_ranked_by_inputs_and_priced_by_their_tokens() {
    let machine = Machine::with_gpus("");
    let run = machine.run_undisturbed(&sweep(
        "{workload: {api: embeddings, outputTokens: null, batchSize: 5, requests: 60}, objective: {pricePerGpuHour: 1.8}}",
    ));
    let (point, answer) = (run.point(), &run.results["recommendations"][0]);
    assert_eq!((&point["inputs"], &point["inputTokens"]), (&json!(300), &json!(300 * 16)));
    let ratio = |a: &Value, b: &Value| (1e3 * number(a) / number(b)).round() / 1e3;
    for figures in [point, &point["steady"], &point["replicas"][1], answer] {
        assert_eq!(ratio(&figures["inputsPerSecond"], &figures["requestsPerSecond"]), 5.0);
    }
    assert_eq!(ratio(&point["inputTokensPerSecond"], &point["inputsPerSecond"]), 16.0);
    assert_eq!(ratio(&answer["inputsPerSecond"], &answer["score"]), 2.0);
    let cost = number(&answer["costPerMillionTokens"]) * number(&answer["inputTokensPerSecond"]);
    assert_eq!(cost.round(), 1000.0);
    let interval = &point["throughputInterval"];
    assert!(
        (number(&interval["low"])..=number(&interval["high"]))
            .contains(&number(&point["inputsPerSecond"]))
    );
    assert_mentions(&machine.read("out/report.html"), &["inputs/s", "Cost per 1M inputs"]);
    assert_mentions(&machine.read("out/results.csv"), &[",inputsPerSecond,inputTokensPerSecond,"]);
}

#[test]
fn a_batch_takes_that_many_rows_of_a_file_and_none_twice() {
    let served = Served::simulated("");
    served.write("rows.jsonl", String::from_iter((0..20).map(|row| format!("\"row {row}\"\n"))));
    let flags = "--api embeddings --dataset rows.jsonl --warmup-requests 0 --requests 8";
    let mix = json!([{"name": "query"}, {"name": "index", "batchSize": 4}]);
    let point = served.bench(&format!("{flags} --mix {mix}"));
    assert_eq!(each(&point["classes"], "/inputs"), json!([4, 16]));
    let sent = each(&served.requests(), "/body/input");
    assert_eq!(HashSet::<&Value>::from_iter(items(&sent).iter().flat_map(items)).len(), 20);
    assert_mentions(&served.refused(&format!("{flags} --batch-size 3")).1, &["has 20", "needs 24"]);
}

#[test]
fn a_missing_vector_fails_its_request_and_missing_usage_leaves_tokens_out() {
    let served = Served::simulated("--fault cut-every=4 --fault no-usage");
    let flags = r#"--api embeddings --batch-size 3 --requests 8 --warmup-requests 0 --body {"encoding_format":"float"}"#;
    let point = served.bench(flags);
    assert_eq!(point["requests"], json!({"ok": 6, "failed": 2, "failedByKind": {"truncated": 2}}));
    assert_eq!(
        [&point["inputs"], &point["inputTokens"], &point["valid"]],
        [&json!(18), &Value::Null, &json!(false)]
    );
    assert_mentions(&warning(&point, "RequestsFailed"), &["2 vector(s) for 3 input(s)"]);
}
