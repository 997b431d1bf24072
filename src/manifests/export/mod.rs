//! A candidate as one would deploy it: the server that was measured, with nothing of the sweep's.

mod local_files;

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{
        Container, ContainerPort, EnvVar, EnvVarSource, HTTPGetAction, PodTemplateSpec, Probe,
        SecretKeySelector,
    },
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{
    OwnImage, affinity, containers, server_pod,
    template::{add_volume, scratch},
};
use crate::{
    api::topology::{ServerGroup, ServerId},
    plan::{Candidate, Network, ServerSetup},
    protocol::{AgentConfig, GpuSelection, variables},
};

/// What `results.json` has in a secret's place.
const CONCEALED: &str = r"\[secret(?: \d+)?\]";

#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub candidate: &'a Candidate,
    /// Of the workload and the Service that take the load. Other groups' names begin with it.
    pub name: &'a str,
    pub image: &'a str,
    /// Variables that the server had without their being declared.
    pub inherited: &'a BTreeMap<String, String>,
    /// The paths that the server was given, if it ran on one machine.
    pub local_paths: &'a [String],
}

pub struct Manifests {
    pub objects: Vec<Value>,
    /// What to know or do before applying them.
    pub notes: Vec<String>,
}

impl Export<'_> {
    /// A workload and a Service for each server group.
    pub fn manifests(&self) -> Manifests {
        let topology = &self.candidate.topology;
        let (mut objects, mut notes) = (Vec::new(), Vec::new());
        for (place, leader) in topology.first_servers().enumerate() {
            let name = match topology.entry.includes(leader) {
                true => self.name.into(),
                false => format!("{}-{place}", self.name),
            };
            objects.extend(Export { name: &name, ..*self }.objects(leader, &mut notes));
        }
        Manifests { objects, notes }
    }

    /// `leader` is its group's first server.
    fn objects(&self, leader: ServerId, notes: &mut Vec<String>) -> [Value; 2] {
        let topology = &self.candidate.topology;
        let (group, template) = (topology.group(leader), self.pod_template(leader, notes));
        let workload = if group.spans_nodes() {
            notes.push("Each replica spans nodes, so the cluster needs LeaderWorkerSet (https://lws.sigs.k8s.io).".into());
            let follower = self.pod_template(topology.server(leader.index + 1), &mut Vec::new());
            self.leader_worker_set(group, template, follower)
        } else {
            self.deployment(group, template)
        };
        [workload, self.service(leader)]
    }

    fn leader_worker_set(
        &self,
        group: &ServerGroup,
        leader: PodTemplateSpec,
        worker: PodTemplateSpec,
    ) -> Value {
        json!({
            "apiVersion": "leaderworkerset.x-k8s.io/v1",
            "kind": "LeaderWorkerSet",
            "metadata": {"name": self.name, "labels": self.labels()},
            "spec": {
                "replicas": group.replicas,
                "leaderWorkerTemplate": {
                    "size": group.nodes,
                    "restartPolicy": "RecreateGroupOnPodRestart",
                    "leaderTemplate": leader,
                    "workerTemplate": worker,
                },
            },
        })
    }

    fn labels(&self) -> BTreeMap<String, String> {
        BTreeMap::from([("app.kubernetes.io/instance".into(), self.name.into())])
    }

    fn deployment(&self, group: &ServerGroup, template: PodTemplateSpec) -> Value {
        let start = self.candidate.common.spec.server.health.timeout.0.as_secs();
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": self.name, "labels": self.labels()},
            "spec": {
                "replicas": group.replicas,
                "selector": {"matchLabels": self.labels()},
                "progressDeadlineSeconds": start.max(600),
                // A surge would wait for ever for GPUs that the old pods hold.
                "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
                "template": template,
            },
        })
    }

    fn service(&self, leader: ServerId) -> Value {
        let port = self.candidate.port(leader, Network::Own);
        let mut selector = self.labels();
        selector.extend(
            self.candidate
                .topology
                .group(leader)
                .spans_nodes()
                .then(|| ("leaderworkerset.sigs.k8s.io/worker-index".into(), "0".into())),
        );
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self.name, "labels": self.labels()},
            "spec": {
                "selector": selector,
                "ports": [{"name": "http", "port": port, "targetPort": port}],
            },
        })
    }

    /// The pods of ranks above 0 differ only in their variables.
    fn pod_template(&self, id: ServerId, notes: &mut Vec<String>) -> PodTemplateSpec {
        let (candidate, group) = (self.candidate, self.candidate.topology.group(id));
        let own = OwnImage::named(self.image);
        // The metadata that comes back is for a measurement: no mesh, and no eviction.
        let (_, mut spec, mut server) = server_pod::base(candidate, id, &own);
        server.image = Some(own.name);
        add_volume(&mut spec, &mut server, "shared-memory", "/dev/shm", scratch(Some("Memory")));
        let setup = ServerSetup {
            server: id,
            host: "0.0.0.0",
            network: Network::Own,
            gpus: GpuSelection::Visible(group.gpus_per_server()),
            log_file: None,
        };
        let mut config = candidate.agent_config(setup, &[]);
        // LeaderWorkerSet puts these first in each container's variables.
        for (ours, theirs) in
            [(variables::LEADER, "LWS_LEADER_ADDRESS"), ("SWEEP_NODE_RANK", "LWS_WORKER_INDEX")]
        {
            config
                .variables
                .extend(group.spans_nodes().then(|| (ours.into(), format!("\0({theirs})"))));
        }
        self.set_command(group, &mut server, &config, notes);
        self.provide_local_files(&mut spec, &mut server, notes);
        if id.is_leader() {
            expose(&mut server, &config);
        }
        spec.containers.insert(0, server);
        if group.spans_nodes() {
            affinity::keep_the_group_apart(&mut spec, self.name);
        }
        // A Deployment allows neither.
        (spec.restart_policy, spec.active_deadline_seconds) = (None, None);
        if spec.host_network == Some(true) && group.replicas > 1 {
            notes.push(format!(
                "With hostNetwork every replica needs port {}, and so a node of its own.",
                config.port
            ));
        }

        let written = candidate.hardware().template.metadata.clone().unwrap_or_default();
        let mut labels = written.labels.unwrap_or_default();
        labels.extend(self.labels());
        let metadata =
            ObjectMeta { labels: Some(labels), annotations: written.annotations, ..<_>::default() };
        let mut template = PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) };
        self.refer_to_a_secret(&mut template, notes);
        template
    }

    fn set_command(
        &self,
        group: &ServerGroup,
        server: &mut Container,
        config: &AgentConfig,
        notes: &mut Vec<String>,
    ) {
        let declared = server.env.take().unwrap_or_default();
        let values = declared.iter().flat_map(|variable| &variable.value);
        let written: Vec<&String> = config.command.iter().chain(values).collect();
        let names_replica =
            |text: &&String| text.replace("SWEEP_REPLICAS", "").contains(variables::REPLICA);
        if group.replicas > 1 && written.iter().any(names_replica) {
            notes.push("SWEEP_REPLICA is 0 in every pod, since these have no index.".into());
        }

        let resolve = |text: &str| resolved(text, &config.variables);
        let mut words: Vec<String> = config.command.iter().map(|word| resolve(word)).collect();
        let spec = &self.candidate.common.spec;
        let variant = spec.variants.iter().find(|own| own.name == self.candidate.variant.name);
        let is_preset =
            spec.server.command.is_empty() && variant.is_none_or(|own| own.command.is_empty());
        if let (Some(program), Some(folder), true) =
            (words.first_mut(), config.search_also.first(), is_preset)
        {
            notes.push(format!(
                "{program} is run from {}, as in its makers' image. Drop the folder if yours has it on its PATH.",
                folder.display()
            ));
            *program = folder.join(&program).display().to_string();
        }
        // A program of the user's may read any of these from its environment.
        let ours = config.variables.iter().filter(|_| !is_preset).map(|(name, _)| EnvVar {
            name: name.clone(),
            value: Some(resolve(&format!("$({name})"))),
            value_from: None,
        });
        let is_new = |(name, _): &(&String, _)| declared.iter().all(|own| own.name != **name);
        let inherited =
            Vec::from_iter(self.inherited.iter().filter(is_new).map(|(name, value)| EnvVar {
                name: name.clone(),
                value: Some(variables::escape(value)),
                value_from: None,
            }));
        let theirs = declared
            .into_iter()
            .map(|variable| EnvVar { value: variable.value.as_deref().map(resolve), ..variable });
        server.env = Some(ours.chain(theirs).chain(inherited).collect());
        server.args = Some(words.split_off(words.len().min(1))).filter(|args| !args.is_empty());
        server.command = Some(words);
    }

    /// Left as it is, the stand-in for an API key would become the key. Read from a Secret, it
    /// keeps the pod from starting until the user has supplied the real one.
    fn refer_to_a_secret(&self, template: &mut PodTemplateSpec, notes: &mut Vec<String>) {
        let concealed = Regex::new(CONCEALED).expect("the pattern is a constant");
        let mut keys: Vec<String> = Vec::new();
        let from_secret = |key: &String| EnvVar {
            name: key.clone(),
            value: None,
            value_from: Some(EnvVarSource {
                secret_key_ref: Some(SecretKeySelector {
                    name: self.name.into(),
                    key: key.clone(),
                    optional: None,
                }),
                ..EnvVarSource::default()
            }),
        };
        let containers = template.spec.iter_mut().flat_map(|spec| {
            spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten())
        });
        let mut numbered = 0;
        for container in containers {
            for variable in container.env.iter_mut().flatten() {
                let value = variable.value.as_deref().unwrap_or_default();
                if concealed.find(value).is_some_and(|found| found.len() == value.len()) {
                    *variable = from_secret(&variable.name);
                    keys.extend(Some(variable.name.clone()).filter(|key| !keys.contains(key)));
                }
            }
            let known = keys.len();
            let values = container.env.iter_mut().flatten().flat_map(|v| &mut v.value);
            let words = container.command.iter_mut().chain(&mut container.args).flatten();
            for text in values.chain(words) {
                let variable = |_: &Captures<'_>| {
                    numbered += 1;
                    keys.push(format!("SECRET_{numbered}"));
                    format!("$(SECRET_{numbered})")
                };
                *text = concealed.replace_all(text, variable).into();
            }
            if keys.len() > known {
                let added = keys[known..].iter().map(from_secret);
                container.env.get_or_insert_default().splice(..0, added);
            }
        }
        if !keys.is_empty() {
            let literals: String =
                keys.iter().map(|key| format!(" --from-literal={key}=…")).collect();
            notes.push(format!(
                "The sweep had secrets written out, which its results do not keep. The pods start once you have run: kubectl create secret generic {}{literals}",
                self.name
            ));
        }
        if concealed.is_match(&json!(template).to_string()) {
            notes.push("Replace each [secret] below with its value.".into());
        }
    }
}

