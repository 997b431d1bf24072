use proptest::prelude::*;

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{command::resolved, *};
use crate::{plan::tests::planned, protocol::variables};

fn exported(spec: &str) -> Manifests {
    exported_whole(&format!("gpus: 8, layouts: [{{tp: 2}}], {spec}"))
}

fn exported_whole(spec: &str) -> Manifests {
    exported_at(spec, None)
}

fn exported_at(spec: &str, replicas: Option<u32>) -> Manifests {
    let plan = planned(spec).unwrap();
    let measured = &plan.trial(0, 0).candidate;
    Export {
        candidate: &measured.with_replicas(replicas.unwrap_or(measured.layout.replicas)),
        name: "llm",
        image: "i:1",
        router_image: "r:1",
        inherited: &BTreeMap::new(),
        local_paths: &[],
        drain: Duration::from_secs(40),
        is_ipv6: false,
    }
    .manifests()
}

fn names(objects: &[Value]) -> Vec<String> {
    let name = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]);
    objects.iter().map(|object| name(object).replace('"', "")).collect()
}

fn container(object: &Value) -> &Value {
    &object["spec"]["template"]["spec"]["containers"][0]
}

fn arguments(container: &Value) -> String {
    let words = container["args"].as_array().unwrap().iter();
    Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" ")
}

#[track_caller]
fn assert_has(text: &impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "{}", text.to_string());
}

#[test]
fn the_pod_is_the_measured_server_and_nothing_of_the_sweep() {
    let Manifests { objects, notes } = exported(
            "matrix: [{flag: --seqs, values: [64]}], output: {volume: {emptyDir: {}}},
             server: {engine: vllm, image: i, model: m, port: 8000, health: {path: /ready, timeout: 10m}, resourcesPerGpu: {cpu: 3},
               env: [{name: CACHE, value: /c/$(SWEEP_TP)}],
               podTemplate: {metadata: {labels: {team: a}}, spec: {restartPolicy: Never, nodeSelector: {pool: h100}}}}",
        );
    let amounts = json!({"cpu": "6", "nvidia.com/gpu": "2"});
    let command = "serve m --tensor-parallel-size 2 --host 0.0.0.0 --port 8000 --seqs 64";
    assert_eq!(
        objects[0]["spec"]["template"],
        json!({
            "metadata": {"labels": {"app.kubernetes.io/instance": "llm", "team": "a"}},
            "spec": {
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "nodeSelector": {"pool": "h100"},
                "terminationGracePeriodSeconds": 70,
                "volumes": [{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}],
                "containers": [{
                    "name": "server",
                    "image": "i:1",
                    "command": ["vllm"],
                    "args": command.split(' ').collect::<Vec<_>>(),
                    "env": [{"name": "PYTHONUNBUFFERED", "value": "1"}, {"name": "CACHE", "value": "/c/2"}],
                    "ports": [{"containerPort": 8000}],
                    "readinessProbe": {"httpGet": {"path": "/ready", "port": 8000}, "periodSeconds": 5, "timeoutSeconds": 5},
                    "startupProbe": {"httpGet": {"path": "/ready", "port": 8000}, "periodSeconds": 5, "timeoutSeconds": 5, "failureThreshold": 120},
                    "livenessProbe": {"httpGet": {"path": "/ready", "port": 8000}, "periodSeconds": 20, "timeoutSeconds": 15, "failureThreshold": 6},
                    "lifecycle": {"preStop": {"sleep": {"seconds": 40}}},
                    "resources": {"requests": amounts, "limits": amounts},
                    "volumeMounts": [{"name": "shared-memory", "mountPath": "/dev/shm"}],
                }],
            },
        })
    );
    assert_eq!((&objects[0]["spec"]["replicas"], notes), (&json!(4), vec![]));
    assert_eq!(objects[1]["spec"]["selector"], objects[0]["spec"]["selector"]["matchLabels"]);
}

