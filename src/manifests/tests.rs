use serde_json::{Value, json};

use super::*;
use crate::{
    controller::{Launch, Placement, Role, WorkerId},
    plan::tests::planned,
};

fn pod(role: Role, index: u32, server: &str) -> Value {
    pod_from(&OwnImage::named("ours"), role, index, server)
}

fn pod_from(own: &OwnImage, role: Role, index: u32, server: &str) -> Value {
    let plan = planned(&format!(
        "gpus: 8, layouts: [{{tp: 2}}], router: {{}}, server: {{engine: vllm, image: theirs, model: m, {server}}}"
    ))
    .unwrap();
    let launch = Launch {
        id: WorkerId { trial: "t".into(), attempt: 3, role, index },
        candidate: plan.trial(0, 0).candidate.clone(),
        repeat: 0,
        placement: Placement::On("node-7".into()),
        assignment: crate::plan::NodeAssignment::new(&plan.trial(0, 0).candidate.topology, None),
        first_device: 0,
        urls: Vec::new(),
        sharing: None,
        asks_for_topology: true,
    };
    json!(build("n", "s", &launch, own, "token"))
}

#[test]
fn every_pod_may_pull_our_image_as_well_as_the_users() {
    let own = OwnImage { pull_secrets: vec!["both".into(), "ours".into()], ..OwnImage::named("i") };
    for role in Role::ALL {
        let template = "podTemplate: {spec: {imagePullSecrets: [{name: theirs}, {name: both}]}}";
        assert_eq!(
            pod_from(&own, role, 0, template)["spec"]["imagePullSecrets"],
            json!([{"name": "theirs"}, {"name": "both"}, {"name": "ours"}])
        );
    }
}

#[test]
fn resources_scale_with_the_gpus_and_the_scout_asks_for_all_of_them() {
    let server = "resourcesPerGpu: {cpu: 1.5, memory: 1Gi}, podTemplate: {spec: {containers: [{name: proxy, image: p, resources: {requests: {cpu: 250m}}}]}}";
    let containers = |role| pod(role, 0, server)["spec"]["containers"].take();
    assert_eq!(
        containers(Role::Server)[0]["resources"]["limits"],
        json!({"cpu": "3", "memory": "2Gi", "nvidia.com/gpu": "2"})
    );
    let scout = containers(Role::Scout);
    assert_eq!(
        (&scout[0]["resources"]["requests"], &scout[1]),
        (&json!({"cpu": "13", "memory": "8Gi", "nvidia.com/gpu": "8"}), &json!(null))
    );
}

#[test]
fn shared_memory_is_large_unless_the_user_mounts_their_own() {
    let spec = pod(Role::Server, 0, "")["spec"].take();
    assert_eq!(
        spec["volumes"][1],
        json!({"name": "gpusweep-shm", "emptyDir": {"medium": "Memory"}})
    );
    assert_eq!(
        spec["containers"][0]["volumeMounts"][1],
        json!({"name": "gpusweep-shm", "mountPath": "/dev/shm"})
    );
    let own = pod(
        Role::Server,
        0,
        "podTemplate: {spec: {containers: [{name: server, volumeMounts: [{name: mine, mountPath: /dev/shm}]}]}}",
    );
    assert!(!own.to_string().contains("gpusweep-shm"));
}

#[test]
fn service_links_and_meshes_are_off_unless_the_user_turns_them_on() {
    for role in Role::ALL {
        let pod = pod(role, 0, "");
        assert_eq!(
            (
                &pod["spec"]["enableServiceLinks"],
                &pod["metadata"]["labels"]["sidecar.istio.io/inject"]
            ),
            (&json!(false), &json!("false"))
        );
    }
    let meshed = pod(
        Role::Server,
        0,
        "podTemplate: {metadata: {labels: {sidecar.istio.io/inject: 'true', gpusweep.dev/attempt: '9'}}}",
    );
    assert_eq!(
        (
            &meshed["metadata"]["labels"]["sidecar.istio.io/inject"],
            &meshed["metadata"]["labels"]["gpusweep.dev/attempt"]
        ),
        (&json!("true"), &json!("3"))
    );
}

