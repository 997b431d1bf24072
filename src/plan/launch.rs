//! What a candidate's agents and clients are told, on either back end.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    time::Duration,
};

use k8s_openapi::api::core::v1::EnvVar;

use super::{Candidate, Network, arguments::Part, layouts, router, variants::overlaid};
use crate::{
    api::{
        spec::{Span, names_a_secret},
        status::ServerRole,
        topology::ServerId,
    },
    engines::{self, PresetInput},
    protocol::{
        AgentConfig, CacheConfig, ClientConfig, DeclaredVariable, GpuSelection, Member, Target,
        variables,
    },
};

/// How long a server may be cut off from its leader. Shorter than any wait for a lost pod.
const LEADER_TIMEOUT: Span = Span::seconds(30);

/// What a back end has assigned to one server.
pub struct ServerSetup {
    pub server: ServerId,
    /// The address that the server listens on.
    pub host: &'static str,
    pub network: Network,
    pub gpus: GpuSelection,
    pub log_file: Option<PathBuf>,
}

fn is_secret(variable: &EnvVar) -> bool {
    variable.value_from.as_ref().is_some_and(|source| source.secret_key_ref.is_some())
}

/// A short value is more likely a switch, and blanking it would spoil the log.
fn is_written_secret(variable: &EnvVar) -> bool {
    variable.value.as_ref().is_some_and(|value| value.len() >= 8) && names_a_secret(&variable.name)
}

/// What an agent must know of the variables that it is started with.
pub(super) fn declared(environment: &[EnvVar]) -> Vec<DeclaredVariable> {
    let declared = |variable: &EnvVar| DeclaredVariable {
        name: variable.name.clone(),
        literal: variable.value_from.is_none(),
        secret: is_secret(variable) || is_written_secret(variable),
    };
    environment.iter().map(declared).collect()
}

/// Our own variables, and over them the user's.
pub(super) fn with_defaults(defaults: &[(&str, &str)], written: &[EnvVar]) -> Vec<EnvVar> {
    // Python holds back its output when that is a pipe, and the log is our only sign of progress.
    let ours = [("PYTHONUNBUFFERED", "1")].iter().chain(defaults).map(|(name, value)| EnvVar {
        name: (*name).into(),
        value: Some((*value).into()),
        value_from: None,
    });
    overlaid(&Vec::from_iter(ours), written, |variable| &variable.name)
}

impl Candidate {
    /// A server's command, with its `$(NAME)` references still in it.
    pub fn command(&self, server: ServerId, network: Network) -> Vec<String> {
        let mut command = self.program(server, network);
        command.extend(self.parts_of(server).flat_map(|part| part.words.iter().cloned()));
        command
    }

