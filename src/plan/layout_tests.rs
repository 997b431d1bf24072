//! Data-parallel, expert-parallel, disaggregated and routed layouts, from the spec to the commands.

use std::collections::HashSet;

use super::{Network, Plan, tests::planned};
use crate::{
    api::topology::ServerId,
    plan::{Candidate, RouterSetup, ServerSetup},
    protocol::{AgentConfig, GpuSelection, variables},
};

const SHARED: Network = Network::Shared { after: 0 };
const SIDES: &str = "{prefill: {tp: 2, replicas: 2}, decode: {tp: 4}}";

fn plan(engine: &str, layouts: &str, rest: &str) -> Result<Plan, String> {
    planned(&format!(
        "gpus: 8, layouts: [{layouts}], server: {{engine: {engine}, model: m, port: 9000}}, {rest}"
    ))
}

fn line(config: &AgentConfig) -> String {
    variables::expand(&config.command.join(" "), |name| config.variables.get(name).cloned())
}

fn server(candidate: &Candidate, server: ServerId) -> AgentConfig {
    let gpus = GpuSelection::Visible(1);
    candidate
        .agent_config(ServerSetup { server, host: "h", network: SHARED, gpus, log_file: None }, &[])
}

fn router(candidate: &Candidate) -> AgentConfig {
    let urls = &["http://a", "http://b", "http://c"].map(String::from);
    let setup =
        RouterSetup { host: "h", network: SHARED, servers_network: SHARED, urls, log_file: None };
    candidate.router_config(candidate.router.as_ref().unwrap(), setup, &[])
}

#[track_caller]
fn assert_has(line: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(line.contains(part), "`{part}` is not in: {line}"));
}

#[test]
fn names_and_default_replicas_follow_from_the_numbers() {
    let layouts = "{dp: 8, ep: true}, {tp: 2, dp: 2}, {tp: 4, ep: true}, {prefill: {}, decode: {tp: 2}},
        {prefill: {tp: 2, replicas: 1}, decode: {dp: 2}}, {prefill: {tp: 2}, decode: {tp: 2, replicas: 1}},
        {prefill: {tp: 2}, decode: {tp: 6}}";
    let plan = plan("simulated", layouts, "").unwrap();
    let names = Vec::from_iter(plan.candidates().map(|candidate| candidate.name.as_str()));
    let expected = "tp1dp8ep8x1 tp2dp2x2 tp4ep4x2 p-tp1x4-d-tp2x2 p-tp2x1-d-tp1dp2x3 p-tp2x3-d-tp2x1 p-tp2x1-d-tp6x1";
    assert_eq!(names.join(" "), expected);
    assert!(plan.candidates().all(|candidate| candidate.layout.gpus() == 8));
    assert!(plan.candidates().all(|own| own.router.is_some() == own.layout.is_disaggregated()));
}

#[test]
fn one_layout_takes_the_same_gpus_on_every_engine() {
    for (engine, layout, flags) in [
        (
            "vllm",
            "{tp: 2, dp: 4, ep: true}",
            "--tensor-parallel-size 2 --data-parallel-size 4 --data-parallel-rpc-port 9006 --enable-expert-parallel",
        ),
        (
            "sglang",
            "{tp: 2, dp: 4, ep: true}",
            "--tp-size 8 --attn-dp-size 4 --enable-metrics --ep-size 8 --dist-init-addr 127.0.0.1:9005",
        ),
        ("trtllm", "{dp: 8, ep: true}", "--tp_size 8 --enable_attention_dp --ep_size 8"),
        ("trtllm", "{tp: 8, ep: true}", "--tp_size 8 --ep_size 8"),
    ] {
        let plan = plan(engine, layout, "").unwrap();
        let candidate = &plan.trial(0, 0).candidate;
        let config = server(candidate, candidate.topology.server(0));
        assert_has(&line(&config), &[flags]);
        assert_eq!(
            ["SWEEP_GPUS", "SWEEP_EP", "SWEEP_ROLE"].map(|name| &config.variables[name]),
            ["8", "8", "both"]
        );
    }
}