#[test]
fn the_pin_narrows_each_of_the_users_alternatives() {
    let terms = "[{matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}]";
    let server = format!(
        "podTemplate: {{spec: {{affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}}}}}}}}}"
    );
    let spec = pod(Role::Server, 0, &server)["spec"].take();
    let terms = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"];
    for (term, key) in [(&terms[0], "a"), (&terms[1], "b")] {
        assert_eq!(
            (&term["matchExpressions"][0]["key"], &term["matchFields"][0]["values"]),
            (&json!(key), &json!(["node-7"]))
        );
    }
    assert_eq!(spec["nodeName"], json!(null));
}

#[test]
fn clients_inherit_tolerations_and_pull_secrets_but_not_selectors() {
    let spec = pod(Role::Client, 0, "podTemplate: {spec: {tolerations: [{key: gpu}], imagePullSecrets: [{name: key}], nodeSelector: {a: b}}}")["spec"].take();
    assert_eq!(
        [&spec["tolerations"], &spec["imagePullSecrets"], &spec["nodeSelector"]],
        [&json!([{"key": "gpu"}]), &json!([{"name": "key"}]), &json!(null)]
    );
    assert_eq!(spec["containers"][0]["resources"]["limits"]["cpu"], json!(null));
}

#[test]
fn the_grace_period_outlasts_the_ladder() {
    let spec =
        pod(Role::Server, 0, "podTemplate: {spec: {terminationGracePeriodSeconds: 1}}")["spec"]
            .take();
    assert!(spec["terminationGracePeriodSeconds"].as_u64() > Some(120 + 30 + 60));
}

#[test]
fn replicas_on_the_hosts_network_get_different_ports() {
    let pod = pod(Role::Server, 2, "podTemplate: {spec: {hostNetwork: true}}");
    assert_eq!(
        (
            &pod["metadata"]["annotations"][PORT_ANNOTATION],
            &pod["spec"]["containers"][0]["ports"][0]["containerPort"]
        ),
        (&json!("30030"), &json!(17002))
    );
}

#[test]
fn workers_get_a_copy_of_each_secret_that_they_may_have_to_blank() {
    let spec = |image: &str| {
        format!(
            "args: [--api-key, written], podTemplate: {{spec: {{containers: [{{name: server, envFrom: [{{secretRef: {{name: hub}}}}, {{configMapRef: {{name: plain}}}}]}}]}}}}}},
             workload: {{api: command, command: [x], image: {image}, apiKey: {{env: MY_KEY}},
               podTemplate: {{spec: {{containers: [{{name: client, envFrom: [{{prefix: MY_, secretRef: {{name: keys}}}}]}}]}}}}"
        )
    };
    let container = |role, image| pod(role, 0, &spec(image))["spec"]["containers"][0].take();
    let copy = |index: u32, name: &str| json!({"prefix": format!("GPUSWEEP_SECRET_{index}_"), "secretRef": {"name": name, "optional": true}});
    let server = container(Role::Server, "theirs");
    assert_eq!(server["envFrom"].as_array().unwrap()[2..], [copy(0, "hub")]);
    let key = json!({"name": "GPUSWEEP_SECRET_KEY_0", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "KEY", "optional": true}}});
    assert!(server["env"].as_array().unwrap().contains(&key), "{server}");

    let client = container(Role::Client, "theirs");
    assert_eq!(client["envFrom"].as_array().unwrap()[1..], [copy(0, "keys"), copy(1, "hub")]);
    assert!(client.to_string().contains("written"));
    let third = container(Role::Client, "third").to_string();
    assert!(!third.contains("hub") && !third.contains("written"), "{third}");
}

#[test]
fn a_router_has_no_gpu_and_prefers_the_trials_node_without_needing_it() {
    let pod = pod(
        Role::Router,
        0,
        "podTemplate: {spec: {tolerations: [{key: gpu}], nodeSelector: {a: b}}}",
    );
    let (spec, router) = (&pod["spec"], &pod["spec"]["containers"][0]);
    assert_eq!(router["resources"], json!({"requests": {"cpu": "1", "memory": "256Mi"}}));
    assert_eq!(
        (&router["image"], &spec["tolerations"][0]["key"]),
        (&json!("theirs"), &json!("gpu"))
    );
    let affinity = spec["affinity"].to_string();
    assert!(affinity.contains("node-7") && !affinity.contains("required"), "{affinity}");
    assert!(spec["nodeSelector"].is_null());
}