/// Declares the server's port and probes its health route, unless the user's template does.
fn expose(server: &mut Container, config: &AgentConfig) {
    let port = i32::from(config.port);
    let ports = server.ports.get_or_insert_default();
    if !ports.iter().any(|declared| declared.container_port == port) {
        ports.push(ContainerPort { container_port: port, ..ContainerPort::default() });
    }
    server.readiness_probe.get_or_insert(Probe {
        http_get: Some(HTTPGetAction {
            path: Some(config.health_path.clone()),
            port: IntOrString::Int(port),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(5),
        // A busy engine is slow to answer, and taking it out would load the others more.
        timeout_seconds: Some(5),
        ..Probe::default()
    });
}

/// Fills in the `SWEEP_…` variables, so that the kubelet makes of the result what the agent made of
/// `text`.
fn resolved(text: &str, ours: &BTreeMap<String, String>) -> String {
    // Planning refuses a NUL, so one can mark the references that are left to the kubelet.
    let marked = variables::expand(text, |name| {
        ours.get(name).cloned().or_else(|| (!name.contains('$')).then(|| format!("\0({name})")))
    });
    let next = marked.chars().skip(1).chain([' ']);
    let mut resolved = String::new();
    for pair in marked.chars().zip(next) {
        match pair {
            ('$', '$' | '(' | '\0') => resolved.push_str("$$"),
            ('\0', _) => resolved.push('$'),
            (other, _) => resolved.push(other),
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::tests::planned;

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
        let plan = planned(
            "gpus: 32, layouts: [{tp: 8, pp: 2, nodes: 2}], server: {engine: vllm, model: m}",
        )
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
}
