//! Resolves a variant's workload into scenarios with every default filled in.

use std::path::PathBuf;

use serde_json::Value;

use super::{Findings, generated, mix, references::check_text};
use crate::{
    api::spec::{
        Class, Engine, Objective, Routing, Search, Span, Time, Tokens, Traffic, Uploads, Workload,
    },
    protocol::{ClassShare, FileOptions, Length, RequestShape, variables},
};

/// Keeps a trial's status well inside what the API server stores. A listed load counts as one
/// point, though it may be measured twice, and a ladder and a search count as the next two constants,
/// though they can take 26 and 24 points.
pub const MAX_POINTS: usize = 100;
/// How many classes' figures take as much of a status as one point's.
pub const CLASSES_PER_POINT: usize = 4;
/// A concurrency ladder doubles from 1 to at most 1,024 requests per replica.
pub const MAX_DOUBLINGS: usize = 11;
/// A rate search's probe, and enough long points for the widest bracket at the finest precision.
pub const MAX_SEARCH_STEPS: usize = 16;
const ONE_TURN: Option<Tokens> = Some(Tokens::Fixed(1));

/// As many as the longest single prompt may have.
const MAX_BATCH_TOKENS: u64 = 10_000_000;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub shape: RequestShape,
    pub levels: Levels,
    /// Several request lifetimes if not given.
    pub length: Option<Length>,
    pub routing: Routing,
    pub max_failed_share: f64,
    /// As the user wrote it, overlays merged.
    pub written: Traffic,
    /// Each class of its mix as a scenario of its own, named as messages should name it.
    mix: Vec<Scenario>,
}

impl Scenario {
    /// The classes of its mix, or else itself.
    pub fn classes(&self) -> &[Self] {
        if self.mix.is_empty() { std::slice::from_ref(self) } else { &self.mix }
    }