#[test]
fn a_replica_across_nodes_is_a_leader_worker_set_behind_its_leaders() {
    let objects = exported_whole(
        "gpus: 32, layouts: [{tp: 8, pp: 2, nodes: 2}], server: {engine: vllm, model: m}",
    )
    .objects;
    assert_eq!(
        names(&objects),
        ["LeaderWorkerSet llm-set", "Service llm", "PodDisruptionBudget llm"]
    );
    let group = &objects[0]["spec"]["leaderWorkerTemplate"];
    assert_eq!((&objects[0]["spec"]["replicas"], &group["size"]), (&json!(2), &json!(2)));
    for (template, leads) in [("leaderTemplate", true), ("workerTemplate", false)] {
        let server = &group[template]["spec"]["containers"][0];
        let args = server["args"].to_string().replace("\",\"", " ");
        assert!(args.contains("--nnodes 2 --node-rank $(LWS_WORKER_INDEX) --master-addr $(LWS_LEADER_ADDRESS) --master-port 30015"), "{args}");
        assert_eq!(
            (args.contains("--headless"), server["readinessProbe"].is_object()),
            (!leads, leads)
        );
        assert_eq!(server["resources"]["limits"]["nvidia.com/gpu"], "8");
        let apart = &group[template]["spec"]["affinity"]["podAntiAffinity"];
        assert_eq!(
            apart["requiredDuringSchedulingIgnoredDuringExecution"][0]["matchLabelKeys"],
            json!(["leaderworkerset.sigs.k8s.io/group-index"])
        );
    }
    assert_eq!(objects[1]["spec"]["selector"]["leaderworkerset.sigs.k8s.io/worker-index"], "0");
}

