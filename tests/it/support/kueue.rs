//! A Kueue queue for a namespace. Unless `GPUSWEEP_TEST_KUEUE` has installed the real controller, a
//! stand-in serves it. That follows Kueue's protocol for groups of pods, and its messages.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    cluster::{Namespace, call},
    items,
};

const API: &str = "kueue.x-k8s.io/v1beta2";
const GATE: &str = "kueue.x-k8s.io/admission";
const FINALIZER: &str = "kueue.x-k8s.io/managed";

/// Its LocalQueue is named `team`.
pub struct Kueue {
    stop: Arc<AtomicBool>,
    stand_in: Option<JoinHandle<()>>,
}

pub fn is_real() -> bool {
    std::env::var_os("GPUSWEEP_TEST_KUEUE").is_some()
}

impl Kueue {
    /// `has_topology` lets Kueue choose the nodes. The stand-in leaves that to the scheduler.
    pub fn new(namespace: &Namespace, quota: u32, has_topology: bool) -> Self {
        static DEFINED: Once = Once::new();
        let (name, resource) = (&namespace.name, namespace.resource());
        DEFINED.call_once(|| {
            namespace.kubectl("create priorityclass urgent --value=1000 --preemption-policy=Never");
            for kind in ["Workload", "LocalQueue"].into_iter().filter(|_| !is_real()) {
                namespace.define(API, kind, "Namespaced");
            }
        });
        let object = |kind: &str, name: &str, spec: &str| {
            format!(
                "{{apiVersion: {API}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
            )
        };
        if is_real() {
            let flavor = format!("topologyName: {name}, nodeLabels: {{kubernetes.io/os: linux}}");
            let amounts = format!(
                "{{name: cpu, nominalQuota: 99}}, {{name: memory, nominalQuota: 99Gi}}, {{name: {resource}, nominalQuota: {quota}}}"
            );
            let queue = format!("namespaceSelector: {{}}, preemption: {{withinClusterQueue: LowerPriority}},
                 resourceGroups: [{{coveredResources: [cpu, memory, {resource}], flavors: [{{name: {name}, resources: [{amounts}]}}]}}]");
            namespace.apply_yaml(&object(
                "Topology",
                name,
                "levels: [{nodeLabel: kubernetes.io/hostname}]",
            ));
            namespace.apply_yaml(&object(
                "ResourceFlavor",
                name,
                if has_topology { &flavor } else { "" },
            ));
            namespace.apply_yaml(&object("ClusterQueue", name, &queue));
        }
        namespace.apply_yaml(&object("LocalQueue", "team", &format!("clusterQueue: {name}")));
        let stop = Arc::new(AtomicBool::new(false));
        let mut own =
            StandIn { namespace: name.clone(), resource, quota, has_topology, groups: Vec::new() };
        let stopped = stop.clone();
        let serve = move || {
            while !stopped.load(Ordering::Relaxed) {
                own.pass();
                std::thread::sleep(Duration::from_millis(200));
            }
        };
        Self { stop, stand_in: (!is_real()).then(|| std::thread::spawn(serve)) }
    }

    /// Queues a pod of a higher priority, which takes this many GPUs until it is deleted.
    pub fn preempt(&self, namespace: &Namespace, name: &str, gpus: u32) -> kube::Result<String> {
        let limits = json!({namespace.resource(): gpus});
        let pod = json!({
        "metadata": {"name": name, "labels": {"kueue.x-k8s.io/queue-name": "team"}},
        "spec": {"priorityClassName": "urgent", "schedulingGates": [{"name": GATE}], "terminationGracePeriodSeconds": 1,
        "containers": [{"name": "sleep", "image": "localhost/pause:test", "resources": {"limits": limits}}]},
        });
        call("POST", &format!("/api/v1/namespaces/{}/pods", namespace.name), &pod)
    }
}

impl Drop for Kueue {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.stand_in.take().map(JoinHandle::join);
    }
}

struct StandIn {
    namespace: String,
    resource: String,
    quota: u32,
    has_topology: bool,
    /// Those that have had a Workload, oldest first.
    groups: Vec<Group>,
}

#[derive(Clone, Default)]
struct Group {
    name: String,
    gpus: u32,
    priority: u64,
    is_admitted: bool,
    is_over: bool,
    message: String,
}

fn annotation<'a>(pod: &'a Value, name: &str) -> Option<&'a str> {
    pod["metadata"]["annotations"][format!("kueue.x-k8s.io/{name}")].as_str()
}

fn list(path: &str) -> Option<Vec<Value>> {
    let listed: Value = serde_json::from_str(&call("GET", path, &Value::Null).ok()?).ok()?;
    Some(items(&listed["items"]).into())
}

impl StandIn {
    fn workloads(&self) -> String {
        format!("/apis/{API}/namespaces/{}/workloads", self.namespace)
    }

    /// A call that fails is made again in the next pass, if it is still needed.
    fn to_pod(&self, method: &str, pod: &Value, suffix: &str, body: Value) {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let _ = call(
            method,
            &format!("/api/v1/namespaces/{}/pods/{name}{suffix}", self.namespace),
            &body,
        );
    }

