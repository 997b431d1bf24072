//! Whether the server did the work that a text point asked of it, and showed when it did it.

use super::warnings::{TOLERANCE, Verdict};
use crate::{
    analysis::format::number,
    api::status::{Point, Sizing, WarningReason},
    protocol::{LaneResult, RequestShape},
};

/// The special tokens around a prompt that has no chat template.
const MAX_SPECIAL_TOKENS: f64 = 2.0;

/// For a class of a mix, `point` has the class's figures. Returns the most prompt tokens that may
/// rightly have come from the prefix cache, if that is known.
pub(super) fn judge(
    point: &Point,
    shape: &RequestShape,
    lanes: &[&LaneResult],
    verdict: &mut Verdict,
) -> Option<f64> {
    let estimated = total(lanes, |lane| lane.without_usage);
    if estimated > 0.0 {
        let replies = if point.api.counts_tokens() {
            "their tokens are estimated from their text, and "
        } else {
            ""
        };
        let message = format!(
            "{estimated} replies had no usage, so {replies}their prompts' lengths are not known"
        );
        verdict.warn(WarningReason::TokensEstimated, message);
    }
    if point.figures.output_tokens == Some(0) {
        verdict.reject(WarningReason::TokenCountsOff, "no reply had a token in it".into());
        return None;
    }
    judge_streaming(point, lanes, verdict);
    judge_replies(point, lanes, verdict);
    judge_prompts(point, shape, lanes, verdict)
}

/// How well drafts are accepted depends on the text, and nobody writes like a synthetic prompt.
pub(super) fn judge_speculation(point: &Point, verdict: &mut Verdict) {
    if let Some(rate) =
        point.figures.draft_acceptance_rate.filter(|_| point.prompt_sizing.is_some())
    {
        let message = format!(
            "the engine accepted {:.0}% of its draft tokens, but prompts of random words misjudge speculative decoding in either direction; send real prompts with workload.dataset",
            100.0 * rate
        );
        verdict.warn(WarningReason::SpeculationOnRandomPrompts, message);
    }
}

fn total(lanes: &[&LaneResult], count: fn(&LaneResult) -> u64) -> f64 {
    lanes.iter().map(|lane| count(lane) as f64).sum()
}

fn judge_streaming(point: &Point, lanes: &[&LaneResult], verdict: &mut Verdict) {
    let requests = point.figures.requests.ok as f64;
    let (buffered, unknown) =
        (total(lanes, |lane| lane.buffered), total(lanes, |lane| lane.tpot_unknown));
    if unknown == 0.0 && buffered <= TOLERANCE * requests {
        return;
    }
    let effect = if unknown > 0.0 { ", and count as missing the limit on it" } else { "" };
    let message = format!(
        "{buffered} of {requests} replies arrived all at once, so they have no TPOT{effect}; turn off buffering in any proxy, or lower the server's stream interval"
    );
    verdict.warn(WarningReason::NotStreamed, message);
    // The point then says nothing about the SLO, at this load or any other.
    verdict.invalid |= unknown > requests / 2.0;
}

fn judge_replies(point: &Point, lanes: &[&LaneResult], verdict: &mut Verdict) {
    let requests = point.figures.requests.ok as f64;
    let asked = total(lanes, |lane| lane.asked_output_tokens);
    let got = total(lanes, |lane| lane.output_tokens);
    let cut = total(lanes, |lane| lane.cut_replies.requests);
    let missing = total(lanes, |lane| lane.cut_replies.expected - lane.cut_replies.tokens);
    if asked == 0.0 || (cut == 0.0 && (got - asked).abs() <= TOLERANCE * asked) {
        return;
    }
    let mut message = format!(
        "replies had {} tokens on average, where {} were asked for",
        number(got / requests),
        number(asked / requests)
    );
    if cut > 0.0 {
        message += &format!(
            "; the server ended {cut} of {requests} early, so check that it honours ignore_eos and that its context holds prompt and reply"
        );
    }
    verdict.warn(WarningReason::TokenCountsOff, message);
    verdict.invalid |= got > (1.0 + TOLERANCE) * asked
        || missing > TOLERANCE * asked
        || cut > TOLERANCE * requests;
}