#[test]
fn a_server_that_refers_to_its_own_address_gets_it_from_the_kubelet() {
    let pod = pod(Role::Server, 0, "args: [--advertise, $(SWEEP_ADDRESS)]");
    let env = pod["spec"]["containers"][0]["env"].as_array().unwrap();
    let own = Vec::from_iter(env.iter().filter(|variable| variable["name"] == "SWEEP_ADDRESS"));
    assert_eq!(
        own,
        [
            &json!({"name": "SWEEP_ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})
        ]
    );
}

fn cache_volumes(pod: &Value) -> Value {
    let env = pod["spec"]["containers"][0]["env"].as_array().unwrap();
    let config = env.iter().find(|own| own["name"] == crate::protocol::CONFIG_VARIABLE).unwrap();
    let config: Value = serde_json::from_str(config["value"].as_str().unwrap()).unwrap();
    config["caches"]["volumes"].clone()
}

#[test]
fn an_agent_is_told_which_volumes_outlast_its_pod_and_which_belong_to_the_namespace() {
    let template = "podTemplate: {spec: {
        containers: [{name: server, volumeMounts: [{name: claim, mountPath: /claim}, {name: claim, mountPath: /read, readOnly: true},
            {name: host, mountPath: /host}, {name: scratch, mountPath: /scratch}]}],
        volumes: [{name: claim, persistentVolumeClaim: {claimName: c}}, {name: host, hostPath: {path: /h}}, {name: scratch, emptyDir: {}}]}}";
    assert_eq!(
        cache_volumes(&pod(Role::Server, 2, template)),
        json!({"given": null, "lasting": ["/claim", "/read", "/host"], "claims": ["/claim"], "output": null, "image": "theirs", "server": 2})
    );
    let off = format!("cache: {{reuse: false}}, {template}");
    assert_eq!(cache_volumes(&pod(Role::Server, 2, &off)), json!(null));
}

#[test]
fn a_cache_volume_has_a_folder_for_each_namespace_and_changes_no_trials_name() {
    let cache = "cache: {volume: {nfs: {server: s, path: /p}}}";
    let [scout, server] = [Role::Scout, Role::Server].map(|role| pod(role, 0, cache));
    assert_eq!(cache_volumes(&server)["given"], "/gpusweep/cache/n");
    // A scout shows that the node can mount it, but takes no server's folder.
    assert!(
        scout["spec"]["volumes"].to_string().contains("nfs") && cache_volumes(&scout).is_null()
    );

    let plan = |server: &str| planned(&format!("gpus: 1, server: {{engine: simulated, {server}}}"));
    let name = |server: &str| plan(server).unwrap().trial(0, 0).name.clone();
    assert_eq!(name(cache), name(""));
    for (written, why) in [
        ("volume: {emptyDir: {}}", "would end with each pod"),
        ("volume: {}", "needs a source"),
        ("volume: {nfs: {server: s, path: /p}}, reuse: false", "is not used"),
    ] {
        let problems = format!("{:?}", plan(&format!("cache: {{{written}}}")).unwrap_err());
        assert!(problems.contains("spec.server.cache.volume") && problems.contains(why));
    }
}

/// The pod of a sweep with these further fields of its spec.
fn pod_of(role: Role, index: u32, spec: &str, edit: impl FnOnce(&mut Launch)) -> Value {
    let plan =
        planned(&format!("server: {{engine: vllm, image: theirs, model: m}}, {spec}")).unwrap();
    let mut launch =
        preview::example_launch(plan.trial(0, 0), role, index, Placement::On("a".into()));
    edit(&mut launch);
    json!(build("n", "s", &launch, &OwnImage::named("ours"), "token"))
}