    pub(super) fn parts_of(&self, server: ServerId) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(move |part| part.only_for.is_none_or(|role| role == server.role))
    }

    /// The preset's command or the user's own, without the arguments that are added to it.
    pub(super) fn program(&self, server: ServerId, network: Network) -> Vec<String> {
        match self.variant.preset() {
            Some(preset) => {
                let (rank, ports) = (server.rank.unwrap_or(0), self.http_ports(server, network));
                preset.command(&self.preset_input(server), rank, ports)
            }
            None => self.variant.command.iter().map(ToString::to_string).collect(),
        }
    }

    pub(super) fn preset_input(&self, server: ServerId) -> PresetInput<'_> {
        PresetInput {
            group: self.topology.group(server),
            model: self.variant.model.as_deref().unwrap_or_default(),
            on_cores: self.devices().is_cores(),
            is_behind_router: self.topology.entry.is_router,
            tokenizes_for_router: self.router.as_ref().is_some_and(|router| router.needs_tokens()),
        }
    }

    /// A server's variables, but for the `SWEEP_…` ones.
    pub fn environment(&self, server: ServerId) -> Vec<EnvVar> {
        let mut ours = self.variant.engine.descriptor().environment.to_vec();
        let preset = self.variant.preset().into_iter();
        ours.extend(preset.flat_map(|preset| (preset.environment)(&self.preset_input(server))));
        with_defaults(&ours, &self.written_environment(server))
    }

    /// Those of the server, the variant, the side and the matrix. The later ones replace the earlier.
    pub(super) fn written_environment(&self, server: ServerId) -> Vec<EnvVar> {
        let is_axis = |variable: &&EnvVar| self.matrix.contains_key(&variable.name);
        let side = self.side_environment(server.role).iter().filter(|own| !is_axis(own));
        overlaid(&self.env, &Vec::from_iter(side.cloned()), |variable| &variable.name)
    }

    pub(super) fn side_environment(&self, role: ServerRole) -> &[EnvVar] {
        let mut sides =
            self.common.spec.layouts.get(self.layout_index).into_iter().flat_map(layouts::sides);
        sides.find(|(own, _)| *own == role).map_or(&[], |(_, side)| &side.env)
    }

    /// The variables of each group's servers, and of the router.
    pub fn all_variables(&self) -> Vec<EnvVar> {
        let servers = self.topology.first_servers().flat_map(|server| self.environment(server));
        servers
            .chain(self.router.iter().flat_map(|router| with_defaults(&[], &router.env)))
            .collect()
    }

    /// The words of each group's command, and those that the user wrote for the router.
    pub fn all_commands(&self) -> Vec<String> {
        let servers = self.topology.first_servers().flat_map(|id| self.command(id, Network::Own));
        servers
            .chain(self.router.iter().flat_map(|router| router::words(&router.written)))
            .collect()
    }

    /// The `env` field in which one of [`Self::all_variables`] is written.
    pub fn field_of_variable(&self, name: &str) -> String {
        let has = |env: &[EnvVar]| env.iter().any(|variable| variable.name == name);
        let mut roles = self.topology.groups().iter().map(|group| group.role);
        match roles.find(|role| has(self.side_environment(*role))) {
            Some(role) => format!("spec.layouts[{}].{role}.env", self.layout_index),
            None if has(&self.common.spec.server.env) => "spec.server.env".into(),
            None if has(&self.env) => format!("{}.env", self.variant.field),
            None => "spec.router.env".into(),
        }
    }

    /// Whether a server may need `SWEEP_ADDRESS`, which a pod must ask the kubelet for.
    pub fn may_use_own_address(&self, server: ServerId) -> bool {
        let values = self.written_environment(server).into_iter().filter_map(|own| own.value);
        let mut texts = self.command(server, Network::Own).into_iter().chain(values);
        self.layout.is_disaggregated()
            || self.variant.preset().is_none()
            || texts.any(|text| text.contains(variables::ADDRESS))
    }

    /// The variables of the servers and the router that come from Secrets, one for each name.
    pub fn secrets(&self) -> impl Iterator<Item = &EnvVar> {
        let sides =
            [ServerRole::Prefill, ServerRole::Decode].map(|role| self.side_environment(role));
        let router = self.router.iter().flat_map(|router| &router.env);
        let mut seen = HashSet::new();
        let all = self.env.iter().chain(sides.into_iter().flatten()).chain(router);
        all.filter(move |variable| is_secret(variable) && seen.insert(&variable.name))
    }

    /// The longest that it can take to stop the router and then the servers.
    pub fn longest_stop(&self) -> Duration {
        let router = self.router.as_ref().map(|router| router.stop.longest());
        router.unwrap_or_default() + self.common.spec.server.stop.longest()
    }

    /// `environment` is what the agent will be started with.
    pub fn agent_config(&self, setup: ServerSetup, environment: &[EnvVar]) -> AgentConfig {
        let server = &self.common.spec.server;
        let port = self.port(setup.server, setup.network);
        let (replica, rank) = (setup.server.replica, setup.server.rank);
        let mut variables = self.variables(setup.server, setup.host, setup.network);
        variables.retain(|name, _| environment.iter().all(|variable| variable.name != *name));
        let mut command = self.command(setup.server, setup.network);
        // On one machine, the shell that started gpusweep has done what the launcher does.
        if let (Some(preset), GpuSelection::Visible(_)) = (self.variant.preset(), &setup.gpus) {
            command.splice(..0, preset.launcher.iter().map(ToString::to_string));
        }
        let written = self.variant.preset().is_none().then(|| engines::started_by(&command));
        let engine = written.flatten().map_or(self.variant.engine, |started| started.engine);
        AgentConfig {
            replica,
            role: setup.server.role,
            member: rank.map(|rank| Member { rank, leader_timeout: LEADER_TIMEOUT }),
            command,
            search_also: self
                .variant
                .engine
                .descriptor()
                .program_folders
                .iter()
                .map(Into::into)
                .collect(),
            files: self.server_files_of(setup.server),
            caches: Some(CacheConfig { engine, model: self.variant.model.clone(), volumes: None }),
            variables,
            declared: declared(environment),
            all_declared: false,
            port,
            health_path: server.health.path.clone(),
            healthy_workers: None,
            stop: server.stop,
            gpus: setup.gpus,
            vendor: self.devices().vendor(),
            gpus_are_shared: false,
            brackets_host: false,
            idle_gpu_bytes: self.hardware().idle_gpu_bytes,
            log_file: setup.log_file,
        }
    }

    pub(super) fn variables(
        &self,
        server: ServerId,
        host: &str,
        network: Network,
    ) -> BTreeMap<String, String> {
        let (topology, group) = (&self.topology, self.topology.group(server));
        let values = [
            group.tp.to_string(),
            group.pp.to_string(),
            group.gpus_per_server().to_string(),
            topology.replica_in_group(server).to_string(),
            group.replicas.to_string(),
            host.into(),
            self.port(server, network).to_string(),
            self.variant.model.clone().unwrap_or_default(),
            self.variant.name.clone(),
            group.nodes.to_string(),
            server.rank.unwrap_or(0).to_string(),
            // Until the agent is told its leader's address.
            "127.0.0.1".into(),
            self.rendezvous_port(server, network).to_string(),
            group.dp.to_string(),
            group.ep_size().to_string(),
            group.role.to_string(),
            // A pod has its own from the kubelet.
            "127.0.0.1".into(),
            self.kv_port(server, network).to_string(),
        ];
        variables::NAMES.into_iter().map(String::from).zip(values).collect()
    }

    /// `urls` has the address of each replica, and then that of the router.
    pub fn client_config(
        &self,
        repeat: u32,
        client: u32,
        urls: &[String],
        records: Option<PathBuf>,
    ) -> ClientConfig {
        let topology = &self.topology;
        let target = |replica: u32| {
            let is_router = topology.router() == Some(replica);
            let role = if is_router { ServerRole::Router } else { topology.leader(replica).role };
            Some(Target { replica, role, url: urls.get(replica as usize)?.clone() })
        };
        // A router passes on neither the engines' metrics nor their tokenizer.
        let targets = match topology.router() {
            Some(router) => Vec::from_iter(0..=router),
            None => self.replicas_of(client),
        };
        // A server that was given another name for its model is asked for it.
        let renamed = self.settings().has(&["--served-model-name"]);
        ClientConfig {
            targets: targets.into_iter().filter_map(target).collect(),
            model: self.variant.model.clone().filter(|_| !renamed),
            shapes: self.shapes(repeat),
            warmup_timeout: self.common.spec.server.health.timeout,
            api_key_variable: self.variant.api_key_variable(),
            secret_variables: self.secrets().map(|variable| variable.name.clone()).collect(),
            metrics_path: self.variant.engine.descriptor().metrics.path.into(),
            records,
            quality: self.quality_share(client),
            // The client fills in each replica's own.
            variables: self.variables(self.topology.server(0), "", Network::Own),
        }
    }
}