    /// The datasets or the trace that it reads.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.shape.classes().iter().filter_map(|class| class.prompt_file.as_ref())
    }

    pub fn is_searched(&self) -> bool {
        matches!(self.levels, Levels::Search(_) | Levels::TraceSearch(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Levels {
    Total(Vec<u32>),
    PerReplica(Vec<u32>),
    Rates(Vec<f64>),
    TraceSpeeds(Vec<f64>),
    /// Doubling from one request per replica, until throughput is saturated.
    Ladder,
    Search(Search),
    TraceSearch(Search),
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
    for (name, levels) in [("rate", &traffic.rate), ("traceSpeed", &traffic.trace_speed)] {
        let levels: Vec<String> = levels.iter().flatten().map(f64::to_string).collect();
        findings.unique(&format!("{field}.{name}"), levels.iter().map(String::as_str));
    }
    for (name, value) in traffic.headers.iter().flatten() {
        if name.parse::<http::header::HeaderName>().is_err()
            || value.parse::<http::header::HeaderValue>().is_err()
        {
            findings.problem(format!("{field}.headers.{name}"), "is not a valid HTTP header");
        }
    }
    generated::check(traffic, field, findings);
    let known = [&variables::NAMES[..], &variables::COMMAND_NAMES].concat();
    for (index, word) in traffic.command.iter().flatten().enumerate() {
        check_text(&word.to_string(), &known, &format!("{field}.command[{index}]"), findings);
    }
    let classes = traffic.mix.as_deref().unwrap_or_default();
    findings.unique(&format!("{field}.mix"), classes.iter().map(|class| class.name.as_str()));
    for (index, class) in classes.iter().enumerate() {
        check_traffic(&mix::overlay(class), &format!("{field}.mix[{index}]"), findings);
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

pub fn resolve(
    workload: &Workload,
    engine: Engine,
    objective: &Objective,
    findings: &mut Findings,
) -> Vec<Scenario> {
    let mut scenarios: Vec<Scenario> = workload
        .scenarios
        .iter()
        .map(|scenario| {
            with_defaults(
                &scenario.name,
                workload.traffic.overlaid(&scenario.traffic),
                engine,
                objective,
            )
        })
        .collect();
    if scenarios.is_empty() {
        scenarios.push(with_defaults("default", workload.traffic.clone(), engine, objective));
    }
    for scenario in &mut scenarios {
        add_mix(scenario, engine, objective);
        // For a ladder, the length is only a minimum.
        let requests = scenario.written.requests.filter(|_| scenario.levels != Levels::Ladder);
        mix::check(&scenario.shape, requests, findings);
        if scenario.is_searched() && scenario.shape.slo.is_none() {
            let message = format!("needs an slo to search for (scenario {})", scenario.name);
            findings.problem("spec.objective.search", message);
        }
    }
    let classes = || scenarios.iter().flat_map(Scenario::classes);
    classes().for_each(|scenario| check_resolved(scenario, workload, findings));
    let reshuffles = |a: &RequestShape, b: &RequestShape| {
        a.prompt_file.is_some() && a.prompt_file == b.prompt_file && a.seed != b.seed
    };
    if classes().any(|a| classes().any(|b| reshuffles(&a.shape, &b.shape))) {
        findings.problem(
            "spec.workload.scenarios",
            "scenarios that share a file must share a seed, or they would repeat its prompts",
        );
    }
    if workload.image.is_some()
        && !scenarios.iter().any(|scenario| scenario.shape.api.descriptor().runs_program)
    {
        findings.note("workload.image applies only to `api: command`".into());
    }
    let loads = |scenario: &Scenario| match &scenario.levels {
        Levels::Total(levels) | Levels::PerReplica(levels) => levels.len(),
        Levels::Rates(levels) | Levels::TraceSpeeds(levels) => levels.len(),
        Levels::Ladder => MAX_DOUBLINGS,
        Levels::Search(_) | Levels::TraceSearch(_) => MAX_SEARCH_STEPS,
    };
    let in_classes: usize = scenarios.iter().map(|own| loads(own) * own.mix.len()).sum();
    let points = scenarios.iter().map(loads).sum::<usize>() + in_classes / CLASSES_PER_POINT;
    if points > MAX_POINTS {
        let classes = if in_classes > 0 { "; a class counts as a quarter of one" } else { "" };
        let message = format!(
            "a trial could have {points} points (scenarios × loads{classes}); the limit is {MAX_POINTS}"
        );
        findings.problem("spec.workload.scenarios", message);
    }
    scenarios
}

fn batch_tokens(shape: &RequestShape) -> u64 {
    u64::from(shape.inputs_per_request()) * u64::from(shape.input_tokens.nearly_longest())
}

/// Resolves the classes of the scenario's mix, if it has one.
fn add_mix(scenario: &mut Scenario, engine: Engine, objective: &Objective) {
    let Some(classes @ [_, ..]) = scenario.written.mix.as_deref() else { return };
    let overall = mix::overall_slo(classes, objective.slo);
    let total: f64 = classes.iter().map(Class::weight).sum();
    let resolve = |class: &Class| {
        let name = format!("{}, class {}", scenario.name, class.name);
        let traffic = mix::traffic_of(class, &scenario.written);
        let mut resolved = with_defaults(&name, traffic, engine, objective);
        // Each successful request of a class without limits counts towards the goodput.
        resolved.shape.slo = mix::slo_of(class, objective.slo).or(overall);
        let share = class.weight() / total;
        resolved.shape.class = Some(ClassShare { name: class.name.clone(), share });
        resolved
    };
    scenario.mix = classes.iter().map(resolve).collect();
    scenario.shape.mix = scenario.mix.iter().map(|class| class.shape.clone()).collect();
    (scenario.shape.slo, scenario.shape.prompt_file) = (overall, None);
}

/// Checks the fields against each other, once the overlays are merged.
fn check_resolved(scenario: &Scenario, workload: &Workload, findings: &mut Findings) {
    let Scenario { name, shape, written, routing, .. } = scenario;
    let (api, is_command) = (shape.api, shape.api.descriptor().runs_program);
    let uploads = shape.can_upload();
    let text_only_slo = shape.slo.is_some_and(|slo| slo.has_limits() && !slo.limits(Time::Latency));
    for (field, broken, message) in [
        (
            "workload.command",
            is_command && shape.command.is_empty(),
            "is needed for `api: command`",
        ),
        (
            "workload.command",
            written.api.is_none() && !shape.command.is_empty(),
            "needs `api: command`",
        ),
        ("workload.trace", is_command && shape.is_trace, "cannot be replayed by a command"),
        (
            "workload.routing",
            is_command && *routing == Routing::LeastOpen,
            "must be equalShares, since a command runs once per replica",
        ),
        (
            "workload.clients",
            is_command && workload.clients.is_some(),
            "cannot be set, since a command runs once per replica",
        ),
        (
            "objective.slo",
            is_command && shape.slo.is_some(),
            "cannot be judged for a command, whose requests gpusweep does not see",
        ),
        (
            "objective.slo",
            !api.descriptor().streams_tokens && text_only_slo,
            "needs a latency, since the scenario has no tokens to time",
        ),
        (
            "workload.dataset",
            written.dataset.is_some() && shape.is_trace,
            "cannot go with a trace, whose own lines give the prompts",
        ),
        ("workload.traceSpeed", written.trace_speed.is_some() && !shape.is_trace, "needs a trace"),
        (
            "workload.batchSize",
            shape.is_trace && shape.inputs_per_request() > 1,
            "cannot go with a trace, where each line is one request",
        ),
        (
            "workload.batchSize",
            api.counts_inputs()
                && shape.prompt_file.is_none()
                && batch_tokens(shape) > MAX_BATCH_TOKENS,
            "× inputTokens is over 10,000,000 tokens in one request",
        ),
        (
            "workload.files",
            !shape.files.is_empty() && !uploads,
            "needs `dialect: multipart`; in JSON, refer to inputs by URI in the body",
        ),
        (
            "workload.pollInterval",
            api.descriptor().is_polled && shape.poll_interval >= shape.stall_timeout,
            "must be shorter than stallTimeout",
        ),
    ] {
        if broken {
            findings.problem(format!("spec.{field}"), format!("{message} (scenario {name})"));
        }
    }
    generated::check_resolved(shape, written, findings);
    let is_rate = matches!(scenario.levels, Levels::Rates(_) | Levels::Search(_));
    let may_converse = shape.turns.is_some() || shape.prompt_file.is_some();
    let synthetic_text = api.descriptor().has_token_prompts && written.dataset.is_none();
    let may_share_prefix =
        shape.class.is_some() || shape.classes().iter().any(|class| class.shared_prefix > 0.0);
    let unused: Vec<&str> = [
        ("inputTokens", written.input_tokens.is_some() && !synthetic_text),
        ("sharedPrefix", written.shared_prefix.is_some() && !synthetic_text),
        ("sharedPrefixCount", written.shared_prefix_count.is_some() && !may_share_prefix),
        ("outputTokens", written.output_tokens.is_some() && !api.descriptor().streams_tokens),
        ("batchSize", written.batch_size.is_some() && !api.counts_inputs()),
        ("files", written.files.is_some() && !uploads),
        ("dataset", written.dataset.is_some() && is_command),
        ("columns", written.columns.is_some() && shape.prompt_file.is_none()),
        ("traceBlockTokens", written.trace_block_tokens.is_some() && shape.prompt_file.is_none()),
        ("traceTimeUnit", written.trace_time_unit.is_some() && !shape.is_trace),
        ("body", written.body.is_some() && is_command),
        (
            "objective.search.minRate and maxRate (a trace takes minTraceSpeed and maxTraceSpeed)",
            matches!(scenario.levels, Levels::TraceSearch(search) if search.min_rate.or(search.max_rate).is_some()),
        ),
        ("arrival", written.arrival.is_some() && !is_rate),
        ("burstiness", written.burstiness.is_some() && (!is_rate || is_command)),
        ("turns", written.turns.is_some() && shape.turns.is_none() && written.turns != ONE_TURN),
        ("thinkTime", written.think_time.is_some() && !may_converse),
    ]
    .into_iter()
    .filter_map(|(field, unused)| unused.then_some(field))
    .collect();
    if !unused.is_empty() {
        findings.note(format!("scenario {name} has no use for {}", unused.join(", ")));
    }
}

fn with_defaults(name: &str, written: Traffic, engine: Engine, objective: &Objective) -> Scenario {
    let api = written.api.unwrap_or(engine.descriptor().default_api);
    let levels = match &written {
        Traffic { concurrency: Some(levels), .. } => Levels::Total(levels.clone()),
        Traffic { concurrency_per_replica: Some(levels), .. } => Levels::PerReplica(levels.clone()),
        Traffic { rate: Some(rates), .. } => Levels::Rates(rates.clone()),
        Traffic { trace: Some(_), trace_speed: None, .. }
            if let Some(search) = objective.search =>
        {
            Levels::TraceSearch(search)
        }
        Traffic { trace: Some(_), trace_speed, .. } => {
            Levels::TraceSpeeds(trace_speed.clone().unwrap_or(vec![1.0]))
        }
        _ if let Some(search) = objective.search => Levels::Search(search),
        _ if api.descriptor().is_batched => Levels::Ladder,
        _ => Levels::PerReplica(vec![1]),
    };
    // Many embedding models take no more than 256 or 512 tokens.
    let default_input = if api.counts_inputs() { 128 } else { 1024 };
    let is_routed = (written.trace.is_some()
        || matches!(levels, Levels::Rates(_) | Levels::Search(_)))
        && !api.descriptor().runs_program;
    let has_turns = written.turns != ONE_TURN
        && api.descriptor().streams_tokens
        && written.dataset.is_none()
        && written.trace.is_none();
    Scenario {
        name: name.into(),
        shape: RequestShape {
            scenario: name.into(),
            api,
            input_tokens: written.input_tokens.unwrap_or(Tokens::Fixed(default_input)),
            output_tokens: written.output_tokens,
            shared_prefix: written.shared_prefix.unwrap_or(0.0),
            shared_prefix_count: written.shared_prefix_count.filter(|count| *count > 1),
            turns: written.turns.filter(|_| has_turns),
            think_time: written.think_time,
            images: written.images.filter(|images| images.count() > 0),
            tokenizer: written
                .tokenizer
                .as_ref()
                .filter(|_| api.descriptor().has_token_prompts)
                .map(Into::into),
            prompt_file: written
                .trace
                .as_ref()
                .or(written.dataset.as_ref())
                .filter(|_| !api.descriptor().runs_program)
                .map(Into::into),
            is_trace: written.trace.is_some(),
            file_options: FileOptions {
                columns: written.columns.clone().unwrap_or_default(),
                time_unit: written.trace_time_unit,
                block_tokens: written.trace_block_tokens,
                has_input_tokens: written.input_tokens.is_some(),
            },
            reuse_prompts: written.reuse_prompts.unwrap_or(false),
            seed: written.seed.unwrap_or(0),
            body: written.body.clone().unwrap_or_default(),
            dialect: written.dialect.unwrap_or_default(),
            files: written
                .files
                .clone()
                .filter(|_| api.descriptor().uploads != Uploads::Never)
                .unwrap_or_default(),
            headers: written.headers.clone().unwrap_or_default(),
            command: written.command.iter().flatten().map(ToString::to_string).collect(),
            arrival: written.arrival.unwrap_or_default(),
            burstiness: written.burstiness,
            slo: objective.slo,
            requests_are_set: written.requests.is_some(),
            // A program that ignores its share would run its whole benchmark twice.
            warmup_requests: written
                .warmup_requests
                .unwrap_or(u32::from(!api.descriptor().runs_program)),
            poll_interval: written.poll_interval.unwrap_or(Span::seconds(1)),
            timeout: written.timeout.unwrap_or(Span::seconds(7200)),
            stall_timeout: written.stall_timeout.unwrap_or(Span::seconds(1800)),
            batch_size: api.counts_inputs().then(|| written.batch_size.unwrap_or(1)),
            mix: Vec::new(),
            class: None,
        },
        levels,
        length: written.requests.map(Length::Requests).or(written.duration.map(Length::Duration)),
        routing: written.routing.unwrap_or(if is_routed {
            Routing::LeastOpen
        } else {
            Routing::EqualShares
        }),
        max_failed_share: written.max_failed_share.unwrap_or(0.01),
        written,
        mix: Vec::new(),
    }
}
