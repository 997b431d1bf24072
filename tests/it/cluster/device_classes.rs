//! GPUs by Dynamic Resource Allocation, with the real scheduler and kubelet.

use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::exporting::{ask, deploy};
use crate::support::{cluster::*, machine::Machine, *};

/// The kubelet plugin of a class of the same name, on the first node. It ends when this is dropped.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

/// Publishes eight GPUs, and two devices that the class does not select.
fn driver(namespace: &Namespace, name: &str) -> Driver {
    let folder =
        format!("{}/node-1/fs/var/lib/kubelet", std::env::var("GPUSWEEP_CLUSTER_STATE").unwrap());
    let mut python = Command::new(tools("grpc").join("bin/python"));
    let plugin = python
        .arg(repository("scripts/kubelet_plugin.py"))
        .args([name, &folder])
        .stdin(Stdio::piped())
        .spawn();
    let device = |index: u32| {
        let attributes = json!({"type": {"string": if index < 8 { "gpu" } else { "mig" }}, "productName": {"string": "Claimed GPU"}});
        json!({"name": format!("gpu-{index}"), "attributes": attributes})
    };
    let expression =
        format!("device.driver == '{name}' && device.attributes['{name}'].type == 'gpu'");
    let pool = json!({"name": "node-1", "generation": 1, "resourceSliceCount": 1});
    for (kind, spec) in [
        ("DeviceClass", json!({"selectors": [{"cel": {"expression": expression}}]})),
        (
            "ResourceSlice",
            json!({"driver": name, "nodeName": "node-1", "pool": pool, "devices": Vec::from_iter((0..10).map(device))}),
        ),
    ] {
        namespace.try_apply(&json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})).unwrap();
    }
    Driver(plugin.unwrap())
}

fn of_class(mut sweep: Value, class: &str) -> Value {
    json_patch::merge(
        &mut sweep,
        &json!({"metadata": {"name": "test"}, "spec": {"resource": null, "deviceClass": class}}),
    );
    sweep
}

#[test]
#[ignore = "needs a cluster"]
fn the_reference_sweep_runs_on_claims_and_leaves_none() {
    if !can_break_the_cluster("a kubelet plugin") {
        return;
    }
    let namespace = Namespace::long("claims");
    let _driver = driver(&namespace, "reference.test");
    namespace.apply(&of_class(example("reference-simulated.yaml"), "reference.test"));
    namespace.trial_shows("measuring ");
    let server = namespace.pod_objects("server")[0]["spec"]["containers"][0]["resources"].take();
    assert!(server["claims"].is_array() && !server.to_string().contains('/'), "{server}");
    let trials = namespace.ends("Succeeded");
    assert_reference_run(&trials);
    assert_eq!(each(&trials, "/replicas/0/gpuModel"), json!(vec!["Claimed GPU"; 6]));
    assert_eq!(namespace.kubectl("get resourceclaimtemplates -o name"), "");
    eventually("the claims to go", || {
        namespace.kubectl("get resourceclaims -o name").is_empty().then_some(())
    });
}

#[test]
#[ignore = "needs a cluster"]
fn the_check_counts_claims_and_the_export_makes_them() {
    if !can_break_the_cluster("a kubelet plugin") {
        return;
    }
    let namespace = Namespace::new("claims-export");
    let of_size = |gpus: u32| {
        of_class(sweep(&format!("{{gpus: {gpus}, layouts: [{{tp: {gpus}}}]}}")), "export.test")
    };
    assert_mentions(
        &namespace.check(&of_size(8)),
        &["FAILED       devices     there is no DeviceClass export.test"],
    );
    let _driver = driver(&namespace, "export.test");
    assert_mentions(
        &namespace.check(&of_size(8)),
        &["class export.test has 8 on 1 node(s)", "the pods fit node-1 now"],
    );
    assert_mentions(&namespace.check(&of_size(9)), &["FAILED       nodes", "each pod asks for 9"]);

    let machine = Machine::new();
    machine.run_ranked(&of_class(
        sweep("{server: {args: [--load-time=100ms, --served-model-name=m]}}"),
        "export.test",
    ));
    deploy(
        &namespace,
        machine.gpusweep().args(["export", "out", "--image", "localhost/gpusweep:test"]),
    );
    assert_eq!(ask(&namespace, "none").0, 200);
    assert_mentions(&namespace.check(&of_size(8)), &["it would wait", "6 export.test"]);
    namespace.kubectl("create quota few --hard=export.test.deviceclass.resource.k8s.io/devices=4");
    assert_mentions(&namespace.check(&of_size(8)), &["FAILED       quota", "where 8 is needed"]);
    namespace.kubectl("delete deployment test --cascade=foreground");
}
