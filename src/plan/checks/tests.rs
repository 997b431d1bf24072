use serde_json::json;

use crate::{
    plan::tests::planned,
    protocol::{PromptFacts, ServerFacts},
};

/// The message of the first candidate's certain failure, or an empty one.
fn certain_failure(server: &str, rest: &str, found: &ServerFacts, sent: &PromptFacts) -> String {
    let spec = format!("gpus: 2, layouts: [{{tp: 2}}], server: {{model: ./m, {server}}}, {rest}");
    let plan = planned(&spec).unwrap();
    let candidate = &plan.trial(0, 0).candidate;
    let failure = candidate.certain_failure(
        candidate.topology.server(0),
        found,
        &vec![Some(sent.clone()); 2],
    );
    failure.map(|failure| failure.message).unwrap_or_default()
}

#[track_caller]
fn assert_says(message: &str, expected: &str, case: &str) {
    let agrees = message.contains(expected) && message.is_empty() == expected.is_empty();
    assert!(agrees, "{case} gave `{message}`");
}

fn sending(prompt: u64, reply: u64) -> PromptFacts {
    let (prompt_tokens, total_tokens) = (vec![prompt; 100], vec![prompt + reply; 100]);
    PromptFacts { prompt_tokens, total_tokens, ..PromptFacts::default() }
}

#[test]
fn requests_must_fit_the_context_however_it_is_set() {
    let model = ServerFacts { context_tokens: Some(1000), ..ServerFacts::default() };
    for (server, expected) in [
        ("engine: vllm, args: [--max-model-len, 256]", "1024 tokens of prompt and reply, more"),
        ("engine: vllm, args: [--max_model_len=1k]", "of 1000 tokens (--max-model-len 1k)"),
        ("engine: vllm, args: [--max-model, 1023]", "of 1023 tokens"),
        ("engine: vllm, args: [--max-model-len, 1K]", ""),
        ("engine: vllm, args: [--max-model-len, 9, --max-model-len, 2048]", ""),
        ("engine: vllm, args: [--max-model-len, $(UNKNOWN)]", ""),
        ("engine: vllm, args: [--max-model-len, -1]", "of 1000 tokens (the model ./m)"),
        ("engine: vllm", "of 1000 tokens (the model ./m)"),
        ("engine: vllm, args: [--hf-overrides.rope_scaling.factor, 4]", ""),
        ("engine: vllm, args: [--config, unread.yaml]", ""),
        ("engine: vllm, command: [sh, -c, 'vllm serve $(SWEEP_MODEL)']", ""),
        ("command: [vllm, serve, $(SWEEP_MODEL)]", "of 1000 tokens"),
        ("command: [serve, --max-model-len, 256]", "of 256 tokens"),
        ("engine: sglang, args: [--context-length, 512]", "of 512 tokens"),
        ("engine: trtllm, args: [--max_seq_len, 512]", "of 512 tokens"),
        ("engine: llama-cpp, args: [-c, 2048, -np, 4]", "512 tokens (--ctx-size 2048 over"),
        ("engine: llama-cpp, args: [-c, 2048, -np, 4, -kvu]", ""),
        ("engine: llama-cpp, args: [-c, 1000]", ""),
        ("engine: llama-cpp, args: [-c, 768, --context-shift]", ""),
        ("engine: llama-cpp, env: [{name: LLAMA_ARG_CTX_SIZE, value: '768'}]", "of 768 tokens"),
    ] {
        assert_says(&certain_failure(server, "", &model, &sending(700, 324)), expected, server);
    }
}

#[test]
fn long_requests_may_be_as_many_as_may_fail() {
    let server = "engine: vllm, args: [--max-model-len, 256]";
    for (long, workload, expected) in [
        (1, "{}", ""),
        (2, "{}", "about 2% of the requests"),
        (1, "{maxFailedShare: 0}", "the longest has 300"),
        (5, "{maxFailedShare: 0.05}", ""),
        (50, "{trace: f, requests: 10}", ""),
        (50, "{body: {truncate_prompt_tokens: 100}}", ""),
    ] {
        let mut sent = sending(10, 10);
        sent.total_tokens[..long].fill(300);
        let rest = format!("workload: {workload}");
        assert_says(
            &certain_failure(server, &rest, &ServerFacts::default(), &sent),
            expected,
            workload,
        );
    }
}

