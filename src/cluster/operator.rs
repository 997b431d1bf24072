//! Starts the operator: the election, the watches and the controller.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context as _;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    core::DeserializeGuard,
    runtime::{
        Controller, WatchStreamExt, controller::Action, reflector, reflector::ObjectRef, watcher,
    },
};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    backend::StoredTrial,
    caches::{Cache, Steady},
    events::Events,
    leader::Election,
    metrics::Metrics,
    pods::OwnImage,
    reconcile::{self, Memory},
};
use crate::{control::Caller, resource::InferenceSweep};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// gpusweep's own image, which agents and clients come from
    #[arg(long, env = "GPUSWEEP_IMAGE")]
    image: String,
    /// The pull policy for that image
    #[arg(long, value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
    /// Where to serve /metrics and /healthz
    #[arg(long, default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// The Lease, in the operator's namespace, that elects the leader
    #[arg(long, default_value = "gpusweep")]
    lease: String,
}

pub struct Context {
    pub client: kube::Client,
    pub image: OwnImage,
    pub caller: Caller,
    pub events: Events,
    pub pods: Cache<Pod>,
    pub trials: Cache<StoredTrial>,
    /// By the sweep's UID. A pass takes its entry out while it runs.
    pub memories: Mutex<HashMap<String, Memory>>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let metrics = Metrics::serve(options.listen).await?;
    let client = kube::Client::try_default().await.context("cannot find a cluster")?;
    let mut election = tokio::select! {
        election = Election::join(&client, &options.lease) => election,
        _ = terminate.recv() => return Ok(()),
    };
    let lead = async {
        tracing::info!("waiting to become the leader");
        election.until(true).await;
        tracing::info!("leading");
        metrics.leader.set(1);
        tokio::select! {
            ended = control(client.clone(), &options, &metrics) => ended,
            // Ending is the surest way to stop acting; the kubelet starts us again as a standby.
            () = election.until(false) => Err(anyhow::anyhow!("another operator has become the leader")),
        }
    };
    let outcome = tokio::select! {
        outcome = lead => outcome,
        _ = terminate.recv() => Ok(()),
    };
    election.leave().await;
    outcome
}

async fn control(client: kube::Client, options: &Options, metrics: &Metrics) -> anyhow::Result<()> {
    let (wake, woken) = futures::channel::mpsc::unbounded();
    let context = Arc::new(Context {
        image: OwnImage {
            name: options.image.clone(),
            pull_policy: options.image_pull_policy.clone(),
        },
        caller: Caller::new()?,
        events: Events::start(client.clone()),
        pods: Cache::watch(Api::all(client.clone()), |pod: Pod| pod, wake.clone()),
        trials: Cache::watch(Api::all(client.clone()), StoredTrial::read, wake),
        memories: Mutex::default(),
        client: client.clone(),
    });
    tokio::join!(context.pods.filled(), context.trials.filled());

    // Guarded, so that one sweep that cannot be read does not end the watch for all.
    let (sweeps, writer) = reflector::store::<DeserializeGuard<InferenceSweep>>();
    let (remembered, known) = (context.clone(), sweeps.clone());
    let changes = watcher(Api::all(client), watcher::Config::default())
        .modify(|sweep: &mut DeserializeGuard<InferenceSweep>| sweep.managed_fields_mut().clear())
        .backoff(Steady)
        .reflect(writer)
        .inspect(move |event| {
            if matches!(event, Ok(watcher::Event::Delete(_) | watcher::Event::InitDone)) {
                let live: Vec<String> =
                    known.state().iter().filter_map(|sweep| sweep.uid()).collect();
                remembered.memories.lock().retain(|uid, _| live.contains(uid));
            }
        })
        .applied_objects();
    let retry = |_, _: &reconcile::Error, _| Action::requeue(Duration::from_secs(1));
    Controller::for_stream(changes, sweeps)
        .trigger_backoff(Steady)
        .reconcile_on(woken.map(|(namespace, name)| ObjectRef::new(&name).within(&namespace)))
        .run(reconcile::sweep, retry, context)
        .for_each(async |outcome| match outcome {
            Ok(_) => metrics.reconciles.inc(),
            Err(kube::runtime::controller::Error::ObjectNotFound(_)) => {}
            Err(error) => {
                metrics.reconciles.inc();
                metrics.errors.inc();
                tracing::warn!("{:#}", anyhow::Error::new(error));
            }
        })
        .await;
    anyhow::bail!("the controller stopped")
}
