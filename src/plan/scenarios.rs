//! Resolves a variant's workload into scenarios with every default filled in.

use serde_json::Value;

use super::{Findings, load::LADDER_STEPS};
use crate::{
    protocol::{Length, RequestShape},
    spec::{Api, Engine, Span, Traffic, Workload},
};

/// Keeps a trial's status well inside what the API server stores.
pub const MOST_POINTS: usize = 100;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub shape: RequestShape,
    pub levels: Levels,
    /// Several request lifetimes if not given.
    pub length: Option<Length>,
    pub warmup_requests: u32,
    /// As the user wrote it, overlays merged.
    pub(super) written: Traffic,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Levels {
    Total(Vec<u32>),
    PerReplica(Vec<u32>),
    /// Doubling from one request per replica, until throughput stops growing.
    Ladder,
}

/// Checks one workload as written, so that a problem names the overlay that has it.
pub fn check(workload: &Workload, field: &str, findings: &mut Findings) {
    check_traffic(&workload.traffic, field, findings);
    findings.unique(
        &format!("{field}.scenarios"),
        workload.scenarios.iter().map(|scenario| scenario.name.as_str()),
    );
    for (index, scenario) in workload.scenarios.iter().enumerate() {
        check_traffic(&scenario.traffic, &format!("{field}.scenarios[{index}]"), findings);
    }
}

fn check_traffic(traffic: &Traffic, field: &str, findings: &mut Findings) {
    for (name, span) in [
        ("duration", traffic.duration),
        ("pollInterval", traffic.poll_interval),
        ("timeout", traffic.timeout),
        ("stallTimeout", traffic.stall_timeout),
    ] {
        if span.is_some_and(|span| span.0.is_zero()) {
            findings.problem(format!("{field}.{name}"), "must be longer than zero");
        }
    }
    for (name, levels) in [
        ("concurrency", &traffic.concurrency),
        ("concurrencyPerReplica", &traffic.concurrency_per_replica),
    ] {
        let levels: Vec<String> = levels.iter().flatten().map(u32::to_string).collect();
        findings.unique(&format!("{field}.{name}"), levels.iter().map(String::as_str));
    }
    let Some(body) = &traffic.body else { return };
    if has_boolean_key(&Value::Object(body.0.clone())) {
        findings.problem(
            format!("{field}.body"),
            "has a key `true` or `false`, which is what kubectl makes of an unquoted y, n, on or off; quote the key",
        );
    }
    if body.0.get("stream").is_some_and(|stream| *stream != true) {
        findings.problem(
            format!("{field}.body.stream"),
            "replies are always streamed, to time their tokens",
        );
    }
}

fn has_boolean_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| key == "true" || key == "false" || has_boolean_key(value)),
        Value::Array(items) => items.iter().any(has_boolean_key),
        _ => false,
    }
}

pub fn resolve(workload: &Workload, engine: Engine, findings: &mut Findings) -> Vec<Scenario> {
    let mut scenarios: Vec<Scenario> = workload
        .scenarios
        .iter()
        .map(|scenario| {
            with_defaults(&scenario.name, workload.traffic.overlaid(&scenario.traffic), engine)
        })
        .collect();
    if scenarios.is_empty() {
        scenarios.push(with_defaults("default", workload.traffic.clone(), engine));
    }
    for Scenario { name, shape, written, .. } in &scenarios {
        if !shape.api.is_text()
            && (written.input_tokens.is_some() || written.output_tokens.is_some())
        {
            findings.note(format!(
                "scenario {name} is not text, so inputTokens and outputTokens do not apply to it"
            ));
        }
        if !shape.api.is_text() && shape.poll_interval >= shape.stall_timeout {
            findings.problem("spec.workload.pollInterval", "must be shorter than stallTimeout");
        }
    }
    let points: usize = scenarios
        .iter()
        .map(|scenario| match &scenario.levels {
            Levels::Total(levels) | Levels::PerReplica(levels) => levels.len(),
            Levels::Ladder => LADDER_STEPS,
        })
        .sum();
    if points > MOST_POINTS {
        let message = format!(
            "a trial could have {points} points (scenarios × loads); the limit is {MOST_POINTS}"
        );
        findings.problem("spec.workload.scenarios", message);
    }
    scenarios
}

fn with_defaults(name: &str, written: Traffic, engine: Engine) -> Scenario {
    let api = written.api.unwrap_or(if engine == Engine::SglangDiffusion {
        Api::Video
    } else {
        Api::Chat
    });
    let levels = match (&written.concurrency, &written.concurrency_per_replica) {
        (Some(levels), _) => Levels::Total(levels.clone()),
        (_, Some(levels)) => Levels::PerReplica(levels.clone()),
        _ if api.is_text() => Levels::Ladder,
        _ => Levels::PerReplica(vec![1]),
    };
    Scenario {
        name: name.into(),
        shape: RequestShape {
            api,
            input_tokens: written.input_tokens.unwrap_or(1024),
            output_tokens: written.output_tokens.unwrap_or(256),
            body: written.body.clone().unwrap_or_default(),
            poll_interval: written.poll_interval.unwrap_or(Span::seconds(1)),
            timeout: written.timeout.unwrap_or(Span::seconds(7200)),
            stall_timeout: written.stall_timeout.unwrap_or(Span::seconds(1800)),
        },
        levels,
        length: written.requests.map(Length::Requests).or(written.duration.map(Length::Duration)),
        warmup_requests: written.warmup_requests.unwrap_or(1),
        written,
    }
}
