//! The flags that choose a cluster. They mean what kubectl's do.

use std::path::PathBuf;

use crate::backend::cluster::access::{Connection, NoCluster};

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Cluster options")]
pub struct ClusterOptions {
    /// The namespace; by default, that of the kubeconfig context
    #[arg(short, long, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig context; by default, the current one
    #[arg(long)]
    pub context: Option<String>,
    /// The kubeconfig file; by default, the files in KUBECONFIG, or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    crate::plan::file::is_namespace(name)
        .then(|| name.into())
        .ok_or("that is not the name of a namespace")
}

impl ClusterOptions {
    /// These flags, and where one is not given, that of `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            namespace: self.namespace.or(other.namespace),
            context: self.context.or(other.context),
            kubeconfig: self.kubeconfig.or(other.kubeconfig),
        }
    }

    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub async fn connect(self) -> Result<Connection, NoCluster> {
        Connection::new(self.kubeconfig.as_deref(), self.context, self.namespace).await
    }
}