#[test]
fn a_router_reaches_each_replica_of_each_side_by_a_service_of_its_own() {
    let Manifests { objects, notes } = exported_whole(
        "gpus: 8, server: {engine: vllm, model: m, port: 8000}, router: {policy: power_of_two},
         layouts: [{prefill: {tp: 2, replicas: 2, args: [--seed, $(SWEEP_REPLICA)]}, decode: {dp: 4, ep: true, env: [{name: TOKEN, value: '[secret]'}]}}]",
    );
    let replicas = ["llm-prefill-0", "llm-prefill-1", "llm-decode-0"];
    let expected =
        ["Service", "Deployment"].map(|kind| replicas.map(|name| format!("{kind} {name}")));
    assert_eq!(names(&objects)[..6], expected.concat());
    assert_eq!(names(&objects)[6..], ["Deployment llm", "Service llm", "PodDisruptionBudget llm"]);
    assert_eq!(objects[8]["spec"]["selector"]["matchExpressions"][0]["values"], json!(replicas));
    for (service, workload) in [(0, 3), (1, 4), (2, 5), (7, 6)] {
        let labels = &objects[workload]["spec"]["template"]["metadata"]["labels"];
        assert_eq!(&objects[service]["spec"]["selector"], labels);
    }

    let [prefill, decode, router] = [4, 5, 6].map(|index| container(&objects[index]));
    assert_has(&arguments(prefill), r#""kv_role":"kv_producer""#);
    assert_has(&arguments(prefill), "--seed 1");
    assert_has(
        &arguments(decode),
        "--data-parallel-size 4 --data-parallel-rpc-port 8006 --enable-expert-parallel",
    );
    assert_eq!(decode["env"][0]["valueFrom"]["fieldRef"]["fieldPath"], "status.podIP");
    assert_has(&decode["env"], r#""VLLM_NIXL_SIDE_CHANNEL_HOST","value":"$(SWEEP_ADDRESS)""#);
    assert_has(&decode["env"], r#""VLLM_NIXL_SIDE_CHANNEL_PORT","value":"8020""#);
    let gpus = [prefill, decode, router].map(|own| &own["resources"]["limits"]["nvidia.com/gpu"]);
    assert_eq!(json!(gpus), json!(["2", "4", null]));

    assert_has(
        &arguments(router),
        "--prefill http://$(LLM_PREFILL_1_SERVICE_HOST):8000 --decode http://$(LLM_DECODE_0_SERVICE_HOST):8000",
    );
    assert_has(&arguments(router), "--policy power_of_two --host 0.0.0.0 --port 8000");
    assert_eq!(objects[6]["spec"]["template"]["spec"]["enableServiceLinks"], true);
    assert_eq!(router["image"], "r:1");
    assert_has(&notes.concat(), "generic llm-decode --from-literal=TOKEN=…");
}

#[test]
fn sides_that_span_nodes_or_share_the_nodes_network_keep_their_ports() {
    let objects = exported_whole(
        "gpus: 24, layouts: [{prefill: {tp: 8, replicas: 1}, decode: {dp: 16, ep: true, nodes: 2}}],
         server: {engine: sglang, model: m, port: 8000, podTemplate: {spec: {hostNetwork: true}}}",
    )
    .objects;
    assert_eq!(names(&objects)[3], "LeaderWorkerSet llm-decode-0-set");
    assert_eq!(objects[0]["spec"]["ports"][1]["port"], 8020);
    assert_has(&arguments(container(&objects[2])), "--disaggregation-bootstrap-port 8020");
    assert_has(
        &arguments(container(&objects[4])),
        "--prefill http://$(LLM_PREFILL_0_SERVICE_HOST):8000 8020 --decode http://$(LLM_DECODE_0_SERVICE_HOST):8030",
    );
    for template in ["leaderTemplate", "workerTemplate"] {
        let pod = &objects[3]["spec"]["leaderWorkerTemplate"][template]["spec"];
        assert_has(
            &arguments(&pod["containers"][0]),
            "--dist-init-addr $(LWS_LEADER_ADDRESS):8035",
        );
        assert_has(&pod["affinity"], "llm-decode-0-set");
    }
}

#[test]
fn a_router_of_the_users_gets_its_variables_and_long_names_stay_valid() {
    let objects = exported_whole(
        "gpus: 2, layouts: [{tp: 1}], server: {engine: simulated}, router: {command: [proxy]}",
    )
    .objects;
    let urls = [0, 1].map(|index| format!("http://$(LLM_REPLICA_{index}_SERVICE_HOST):30010"));
    assert_has(
        &container(&objects[4])["env"],
        &format!(r#""SWEEP_WORKERS","value":"{}""#, urls.join(",")),
    );

    let [a, b] =
        ["a", "b"].map(|end| crate::manifests::labels::shortened(&("n".repeat(62) + end), 50));
    assert!(a != b && a.len() == 50, "{a} {b}");
}

#[test]
fn another_number_of_replicas_is_known_to_the_router_and_multiplies_both_sides() {
    let spec = |layout: &str| {
        format!("gpus: 3, server: {{engine: vllm, model: m}}, router: {{}}, layouts: [{layout}]")
    };
    for (layout, last, servers) in [
        ("{tp: 1}", "LLM_REPLICA_4_", 5),
        ("{prefill: {tp: 1, replicas: 2}, decode: {tp: 1}}", "LLM_PREFILL_9_", 15),
    ] {
        let objects = exported_at(&spec(layout), Some(5)).objects;
        let router = container(&objects[2 * servers]);
        assert_has(&arguments(router), last);
        assert_eq!(arguments(router).matches("_SERVICE_HOST").count(), servers);
        assert!(router["livenessProbe"]["tcpSocket"].is_object());
    }
}

#[test]
fn draining_fits_in_a_grace_period_that_the_user_set() {
    for (grace, wait) in [(0, json!(null)), (20, json!(10)), (65, json!(35)), (600, json!(40))] {
        let template = format!("{{spec: {{terminationGracePeriodSeconds: {grace}}}}}");
        let objects =
            exported(&format!("server: {{engine: vllm, model: m, podTemplate: {template}}}"))
                .objects;
        assert_eq!(objects[0]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"], grace);
        assert_eq!(container(&objects[0])["lifecycle"]["preStop"]["sleep"]["seconds"], wait);
    }
}

#[test]
fn a_concealed_secret_is_read_from_a_secret() {
    let Manifests { objects, notes } = exported(
        "server: {engine: vllm, model: m, args: ['--api-key=[secret]'], env: [{name: HF_TOKEN, value: '[secret]'}]}",
    );
    let server = &objects[0]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(server["args"].as_array().unwrap().last().unwrap(), "--api-key=$(SECRET_1)");
    for (index, key) in [(0, "SECRET_1"), (2, "HF_TOKEN")] {
        assert_eq!(
            server["env"][index],
            json!({"name": key, "valueFrom": {"secretKeyRef": {"name": "llm", "key": key}}})
        );
    }
    let wanted = "generic llm --from-literal=HF_TOKEN=… --from-literal=SECRET_1=…";
    assert!(notes.len() == 1 && notes[0].ends_with(wanted), "{notes:?}");
}

#[test]
fn a_script_keeps_the_variables_that_it_may_read() {
    let Manifests { objects, notes } =
        exported("server: {command: [sh, -c, 'serve $SWEEP_TP $SWEEP_REPLICA']}");
    let server = &objects[0]["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(server["args"][1], "serve $SWEEP_TP $SWEEP_REPLICA");
    let variables = server["env"].as_array().unwrap();
    assert!(variables.contains(&json!({"name": "SWEEP_TP", "value": "2"})));
    assert!(notes[0].starts_with("SWEEP_REPLICA is 0"));
}

proptest! {
    #[test]
    fn the_kubelet_expands_a_resolved_word_as_the_agent_did(
        text in r"(\$|\(|\)|x|\$\(SWEEP_MODEL\)|\$\(DECLARED\)|\$\(OTHER\)){0,8}",
        model in r"(\$|\(|\)|m|\$\(DECLARED\)){0,3}",
    ) {
        let declared = |name: &str| (name == "DECLARED").then(|| "$$value".to_string());
        let ours = BTreeMap::from([("SWEEP_MODEL".to_string(), model)]);
        let by_agent = variables::expand(&text, |name| ours.get(name).cloned().or(declared(name)));
        prop_assert_eq!(variables::expand(&resolved(&text, &ours), declared), by_agent);
    }
}