#[test]
fn ranks_on_another_node_join_at_their_leaders_ports() {
    for (engine, flags) in [
        (
            "vllm",
            [
                "--data-parallel-rpc-port 9066 --nnodes 2 --node-rank 1",
                "--master-port 9065 --headless",
            ],
        ),
        (
            "sglang",
            ["--tp-size 4 --attn-dp-size 4", "--node-rank 1 --dist-init-addr 127.0.0.1:9065"],
        ),
    ] {
        let plan = plan(engine, "{dp: 4, nodes: 2}", "").unwrap();
        let candidate = &plan.trial(0, 0).candidate;
        let line = line(&server(candidate, candidate.topology.server(3)));
        assert_has(&line, &flags);
        assert!(
            line.ends_with("--port 9090") && line.matches("--dist-init-addr").count() <= 1,
            "{line}"
        );
    }
}

#[test]
fn no_two_servers_or_trials_on_one_host_share_a_port() {
    let plan = planned(
        "gpus: 32, parallelism: 2, server: {engine: simulated}, router: {},
         layouts: [{}, {dp: 2}, {dp: 16}, {prefill: {}, decode: {dp: 12}}]",
    );
    let plan = plan.unwrap();
    let ports = |candidate: &Candidate, after| {
        let network = Network::Shared { after: after * candidate.common.spec.gpus };
        let own = candidate.topology.servers().flat_map(|server| {
            let (port, group) = (candidate.port(server, network), candidate.topology.group(server));
            // SGLang's ranks reach 18 above the HTTP port, and NIXL takes a port for each rank.
            let last = match group.dp > 1 || !group.role.is_both() {
                true => candidate.kv_port(server, network) + group.dp as u16 - 1,
                false => port + 9,
            };
            port..=last
        });
        Vec::from_iter(own.chain([0, 1].map(|side| candidate.router_port(network) + side)))
    };
    for (first, second) in plan.candidates().flat_map(|a| plan.candidates().map(move |b| (a, b))) {
        let all = [ports(first, 0), ports(second, 1)].concat();
        assert_eq!(
            HashSet::<&u16>::from_iter(&all).len(),
            all.len(),
            "{} {}",
            first.name,
            second.name
        );
    }
}

#[test]
fn each_side_has_its_own_role_shape_arguments_and_variables() {
    let layout = "{args: [--both], prefill: {tp: 2, replicas: 2, args: [--p], env: [{name: A, value: p}]}, decode: {tp: 4, args: [--d]}}";
    let plan = planned(&format!(
        "gpus: 8, layouts: [{layout}], server: {{engine: vllm, model: m, port: 9000, env: [{{name: A, value: all}}]}}"
    ));
    let candidate = plan.unwrap().trial(0, 0).candidate.clone();
    let described = |id: ServerId| {
        let (config, environment) = (server(&candidate, id), candidate.environment(id));
        let value = |name: &str| {
            let value =
                environment.iter().find(|own| own.name == name).unwrap().value.as_ref().unwrap();
            variables::expand(value, |name| config.variables.get(name).cloned())
        };
        let ours = ["SWEEP_ROLE", "SWEEP_TP", "SWEEP_REPLICA", "SWEEP_REPLICAS"]
            .map(|name| config.variables[name].clone());
        let role =
            ["kv_producer", "kv_consumer"].into_iter().find(|role| line(&config).contains(role));
        let last = config.command[config.command.len() - 2..].join(" ");
        format!(
            "{} {} {last} {} {}",
            ours.join(" "),
            role.unwrap(),
            value("A"),
            value("VLLM_NIXL_SIDE_CHANNEL_PORT")
        )
    };
    let expected = [
        "prefill 2 0 2 kv_producer --both --p p 9020",
        "prefill 2 1 2 kv_producer --both --p p 9050",
        "decode 4 0 1 kv_consumer --both --d all 9080",
    ];
    assert_eq!(Vec::from_iter(candidate.topology.servers().map(described)), expected);
}

