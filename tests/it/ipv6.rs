//! A cluster whose nodes, pods and Services have only IPv6 addresses. `make test` starts one for these.

use serde_json::json;

use crate::support::{cluster::*, *};

#[test]
#[ignore = "needs an IPv6 cluster"]
fn routed_and_spanning_layouts_run_on_an_ipv6_pod_network() {
    let namespace = Namespace::new("ipv6");
    assert!(operators()[0]["status"]["podIP"].as_str().unwrap().contains(':'));
    namespace.offer("node-2", &namespace.resource(), 8);
    namespace.apply(&sweep("{layouts: [{pp: 2, nodes: 2}, {prefill: {}, decode: {}}]}"));
    let trials = namespace.ends("Succeeded");
    assert_eq!(each(&trials, "/points/0/requests"), json!(vec![json!({"ok": 4, "failed": 0}); 2]));
    assert_eq!(each(&trials, "/attempt"), json!([1, 1]));
}

#[test]
#[ignore = "needs an IPv6 cluster"]
fn real_llama_cpp_listens_on_an_ipv6_pod_network() {
    let namespace = Namespace::new("ipv6-llama");
    namespace.apply(&sweep(&format!(
"{{gpus: 1, server: {{engine: llama-cpp, image: '{ENGINE_IMAGE}', model: /models/model.gguf,
          args: [--ubatch-size, 16, --threads, 1, --split-mode, layer]}}, workload: {{requests: 2, warmupRequests: 0}}}}"
)));
    assert_eq!(
        namespace.ends("Succeeded")[0]["points"][0]["requests"],
        json!({"ok": 2, "failed": 0})
    );
}
