//! `gpusweep operator`.

use std::net::SocketAddr;

use crate::{
    backend::cluster::{self, OperatorConfig},
    manifests::OwnImage,
    output::metrics,
};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// gpusweep's own image, which agents and clients come from
    #[arg(long, env = "GPUSWEEP_IMAGE")]
    image: String,
    /// The pull policy for that image
    #[arg(long, value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
    /// Secrets to pull that image with, which each sweep's namespace must have
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    image_pull_secrets: Vec<String>,
    /// Where to serve /metrics and /healthz
    #[arg(long, default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// The Lease, in the operator's namespace, that elects the leader
    #[arg(long, default_value = "gpusweep")]
    lease: String,
    /// Run only the sweeps of these namespaces, for which Roles are enough
    #[arg(long, value_delimiter = ',', value_name = "NAME,…", value_parser = namespace)]
    namespaces: Vec<String>,
    /// The most series of sweeps to export; the oldest sweep loses its trials first
    #[arg(long, value_name = "N", default_value_t = metrics::DEFAULT_SERIES)]
    max_series: usize,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let valid = (1..=63).contains(&name.len()) && name.bytes().all(allowed);
    valid.then(|| name.into()).ok_or("expected a namespace: lower-case letters, digits and `-`")
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { listen, lease, namespaces, max_series, .. } = options;
    let image = OwnImage {
        name: options.image,
        pull_policy: options.image_pull_policy,
        pull_secrets: options.image_pull_secrets,
    };
    cluster::run(OperatorConfig { image, listen, lease, namespaces, max_series }).await
}