#[test]
fn a_router_is_told_every_replica_and_hides_no_failure() {
    for (engine, layout, rest, workers) in [
        ("vllm", SIDES, "", "--prefill http://a --prefill http://b --decode http://c "),
        (
            "sglang",
            SIDES,
            "",
            "--pd-disaggregation --prefill http://a 9020 --prefill http://b 9050 --decode http://c ",
        ),
        (
            "llama-cpp",
            "{replicas: 3}",
            "router: {kind: sglang}",
            "--worker-urls http://a http://b http://c ",
        ),
    ] {
        let plan = plan(engine, layout, rest).unwrap();
        let line = line(&router(&plan.trial(0, 0).candidate));
        assert_has(
            &line,
            &[workers, "--disable-retries --disable-circuit-breaker", "--policy round_robin"],
        );
    }
    let own = "router: {policy: mine, command: [r, $(SWEEP_ROLE), $(SWEEP_POLICY), $(SWEEP_PORT), $(SWEEP_WORKERS), $(SWEEP_PREFILL), $(SWEEP_DECODE)]}";
    let plan = plan("vllm", SIDES, own).unwrap();
    assert_eq!(
        line(&router(&plan.trial(0, 0).candidate)),
        "r router mine 9090 http://a,http://b,http://c http://a,http://b http://c"
    );
}

#[test]
fn what_cannot_run_as_written_is_refused_by_its_field() {
    for (engine, layout, rest, expected) in [
        (
            "vllm",
            "{prefill: {tp: 2}}",
            "",
            "layouts[0].decode: needed, since the layout has `prefill`",
        ),
        ("vllm", "{decode: {tp: 2}}", "", "layouts[0].prefill: needed"),
        (
            "vllm",
            "{tp: 2, prefill: {}, decode: {}}",
            "",
            "layouts[0].tp: a disaggregated layout sets this in",
        ),
        (
            "vllm",
            "{prefill: {tp: 4, replicas: 2}, decode: {}}",
            "",
            "2 × 4 prefill + 1 × 1 decode need 9 GPUs",
        ),
        ("vllm", "{tp: 4, dp: 4}", "", "layouts[0]: 1 replica(s) of 16 need 16 GPUs"),
        ("vllm", "{dp: 4, gpusPerReplica: 2}", "", "less than tp × pp × dp"),
        ("vllm", "{prefill: {}, decode: {pp: 2}}", "", "layouts[0].decode: engine vllm cannot run"),
        ("vllm", "{dp: 4, args: [-dp, 2]}", "", "layouts[0].args: `-dp` would override the preset"),
        (
            "vllm",
            "{dp: 4, ep: true, args: [--no-enable-expert-parallel]}",
            "",
            "would override the preset",
        ),
        (
            "vllm",
            "{prefill: {args: [-tp, 2]}, decode: {}}",
            "",
            "layouts[0].prefill.args: `-tp` would override",
        ),
        (
            "vllm",
            "{prefill: {env: [{name: A, value: x}]}, decode: {}}",
            "matrix: [{env: A, values: [z]}]",
            "layouts[0].prefill.env: `A` would be overridden",
        ),
        ("sglang", "{dp: 4, args: [--dp-size, 2]}", "", "a replica takes 8 GPUs"),
        ("sglang", "{dp: 2, args: [--dp-size, 2]}", "", "a replica takes 4 GPUs"),
        ("sglang", SIDES, "router: {kind: vllm}", "the vllm router cannot pair its two sides"),
        (
            "vllm",
            "{tp: 8}, {tp: 8, ep: true}",
            "variants: [{name: v, args: [-ep]}]",
            "would give layout tp8x1 expert",
        ),
        ("trtllm", "{tp: 2, dp: 4}", "", "so `tp` must be 1"),
        ("trtllm", "{dp: 8, nodes: 2}", "", "only under MPI"),
        ("trtllm", SIDES, "", "does not separate prefill from decode"),
        ("llama-cpp", "{dp: 2}", "", "neither `dp` nor `ep`"),
        (
            "llama-cpp",
            "{}",
            "router: {}",
            "router.kind: needed, since engine `llama-cpp` has no router",
        ),
        (
            "vllm",
            "{}",
            "router: {policy: round-robin}",
            "router.policy: the vllm router has no policy `round-robin`; did you mean `round_robin`?",
        ),
        ("vllm", "{}", "variants: [{name: v, router: {policy: x}}]", "variants[0].router.policy"),
        ("vllm", "{}", "router: {kind: custom}", "router.command: needed"),
        (
            "vllm",
            "{}",
            "router: {args: [--policy=random]}",
            "router.args: `--policy` would override",
        ),
        (
            "vllm",
            "{}",
            "router: {command: [r, $(SWEEP_TP)]}",
            "router.command[1]: unknown variable",
        ),
        (
            "vllm",
            "{}",
            "router: {kind: vllm, policy: random, command: [r]}",
            "router.policy: has no effect",
        ),
        (
            "vllm",
            "{dp: 8}",
            "variants: [{name: v, command: [vllm, serve, m]}]",
            "it sets `dp`, but server.command has no flag",
        ),
        ("simulated", SIDES, "workload: {api: video}", "has no decoding"),
    ] {
        let error = plan(engine, layout, rest).map(drop).unwrap_err();
        assert!(error.contains(expected), "{layout} {rest}: {error}");
    }
}

