use super::{file::SweepFile, *};
use crate::{
    api::spec::{Api, Span},
    protocol::{Length, Pace},
};

/// Plans a spec as `gpusweep plan` does.
pub fn planned(spec: &str) -> Result<Plan, String> {
    let text = format!(
        "{{apiVersion: gpusweep.dev/v1alpha1, kind: InferenceSweep, metadata: {{name: s}}, spec: {{{spec}}}}}"
    );
    SweepFile::parse("f", text.as_bytes()).map(|file| file.plan).map_err(|error| error.to_string())
}

fn simulated(rest: &str) -> Plan {
    planned(&format!("gpus: 8, server: {{engine: simulated}}, {rest}")).unwrap()
}

fn names(plan: &Plan) -> Vec<&str> {
    plan.candidates().map(|candidate| candidate.name.as_str()).collect()
}

#[test]
fn default_layouts_are_the_powers_of_two_that_divide_the_gpus() {
    assert_eq!(names(&simulated("")), ["tp8x1", "tp4x2", "tp2x4", "tp1x8"]);
    assert_eq!(
        names(&planned("gpus: 6, server: {engine: simulated}").unwrap()),
        ["tp2x3", "tp1x6"]
    );
}

#[test]
fn layouts_are_named_by_their_numbers() {
    let plan = simulated(
        "layouts: [{tp: 2, pp: 2}, {tp: 2, gpusPerReplica: 4}, {tp: 3}, {name: mine, replicas: 1}]",
    );
    assert_eq!(names(&plan), ["tp2pp2x2", "tp2g4x2", "tp3x2", "mine"]);
    assert!(plan.notes[0].contains("tp3x2 uses 6 of the 8"));
}

#[test]
fn trials_go_by_layout_then_variant_then_matrix_less_exclusions() {
    let plan = simulated(
        "layouts: [{tp: 8}, {tp: 4}], matrix: [{flag: --a, values: [1, 2]}],
         variants: [{name: A}, {name: B, matrix: [{flag: --a, values: [3]}, {env: E, values: [x, z]}]}],
         exclude: [{variant: A, layout: tp4x2}, {layout: tp8x1, matrix: {E: z}}]",
    );
    assert_eq!(
        names(&plan),
        ["A/tp8x1/a=1", "A/tp8x1/a=2", "B/tp8x1/a=3/E=x", "B/tp4x2/a=3/E=x", "B/tp4x2/a=3/E=z"]
    );
}

#[test]
fn arguments_come_from_server_layout_variant_and_matrix_in_that_order() {
    let plan = planned(
        "gpus: 1, server: {command: [run], args: [s]}, layouts: [{args: [l]}], variants: [{name: v, args: [0.5]}],
         matrix: [{flag: --bare, values: [true, false]}, {flag: --size, values: [7]}]",
    );
    let commands: Vec<String> =
        plan.unwrap().candidates().map(|candidate| candidate.all_commands().join(" ")).collect();
    assert_eq!(commands, ["run s l 0.5 --bare --size 7", "run s l 0.5 --size 7"]);
}

#[test]
fn each_preset_passes_the_model_the_parallelism_and_the_address() {
    for (engine, layout, start) in [
        (
            "vllm",
            "{tp: 2, pp: 2}",
            "vllm serve $(SWEEP_MODEL) --tensor-parallel-size $(SWEEP_TP) --pipeline-parallel-size $(SWEEP_PP)",
        ),
        (
            "sglang",
            "{tp: 4}",
            "sglang serve --model-path $(SWEEP_MODEL) --tp-size $(SWEEP_TP) --enable-metrics",
        ),
        (
            "sglang-diffusion",
            "{tp: 2, gpusPerReplica: 4}",
            "sglang serve --model-path $(SWEEP_MODEL) --num-gpus $(SWEEP_GPUS) --tp-size $(SWEEP_TP) --strict-ports --master-port 9002 --scheduler-port 9003",
        ),
        (
            "trtllm",
            "{tp: 2, pp: 2}",
            "trtllm-serve $(SWEEP_MODEL) --tp_size $(SWEEP_TP) --pp_size $(SWEEP_PP)",
        ),
        (
            "llama-cpp",
            "{pp: 4}",
            "llama-server -hf $(SWEEP_MODEL) --n-gpu-layers 999 --split-mode layer --metrics",
        ),
    ] {
        let plan = planned(&format!(
            "gpus: 4, layouts: [{layout}], server: {{engine: {engine}, model: org/m, port: 9000}}"
        ))
        .unwrap();
        assert_eq!(
            plan.trial(0, 0).candidate.all_commands().join(" "),
            format!("{start} --host $(SWEEP_HOST) --port $(SWEEP_PORT)")
        );
    }
}

