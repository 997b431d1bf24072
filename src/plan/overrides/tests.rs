use crate::plan::{Plan, tests::planned};

/// `server` and `rest` are more fields of the server and of the spec.
fn plan(engine: &str, server: &str, rest: &str) -> Result<Plan, String> {
    let layouts = if rest.contains("layouts") { "" } else { "layouts: [{tp: 2}, {tp: 1}]," };
    planned(&format!("gpus: 2, {layouts} server: {{engine: {engine}, model: m, {server}}}, {rest}"))
}

#[track_caller]
fn assert_refused(engine: &str, server: &str, rest: &str, expected: &str) {
    let error = plan(engine, server, rest).map(|_| "a plan".to_owned()).unwrap_or_else(|it| it);
    assert!(error.contains(expected), "{engine} {server} {rest} gave: {error}");
}

#[test]
fn no_spelling_of_a_flag_overrides_the_layout_from_any_place() {
    for (engine, flag, value) in [
        ("vllm", "--tensor-parallel", "1"),
        ("vllm", "--tensor_parallel_size", "1"),
        ("vllm", "-tp", "1"),
        ("vllm", "-t", "1"),
        ("vllm", "-tp", "$(SWEEP_PP)"),
        ("vllm", "-tp", "$(UNKNOWN)"),
        ("vllm", "--pipe", "2"),
        ("vllm", "--por", "8000"),
        ("vllm", "--host", "0.0.0.0"),
        ("vllm", "--uds", "/tmp/socket"),
        ("vllm", "--model", "other"),
        ("vllm", "-n", "2"),
        ("vllm", "--device-ids", "0"),
        ("sglang", "--tensor-parallel-size", "1"),
        ("sglang", "--tp", "1"),
        ("sglang", "--tp-s", "1"),
        ("sglang", "--model-p", "other"),
        ("sglang", "--base-gpu-id", "1"),
        ("sglang-diffusion", "--num-gpu", "1"),
        ("trtllm", "--tensor_parallel_size", "1"),
        ("trtllm", "--pp_size", "2"),
        ("llama-cpp", "-sm", "layer"),
        ("llama-cpp", "--split_mode", "none"),
        ("llama-cpp", "-ts", "1,0"),
        ("llama-cpp", "-dev", "CUDA0"),
        ("llama-cpp", "-m", "other.gguf"),
        ("llama-cpp", "--hf-repo", "org/other"),
        ("simulated", "--tp", "1"),
        ("simulated", "--nodes", "2"),
    ] {
        let args = format!("args: ['{flag}', '{value}']");
        let axis = format!("matrix: [{{flag: '{flag}', values: ['{value}']}}]");
        for (server, rest, field) in [
            (args.clone(), String::new(), "spec.server.args"),
            (format!("args: ['{flag}={value}']"), String::new(), "spec.server.args"),
            (String::new(), format!("layouts: [{{tp: 2, {args}}}]"), "spec.layouts[0].args"),
            (String::new(), format!("variants: [{{name: v, {args}}}]"), "spec.variants[0].args"),
            (String::new(), format!("variants: [{{name: v, {axis}}}]"), "variants[0].matrix[0]"),
            (String::new(), axis, "spec.matrix[0]"),
        ] {
            assert_refused(engine, &server, &rest, &format!("{field}: `{flag}` would override"));
        }
    }
}

