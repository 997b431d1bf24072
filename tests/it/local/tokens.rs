//! How tokens are counted and timed, against servers that stream in unusual ways.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::support::{scripted::*, served::*, *};

const FLAGS: &str = "--model m --seed 1 --warmup-requests 0";

#[track_caller]
fn assert_tpot_is_20_ms(point: &Value) {
    assert!((15.0..27.0).contains(&number(&point["tpotMs"]["p50"])), "{point}");
}

#[test]
fn tokens_without_text_take_their_time_and_miss_the_limit() {
    let served = Served::scripted(|call| {
        for token in 1..=30 {
            call.wait_until(20 * token);
            call.send([chunk((token <= 6).into(), (token == 30).then_some("length"))]);
        }
        call.send([usage(16, 30)]);
    });
    let point = served.bench(&format!(
        "{FLAGS} --requests 3 --input-tokens 16 --output-tokens 30 --slo tpot=10ms"
    ));
    assert_tpot_is_20_ms(&point);
    assert_eq!(point["slo"]["attainment"], 0.0);
}

#[test]
fn a_running_count_is_asked_for_and_gives_the_tokens_in_the_first_chunk() {
    let served = Served::scripted(|call| {
        for made in [30, 40, 50] {
            call.wait_until(20 * made);
            let mut event = chunk(1, (made == 50).then_some("length"));
            if call.body["stream_options"]["continuous_usage_stats"] == true {
                event["usage"] = usage(16, made)["usage"].take();
            }
            call.send([event]);
        }
        call.send([usage(16, 50)]);
    });
    assert_tpot_is_20_ms(
        &served.bench(&format!("{FLAGS} --requests 3 --input-tokens 16 --output-tokens 50")),
    );
}

#[test]
fn a_server_that_refuses_the_running_count_is_measured_without_it() {
    static REFUSED: AtomicU64 = AtomicU64::new(0);
    let served = Served::scripted(|call| {
        if call.body["stream_options"] == json!({"include_usage": true}) {
            return call.answer(call.prompt_words(), call.limit());
        }
        REFUSED.fetch_add(1, Relaxed);
        call.whole("400 Bad Request", "Unknown parameter: 'stream_options.continuous_usage_stats'");
    });
    let point = served.bench(&format!("{FLAGS} --requests 3"));
    assert_eq!((&point["requests"], REFUSED.load(Relaxed)), (&json!({"ok": 3, "failed": 0}), 1));
}

#[test]
fn a_buffered_stream_has_no_tpot_and_does_not_meet_a_limit_on_it() {
    for per_chunk in [1, 20] {
        let served = Served::scripted(move |call| {
            let limit = call.limit();
            call.wait_until(10 * limit);
            let chunks = (0..limit.div_ceil(per_chunk)).map(|_| chunk(per_chunk.min(limit), None));
            call.send(chunks.chain([chunk(0, Some("length")), usage(16, limit)]));
        });
        let bench =
            |flags: &str| served.bench(&format!("{FLAGS} --requests 2 --input-tokens 16 {flags}"));
        let point = bench("--output-tokens 20 --slo tpot=5ms");
        assert_eq!(
            json!([point["tpotMs"], point["itlMs"], point["goodputPerSecond"], point["valid"]]),
            json!([null, null, 0.0, false])
        );
        assert_mentions(&warning(&point, "NotStreamed"), &["2 of 2 replies arrived all at once"]);
        // The whole reply took less than the limit allows its tokens, or has no second token.
        for flags in ["--output-tokens 20 --slo tpot=1s", "--output-tokens 1 --slo tpot=5ms"] {
            assert_eq!(bench(flags)["slo"]["attainment"], 1.0, "{flags}");
        }
    }
}

#[test]
fn tokens_that_arrive_at_once_are_spread_over_their_request() {
    let served = Served::scripted(|call| {
        call.wait_until(400);
        call.answer(16, 8);
    });
    let point = served.bench(&format!(
        "{FLAGS} --concurrency 20 --requests 100 --input-tokens 16 --output-tokens 8"
    ));
    let steady = &point["steady"];
    let tokens = number(&steady["outputTokensPerSecond"]);
    let per_request = tokens / number(&steady["requestsPerSecond"]);
    assert!(tokens <= 401.0 && (per_request - 8.0).abs() < 0.01, "{steady}");
}

