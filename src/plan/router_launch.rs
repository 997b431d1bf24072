//! What the agent of a candidate's router is told, on either back end.

use std::path::PathBuf;

use k8s_openapi::api::core::v1::EnvVar;

use super::{Candidate, Network, RouterPlan, launch};
use crate::{
    api::status::ServerRole,
    engines::{RouterInput, RouterWorker},
    protocol::{AgentConfig, GpuSelection, WorkerCount, variables},
};

/// What a back end has assigned to a router.
pub struct RouterSetup<'a> {
    /// The address that the router listens on.
    pub host: &'static str,
    pub network: Network,
    /// The network of the servers, which decides their ports.
    pub servers_network: Network,
    /// The address of each replica.
    pub urls: &'a [String],
    pub log_file: Option<PathBuf>,
}

impl RouterPlan {
    /// Its variables, but for the `SWEEP_…` ones.
    pub fn environment(&self) -> Vec<EnvVar> {
        launch::with_defaults(&[], &self.env)
    }
}

impl Candidate {
    /// `environment` is what the agent will be started with.
    pub fn router_config(
        &self,
        router: &RouterPlan,
        setup: RouterSetup<'_>,
        environment: &[EnvVar],
    ) -> AgentConfig {
        let port = self.router_port(setup.network);
        let workers = self.topology.leaders().zip(setup.urls).map(|(leader, url)| RouterWorker {
            role: leader.role,
            url,
            kv_port: self.kv_port(leader, setup.servers_network),
        });
        let workers = Vec::from_iter(workers);
        let urls = |role: Option<ServerRole>| {
            let listed =
                workers.iter().filter(|worker| role.is_none_or(|role| role == worker.role));
            Vec::from_iter(listed.map(|worker| worker.url)).join(",")
        };
        let values = [
            ServerRole::Router.to_string(),
            setup.host.into(),
            port.to_string(),
            self.variant.model.clone().unwrap_or_default(),
            self.variant.name.clone(),
            router.choice.policy.clone().unwrap_or_default(),
            urls(None),
            urls(Some(ServerRole::Prefill)),
            urls(Some(ServerRole::Decode)),
        ];
        let ranks = self.ranks_to_route_to(router);
        let mut command = match router.preset() {
            Some(preset) => preset.command(&RouterInput { workers: &workers, ranks }, port),
            None => router.written.command.iter().map(ToString::to_string).collect(),
        };
        command.extend(router.written.args.iter().map(ToString::to_string));
        let counted_in =
            router.choice.kind.preset().filter(|own| own.health_path == router.health_path);
        AgentConfig {
            replica: self.topology.replica_count(),
            role: ServerRole::Router,
            member: None,
            command,
            search_also: Vec::new(),
            files: Default::default(),
            caches: None,
            variables: variables::ROUTER_NAMES.into_iter().map(String::from).zip(values).collect(),
            declared: launch::declared(environment),
            all_declared: false,
            port,
            health_path: router.health_path.clone(),
            healthy_workers: counted_in.and_then(|preset| preset.healthy_workers_field).map(
                |field| WorkerCount {
                    field: field.into(),
                    expected: self.topology.replica_count(),
                },
            ),
            stop: router.stop,
            gpus: GpuSelection::Cores(Vec::new()),
            vendor: Default::default(),
            gpus_are_shared: false,
            brackets_host: router.preset().is_some(),
            idle_gpu_bytes: 0,
            log_file: setup.log_file,
        }
    }

    /// Each DP rank has a cache of its own, so a policy that aims at a cache must choose the rank.
    /// A router that can do that takes one size for all replicas.
    pub(super) fn ranks_to_route_to(&self, router: &RouterPlan) -> Option<u32> {
        let policy = router.choice.policy.as_deref()?;
        let (first, others) = self.topology.groups().split_first()?;
        let is_able =
            router.preset()?.chooses_ranks && self.variant.engine.descriptor().takes_rank_header;
        let has_affinity = router.preset()?.affinity_policies.contains(&policy);
        let agree = others.iter().all(|group| group.dp == first.dp);
        (is_able && has_affinity && agree && first.dp > 1).then_some(first.dp)
    }
}