#[test]
fn chat_needs_a_template_from_somewhere() {
    let model = ServerFacts { has_chat_template: Some(false), ..ServerFacts::default() };
    for (server, rest, expected) in [
        ("engine: vllm", "", "./m has no chat template, and scenario default uses `api: chat`"),
        (
            "engine: sglang",
            "workload: {scenarios: [{name: a, api: completions}, {name: b}]}",
            " b ",
        ),
        ("engine: vllm", "workload: {api: completions}", ""),
        ("engine: vllm, args: [--chat_template=t.jinja]", "", ""),
        ("engine: vllm, args: [--tokenizer, other]", "", ""),
        ("engine: llama-cpp", "", ""),
        ("engine: simulated", "", ""),
    ] {
        assert_says(&certain_failure(server, rest, &model, &sending(1, 1)), expected, server);
    }
}

#[test]
fn a_file_must_have_the_prompts_that_are_certain_to_be_sent() {
    let file = PromptFacts { file_requests: Some(10), ..sending(1, 1) };
    for (workload, expected) in [
        ("dataset: f, concurrency: [1, 2], requests: 5", ""),
        ("dataset: f, concurrency: [1, 2, 3], requests: 4", "f has 10 distinct request(s), and"),
        ("dataset: f, rate: [1], requests: 6, scenarios: [{name: a}, {name: b}]", "at least 12"),
        ("dataset: f, concurrency: [4, 8], duration: 1s", "at least 12"),
        ("dataset: f, concurrency: [64], reusePrompts: true", ""),
        ("dataset: f", ""),
        ("dataset: f, requests: 11", "at least 11"),
        ("trace: f, requests: 50", ""),
        ("trace: f, traceSpeed: [1, 2]", ""),
    ] {
        let rest = format!("workload: {{{workload}}}");
        let message = certain_failure("engine: simulated", &rest, &ServerFacts::default(), &file);
        assert_says(&message, expected, workload);
    }
}

#[test]
fn a_configuration_file_or_an_inherited_variable_cannot_override_the_name() {
    let file = |content| ServerFacts { config: Some(content), ..ServerFacts::default() };
    let variables = [("VLLM_DP_SIZE".to_owned(), "2".to_owned())].into();
    for (engine, found, expected) in [
        (
            "trtllm",
            file(json!({"tensor_parallel_size": 1})),
            "c.yaml: `tensor_parallel_size` would",
        ),
        ("trtllm", file(json!({"tensor_parallel_size": 2, "enable_attention_dp": true})), ""),
        ("trtllm", file(json!({"max_seq_len": 16})), "of 16 tokens"),
        // Its command line comes before the file.
        ("vllm", file(json!({"tensor-parallel-size": 1})), ""),
        ("vllm", file(json!({"pipeline-parallel-size": 2, "data-parallel-size": 2})), ""),
        ("vllm", ServerFacts { variables, ..ServerFacts::default() }, "with `VLLM_DP_SIZE` at 2"),
    ] {
        let server = format!("engine: {engine}, args: [--config, c.yaml]");
        assert_says(
            &certain_failure(&server, "", &found, &sending(10, 10)),
            expected,
            &format!("{found:?}"),
        );
    }
}

#[test]
fn expert_parallelism_needs_experts_that_the_engine_can_divide() {
    let sides = "prefill: {tp: 2, replicas: 1}, decode: {dp: 6, ep: true}";
    for (server, layout, experts, expected) in [
        ("engine: vllm", "tp: 8, ep: true", Some(0), "spec.layouts[1].ep: m is a dense model"),
        ("engine: vllm", sides, Some(0), "spec.layouts[1].decode.ep: m is a dense model"),
        ("engine: vllm", "dp: 8", Some(0), ""),
        ("engine: vllm", "dp: 8, ep: true", None, ""),
        ("engine: vllm", sides, Some(64), ""),
        ("engine: sglang", sides, Some(64), "cannot divide the 64 experts of m among 6 GPUs"),
        ("engine: sglang, args: [--ep-num-redundant-experts, 2]", sides, Some(64), ""),
    ] {
        let spec =
            format!("gpus: 8, layouts: [{{}}, {{{layout}}}], server: {{model: m, {server}}}");
        let (plan, found) = (planned(&spec).unwrap(), ServerFacts { experts, ..<_>::default() });
        let candidate = &plan.trial(1, 0).candidate;
        let mut servers = candidate.topology.first_servers();
        let failure = servers.find_map(|id| candidate.certain_failure(id, &found, &[]));
        assert_says(&failure.map(|failure| failure.message).unwrap_or_default(), expected, &spec);
    }
}
