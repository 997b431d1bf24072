use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::worker::client::connection::Payload;

/// What real engines sent, with the prompt tokens that they counted. Each reply has six tokens.
const RECORDED: [(&str, u32); 4] = [
    (include_str!("../../../../../tests/streams/llama-server-chat.sse"), 37),
    (include_str!("../../../../../tests/streams/llama-server-completions.sse"), 5),
    (include_str!("../../../../../tests/streams/vllm-chat.sse"), 37),
    (include_str!("../../../../../tests/streams/vllm-completions.sse"), 5),
];
const FINISH: &str = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;

impl Reply {
    fn tokens(self) -> Tokens {
        let Detail::Text(tokens) = self.detail else { panic!("not text") };
        tokens
    }
}

fn asking(choices: u64, tokens: u64) -> Prepared {
    Prepared {
        route: "",
        payload: Payload::json(&serde_json::Value::Null),
        turn: 0,
        keeps_reply: false,
        image_tokens: None,
        asked_input: None,
        repeated_input: 0,
        min_input: 0,
        template_tokens: None,
        asked_output: Some(choices * tokens),
        choices,
        ignores_eos: true,
    }
}

fn read<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    now: Instant,
) -> Result<Reply, RequestError> {
    let mut stream = Stream::new(&asking(1, 6), now);
    pieces.into_iter().try_for_each(|piece| stream.feed(piece, now))?;
    stream.finish(now)
}

/// Events with their times in milliseconds.
fn timed(start: Instant, events: &[(u64, &str)]) -> Result<Reply, RequestError> {
    timed_for(&asking(1, 6), start, events)
}

fn timed_for(
    request: &Prepared,
    start: Instant,
    events: &[(u64, impl std::fmt::Display)],
) -> Result<Reply, RequestError> {
    let mut stream = Stream::new(request, start);
    for (millis, event) in events {
        stream.feed(
            format!("data: {event}\n\n").as_bytes(),
            start + Duration::from_millis(*millis),
        )?;
    }
    stream.finish(start + Duration::from_secs(60))
}

#[test]
fn real_streams_give_the_servers_own_counts() {
    for (text, prompt) in RECORDED {
        let tokens = read([text.as_bytes()], Instant::now()).unwrap().tokens();
        assert_eq!(
            (tokens.usage.map(|usage| (usage.input, usage.output)), tokens.gaps.len()),
            (Some((prompt, 6)), 5)
        );
    }
}

#[test]
fn vllms_tokens_without_text_and_its_choices_are_counted_and_timed() {
    // Its events are replayed 10 ms apart. The first of two choices spans five gaps for three tokens.
    for (text, choices, first_ms, tpot_ms) in [
        (include_str!("../../../../../tests/streams/vllm-chat-textless-end.sse"), 1, 10, 10),
        (include_str!("../../../../../tests/streams/vllm-completions-textless.sse"), 1, 0, 10),
        (include_str!("../../../../../tests/streams/vllm-completions-two-choices.sse"), 2, 0, 16),
    ] {
        let (start, each) = (Instant::now(), if choices == 1 { 12 } else { 4 });
        let lines = text.lines().filter_map(|line| line.strip_prefix("data: "));
        let events = Vec::from_iter((0..).step_by(10).zip(lines));
        let tokens = timed_for(&asking(choices, each), start, &events).unwrap().tokens();
        assert_eq!((tokens.output, tokens.gaps.len() as u64), (choices * each, each - 1));
        assert_eq!(
            [tokens.first.unwrap() - start, tokens.tpot.unwrap()].map(|time| time.as_millis()),
            [first_ms, tpot_ms]
        );
    }
}