#[test]
fn each_server_of_a_replica_across_nodes_is_told_its_rank_and_its_leader() {
    for (engine, flags) in [
        ("vllm", "--nnodes 2 --node-rank 1 --master-addr 127.0.0.1 --master-port 30035 --headless"),
        ("sglang", "--nnodes 2 --node-rank 1 --dist-init-addr 127.0.0.1:30035"),
        ("sglang-diffusion", "--num-gpus 4 --tp-size 4"),
    ] {
        let plan = planned(&format!(
            "gpus: 8, layouts: [{{tp: 4, nodes: 2}}], server: {{engine: {engine}, model: m}}"
        ));
        let (network, gpus) =
            (Network::Shared { after: 0 }, crate::protocol::GpuSelection::Visible(2));
        let candidate = plan.unwrap().trial(0, 0).candidate.clone();
        let setup = ServerSetup {
            server: candidate.topology.server(3),
            host: "h",
            network,
            gpus,
            log_file: None,
        };
        let config = candidate.agent_config(setup, &[]);
        let line = crate::protocol::variables::expand(&config.command.join(" "), |name| {
            config.variables.get(name).cloned()
        });
        assert!(line.contains(flags) && line.ends_with("--port 30040"), "{line}");
        assert_eq!((config.replica, &*config.variables["SWEEP_GPUS"]), (1, "2"));
    }
}

#[test]
fn an_overlay_replaces_a_whole_group_and_merges_bodies() {
    let plan = simulated(
        "workload: {concurrency: [8], requests: 99, body: {a: {b: 1}}, scenarios: [{name: x}, {name: z, duration: 1m, api: completions}]},
         variants: [{name: v, workload: {concurrencyPerReplica: [2], body: {a: {c: 2}, ignore_eos: null}}}]",
    );
    let [plain, timed] = &plan.trial(0, 0).candidate.variant.scenarios[..] else { panic!() };
    assert_eq!(
        (&plain.levels, plain.length),
        (&scenarios::Levels::PerReplica(vec![2]), Some(Length::Requests(99)))
    );
    assert_eq!(
        (timed.shape.api, timed.length),
        (Api::Completions, Some(Length::Duration(Span::seconds(60))))
    );
    assert_eq!(
        serde_json::json!(timed.shape.body),
        serde_json::json!({"a": {"b": 1, "c": 2}, "ignore_eos": null})
    );
}

#[test]
fn a_closed_loop_is_shared_out_whole_and_a_rate_has_one_router() {
    for (clients, concurrency) in [(4, 4), (1, 10), (3, 7), (9, 5), (6, 64), (4, 1)] {
        let plan = simulated(&format!(
            "layouts: [{{tp: 2}}], workload: {{clients: {clients}, concurrency: [{concurrency}]}}"
        ));
        let candidate = &plan.trial(0, 0).candidate;
        let mut slots_of = [0; 4];
        for (client, job) in (0..).zip(
            candidate
                .point_jobs(&crate::strategy::next_point(candidate, &Default::default()).unwrap()),
        ) {
            for lane in job.lanes {
                let (Pace::Closed { slots, .. }, [replica]) = (lane.pace, &lane.replicas[..])
                else {
                    panic!()
                };
                assert!(
                    candidate.replicas_of(client).contains(replica)
                        && lane.requests() == Some(5 * u64::from(slots))
                );
                slots_of[*replica as usize] += slots;
            }
        }
        assert!(
            slots_of.iter().sum::<u32>() == concurrency && slots_of[0] - slots_of[3] <= 1,
            "{slots_of:?}"
        );
    }
    let plan = simulated("layouts: [{tp: 2}], workload: {rate: [1]}");
    assert_eq!(
        (plan.trial(0, 0).candidate.clients(), plan.trial(0, 0).candidate.replicas_of(0)),
        (1, vec![0, 1, 2, 3])
    );
}

#[test]
fn video_defaults_to_one_job_per_replica_and_outwaits_a_silent_twelve_minutes() {
    let plan = planned("gpus: 8, layouts: [{tp: 2}], server: {engine: sglang-diffusion, model: m}")
        .unwrap();
    let candidate = &plan.trial(0, 0).candidate;
    let shape = &candidate.variant.scenarios[0].shape;
    assert_eq!(
        (
            shape.api,
            crate::strategy::next_point(candidate, &Default::default()).unwrap().load.concurrency
        ),
        (Api::Video, Some(4))
    );
    assert!(shape.timeout.min(shape.stall_timeout) > Span::seconds(12 * 60));
}

