//! What a candidate's agents and clients are told, on either back end.

use std::{collections::BTreeMap, path::PathBuf};

use k8s_openapi::api::core::v1::EnvVar;

use super::{Candidate, presets, variants::overlaid};
use crate::protocol::{AgentConfig, ClientConfig, Declared, GpuSelection, Target, variables};

/// SGLang's diffusion server also takes the ports just above its own.
const PORT_STRIDE: u32 = 10;

/// Where a back end has put one replica.
pub struct Seat {
    pub replica: u32,
    /// The address that the server listens on.
    pub host: &'static str,
    /// Whether the trial's replicas share one network, and so need different ports.
    pub shares_network: bool,
    pub gpus: GpuSelection,
    pub log_file: Option<PathBuf>,
}

pub fn port_of(base: u16, replica: u32) -> Option<u16> {
    u16::try_from(u32::from(base) + PORT_STRIDE * replica).ok()
}

fn is_secret(variable: &EnvVar) -> bool {
    variable.value_from.as_ref().is_some_and(|source| source.secret_key_ref.is_some())
}

impl Candidate {
    pub fn port(&self, replica: u32, shares_network: bool) -> u16 {
        let base = self.common.spec.server.port;
        // Planning has checked that every replica's port exists.
        port_of(base, if shares_network { replica } else { 0 }).unwrap_or(base)
    }

    /// The server's command, with its `$(NAME)` references still in it.
    pub fn command(&self, port: u16) -> Vec<String> {
        let variant = &self.variant;
        let mut command: Vec<String> = variant.command.iter().map(ToString::to_string).collect();
        if command.is_empty() {
            let model = variant.model.as_deref().unwrap_or_default();
            let preset = presets::command(
                variant.engine,
                &self.layout,
                model,
                self.common.spec.carves_cores(),
            );
            command =
                preset.iter().map(|argument| presets::with_side_ports(argument, port)).collect();
        }
        command.extend_from_slice(&self.args);
        command
    }

    /// The server's variables, but for the `SWEEP_…` ones.
    pub fn environment(&self) -> Vec<EnvVar> {
        // Python holds back its output when that is a pipe, and the log is our only sign of progress.
        let ours =
            [("PYTHONUNBUFFERED", "1")].iter().chain(presets::environment(self.variant.engine));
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
    pub fn agent_config(&self, seat: Seat, environment: &[EnvVar]) -> AgentConfig {
        let server = &self.common.spec.server;
        let port = self.port(seat.replica, seat.shares_network);
        let declared = environment.iter().map(|variable| Declared {
            name: variable.name.clone(),
            literal: variable.value_from.is_none(),
            secret: is_secret(variable),
        });
        AgentConfig {
            replica: seat.replica,
            command: self.command(port),
            search_also: presets::search_also(self.variant.engine),
            variables: self.variables(seat.replica, seat.host, port),
            declared: declared.collect(),
            all_declared: false,
            port,
            health_path: server.health.path.clone(),
            stop: server.stop,
            gpus: seat.gpus,
            idle_gpu_bytes: self.common.idle_gpu_bytes,
            log_file: seat.log_file,
        }
    }

    fn variables(&self, replica: u32, host: &str, port: u16) -> BTreeMap<String, String> {
        let layout = &self.layout;
        let values = [
            layout.tp.to_string(),
            layout.pp.to_string(),
            layout.gpus_per_replica.to_string(),
            replica.to_string(),
            layout.replicas.to_string(),
            host.into(),
            port.to_string(),
            self.variant.model.clone().unwrap_or_default(),
            self.variant.name.clone(),
            layout.nodes.to_string(),
            "0".into(),
            "127.0.0.1".into(),
        ];
        variables::NAMES.into_iter().map(String::from).zip(values).collect()
    }

    /// `urls` has the address of each replica.
    pub fn client_config(
        &self,
        client: u32,
        urls: &[String],
        records: Option<PathBuf>,
    ) -> ClientConfig {
        let target =
            |replica: u32| Some(Target { replica, url: urls.get(replica as usize)?.clone() });
        // A server that was given another name for its model is asked for it.
        let renamed = self
            .command(0)
            .iter()
            .any(|argument| argument.replace('_', "-").starts_with("--served-model-name"));
        ClientConfig {
            targets: self.replicas_of(client).into_iter().filter_map(target).collect(),
            model: self.variant.model.clone().filter(|_| !renamed),
            shapes: self.variant.scenarios.iter().map(|scenario| scenario.shape.clone()).collect(),
            warmup_patience: self.common.spec.server.health.timeout,
            api_key_variable: self.variant.api_key_variable(),
            secret_variables: self.secrets().map(|variable| variable.name.clone()).collect(),
            metrics_path: presets::metrics_path(self.variant.engine).into(),
            records,
            // The client fills in each replica's own.
            variables: self.variables(0, "", 0),
        }
    }
}
