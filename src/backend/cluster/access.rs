//! How a command finds its cluster: by kubectl's flags, files and variables.

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    time::Duration,
};

use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use serde::de::DeserializeOwned;

use crate::api::status::shorten;

const CALL_TIMEOUT: Duration = Duration::from_secs(20);

/// The flags and files do not lead to a cluster.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoCluster(String);

/// A call to the API server that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// The HTTP status; none if there was no answer.
    pub code: Option<u16>,
    pub message: String,
}

pub struct Connection {
    pub client: Client,
    pub namespace: String,
    /// The API server's host and port, for messages.
    pub server: String,
}

/// Whether there is a kubeconfig with a current context, or one that cannot be read.
pub fn has_current_context() -> bool {
    read_kubeconfig(None)
        .map_or(true, |file| file.current_context.is_some_and(|name| !name.is_empty()))
}

fn read_kubeconfig(path: Option<&Path>) -> Result<Kubeconfig, KubeconfigError> {
    if let Some(path) = path {
        return Kubeconfig::read_from(path);
    }
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    // kubectl skips missing files; kube would refuse the whole list.
    let mut present = paths.iter().filter(|path| path.exists());
    present.try_fold(Kubeconfig::default(), |all, path| all.merge(Kubeconfig::read_from(path)?))
}

impl Connection {
    /// Each argument defaults as kubectl's flag of that name does. No call is made yet.
    pub async fn new(
        kubeconfig: Option<&Path>,
        context: Option<String>,
        namespace: Option<String>,
    ) -> Result<Self, NoCluster> {
        let file = read_kubeconfig(kubeconfig).map_err(unusable)?;
        let contexts: Vec<String> = file.contexts.iter().map(|named| named.name.clone()).collect();
        let config = match &context {
            Some(name) if !contexts.contains(name) => {
                let nearest =
                    crate::api::spec::suggestion(name, contexts.iter().map(String::as_str));
                return Err(NoCluster(format!(
                    "the kubeconfig has no context `{name}`; {nearest}"
                )));
            }
            None if contexts.is_empty() => {
                let in_a_pod = kubeconfig.is_none().then(Config::incluster).and_then(Result::ok);
                in_a_pod.ok_or(NoCluster(
                    "no cluster is configured; give --kubeconfig, or set KUBECONFIG".into(),
                ))?
            }
            context => {
                let options = KubeConfigOptions { context: context.clone(), ..Default::default() };
                Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
            }
        };
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(Self {
            namespace: namespace.unwrap_or(config.default_namespace.clone()),
            server: format!("{}{port}", url.host().unwrap_or_default()),
            client: Client::try_from(config)
                .map_err(|error| NoCluster(format!("cannot use the kubeconfig: {error}")))?,
        })
    }

    /// Gives a call a timeout, and turns its error into a message for the user.
    pub async fn call<T>(
        &self,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let cause = match tokio::time::timeout(CALL_TIMEOUT, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(kube::Error::Api(status))) => {
                return Err(CallError {
                    code: Some(status.code),
                    message: shorten(&status.message, 1000),
                });
            }
            Ok(Err(error)) => anyhow::Error::new(error).root_cause().to_string(),
            Err(_) => format!("no answer within {} s", CALL_TIMEOUT.as_secs()),
        };
        let message =
            shorten(&format!("cannot reach the cluster at {}: {cause}", self.server), 1000);
        Err(CallError { code: None, message })
    }

    /// Lists in pages of `params.limit` objects, so that no more than that are in memory at once.
    pub async fn for_each<K: Clone + Debug + DeserializeOwned>(
        &self,
        api: &Api<K>,
        mut params: ListParams,
        mut visit: impl FnMut(K),
    ) -> Result<(), CallError> {
        loop {
            let page = self.call(api.list(&params)).await?;
            page.items.into_iter().for_each(&mut visit);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }
}

fn unusable(error: KubeconfigError) -> NoCluster {
    NoCluster(match error {
        // The parser would quote the lines around the mistake, which may hold a token.
        KubeconfigError::Parse(_) => {
            "the kubeconfig cannot be parsed; see `kubectl config view`".into()
        }
        KubeconfigError::CurrentContextNotSet => {
            "the kubeconfig has no current context; give --context".into()
        }
        error => format!("cannot use the kubeconfig: {error}"),
    })
}