#[test]
fn nothing_else_overrides_the_layout() {
    let template =
        "podTemplate: {spec: {containers: [{name: server, env: [{name: NAME, value: '2'}]}]}}";
    for (engine, server, rest, expected) in [
        (
            "trtllm",
            "args: [--set, tensor_parallel_size=1]",
            "",
            "`--set tensor_parallel_size` would",
        ),
        ("trtllm", "args: [--set=pipeline_parallel_size=2]", "", "`--set pipeline_parallel_size`"),
        ("vllm", "args: [-n2]", "", "`-n` would override"),
        ("vllm", "args: [--headless]", "", "`--headless` would override"),
        ("vllm", "args: [$(A)], env: [{name: A, value: -tp=1}]", "", "`-tp` would override"),
        ("vllm", "", "matrix: [{flag: -tp=1, values: [true]}]", "`-tp` would override"),
        ("vllm", "", "matrix: [{flag: --a, values: [-tp=1]}]", "`-tp` would override"),
        ("llama-cpp", "args: [-t, 1]", "resource: cpu", "`-t` would override"),
        ("llama-cpp", "args: [-ngl, 99]", "resource: cpu", "`-ngl` would override"),
        ("llama-cpp", "env: [{name: LLAMA_ARG_DEVICE, value: CUDA0}]", "", "server.env: `LLAMA_"),
        ("custom", "command: [x, --tp, $(SWEEP_TP)], args: [--tp=1]", "", "override the command"),
        (
            "custom",
            "command: [vllm, -tp, $(SWEEP_TP)], args: [--tensor, 1]",
            "",
            "`--tensor` would",
        ),
        (
            "vllm",
            "args: [--data-parallel-size, 2]",
            "",
            "takes 2 GPUs, but layout tp1x2 gives it 1",
        ),
        ("vllm", "args: [-dp=2]", "", "spec.server.args: with `-dp` at 2 a replica takes 4 GPUs"),
        ("vllm", "args: [-dp, $(UNKNOWN)]", "", "so it needs a number"),
        ("vllm", "args: [-pcp, 2]", "", "with `-pcp` at 2"),
        ("vllm", "env: [{name: VLLM_DP_SIZE, value: '2'}]", "", "env: with `VLLM_DP_SIZE` at 2"),
        ("vllm", &template.replace("NAME", "VLLM_DP_SIZE"), "", "podTemplate: with `VLLM_DP_SIZE`"),
        ("vllm", &template.replace("NAME", "CUDA_VISIBLE_DEVICES"), "", "the layout chooses"),
        ("sglang", "args: [--dp, 2]", "", "with `--dp` at 2"),
        ("trtllm", "args: [--cp_size, 2]", "", "with `--cp_size` at 2"),
    ] {
        assert_refused(engine, server, rest, expected);
    }
}

#[test]
fn no_setting_overrides_another_axis() {
    let axes = |a: &str, b: &str| format!("matrix: [{{{a}, values: [1]}}, {{{b}, values: [2]}}]");
    for (engine, a, b) in [
        ("vllm", "flag: --max-num-seqs", "flag: --max_num_seqs"),
        ("vllm", "flag: --max-num-seq", "flag: --max-num-seqs"),
        ("vllm", "flag: --max-num-batched-tokens", "flag: --max-num-batched"),
        ("vllm", "flag: -q", "flag: --quantization"),
        ("vllm", "flag: --enforce-eager", "flag: --no-enforce-eager"),
        ("vllm", "flag: -cc", "flag: --compilation-config.mode"),
        ("vllm", "flag: -cc.backend", "flag: --compilation-config.mode"),
        ("sglang", "flag: --ep", "flag: --expert-parallel-size"),
        ("trtllm", "flag: --ep_size", "flag: --moe_expert_parallel_size"),
        ("llama-cpp", "flag: -np", "flag: --parallel"),
        ("llama-cpp", "env: LLAMA_ARG_CTX_SIZE", "flag: -c"),
        ("simulated", "flag: --max-batch", "flag: --max_batch"),
    ] {
        assert_refused(engine, "", &axes(a, b), "spec.matrix[0]: ");
        assert_refused(engine, "", &axes(a, b), "in spec.matrix[1], so");
    }
    for (engine, server, rest, lost, won) in [
        (
            "vllm",
            "",
            "variants: [{name: FP8, args: [-q, fp8]}], matrix: [{flag: --quantization, values: [awq]}]",
            "spec.variants[0].args",
            "spec.matrix[0]",
        ),
        (
            "vllm",
            "",
            "variants: [{name: eager, args: [--enforce-eager]}], matrix: [{flag: --enforce-eager, values: [false]}]",
            "spec.matrix[0]",
            "spec.variants[0].args",
        ),
        (
            "vllm",
            "",
            "layouts: [{name: dp2, gpusPerReplica: 2, args: [-dp, 2]}], variants: [{name: v, args: [-dp, 1]}]",
            "spec.layouts[0].args",
            "spec.variants[0].args",
        ),
        (
            "vllm",
            "",
            "variants: [{name: v, env: [{name: A, value: b}]}], matrix: [{env: A, values: [c]}]",
            "spec.variants[0].env",
            "spec.matrix[0]",
        ),
        (
            "vllm",
            "args: [-cc.mode, 3]",
            "matrix: [{flag: -cc, values: ['{}']}]",
            "spec.matrix[0]",
            "spec.server.args",
        ),
        (
            "trtllm",
            "args: [--set, max_batch_size=8]",
            "matrix: [{flag: --max_batch_size, values: [16]}]",
            "spec.matrix[0]",
            "spec.server.args",
        ),
        (
            "llama-cpp",
            "",
            "resource: cpu, matrix: [{env: LLAMA_ARG_THREADS, values: [1]}]",
            "spec.matrix[0]",
            "the server's command",
        ),
        (
            "custom",
            "command: [x, --fast]",
            "matrix: [{flag: --fast, values: [true, false]}]",
            "spec.matrix[0]",
            "the server's command",
        ),
    ] {
        assert_refused(engine, server, rest, &format!("{lost}: "));
        assert_refused(engine, server, rest, &format!(" in {won}, so"));
    }
}