#[test]
fn the_first_token_is_reasoning_and_not_the_role() {
    let start = Instant::now();
    let events = [
        (0, r#"{"choices":[{"delta":{"role":"assistant","content":""}}]}"#),
        (200, r#"{"choices":[{"delta":{"reasoning":"hm"}}]}"#),
        (900, r#"{"choices":[{"delta":{"content":"Hi"}}]}"#),
        (950, FINISH),
    ];
    let tokens = timed(start, &events).unwrap().tokens();
    assert_eq!(tokens.first.unwrap() - start, Duration::from_millis(200));
    assert_eq!(tokens.first_answer.unwrap() - start, Duration::from_millis(900));
}

#[test]
fn several_tokens_in_a_chunk_are_counted_by_usage() {
    let text = r#"{"choices":[{"text":"one two three"}]}"#;
    let usage = r#"{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":6}}"#;
    let tokens = timed(Instant::now(), &[(100, text), (160, text), (160, FINISH), (161, usage)])
        .unwrap()
        .tokens();
    assert_eq!(
        (tokens.output, tokens.tpot, tokens.gaps),
        (6, Some(Duration::from_millis(20)), vec![Duration::from_millis(60)])
    );
}

#[test]
fn reasoning_is_counted_once_wherever_the_server_counts_it() {
    let details = r#""completion_tokens_details":{"reasoning_tokens":4}"#;
    for usage in [
        format!(r#""completion_tokens":10,"total_tokens":19,{details}"#),
        format!(r#""completion_tokens":6,"total_tokens":19,{details}"#),
        format!(r#""completion_tokens":6,{details}"#),
        r#""completion_tokens":6,"total_tokens":19"#.into(),
        r#""completion_tokens":6,"total_tokens":15,"reasoning_tokens":4"#.into(),
    ] {
        let token = |number: u64| {
            let field = if number < 4 { "reasoning_content" } else { "content" };
            (10 * number, format!(r#"{{"choices":[{{"delta":{{"{field}":" a"}}}}]}}"#))
        };
        let ending =
            [(90, FINISH.into()), (90, format!(r#"{{"usage":{{"prompt_tokens":9,{usage}}}}}"#))];
        let events = Vec::from_iter((0..10).map(token).chain(ending));
        let tokens = timed_for(&asking(1, 6), Instant::now(), &events).unwrap().tokens();
        assert_eq!((tokens.output, tokens.tpot), (10, Some(Duration::from_millis(10))), "{usage}");
    }
}

#[test]
fn several_choices_are_timed_one_by_one_and_must_all_finish() {
    let token = |number: u64| {
        let finish = if number >= 20 { r#""length""# } else { "null" };
        let choice = format!(r#"{{"index":{},"text":" a","finish_reason":{finish}}}"#, number % 4);
        (20 * (number / 4), format!(r#"{{"choices":[{choice}]}}"#))
    };
    let usage = (100, r#"{"usage":{"prompt_tokens":9,"completion_tokens":24}}"#.into());
    let events = Vec::from_iter((0..24).map(token).chain([usage]));
    for events in [&events[..], &events[..24]] {
        let tokens = timed_for(&asking(4, 6), Instant::now(), events).unwrap().tokens();
        assert_eq!((tokens.output, tokens.tpot), (24, Some(Duration::from_millis(20))));
    }
    let unfinished = timed_for(&asking(4, 6), Instant::now(), &events[..23]);
    assert_eq!(unfinished.unwrap_err().kind, FailureKind::Truncated);
}

#[test]
fn an_error_field_with_nothing_in_it_is_no_error() {
    for error in ["null", r#""""#, "false", "{}", "[]", r#"{"code":0,"message":""}"#] {
        let event = format!(r#"{{"choices":[{{"text":"a","finish_reason":""}}],"error":{error}}}"#);
        assert!(timed(Instant::now(), &[(0, &event), (1, FINISH)]).is_ok(), "{error}");
    }
}

#[test]
fn a_stream_that_never_ends_fails_whatever_it_sends() {
    for (event, most) in [
        (r#"{"choices":[{"text":"a"}]}"#, 200),
        (r#"{"choices":[{"delta":{"reasoning":"a"}}]}"#, 70_000),
        (r#"{"choices":[{"text":""}]}"#, 200),
        (r#"{"choices":[]}"#, 200),
    ] {
        let (now, event) = (Instant::now(), format!("data: {event}\n\n"));
        let mut stream = Stream::new(&asking(1, 8), now);
        let error = (0..most).find_map(|_| stream.feed(event.as_bytes(), now).err()).unwrap();
        assert!(error.message.starts_with("the stream did not end"), "{}", error.message);
    }
}

#[test]
fn empty_events_that_keep_a_queued_request_alive_are_no_endless_stream() {
    let waiting = (1..=1000).map(|second| (1000 * second, r#"{"choices":[{"text":""}]}"#));
    let reply = [(1_001_000, r#"{"choices":[{"text":"a"}]}"#), (1_001_000, FINISH)];
    assert!(timed(Instant::now(), &Vec::from_iter(waiting.chain(reply))).is_ok());
}

#[test]
fn a_tool_call_is_content() {
    let events = [(0, r#"{"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}"#), (5, FINISH)];
    assert!(timed(Instant::now(), &events).unwrap().tokens().first_answer.is_some());
}

#[test]
fn done_does_not_prove_success() {
    let text = r#"{"choices":[{"text":"a"}]}"#;
    for (ending, kind) in [
        (r#"{"error":{"message":"failed","code":500}}"#, FailureKind::ErrorEvent),
        (r#"{"choices":[{"text":"","finish_reason":"abort"}]}"#, FailureKind::ErrorEvent),
        (r#"{"error":"failed"}"#, FailureKind::ErrorEvent),
        (r#"{"error":{"message":"","code":500}}"#, FailureKind::ErrorEvent),
        (text, FailureKind::Truncated),
        (r#"{"choices":[{"text":"","finish_reason":""}]}"#, FailureKind::Truncated),
        ("<html>", FailureKind::Malformed),
    ] {
        assert_eq!(
            timed(Instant::now(), &[(0, text), (1, ending), (2, "[DONE]")]).unwrap_err().kind,
            kind,
            "{ending}"
        );
    }
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let mut stream = Stream::new(&asking(1, 6), Instant::now());
    let accepted =
        (0..2000).take_while(|_| stream.feed(&[b'x'; 1024], Instant::now()).is_ok()).count();
    assert_eq!(accepted * 1024, MAX_EVENT_BYTES);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_split_line_ending_or_comment_gives_the_same_result(which in 0..4_usize, crlf: bool, sizes in prop::collection::vec(1..40_usize, 1..20)) {
        let now = Instant::now();
        let (clean, _) = RECORDED[which];
        let text = clean.replace("Paris", "巴黎").replace("\n\n", "\n\n: keep-alive\n\nevent: message\n");
        let text = if crlf { text.replace('\n', "\r\n") } else { text };
        let mut rest = text.as_bytes();
        let pieces = sizes.iter().cycle().map_while(|size| rest.split_off(..(*size).min(rest.len())).filter(|piece| !piece.is_empty()));
        prop_assert_eq!(read(pieces, now), read([clean.as_bytes()], now));
    }

    #[test]
    fn garbage_is_a_failed_request(lines in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..60), 0..10), framed: bool) {
        let frame = |line: Vec<u8>| if framed { [b"data: ", &line[..], b"\n\n"].concat() } else { line };
        let bytes: Vec<u8> = lines.into_iter().flat_map(frame).collect();
        prop_assert!(read([&bytes[..]], Instant::now()).is_err());
    }

    #[test]
    fn a_stream_cut_before_its_finish_reason_fails(which in 0..4_usize, share in 0.0..1.0) {
        let (text, _) = RECORDED[which];
        let cut = (text.find("\"length\"").unwrap() as f64 * share) as usize;
        prop_assert!(read([&text.as_bytes()[..cut]], Instant::now()).is_err());
    }
}
