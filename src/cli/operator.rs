//! `gpusweep operator`.

use std::net::SocketAddr;

use crate::{
    backend::cluster::{self, OperatorConfig},
    manifests::OwnImage,
    output::metrics,
    plan::file::is_namespace,
    system::network,
};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// gpusweep's own image, which the pods of sweeps use for their agents and clients
    #[arg(long, env = "GPUSWEEP_IMAGE")]
    image: String,
    /// The pull policy for that image
    #[arg(long, value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
    /// The Secrets for pulling that image; each namespace with sweeps must have them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    image_pull_secrets: Vec<String>,
    /// Where to serve /metrics and /healthz; in a pod with an IPv6 address, 0.0.0.0 stands for [::]
    #[arg(long, default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// The name of the Lease for leader election, in the operator's namespace
    #[arg(long, default_value = "gpusweep")]
    lease: String,
    /// Run sweeps only in these namespaces; the operator then needs no ClusterRole
    #[arg(long, value_delimiter = ',', value_name = "NAME,…", value_parser = namespace)]
    namespaces: Vec<String>,
    /// The maximum number of metric series for sweeps; the oldest sweep's trials are left out first
    #[arg(long, value_name = "N", default_value_t = metrics::DEFAULT_SERIES)]
    max_series: usize,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    is_namespace(name)
        .then(|| name.into())
        .ok_or("expected a namespace: lower-case letters, digits and `-`")
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { listen, lease, namespaces, max_series, .. } = options;
    let listen = network::reachable(listen);
    let image = OwnImage {
        name: options.image,
        pull_policy: options.image_pull_policy,
        pull_secrets: options.image_pull_secrets,
    };
    cluster::run(OperatorConfig { image, listen, lease, namespaces, max_series }).await
}