#[test]
fn what_agrees_with_the_name_is_accepted() {
    for (engine, server, rest) in [
        (
            "vllm",
            "",
            "layouts: [{name: dp2, gpusPerReplica: 2, args: [--data-parallel-size, 2, --data-parallel-address, 127.0.0.1, --data-parallel-rpc-port, 20015]}]",
        ),
        ("vllm", "args: [-dp, $(SWEEP_GPUS)]", "layouts: [{gpusPerReplica: 2}]"),
        ("vllm", "args: [-tp, $(SWEEP_TP), --port=$(SWEEP_PORT), -pp, 1, --model-impl, vllm]", ""),
        ("vllm", "args: [--max_num_seqs, 1]", "matrix: [{flag: --max-num-seqs, values: [2]}]"),
        (
            "vllm",
            "",
            "variants: [{name: v, args: [--tokenizer, t]}], matrix: [{flag: --tokenizer-mode, values: [a]}]",
        ),
        ("vllm", "", "matrix: [{flag: -cc.mode, values: [1]}, {flag: -cc.backend, values: [a]}]"),
        ("vllm", "", "layouts: [{tp: 2, nodes: 2}]"),
        ("vllm", "command: [serve], args: [--model, other, --host, 0.0.0.0, -tp, 1]", ""),
        (
            "sglang",
            "args: [--dp-size, 2, --enable-dp-attention, --device, cuda]",
            "layouts: [{tp: 2}]",
        ),
        ("sglang-diffusion", "args: [--ulysses-degree, 2]", "layouts: [{gpusPerReplica: 2}]"),
        ("trtllm", "args: [--set, a.b=1]", "matrix: [{flag: --set, values: [a.c=2]}]"),
        ("llama-cpp", "args: [-t, 4, -ngl, 20, --no-host, -ts, '3,2']", ""),
        ("llama-cpp", "args: [-sm, layer]", "layouts: [{tp: 1}]"),
        (
            "simulated",
            "",
            "variants: [{name: v, args: [--fault, a]}], matrix: [{flag: --fault, values: [b]}]",
        ),
        (
            "custom",
            "command: [x]",
            "variants: [{name: v, args: [-e, A=1]}], matrix: [{flag: -e, values: [B=2]}]",
        ),
    ] {
        assert_eq!(plan(engine, server, rest).err(), None, "{engine} {server} {rest}");
    }
}