/// If this fails, an upgrade would run every stored trial again.
#[test]
fn trial_names_never_change() {
    let plan = planned(
        "gpus: 8, layouts: [{tp: 4}], repeats: 2, variants: [{name: FP8, env: [{name: A, value: b}]}], matrix: [{flag: --m, values: [1]}],
         server: {engine: vllm, image: i, model: m, resourcesPerGpu: {cpu: 8}},
         workload: {inputTokens: 9, concurrency: [2], duration: 90s, body: {k: 0.5}}",
    )
    .unwrap();
    assert_eq!(
        [&plan.trial(0, 0).name, &plan.trial(0, 1).name, &plan.trial(0, 0).candidate.retry_key],
        ["s-tp4x2-fp8-9e32b46c60", "s-tp4x2-fp8-r1-70e52e93e8", "2db6e05863"]
    );
}

#[test]
fn only_what_bears_on_the_measurement_changes_a_name() {
    let name = |spec: &str| {
        planned(&format!("gpus: 8, layouts: [{{tp: 8}}], {spec}")).unwrap().trial(0, 0).name.clone()
    };
    let base = name("server: {command: [x]}");
    for same in [
        "server: {command: [x], engine: custom, port: 1, health: {timeout: 1h}, stop: {interruptGrace: 1s}}",
        "server: {command: [x]}, resource: nvidia.com/gpu, repeats: 3, suspend: true, workload: {timeout: 1s}",
        "server: {command: [x]}, parallelism: 2, budget: {gpuHours: 1}, objective: {tieMargin: 0.1, rankBy: energy, earlyStop: {dropLosers: true}}",
    ] {
        assert_eq!(name(same), base, "{same}");
    }
    for other in [
        "args: [1]",
        "image: i",
        "model: m",
        "env: [{name: A}]",
        "resourcesPerGpu: {cpu: 1}",
        "podTemplate: {spec: {hostIPC: true}}",
    ] {
        assert_ne!(name(&format!("server: {{command: [x], {other}}}")), base, "{other}");
    }
    assert_ne!(name("server: {command: [x]}, workload: {outputTokens: 1}"), base);
}

#[test]
fn any_text_makes_a_name_that_kubernetes_accepts() {
    let plan =
        simulated(&format!("variants: [{{name: '日本/{}'}}, {{name: '../$(x)'}}]", "Z".repeat(55)));
    let valid = regex::Regex::new("^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])$").unwrap();
    plan.trials_of_repeat(0)
        .for_each(|trial| assert!(valid.is_match(&trial.name), "{}", trial.name));
}

