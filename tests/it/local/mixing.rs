//! Mixed traffic: classes that are sent together, each with its own figures, checks and SLO.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{machine::Machine, scripted::*, served::*, *};

fn mix_flag(classes: &str) -> String {
    format!("--mix {}", yaml(classes))
}

#[test]
fn chat_that_meets_its_slo_alone_misses_it_beside_documents_and_the_search_finds_a_lower_rate() {
    // A chat takes 120 ms, and a document holds the batch up for 600 ms. At 16 requests a second the
    // documents alone need more time than there is, however fast or slow this machine is.
    let machine = Machine::new();
    let run = machine.run_undisturbed(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --step-time=20ms, --batch-cost=0, --prefill-time=1ms, --max-batch=64]},
          objective: {search: {minRate: 1, maxRate: 16, precision: 1}},
          workload: {inputTokens: 2, outputTokens: 6, concurrencyPerReplica: null, requests: 24, arrival: constant,
            mix: [{name: chat, weight: 7, slo: {ttft: 500ms, tpot: 100ms, attainment: 0.85}},
                  {name: documents, inputTokens: 600, slo: {latency: 1m}}],
            scenarios: [{name: alone, mix: [{name: chat, slo: {ttft: 500ms, tpot: 100ms, attainment: 0.85}}], rate: [16]},
                        {name: mixed, rate: [16]}, {name: searched}]}}",
    ));
    let [alone, mixed, searched @ ..] = items(&run.trial()["points"]) else { panic!() };
    assert_eq!((&alone["slo"]["met"], &mixed["slo"]["met"]), (&json!(true), &json!(false)));
    assert_eq!(each(&mixed["classes"], "/slo/met"), json!([false, true]), "{mixed}");
    assert_eq!(each(&mixed["classes"], "/inputTokens"), json!([21 * 2, 3 * 600]));
    assert_mentions(
        &run.results["nearestMisses"][0]["message"],
        &["of class chat", "85.0% are needed"],
    );

    let answer = &run.results["recommendations"][1];
    assert!(answer["scenario"] == "searched" && number(&answer["load"]["rate"]) < 16.0, "{answer}");
    let at = |rate: f64| searched.iter().find(|point| point["load"]["rate"] == rate).unwrap();
    let found = number(&answer["load"]["rate"]);
    assert_eq!(each(&at(found)["classes"], "/slo/met"), json!([true, true]));
    assert_eq!(at(2.0 * found)["slo"]["met"], false, "{}", run.output);
    assert_mentions(&answer["caveats"], &["requests of class documents"]);

    assert_mentions(&run.output, &["Each class of the mix", "TPOT ≤ 100 ms for 85.0%"]);
    assert_mentions(&machine.read("out/report.html"), &["Time per output token of class chat"]);
    assert_mentions(&machine.read("out/results.csv"), &[",classes.documents.tpotMs.p99,"]);
}

#[test]
fn a_rare_class_that_cannot_pass_ends_its_point_early() {
    // Whole, the point would take ten minutes, and would be within the SLO if its classes were pooled.
    let run = Machine::new().run_undisturbed(&sweep(
        "{objective: {slo: {latency: 1m, attainment: 0.5}, search: {minRate: 20, maxRate: 20}},
          workload: {concurrencyPerReplica: null, requests: 12000, clients: 2,
            mix: [{name: common, weight: 9}, {name: rare, slo: {tpot: 1ms, attainment: 1}}]}}",
    ));
    let point = &run.trial()["points"][1];
    assert_mentions(&point["cutShort"]["message"], &["of class rare missed", "in all 1200"]);
    assert_eq!(each(&point["classes"], "/slo/attainment"), json!([1.0, 0.0]));
    assert_eq!(
        (&point["slo"]["met"], &run.results["recommendations"]),
        (&json!(false), &json!([]))
    );
}