fn judge_prompts(
    point: &Point,
    shape: &RequestShape,
    lanes: &[&LaneResult],
    verdict: &mut Verdict,
) -> Option<f64> {
    // Each input of a batch is a prompt.
    let batch = f64::from(shape.inputs_per_request());
    let requests = point.figures.requests.ok as f64 * batch;
    let asked = total(lanes, |lane| lane.asked_input_tokens);
    let got = total(lanes, |lane| lane.input_tokens);
    // A dataset's prompts have whatever length and common beginnings they have.
    let is_synthetic = asked > 0.0 && total(lanes, |lane| lane.from_file) == 0.0;
    let template = template_tokens(point, lanes);
    let images = lanes.iter().filter_map(|lane| lane.image_tokens).max();
    // Only a conversation's first turn has a length that can be checked.
    let first_turns = requests - total(lanes, |lane| lane.with_history.requests);
    let asked_first = asked - total(lanes, |lane| lane.with_history.asked);
    let in_images = first_turns * f64::from(images.unwrap_or(0));
    let got_first =
        got - total(lanes, |lane| lane.with_history.tokens) - first_turns * template - in_images;
    let is_off = is_synthetic
        && (got_first < (1.0 - TOLERANCE) * asked_first
            || got_first > (1.0 + TOLERANCE) * asked_first + first_turns * MAX_SPECIAL_TOKENS);
    if images == Some(0) {
        let message = "the server counted no tokens for the pictures, so it may be ignoring them; check that the model takes pictures";
        verdict.warn(WarningReason::TokenCountsOff, message.into());
    }

    let cut = total(lanes, |lane| lane.cut_prompts.requests) * batch;
    if cut > 0.0 {
        let kept = total(lanes, |lane| lane.cut_prompts.tokens);
        let sent = total(lanes, |lane| lane.cut_prompts.expected);
        let message = format!(
            "the server truncated {cut} of {requests} prompts: it counted {} tokens on average, where at least {} were asked for; raise its context length, or send shorter prompts",
            number(kept / cut),
            number(sent / cut)
        );
        verdict.warn(WarningReason::TokenCountsOff, message);
        verdict.invalid |=
            is_off || sent - kept > TOLERANCE * (got + sent - kept) || cut > TOLERANCE * requests;
    } else if is_off {
        let beside = if template > 0.0 {
            format!(" beside a template of {}", number(template))
        } else {
            String::new()
        };
        let message = format!(
            "prompts had {} tokens on average{beside}, where {} were asked for",
            number(got_first / first_turns),
            number(asked_first / first_turns)
        );
        verdict.reject(WarningReason::TokenCountsOff, message);
    }

    // The conversations that led in and out may have had longer histories than the measured ones.
    let is_comparable = first_turns == requests || point.warmup_requests.is_none();
    let by_metrics = point.figures.engine.and_then(|engine| engine.prefix_cache_hits);
    let by_metrics = by_metrics.filter(|_| is_comparable);
    // The engine's metrics count the requests that led into the measured ones too.
    let measured =
        requests / (requests + point.warmup_requests.unwrap_or(0) as f64 * batch).max(1.0);
    let by_usage = point.figures.cached_tokens.unwrap_or(0) as f64;
    let hits = by_usage.max(by_metrics.unwrap_or(0) as f64 * measured);
    // The template is the same in every prompt, also in another client's request to measure it.
    // A conversation's history counts as part of it here, and a new picture does not.
    let in_templates = (got - asked - in_images).max(0.0) + (lanes.len() as f64 - 1.0) * template;
    // Each further choice of a request reads the prompt again.
    let choices = shape.body.0.get("n").and_then(|n| n.as_f64()).unwrap_or(1.0).max(1.0);
    let by_choices = by_metrics.map_or(0.0, |_| (choices - 1.0) * got);
    // A first word may be the same by chance.
    let repeated = total(lanes, |lane| lane.repeated_input_tokens);
    let explained =
        (shape.shared_prefix + TOLERANCE) * asked + repeated + in_templates + by_choices + requests;
    if is_synthetic && hits > explained {
        let source = if repeated > 0.0 { "the file's hash_ids ask" } else { "sharedPrefix asks" };
        let message = format!(
            "{:.0}% of the prompt tokens came from the prefix cache, where {source} for {:.0}%",
            100.0 * hits / (got + by_choices),
            100.0 * shape.shared_prefix.max(repeated / asked)
        );
        verdict.reject(WarningReason::CacheHit, message);
    }
    is_synthetic.then_some(explained)
}

/// What the server adds to each synthetic prompt: as measured, or else as the point's own prompts
/// show it. A template adds the same to all of them, and an error in their lengths does not.
fn template_tokens(point: &Point, lanes: &[&LaneResult]) -> f64 {
    if let Some(measured) = lanes.iter().filter_map(|lane| lane.template_tokens).max() {
        return measured.into();
    }
    let added = lanes.iter().filter_map(|lane| lane.added_tokens);
    let range = added.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some((least, most)) = range.filter(|_| point.api.descriptor().uses_chat_template) else {
        return 0.0;
    };
    let template = match point.prompt_sizing {
        // The lengths were exact, so a prompt that gained less than another has lost something.
        Some(Sizing::Tokenizer | Sizing::Server) => most as f64,
        // Words that are two tokens come at random, so their number is about its own variance,
        // which is at most the square of half the range.
        _ => least as f64 - ((most - least) as f64 / 2.0).powi(2),
    };
    template.max(0.0)
}
