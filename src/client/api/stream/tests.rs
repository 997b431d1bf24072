use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// What real engines sent, with the prompt tokens that they counted. Each reply has six tokens.
const RECORDED: [(&str, u32); 4] = [
    (include_str!("../../../../tests/streams/llama-server-chat.sse"), 37),
    (include_str!("../../../../tests/streams/llama-server-completions.sse"), 5),
    (include_str!("../../../../tests/streams/vllm-chat.sse"), 37),
    (include_str!("../../../../tests/streams/vllm-completions.sse"), 5),
];
const FINISH: &str = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;

impl Reply {
    fn tokens(self) -> Tokens {
        let Detail::Text(tokens) = self.detail else { panic!("not text") };
        tokens
    }
}

fn read<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    now: Instant,
) -> Result<Reply, RequestError> {
    let mut stream = Stream::default();
    pieces.into_iter().try_for_each(|piece| stream.feed(piece, now))?;
    stream.finish(now)
}

/// Events with their times in milliseconds.
fn timed(start: Instant, events: &[(u64, &str)]) -> Result<Reply, RequestError> {
    let mut stream = Stream::default();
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
fn the_first_token_is_reasoning_and_not_the_role() {
    let start = Instant::now();
    let events = [
        (0, r#"{"choices":[{"delta":{"role":"assistant","content":""}}]}"#),
        (200, r#"{"choices":[{"delta":{"reasoning":"hm"}}]}"#),
        (900, r#"{"choices":[{"delta":{"content":"Hi"}}]}"#),
        (950, FINISH),
    ];
    let tokens = timed(start, &events).unwrap().tokens();
    assert_eq!(tokens.span.unwrap().0 - start, Duration::from_millis(200));
    assert_eq!(tokens.first_answer.unwrap() - start, Duration::from_millis(900));
}

#[test]
fn several_tokens_in_a_chunk_are_counted_by_usage() {
    let text = r#"{"choices":[{"text":"one two three"}]}"#;
    let usage = r#"{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":6}}"#;
    let tokens = timed(Instant::now(), &[(100, text), (200, text), (200, FINISH), (201, usage)])
        .unwrap()
        .tokens();
    assert_eq!(
        (tokens.output(), tokens.tpot(), tokens.gaps),
        (6, Some(Duration::from_millis(20)), vec![Duration::from_millis(100)])
    );
}

#[test]
fn a_tool_call_is_content() {
    let events = [(0, r#"{"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}"#), (5, FINISH)];
    assert!(timed(Instant::now(), &events).unwrap().tokens().span.is_some());
}

#[test]
fn done_does_not_prove_success() {
    let text = r#"{"choices":[{"text":"a"}]}"#;
    for (ending, kind) in [
        (r#"{"error":{"message":"failed","code":500}}"#, FailureKind::ErrorEvent),
        (r#"{"choices":[{"text":"","finish_reason":"abort"}]}"#, FailureKind::ErrorEvent),
        (text, FailureKind::Truncated),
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
    let mut stream = Stream::default();
    let accepted =
        (0..2000).take_while(|_| stream.feed(&[b'x'; 1024], Instant::now()).is_ok()).count();
    assert_eq!(accepted * 1024, LONGEST_EVENT);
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
