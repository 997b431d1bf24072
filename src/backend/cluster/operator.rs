//! Starts the operator: the election, the watches and the controller.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use anyhow::Context as _;
use futures::{StreamExt, future::select_all};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        reflector,
        reflector::ObjectRef,
        watcher,
    },
};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    backend::StoredTrial,
    caches::{Cache, Scope, Steady},
    events::Events,
    installed,
    leader::Election,
    metrics::Health,
    nodes::Nodes,
    reconcile::{self, Memory, Sweep},
    waiting::Waiting,
};
use crate::{manifests::OwnImage, output::metrics::Exporter, system::control::Caller};

pub struct OperatorConfig {
    pub image: OwnImage,
    /// Where to serve metrics and the health check.
    pub listen: SocketAddr,
    /// The name of the Lease that elects the leader.
    pub lease: String,
    /// Empty for all namespaces.
    pub namespaces: Vec<String>,
    pub max_series: usize,
}

pub struct Context {
    pub client: kube::Client,
    pub image: OwnImage,
    pub caller: Caller,
    pub events: Events,
    pub pods: Cache<Pod>,
    pub trials: Cache<StoredTrial>,
    pub nodes: Nodes,
    pub waiting: Waiting,
    /// By the sweep's namespace and UID. A pass takes its entry out while it runs.
    pub memories: Mutex<HashMap<(String, String), Memory>>,
    /// Only a leader has memories, so a standby exports no sweep.
    pub exporter: Arc<Exporter>,
    pub health: Health,
    /// What the installed CRDs lack, if anything.
    pub outdated: Mutex<Option<String>>,
}

pub async fn run(config: OperatorConfig) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let exporter = Exporter::new(config.max_series);
    let health = Health::register(&exporter.registry)?;
    exporter.serve(config.listen).await?;
    let client = kube::Client::try_default().await.context("cannot find a cluster")?;
    let mut election = tokio::select! {
        election = Election::join(&client, &config.lease) => election,
        _ = terminate.recv() => return Ok(()),
    };
    let lead = async {
        tracing::info!("waiting to become the leader");
        election.until(true).await;
        tracing::info!("leading");
        health.leader.set(1);
        tokio::select! {
            ended = control(client.clone(), &config, exporter, health) => ended,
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

async fn control(
    client: kube::Client,
    config: &OperatorConfig,
    exporter: Arc<Exporter>,
    health: Health,
) -> anyhow::Result<()> {
    let context = Arc::new(Context {
        image: config.image.clone(),
        caller: Caller::new()?,
        events: Events::start(client.clone()),
        pods: Cache::new(),
        trials: Cache::new(),
        nodes: Nodes::watch(&client, config.namespaces.is_empty()).await,
        waiting: Waiting::default(),
        memories: Mutex::default(),
        outdated: Mutex::default(),
        exporter,
        health,
        client,
    });
    let mut scopes = BTreeSet::from_iter(config.namespaces.iter().cloned().map(Some));
    if scopes.is_empty() {
        scopes.insert(None);
    }
    // Each has its own watches, so that a namespace whose Role is missing holds up no other.
    let controllers =
        scopes.into_iter().map(|scope| Box::pin(run_sweeps(Scope(scope), context.clone())));
    tokio::select! {
        _ = select_all(controllers) => {}
        () = installed::watch(&context) => {}
    }
    anyhow::bail!("the controller stopped")
}

async fn run_sweeps(scope: Scope, context: Arc<Context>) {
    let (wake, woken) = futures::channel::mpsc::unbounded();
    tokio::join!(
        context.pods.watch(&context, &scope, |pod: Pod| pod, wake.clone()),
        context.trials.watch(&context, &scope, StoredTrial::read, wake),
    );

    // Guarded, so that one sweep that cannot be read does not end the watch for all.
    let (sweeps, writer) = reflector::store::<Sweep>();
    let api = scope.api(&context.client);
    let (remembered, known) = (context.clone(), sweeps.clone());
    let changes = watcher(api, watcher::Config::default())
        .modify(|sweep: &mut Sweep| sweep.managed_fields_mut().clear())
        .backoff(Steady)
        .reflect(writer)
        .inspect(move |event| {
            if matches!(event, Ok(watcher::Event::Delete(_) | watcher::Event::InitDone)) {
                let live: HashSet<_> =
                    known.state().iter().map(|sweep| reconcile::memory_key(sweep)).collect();
                remembered
                    .memories
                    .lock()
                    .retain(|key, _| !scope.covers(&key.0) || live.contains(key));
            }
        })
        .applied_objects();
    let known = sweeps.clone();
    let pass = move |sweep: Arc<Sweep>, context: Arc<Context>| {
        let known = known.clone();
        async move {
            let _timer = context.health.durations.start_timer();
            let outcome = reconcile::sweep(sweep.clone(), context.clone()).await;
            // It may have been deleted while the pass had its memory out.
            if known.get(&ObjectRef::from_obj(&*sweep)).is_none_or(|now| now.uid() != sweep.uid()) {
                context.memories.lock().remove(&reconcile::memory_key(&sweep));
            }
            outcome
        }
    };
    let retry = |_, _: &reconcile::Error, _| Action::requeue(Duration::from_secs(1));
    let health = &context.health;
    Controller::for_stream(changes, sweeps)
        .trigger_backoff(Steady)
        .reconcile_on(woken.map(|(namespace, name)| ObjectRef::new(&name).within(&namespace)))
        .run(pass, retry, context.clone())
        .for_each(async |outcome| match outcome {
            Ok(_) => health.reconciles.inc(),
            Err(controller::Error::ObjectNotFound(_)) => {}
            Err(controller::Error::QueueError(error)) => {
                health.watch_errors.inc();
                tracing::warn!(%error, "a watch failed, and will be tried again");
            }
            Err(error) => {
                health.reconciles.inc();
                health.errors.inc();
                tracing::warn!("{:#}", anyhow::Error::new(error));
            }
        })
        .await;
}