#[test]
fn each_mistake_names_its_field() {
    let many = format!("{:?}", Vec::from_iter(0..100));
    for (spec, expected) in [
        ("layouts: [{tp: 4, replicas: 3}]", "spec.layouts[0]: 3 replica(s) of 4 need 12 GPUs"),
        ("layouts: [{tp: 16}]", "spec.layouts: a layout's tp is more than spec.gpus"),
        ("layouts: [{tp: 4, gpusPerReplica: 2}]", "spec.layouts[0].gpusPerReplica: 2 is less than"),
        ("layouts: [{tp: 4}, {tp: 4, args: [x]}]", "spec.layouts[1]: `tp4x2` is listed twice"),
        (
            "layouts: [{tp: 4, nodes: 3}]",
            "spec.layouts[0].nodes: a replica's 4 GPU(s) cannot be shared",
        ),
        ("layouts: [{tp: 8}], placement: {gpusPerNode: 4}", "a server of 8 GPUs does not fit"),
        (
            "layouts: [{tp: 8, nodes: 2}], variants: [{name: v, engine: trtllm, model: m}]",
            "it spans nodes only under MPI",
        ),
        ("objective: {search: {}}", "spec.objective: search needs an slo"),
        (
            "objective: {slo: {ttft: 1s}, search: {minRate: 2.5, maxRate: 1}}",
            "minRate is more than maxRate",
        ),
        (
            "objective: {slo: {ttft: 1s}, search: {}}, workload: {rate: [1]}",
            "spec.objective.search: takes the place",
        ),
        ("objective: {rankBy: cost}", "rankBy: cost needs pricePerGpuHour"),
        ("layouts: [{tp: 0}]", "spec.layouts[0].tp: found 0; expected at least 1"),
        (
            "layouts: [{args: ['$(SWEEP_GPU)']}]",
            "spec.layouts[0].args[0]: unknown variable $(SWEEP_GPU); did you mean `SWEEP_GPUS`?",
        ),
        (
            "layouts: [{args: [[1]]}]",
            "spec.layouts[0].args[0]: expected text, a number or a boolean",
        ),
        ("layouts: [{args: [1.10]}]", "spec.layouts[0].args[0]: kubectl would read `1.10` as 1.1"),
        (
            "variants: [{name: v, engine: vlm}]",
            "spec.variants[0].engine: unknown value `vlm`; did you mean `vllm`?",
        ),
        ("variants: [{name: v, engine: vllm}]", "spec.variants[0].model: needed"),
        ("variants: [{name: v, engine: custom}]", "spec.variants[0].command: needed"),
        (
            "variants: [{name: v, env: [{name: A, value: 1}]}]",
            "spec.variants[0].env[0].value: found 1; expected text",
        ),
        (
            "variants: [{name: v, env: [{name: CUDA_VISIBLE_DEVICES}]}]",
            "spec.variants[0].env[0].name: the layout chooses",
        ),
        ("variants: [{}]", "spec.variants[0].name: this field is required"),
        (
            "matrix: [{flag: --a, env: A, values: [1]}]",
            "spec.matrix[0]: set exactly one of flag and env",
        ),
        ("exclude: [{layout: tp4x1}]", "spec.exclude[0].layout: `tp4x1` matches nothing"),
        ("exclude: [{variant: default}]", "spec.exclude: every candidate is excluded"),
        ("workload: {timeout: 30}", "spec.workload.timeout: found 30; expected a duration"),
        ("workload: {concurrency: 8}", "spec.workload.concurrency: found 8; expected a list"),
        (
            "workload: {scenarios: [{name: s, requests: 1, duration: 1s}]}",
            "spec.workload.scenarios[0]: set only one of requests and duration",
        ),
        ("workload: {body: {n: 1}}", "spec.workload.body.n: kubectl would read `n` as false"),
        (
            "workload: {podTemplate: {spec: {containers: [{name: clinet}]}}}",
            "spec.workload.podTemplate.spec.containers[0].name: expected `client`",
        ),
        (
            "workload: {podTemplate: {spec: {tolerations: [{kye: a}]}}}",
            "spec.workload.podTemplate.spec.tolerations[0].kye: unknown field",
        ),
        (
            "workload: {inputTokens: {mean: 9}}",
            "spec.workload.inputTokens: this distribution takes a mean",
        ),
        ("workload: {rate: [1], trace: t}", "spec.workload: set only one of concurrency"),
        ("workload: {api: command}", "spec.workload.command: is needed"),
        (
            "workload: {api: command, command: ['$(SWEEP_URI)']}",
            "spec.workload.command[0]: unknown variable $(SWEEP_URI); did you mean `SWEEP_URL`?",
        ),
        (
            "workload: {headers: {'a b': c}}",
            "spec.workload.headers.a b: is not a valid HTTP header",
        ),
        (
            "workload: {api: video, files: [{field: f, path: p}]}",
            "spec.workload.files: needs `dialect: multipart`",
        ),
        (
            "workload: {api: video}, objective: {slo: {ttft: 1s}}",
            "spec.objective.slo: needs a latency",
        ),
        (
            "variants: [{name: v, args: [--tp_size, 2]}]",
            "spec.variants[0].args: `--tp_size` would override the preset",
        ),
        (
            "workload: {dataset: d, scenarios: [{name: a}, {name: b, seed: 1}]}",
            "spec.workload.scenarios: scenarios that share a file",
        ),
        ("resource: gpu", "spec.resource: expected `cpu`"),
        ("repeats: 2501", "spec: the sweep has 10004 trials"),
        (
            &format!(
                "matrix: [{{env: A, values: {many}}}, {{env: B, values: {many}}}, {{env: C, values: {many}}}]"
            ),
            "spec.matrix: the axes cross to 4000000",
        ),
    ] {
        let error =
            planned(&format!("gpus: 8, server: {{engine: simulated}}, {spec}")).unwrap_err();
        assert!(error.contains(expected), "{spec} gave: {error}");
    }
}

#[test]
fn a_preset_serves_embeddings_if_every_scenario_asks_for_them() {
    let command = |server: &str, workload: &str| {
        let spec = format!(
            "gpus: 1, server: {{model: m, {server}}}, workload: {{api: embeddings, {workload}}}"
        );
        let plan = planned(&spec).unwrap();
        let candidate = &plan.trial(0, 0).candidate;
        assert_eq!(plan.notes, [""; 0]);
        candidate.command(candidate.topology.server(0), Network::Own).join(" ")
    };
    for (server, workload, ending) in [
        ("engine: vllm", "", "$(SWEEP_PORT) --runner pooling"),
        ("engine: sglang", "", "$(SWEEP_PORT) --is-embedding"),
        ("engine: llama-cpp", "inputTokens: 510", "$(SWEEP_PORT) --embeddings"),
        (
            "engine: llama-cpp, args: [-ub, 4096]",
            "inputTokens: {min: 1, max: 1024}",
            "--embeddings --batch-size 1536 --ubatch-size 1536 -ub 4096",
        ),
        ("engine: vllm", "scenarios: [{name: a}, {name: b, api: chat}]", "$(SWEEP_PORT)"),
        ("engine: vllm, command: [serve]", "", "serve"),
    ] {
        let command = command(server, workload);
        assert!(command.ends_with(ending), "{command}");
    }
}