/// What follows the preset's last word.
fn arguments(plan: &Plan) -> Vec<String> {
    let commands = plan.candidates().map(|candidate| candidate.all_commands().join(" "));
    commands.map(|line| line.split_once("$(SWEEP_PORT)").unwrap().1.trim().into()).collect()
}

#[test]
fn false_turns_a_flag_off() {
    for (engine, args, flag, values, expected) in [
        ("vllm", "", "--enable-prefix-caching", "false", vec!["--no-enable-prefix-caching"]),
        ("vllm", "", "--new", "true, false", vec!["--new", "--no-new"]),
        ("vllm", "--enforce_eager, --a", "--enforce-eager", "false", vec!["--a"]),
        ("vllm", "", "-ep", "true, false", vec!["-ep", "--no-enable-expert-parallel"]),
        ("vllm", "", "--no-async-scheduling", "false", vec!["--async-scheduling"]),
        ("vllm", "", "--disable-log-stats", "true, false", vec!["--disable-log-stats", ""]),
        ("vllm", "-q, awq, --a", "--quantization", "false", vec!["--a"]),
        ("vllm", "", "-cc.a", "true, false", vec!["-cc.a true", "-cc.a false"]),
        ("sglang", "--disable-radix", "--disable-radix-cache", "false", vec![""]),
        ("sglang-diffusion", "", "--dit-cpu-offload", "false", vec!["--dit-cpu-offload false"]),
        ("trtllm", "--enable_chunked_prefill", "--enable_chunked_prefill", "false", vec![""]),
        ("llama-cpp", "", "-cb", "true, false", vec!["-cb", "--no-cont-batching"]),
        ("llama-cpp", "", "-fa", "true, false", vec!["-fa on", "--flash-attn off"]),
        ("llama-cpp", "--no-mmap", "--no-mmap", "false", vec![""]),
    ] {
        let rest = format!("layouts: [{{tp: 2}}], matrix: [{{flag: {flag}, values: [{values}]}}]");
        let plan = plan(engine, &format!("args: [{args}]"), &rest).unwrap();
        assert_eq!(arguments(&plan), expected, "{engine} {flag}");
    }
    let server = "command: [x, $(SWEEP_PORT)], args: [--a, file]";
    let plan =
        plan("custom", server, "layouts: [{tp: 2}], matrix: [{flag: --a, values: [true, false]}]");
    assert_eq!(arguments(&plan.unwrap()), ["--a file --a", "file"]);
}

#[test]
fn a_trial_gets_a_new_name_only_where_false_had_left_its_flag_on() {
    for (args, flag, stored, is_kept) in [
        ("", "--enforce-eager", "s-tp2x1-03d2431c32", true),
        ("--no-enable-prefix-caching", "--enable-prefix-caching", "s-tp2x1-5df8c62646", true),
        ("--config, a.yaml", "--enforce-eager", "s-tp2x1-97b29e8eae", true),
        ("", "--enable-prefix-caching", "s-tp2x1-d91eebefd6", false),
        ("--enforce-eager", "--enforce-eager", "s-tp2x1-96a1dc4c59", false),
    ] {
        let rest =
            format!("layouts: [{{tp: 2}}], matrix: [{{flag: {flag}, values: [true, false]}}]");
        let plan = plan("vllm", &format!("args: [{args}]"), &rest).unwrap();
        assert_eq!(plan.trial(1, 0).name == stored, is_kept, "{args} {flag}");
    }
}

#[test]
fn a_configuration_file_cannot_set_the_sizes_that_the_preset_leaves_out() {
    let layouts = "layouts: [{tp: 2}, {pp: 2}, {gpusPerReplica: 2}]";
    assert_eq!(
        arguments(&plan("vllm", "args: [--config, a.yaml]", layouts).unwrap()),
        [
            "--pipeline-parallel-size 1 --data-parallel-size 1 --config a.yaml",
            "--data-parallel-size 1 --config a.yaml",
            "--pipeline-parallel-size 1 --config a.yaml",
        ]
    );
    assert_refused("vllm", "args: [--config, a.yaml, -pp, 2]", "", "`-pp` would override");
}