#[test]
fn a_reply_that_was_cut_short_is_a_miss_with_or_without_usage() {
    for (reason, has_usage) in [("stop", false), ("length", false), ("length", true)] {
        let served = Served::scripted(move |call| {
            let chunks = (0..10).map(|_| chunk(1, None)).chain([chunk(0, Some(reason))]);
            call.send(chunks.chain(has_usage.then(|| usage(16, 10))));
        });
        let bench = |flags: &str| {
            served.bench(&format!(
                "{FLAGS} --requests 2 --input-tokens 16 --output-tokens 200 --slo latency=1m {flags}"
            ))
        };
        let point = bench("");
        assert_eq!(
            json!([point["outputTokens"], point["slo"]["attainment"], point["valid"]]),
            json!([20, 0.0, false])
        );
        assert_mentions(&warning(&point, "TokenCountsOff"), &["10", "where 200", "2 of 2 early"]);
        // Without `ignore_eos` the model may end a reply, but a full context still cuts it short.
        let free = bench(r#"--body {"ignore_eos":false}"#);
        assert_eq!(free["slo"]["met"], reason == "stop");
    }
}

#[test]
fn one_short_reply_among_many_is_a_miss() {
    let count = AtomicU64::new(0);
    let served = Served::scripted(move |call| {
        call.answer(16, if count.fetch_add(1, Relaxed) == 7 { 1 } else { call.limit() });
    });
    let point = served.bench(&format!(
        "{FLAGS} --requests 20 --input-tokens 16 --output-tokens 50 --slo latency=1m --records lines"
    ));
    assert_eq!(point["slo"]["attainment"], 0.95);
    assert_eq!(json_lines(&served.machine.read("lines"))[7]["cutShort"], true);
}

/// A server that adds 900 tokens to each prompt, has those cached, and keeps at most `context`.
fn with_template(context: u64) -> Served {
    Served::scripted(move |call| {
        let mut counts = usage((call.prompt_words() + 900).min(context), call.limit());
        counts["usage"]["prompt_tokens_details"] = json!({"cached_tokens": 900});
        call.send([chunk(call.limit(), Some("length")), counts]);
    })
}

#[test]
fn a_large_chat_template_is_measured_and_invalidates_nothing() {
    let served = with_template(u64::MAX);
    let flags = r#"--model m --requests 5 --input-tokens {"min":50,"max":150} --output-tokens 4"#;
    for (more, template) in [("", json!(900)), ("--warmup-requests 0", json!(null))] {
        let point = served.bench(&format!("{flags} {more}"));
        assert_eq!(point["templateTokens"], template);
        assert_eq!([warning(&point, "TokenCountsOff"), warning(&point, "CacheHit")], ["", ""]);
    }
    assert_mentions(&succeed(&mut served.bench_command(flags)), &["900 tokens a", "Cache hits"]);
}

#[test]
fn a_truncated_prompt_is_a_miss_whether_synthetic_or_from_a_file() {
    let served = with_template(2000);
    let line = |number| format!("\"{number} {}\"\n", "the river rose ".repeat(1000));
    served.write("long.jsonl", String::from_iter((0..2).map(line)));
    // The first is cut to the very length that was asked for, which only the template shows.
    for prompts in ["--input-tokens 2000", "--dataset long.jsonl"] {
        let point = served
            .bench(&format!("--model m --requests 2 --output-tokens 4 --slo latency=1m {prompts}"));
        assert_eq!(json!([point["slo"]["attainment"], point["valid"]]), json!([0.0, false]));
        assert_mentions(&warning(&point, "TokenCountsOff"), &["truncated 2 of 2 prompts"]);
    }
}

#[test]
fn several_choices_count_as_what_was_asked_for() {
    let served = Served::scripted(|call| {
        for token in 1..=25 {
            call.wait_until(20 * token);
            call.send((0..4).map(|index| {
                let mut event = chunk(1, (token == 25).then_some("length"));
                event["choices"][0]["index"] = index.into();
                event
            }));
        }
        call.send([usage(16, 100)]);
    });
    let point = served.bench(&format!(
        r#"{FLAGS} --requests 3 --input-tokens 16 --output-tokens 25 --body {{"n":4}}"#
    ));
    assert_tpot_is_20_ms(&point);
    assert_eq!(
        (&point["outputTokens"], warning(&point, "TokenCountsOff")),
        (&json!(300), "".into())
    );
}

#[test]
fn a_stream_that_never_ends_is_a_failed_request() {
    let served = Served::scripted(|call| while call.send([chunk(1, None)]) {});
    let flags = format!("{FLAGS} --requests 2 --output-tokens 8 --json");
    let output = served.bench_command(&flags).output().unwrap();
    let point: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(point["requests"]["failedByKind"], json!({"malformed": 2}));
    assert_mentions(&warning(&point, "RequestsFailed"), &["did not end", "at most 8 tokens"]);
}

#[test]
fn harmonys_refusal_of_ignore_eos_is_named_and_is_not_overload() {
    let error = json!({"error": {"message": "Unexpected token 200002 while expecting start token 200006", "code": 500}});
    let count = AtomicU64::new(0);
    let served = Served::scripted(move |call| match count.fetch_add(1, Relaxed) {
        0 => call.answer(call.prompt_words(), call.limit()),
        1 => call.whole("500 Internal Server Error", &error.to_string()),
        _ => _ = call.send([chunk(1, None), error.clone()]),
    });
    let point = served.bench(&format!("{FLAGS} --requests 3"));
    assert_eq!(
        (&point["requests"]["failedByKind"], &point["valid"]),
        (&json!({"refused": 2}), &json!(false))
    );
    let remedy = ["ignore_eos", "set workload.api to completions"];
    assert_mentions(&warning(&point, "RequestsFailed"), &remedy);
    assert_mentions(&served.refused("--model m").1, &remedy);
}