    fn pass(&mut self) -> Option<()> {
        let mut by_group: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for pod in list(&format!(
            "/api/v1/namespaces/{}/pods?labelSelector=kueue.x-k8s.io/queue-name",
            self.namespace
        ))? {
            let group = pod["metadata"]["labels"].get("kueue.x-k8s.io/pod-group-name");
            by_group
                .entry(group.unwrap_or(&pod["metadata"]["name"]).as_str()?.into())
                .or_default()
                .push(pod);
        }
        let workloads = list(&self.workloads())?;
        self.groups.retain(|group| by_group.contains_key(&group.name));
        for (name, pods) in &by_group {
            match self.groups.iter().position(|group| group.name == *name) {
                Some(index) => self.follow(
                    index,
                    pods,
                    workloads.iter().any(|own| own["metadata"]["name"] == *name),
                ),
                None => self.make_workload(name, pods),
            }
        }
        let mut waiting = Vec::from_iter(
            (0..self.groups.len())
                .filter(|it| !self.groups[*it].is_admitted && !self.groups[*it].is_over),
        );
        waiting.sort_by_key(|index| std::cmp::Reverse(self.groups[*index].priority));
        waiting.into_iter().for_each(|index| self.consider(index, &by_group));
        Some(())
    }

    fn make_workload(&mut self, name: &str, pods: &[Value]) {
        let total: usize =
            annotation(&pods[0], "pod-group-total-count").map_or(1, |own| own.parse().unwrap());
        let owner = |pod: &Value| json!({"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]});
        let metadata =
            json!({"name": name, "ownerReferences": Vec::from_iter(pods.iter().map(owner))});
        let workload = json!({"apiVersion": API, "kind": "Workload", "metadata": metadata});
        let is_made = || match call("POST", &self.workloads(), &workload) {
            Err(kube::Error::Api(status)) => status.is_already_exists(),
            other => other.is_ok(),
        };
        if pods.len() == total && is_made() {
            let gpus = |pod: &Value| {
                pod["spec"]["containers"][0]["resources"]["limits"][&self.resource]
                    .as_str()
                    .unwrap()
                    .parse::<u32>()
                    .unwrap()
            };
            let (gpus, priority) =
                (pods.iter().map(gpus).sum(), pods[0]["spec"]["priority"].as_u64().unwrap());
            self.groups.push(Group { name: name.into(), gpus, priority, ..Group::default() });
            pods.iter().for_each(|pod| {
                self.to_pod("PATCH", pod, "", json!({"metadata": {"finalizers": [FINALIZER]}}))
            });
        }
    }

    /// A group keeps its quota and its pods until all of those have ended, or its Workload is deleted.
    fn follow(&mut self, index: usize, pods: &[Value], has_workload: bool) {
        let is_single = annotation(&pods[0], "pod-group-total-count").is_none();
        let may_end = is_single || annotation(&pods[0], "retriable-in-group") == Some("false");
        let has_ended = |pod: &Value| {
            ["Succeeded", "Failed"].iter().any(|phase| pod["status"]["phase"] == *phase)
                || (is_single && pod["metadata"]["deletionTimestamp"].is_string())
        };
        self.groups[index].is_over |= !has_workload || (may_end && pods.iter().all(has_ended));
        let Group { is_over, is_admitted, .. } = self.groups[index];
        for pod in pods {
            if is_over && pod["metadata"]["finalizers"].is_array() {
                self.to_pod("PATCH", pod, "", json!({"metadata": {"finalizers": null}}));
            } else if is_admitted && !is_over && pod["spec"]["schedulingGates"].is_array() {
                self.to_pod("PATCH", pod, "", json!({"spec": {"schedulingGates": null}}));
            }
        }
    }

    fn consider(&mut self, index: usize, pods: &BTreeMap<String, Vec<Value>>) {
        let group = self.groups[index].clone();
        let running = || self.groups.iter().filter(|other| other.is_admitted && !other.is_over);
        let lacking = (running().map(|other| other.gpus).sum::<u32>() + group.gpus)
            .saturating_sub(self.quota);
        let (flavor, resource) = (&self.namespace, &self.resource);
        let why = if annotation(&pods[&group.name][0], "podset-required-topology").is_some()
            && !self.has_topology
        {
            format!("Flavor {flavor:?} does not support TopologyAwareScheduling")
        } else if lacking > 0 {
            let victim = running().find(|other| other.priority < group.priority);
            for pod in victim
                .iter()
                .flat_map(|victim| &pods[&victim.name])
                .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            {
                let condition = json!({"type": "TerminationTarget", "status": "True", "reason": "WorkloadEvictedDueToPreempted",
"message": "Preempted to accommodate a workload due to prioritization in the ClusterQueue"});
                self.to_pod(
                    "PATCH",
                    pod,
                    "/status",
                    json!({"status": {"conditions": [condition]}}),
                );
                self.to_pod("DELETE", pod, "", Value::Null);
            }
            format!(
                "insufficient unused quota for {resource} in flavor {flavor}, {lacking} more needed"
            )
        } else {
            self.groups[index].is_admitted = true;
            return;
        };
        let message = format!("couldn't assign flavors to pod set: {why}");
        let status = json!({"status": {"conditions": [{"type": "QuotaReserved", "status": "False", "reason": "Pending", "message": message}]}});
        if message != group.message
            && call("PATCH", &format!("{}/{}", self.workloads(), group.name), &status).is_ok()
        {
            self.groups[index].message = message;
        }
    }
}
