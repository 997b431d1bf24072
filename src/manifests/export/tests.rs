use proptest::prelude::*;

use std::collections::BTreeMap;

use serde_json::json;

use super::{command::resolved, *};
use crate::{plan::tests::planned, protocol::variables};

fn exported(spec: &str) -> Manifests {
    let plan = planned(&format!("gpus: 8, layouts: [{{tp: 2}}], {spec}")).unwrap();
    Export {
        candidate: &plan.trial(0, 0).candidate,
        name: "llm",
        image: "i:1",
        inherited: &BTreeMap::new(),
        local_paths: &[],
    }
    .manifests()
}

#[test]
fn the_pod_is_the_measured_server_and_nothing_of_the_sweep() {
    let Manifests { objects, notes } = exported(
            "matrix: [{flag: --seqs, values: [64]}], output: {volume: {emptyDir: {}}},
             server: {engine: vllm, image: i, model: m, port: 8000, health: {path: /ready}, resourcesPerGpu: {cpu: 3},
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
                "volumes": [{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}],
                "containers": [{
                    "name": "server",
                    "image": "i:1",
                    "command": ["vllm"],
                    "args": command.split(' ').collect::<Vec<_>>(),
                    "env": [{"name": "PYTHONUNBUFFERED", "value": "1"}, {"name": "CACHE", "value": "/c/2"}],
                    "ports": [{"containerPort": 8000}],
                    "readinessProbe": {"httpGet": {"path": "/ready", "port": 8000}, "periodSeconds": 5, "timeoutSeconds": 5},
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
    let plan =
        planned("gpus: 32, layouts: [{tp: 8, pp: 2, nodes: 2}], server: {engine: vllm, model: m}")
            .unwrap();
    let objects = Export {
        candidate: &plan.trial(0, 0).candidate,
        name: "llm",
        image: "i",
        inherited: &BTreeMap::new(),
        local_paths: &[],
    }
    .manifests()
    .objects;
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
