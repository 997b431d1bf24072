//! The exported winner.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{cluster::*, machine::Machine, served::http, *};

/// Applies what `gpusweep export` prints.
pub fn deploy(namespace: &Namespace, export: &mut Command) -> String {
    let manifests = succeed(export);
    piped(&mut kubectl(&namespace.name, "apply --validate=strict -f -"), &manifests).unwrap();
    manifests
}

/// Asks the Service `test` for a reply. Only nodes route to its own address, so it gets a port on them.
pub fn ask(namespace: &Namespace, key: &str) -> (u16, String) {
    namespace.kubectl("rollout status deployment/test --timeout=4m");
    namespace.kubectl(r#"patch service test -p {"spec":{"type":"NodePort"}}"#);
    let port = namespace.get("service test")["spec"]["ports"][0]["nodePort"].take();
    let address = namespace.kubectl("get pods -o jsonpath={.items[0].status.hostIP}");
    let body = json!({"model": "m", "prompt": "Once upon", "max_tokens": 3, "stream": true});
    eventually("the Service to answer", || {
        let request = http().post(format!("http://{address}:{port}/v1/completions"));
        let reply = request.bearer_auth(key).json(&body).send().ok()?;
        Some((reply.status().as_u16(), reply.text().ok()?))
    })
}

#[test]
#[ignore = "needs a cluster"]
fn the_winner_of_a_sweep_deploys_and_answers() {
    if !can_break_the_cluster("reaching a Service") {
        return;
    }
    let namespace = Namespace::new("export");
    let mut sweep = sweep(
        "{layouts: [{tp: 2, args: [--step-time=400ms]}, {tp: 1}],
          server: {args: [--load-time=100ms, --served-model-name=m, --api-key, open-sesame]},
          workload: {apiKey: {env: KEY}}}",
    );
    sweep["spec"]["resource"] = namespace.resource().into();
    let machine = Machine::new().env("KEY", "open-sesame");
    assert_eq!(machine.run_ranked(&sweep).results["recommendations"][0]["candidate"], "tp1x2");

    let manifests = deploy(
        &namespace,
        machine.gpusweep().args(["export", "out", "--image", "localhost/gpusweep:test"]),
    );
    assert_mentions(&manifests, &["kubectl create secret generic test --from-literal=SECRET_1=…"]);
    namespace.kubectl("create secret generic test --from-literal=SECRET_1=another-key");
    let (status, reply) = ask(&namespace, "another-key");
    assert_eq!(status, 200, "{reply}");
    assert_mentions(&reply, &["\"finish_reason\":\"length\"", "[DONE]"]);
    assert_eq!(ask(&namespace, "[secret]").0, 401);

    let pods = &namespace.get("pods")["items"];
    let limits: Value = json!({namespace.resource(): "1"});
    assert_eq!(each(pods, "/spec/containers/0/resources/limits"), json!([limits, limits]));
    assert_eq!(each(pods, "/spec/initContainers"), json!([null, null]));

    eventually("the budget to allow one eviction", || {
        let status = namespace.get("poddisruptionbudget test")["status"].take();
        (status["expectedPods"] == 2 && status["disruptionsAllowed"] == 1).then_some(())
    });
}

#[test]
#[ignore = "needs a cluster"]
fn real_llama_cpp_measured_in_a_cluster_deploys_from_its_own_image() {
    if !can_break_the_cluster("reaching a Service") {
        return;
    }
    let namespace = Namespace::long("export-llama");
    // Small batches keep it away from the BLAS libraries, which the test image leaves out. Only
    // a split by layer starts on a GPU that is not there.
    namespace.apply(&sweep(&format!(
        "{{gpus: 1, server: {{engine: llama-cpp, image: '{ENGINE_IMAGE}', model: /models/model.gguf, args: [--ubatch-size, 16, --threads, 1, --split-mode, layer]}},
          workload: {{requests: 2, warmupRequests: 0}}}}"
    )));
    namespace.ends("Succeeded");
    let machine = Machine::new();
    succeed(machine.gpusweep().env("KUBECONFIG", kubeconfig()).args([
        "results",
        "test",
        "--namespace",
        &namespace.name,
        "--out",
        "out",
    ]));

    let manifests =
        deploy(&namespace, machine.gpusweep().args(["export", "out", "--candidate", "tp1x1"]));
    println!("{manifests}");
    // Whether pinned or noted, what was measured is named.
    let measured = namespace.trials()[0]["replicas"][0]["imageId"].as_str().unwrap().to_owned();
    assert_mentions(&manifests, &[measured.rsplit(':').next().unwrap()]);
    let (status, reply) = ask(&namespace, "none");
    assert_eq!(status, 200, "{reply}");
    assert_mentions(&reply, &["\"finish_reason\"", "[DONE]"]);
}
