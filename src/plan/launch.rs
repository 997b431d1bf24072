//! What a candidate's agents and clients are told, on either back end.

use std::{collections::BTreeMap, path::PathBuf};

use k8s_openapi::api::core::v1::EnvVar;

use super::{Candidate, variants::overlaid};
use crate::{
    api::{
        spec::{Span, names_a_secret},
        topology::ServerId,
    },
    engines::PresetInput,
    protocol::{
        AgentConfig, ClientConfig, DeclaredVariable, GpuSelection, Member, Target, variables,
    },
};

/// Leaves room for the side ports that a preset takes, just above its server's own.
const PORT_STRIDE: u32 = 10;

/// A replica's servers connect to each other at its leader's port plus this.
const RENDEZVOUS_PORT_OFFSET: u16 = 5;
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

#[derive(Clone, Copy)]
pub enum Network {
    Own,
    /// The trial's servers need different ports, after those of this many other servers.
    Shared {
        after: u32,
    },
}

pub fn port_of(base: u16, server: u32) -> Option<u16> {
    u16::try_from(u32::from(base) + PORT_STRIDE * server).ok()
}

fn is_secret(variable: &EnvVar) -> bool {
    variable.value_from.as_ref().is_some_and(|source| source.secret_key_ref.is_some())
}

/// A short value is more likely a switch, and blanking it would spoil the log.
fn is_written_secret(variable: &EnvVar) -> bool {
    variable.value.as_ref().is_some_and(|value| value.len() >= 8) && names_a_secret(&variable.name)
}

impl Candidate {
    pub fn port(&self, server: ServerId, network: Network) -> u16 {
        let base = self.common.spec.server.port;
        match network {
            Network::Own => base,
            // Planning has checked that every server's port exists.
            Network::Shared { after } => port_of(base, after + server.index).unwrap_or(base),
        }
    }

    /// The first server's command, with its `$(NAME)` references still in it.
    pub fn command(&self, port: u16) -> Vec<String> {
        self.command_of(self.topology.server(0), port)
    }

    fn command_of(&self, server: ServerId, port: u16) -> Vec<String> {
        let mut command = self.program(server, port);
        command.extend(self.parts.iter().flat_map(|part| part.words.iter().cloned()));
        command
    }

    /// The preset's command or the user's own, without the arguments that are added to it.
    pub(super) fn program(&self, server: ServerId, port: u16) -> Vec<String> {
        match self.variant.preset() {
            Some(preset) => {
                preset.command(&self.preset_input(server), server.rank.unwrap_or(0), port)
            }
            None => self.variant.command.iter().map(ToString::to_string).collect(),
        }
    }

    pub(super) fn preset_input(&self, server: ServerId) -> PresetInput<'_> {
        PresetInput {
            group: self.topology.group(server),
            model: self.variant.model.as_deref().unwrap_or_default(),
            on_cores: self.devices().is_cores(),
        }
    }

    /// The server's variables, but for the `SWEEP_…` ones.
    pub fn environment(&self) -> Vec<EnvVar> {
        // Python holds back its output when that is a pipe, and the log is our only sign of progress.
        let ours =
            [("PYTHONUNBUFFERED", "1")].iter().chain(self.variant.engine.descriptor().environment);
        let ours: Vec<EnvVar> = ours
            .map(|(name, value)| EnvVar {
                name: (*name).into(),
                value: Some((*value).into()),
                value_from: None,
            })
            .collect();
        overlaid(&ours, &self.env, |variable| &variable.name)
    }

    /// The server's variables that come from Secrets.
    pub fn secrets(&self) -> impl Iterator<Item = &EnvVar> {
        self.env.iter().filter(|variable| is_secret(variable))
    }

    /// `environment` is what the agent will be started with.
    pub fn agent_config(&self, setup: ServerSetup, environment: &[EnvVar]) -> AgentConfig {
        let server = &self.common.spec.server;
        let port = self.port(setup.server, setup.network);
        let (replica, rank) = (setup.server.replica, setup.server.rank);
        let declared = environment.iter().map(|variable| DeclaredVariable {
            name: variable.name.clone(),
            literal: variable.value_from.is_none(),
            secret: is_secret(variable) || is_written_secret(variable),
        });
        let mut command = self.command_of(setup.server, port);
        // On one machine, the shell that started gpusweep has done what the launcher does.
        if let (Some(preset), GpuSelection::Visible(_)) = (self.variant.preset(), &setup.gpus) {
            command.splice(..0, preset.launcher.iter().map(ToString::to_string));
        }
        AgentConfig {
            replica,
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
            files: self.server_files(),
            variables: self.variables(setup.server, setup.host, setup.network),
            declared: declared.collect(),
            all_declared: false,
            port,
            health_path: server.health.path.clone(),
            stop: server.stop,
            gpus: setup.gpus,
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
            self.port(topology.leader(server.replica), network)
                .saturating_add(RENDEZVOUS_PORT_OFFSET)
                .to_string(),
        ];
        variables::NAMES.into_iter().map(String::from).zip(values).collect()
    }

    /// `urls` has the address of each replica.
    pub fn client_config(
        &self,
        repeat: u32,
        client: u32,
        urls: &[String],
        records: Option<PathBuf>,
    ) -> ClientConfig {
        let target =
            |replica: u32| Some(Target { replica, url: urls.get(replica as usize)?.clone() });
        // A server that was given another name for its model is asked for it.
        let renamed = self.settings().has(&["--served-model-name"]);
        ClientConfig {
            targets: self.replicas_of(client).into_iter().filter_map(target).collect(),
            model: self.variant.model.clone().filter(|_| !renamed),
            shapes: self.shapes(repeat),
            warmup_timeout: self.common.spec.server.health.timeout,
            api_key_variable: self.variant.api_key_variable(),
            secret_variables: self.secrets().map(|variable| variable.name.clone()).collect(),
            metrics_path: self.variant.engine.descriptor().metrics.path.into(),
            records,
            // The client fills in each replica's own.
            variables: self.variables(self.topology.server(0), "", Network::Own),
        }
    }
}