#[test]
fn a_trials_name_changes_with_what_is_run_and_with_nothing_else() {
    let name = |layout: &str, rest: &str| {
        let layout = format!("{{name: l, {layout}}}");
        plan("vllm", &layout, rest).unwrap().trial(0, 0).name.clone()
    };
    assert_eq!(name("tp: 8", ""), name("tp: 8, dp: 1, ep: false", ""));
    assert_eq!(
        name("tp: 8", "router: {}"),
        name("tp: 8", "router: {kind: vllm, health: {timeout: 1h}}")
    );
    let names = [
        name("tp: 4", ""),
        name("tp: 4, ep: true", ""),
        name("tp: 4, gpusPerReplica: 8", ""),
        name("tp: 4, dp: 2", ""),
        name("tp: 4", "router: {}"),
        name("tp: 4", "router: {policy: random}"),
        name("tp: 4", "router: {args: [--x]}"),
        name("prefill: {}, decode: {}", ""),
        name("prefill: {replicas: 2}, decode: {}", ""),
        name("prefill: {args: [--x]}, decode: {}", ""),
        name("prefill: {}, decode: {args: [--x]}", ""),
        name("prefill: {}, decode: {env: [{name: A, value: b}]}", ""),
    ];
    assert_eq!(HashSet::<&String>::from_iter(&names).len(), names.len());
}

#[test]
fn every_rank_is_warmed_up_and_the_load_goes_to_the_router_alone() {
    for (layout, warmed) in [
        ("{dp: 4}", vec![(0, 4), (1, 4), (2, 1)]),
        ("{prefill: {dp: 4}, decode: {tp: 2}}", vec![(3, 6)]),
    ] {
        let plan = plan("simulated", layout, "router: {}").unwrap();
        let candidate = &plan.trial(0, 0).candidate;
        let lanes = candidate.warmup_jobs().into_iter().flat_map(|job| job.lanes);
        let mut sent =
            Vec::from_iter(lanes.map(|lane| (lane.replicas[0], lane.requests().unwrap())));
        sent.sort();
        assert_eq!(sent, warmed);
        let router = candidate.topology.router().unwrap();
        assert_eq!([0, 1].map(|client| candidate.replicas_of(client)), [[router], [router]]);
    }
}

#[test]
fn a_users_own_program_runs_once_against_a_router() {
    let clients = |router: &str| {
        let rest = format!("workload: {{api: command, command: [b], concurrency: [8]}}, {router}");
        plan("simulated", "{}", &rest).unwrap().trial(0, 0).candidate.clients()
    };
    assert_eq!(["", "router: {}"].map(clients), [8, 1]);
}

#[test]
fn variants_that_differ_only_in_their_router_compete() {
    let compete = |variants: &str| {
        plan("vllm", "{}", &format!("variants: [{variants}]"))
            .unwrap()
            .spec
            .objective()
            .across_variants
    };
    assert_eq!(compete("{name: a}, {name: b, router: {policy: random}}"), Some(true));
    assert_eq!(compete("{name: a, model: other}, {name: b, router: {policy: random}}"), None);
}