#[test]
fn classes_over_several_clients_and_points_never_share_a_prompt_of_their_file() {
    let machine = Machine::new();
    let rows = (0..48).map(|row| format!("{}\n", json!({"prompt": format!("row {row}")})));
    std::fs::write(machine.path("rows.jsonl"), rows.collect::<String>()).unwrap();
    let run = machine.run(&sweep(
        "{server: {args: [--load-time=0s, --request-log=requests]},
          workload: {inputTokens: null, dataset: rows.jsonl, requests: 16, concurrencyPerReplica: [1, 2], warmupRequests: 0,
            scenarios: [{name: mixed, mix: [{name: sql, weight: 2, body: {model: sql}}, {name: code, body: {model: code}},
                                            {name: long, inputTokens: 40, outputTokens: 3, sharedPrefix: 0.5}]},
                        {name: plain, concurrency: [2], requests: 24}]}}",
    ));
    let sent = each(&json_lines(&machine.read("requests")), "/body");
    let prompts = each(&sent, "/messages/0/content");
    assert_eq!(HashSet::<&Value>::from_iter(items(&prompts)).len(), 16 + 16 + 24);
    let count = |model: &str| items(&sent).iter().filter(|body| body["model"] == model).count();
    assert_eq!(["sql", "code", "simulated"].map(count), [16, 8, 8 + 24]);

    let point = &run.trial()["points"][1];
    assert_eq!(each(&point["classes"], "/requests/ok"), json!([8, 4, 4]));
    assert_eq!(each(&point["classes"], "/outputTokens"), json!([64, 32, 12]));
    assert_eq!(each(&point["classes"], "/promptsUsed"), json!([24, 24, null]));
    let rates: f64 = items(&each(&point["classes"], "/requestsPerSecond")).iter().map(number).sum();
    assert!((rates / number(&point["requestsPerSecond"]) - 1.0).abs() < 1e-4, "{point}");
    assert_eq!(warning(point, "CacheHit") + &warning(point, "TokenCountsOff"), "");
    let records =
        format!("out/requests/{}/attempt-1-client-0.jsonl", run.trial()["name"].as_str().unwrap());
    assert_mentions(&machine.read(&records), &[r#""class":"sql""#, r#""class":"long""#]);
}

#[test]
fn conversations_pictures_and_shared_prefixes_are_each_checked_within_their_class() {
    let classes =
        "[{name: chat, weight: 2, turns: 3}, {name: pictures, images: {width: 56, height: 56}},
        {name: agent, inputTokens: 400, sharedPrefix: 0.8}]";
    let flags = format!(
        "--input-tokens 40 --output-tokens 4 --rate 100 --requests 40 {}",
        mix_flag(classes)
    );
    let point = Served::simulated("").bench(&flags);
    assert_eq!(each(&point["classes"], "/requests/ok"), json!([30, 5, 5]));
    assert!(number(&point["classes"][2]["cachedTokens"]) >= 4.0 * 320.0, "{point}");
    assert_eq!(warning(&point, "CacheHit") + &warning(&point, "TokenCountsOff"), "");
}

#[test]
fn a_fault_of_one_rare_class_spoils_the_point() {
    let served = Served::scripted(|call| {
        let (words, limit) = (call.prompt_words(), call.limit());
        match call.body["model"].as_str() {
            Some("missing") => call.whole("404 Not Found", "no such model"),
            Some("truncating") => call.answer(words.min(20), limit),
            Some("cached") => {
                let mut usage = usage(words, limit);
                usage["usage"]["prompt_tokens_details"] = json!({"cached_tokens": words});
                call.send([chunk(limit, Some("length")), usage]);
            }
            _ => call.answer(words, limit),
        }
    });
    let flags = |model: &str| {
        let classes =
            format!("[{{name: common, weight: 19}}, {{name: rare, body: {{model: {model}}}}}]");
        format!(
            "--model base --input-tokens 50 --output-tokens 1 --requests 40 --max-failed-share 0.1 {}",
            mix_flag(&classes)
        )
    };
    for (model, reason, message) in [
        (
            "missing",
            "RequestsFailed",
            "class rare: 2 of 2 requests failed, the first with: HTTP 404",
        ),
        ("truncating", "TokenCountsOff", "class rare: the server truncated 2 of 2 prompts"),
        ("cached", "CacheHit", "class rare: 100% of the prompt tokens"),
    ] {
        let point = served.bench(&(flags(model) + " --warmup-requests 0"));
        let found = items(&point["warnings"]).iter().filter(|warning| warning["reason"] == reason);
        assert_mentions(&json!(Vec::from_iter(found)), &[message]);
        assert_eq!(point["valid"], false, "{model}");
    }
    assert_mentions(
        &served.refused(&flags("missing")).1,
        &["the warm-up request failed", "no such model"],
    );
    let (code, message) = served.refused(&mix_flag("[{name: a, wieght: 2}]"));
    assert_eq!(code, Some(2));
    assert_mentions(&message, &["--mix[0].wieght", "did you mean `weight`"]);
}

#[test]
fn a_class_that_cannot_fit_the_context_is_named_before_anything_starts() {
    let run = Machine::new().run(&sweep(
        "{server: {engine: custom, command: [sh, --max-model-len, 4096], args: null},
          workload: {requests: 1000, mix: [{name: chat, weight: 500}, {name: documents, inputTokens: 16000}]}}",
    ));
    assert_eq!(run.code, Some(2), "{}", run.output);
    assert_mentions(&run.output, &["class documents have 16008 tokens", "context of 4096"]);
}