#[test]
fn kueue_gets_a_role_for_each_node_unless_there_are_too_many() {
    let annotations = |gpus: u32, role| {
        let spec = format!(
            "gpus: {gpus}, layouts: [{{tp: 4}}], placement: {{gpusPerNode: 8, queue: {{kind: kueue, name: q}}}}"
        );
        let all = pod_of(role, 3, &spec, |_| {})["metadata"]["annotations"].take();
        json!(
            ["pod-group-total-count", "role-hash", "podset-required-topology"]
                .map(|name| &all[format!("kueue.x-k8s.io/{name}")])
        )
    };
    assert_eq!(annotations(16, Role::Server), json!(["4", "both-1", "kubernetes.io/hostname"]));
    assert_eq!(annotations(88, Role::Server), json!(["22", "both", null]));
    assert_eq!(annotations(16, Role::Client), json!([null, null, null]));
}

#[test]
fn a_scout_claims_the_gpus_of_all_its_servers() {
    for (role, count) in [(Role::Scout, 8), (Role::Server, 2)] {
        let spec = pod_of(
            role,
            0,
            "gpus: 8, layouts: [{tp: 2}], deviceClass: gpu.nvidia.com",
            |_| {},
        )["spec"]
            .take();
        let (claim, resources) = (&spec["resourceClaims"][0], &spec["containers"][0]["resources"]);
        assert!(
            claim["resourceClaimTemplateName"]
                .as_str()
                .unwrap()
                .ends_with(&format!("-a1-gpus-{count}"))
        );
        assert_eq!(
            *resources,
            json!({"claims": [{"name": claim["name"]}], "limits": {}, "requests": {}})
        );
    }
}

#[test]
fn our_containers_name_a_user_only_in_a_pod_that_runs_as_root() {
    let user = |template: &str| {
        pod(Role::Server, 0, template)["spec"]["initContainers"][0]["securityContext"]["runAsUser"]
            .take()
    };
    assert_eq!(user(""), json!(null));
    assert_eq!(user("podTemplate: {spec: {securityContext: {runAsUser: 0}}}"), 65532);
}

#[test]
fn mps_keeps_its_own_shared_memory_and_a_spot_pod_may_be_evicted() {
    let under_mps = pod_of(Role::Server, 0, "gpus: 1", |launch| {
        launch.sharing = Some(crate::api::status::Sharing::Mps)
    });
    assert!(!under_mps.to_string().contains("/dev/shm"));
    let is_kept = |template: &str| {
        pod(Role::Server, 0, template)["metadata"].to_string().contains("safe-to-evict")
    };
    assert!(
        is_kept("")
            && !is_kept("podTemplate: {spec: {nodeSelector: {cloud.google.com/gke-spot: 'true'}}}")
    );
}

#[test]
fn a_client_has_a_core_near_its_servers_and_a_pinned_one_tolerates_their_taint() {
    let free = pod_of(Role::Client, 0, "gpus: 1", |_| {})["spec"].take();
    assert_eq!(
        (&free["containers"][0]["resources"]["requests"]["cpu"], &free["tolerations"]),
        (&json!("1"), &json!(null))
    );
    assert!(free["affinity"].to_string().contains("topology.kubernetes.io/zone"));
    let pinned = |rest: &str| {
        pod_of(
            Role::Client,
            0,
            &format!("gpus: 1, output: {{volume: {{emptyDir: {{}}}}}}, {rest}"),
            |_| {},
        )["spec"]["tolerations"][0]["key"]
            .clone()
    };
    assert_eq!(pinned(""), "nvidia.com/gpu");
    assert_eq!(pinned("workload: {podTemplate: {spec: {affinity: {}}}}"), json!(null));
}

#[test]
fn a_cluster_refuses_the_variable_that_overrides_the_device_plugin() {
    let env = "env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]";
    let fault = |server: &str| {
        check(&planned(&format!("gpus: 1, server: {{engine: simulated, {server}}}")).unwrap())
            .unwrap_err()
            .remove(0)
            .field
    };
    assert_eq!(fault(env), "spec.server.env");
    assert_eq!(
        fault(&format!("podTemplate: {{spec: {{containers: [{{name: server, {env}}}]}}}}")),
        "spec.server.podTemplate"
    );
}
