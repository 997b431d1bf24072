//! A Deployment, a LeaderWorkerSet and a Service, around pod templates that are made elsewhere.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use crate::{manifests::labels::shortened, plan::Network};

/// The names of its StatefulSets, with a hash, become label values.
const MAX_SET_NAME_LENGTH: usize = 42;

/// Equal replicas under one name.
pub struct Workload {
    pub name: String,
    /// The Secret that holds what the results conceal of its pods.
    pub secret: String,
    pub replicas: u32,
    pub network: Network,
}

impl Workload {
    pub fn labels(&self) -> BTreeMap<String, String> {
        BTreeMap::from([("app.kubernetes.io/instance".into(), self.name.clone())])
    }

    fn object(&self, version: &str, kind: &str, spec: Value) -> Value {
        let metadata = json!({"name": self.name, "labels": self.labels()});
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})
    }

    /// `start` is how long a pod may take to become ready.
    pub fn deployment(&self, template: PodTemplateSpec, start: Duration) -> Value {
        let spec = json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": self.labels()},
            "progressDeadlineSeconds": start.as_secs().max(600),
            // A surge would wait for ever for GPUs that the old pods hold.
            "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
            "template": template,
        });
        self.object("apps/v1", "Deployment", spec)
    }

    /// A LeaderWorkerSet makes a headless Service with its own name, by which its pods find their
    /// leader. So it cannot have the name of our Service.
    pub fn set_name(&self) -> String {
        format!("{}-set", shortened(&self.name, MAX_SET_NAME_LENGTH))
    }

    pub fn leader_worker_set(
        &self,
        size: u32,
        leader: PodTemplateSpec,
        worker: PodTemplateSpec,
    ) -> Value {
        let spec = json!({
            "replicas": self.replicas,
            "leaderWorkerTemplate": {
                "size": size,
                "restartPolicy": "RecreateGroupOnPodRestart",
                "leaderTemplate": leader,
                "workerTemplate": worker,
            },
        });
        let mut set = self.object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec);
        set["metadata"]["name"] = self.set_name().into();
        set
    }

    pub fn service(&self, ports: &[(&str, u16)], only_leaders: bool) -> Value {
        let mut selector = self.labels();
        let leaders = ("leaderworkerset.sigs.k8s.io/worker-index".into(), "0".into());
        selector.extend(only_leaders.then_some(leaders));
        let ports = ports
            .iter()
            .map(|(name, port)| json!({"name": name, "port": port, "targetPort": port}));
        self.object("v1", "Service", json!({"selector": selector, "ports": Vec::from_iter(ports)}))
    }
}
