//! Starts the operator: the election, the watches and the controller.

use std::{
    collections::{BTreeSet, HashSet},
    net::SocketAddr,
    sync::Arc,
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
    backoff::ConstantBackoff,
    caches::{Cache, Scope},
    context::Context,
    crd_check, errors,
    events::Events,
    leader::Election,
    metrics::OperatorMetrics,
    nodes::Nodes,
    reconcile::{self, RETRY_INTERVAL, Sweep, SweepStates},
    sweep_queue::SweepQueue,
    trial_store::StoredTrial,
};
use crate::{manifests::OwnImage, output::metrics::Exporter, system::control::ControlClient};

pub struct OperatorConfig {
    pub image: OwnImage,
    /// Where to serve metrics and the metrics check.
    pub listen: SocketAddr,
    /// The name of the Lease that elects the leader.
    pub lease: String,
    /// Empty for all namespaces.
    pub namespaces: Vec<String>,
    pub max_series: usize,
}

pub async fn run(config: OperatorConfig) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let exporter = Exporter::new(config.max_series);
    let metrics = OperatorMetrics::register(&exporter.registry)?;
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
        metrics.leader.set(1);
        tokio::select! {
            ended = run_controllers(client.clone(), &config, exporter, metrics) => ended,
            // Exiting is the surest way to stop acting. The kubelet restarts us as a standby.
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

async fn run_controllers(
    client: kube::Client,
    config: &OperatorConfig,
    exporter: Arc<Exporter>,
    metrics: OperatorMetrics,
) -> anyhow::Result<()> {
    let context = Arc::new(Context {
        image: config.image.clone(),
        caller: ControlClient::new()?,
        events: Events::start(client.clone()),
        pods: Cache::new(),
        trials: Cache::new(),
        nodes: Nodes::watch(&client, config.namespaces.is_empty()).await,
        inventories: Default::default(),
        queue: SweepQueue::default(),
        crd_problem: Mutex::default(),
        exporter,
        metrics,
        client,
    });
    let mut scopes = BTreeSet::from_iter(config.namespaces.iter().cloned().map(Some));
    if scopes.is_empty() {
        scopes.insert(None);
    }
    // Each has its own watches, so that a namespace whose Role is missing blocks no other.
    let controllers =
        scopes.into_iter().map(|scope| Box::pin(run_sweeps(Scope(scope), context.clone())));
    tokio::select! {
        _ = select_all(controllers) => {}
        () = crd_check::watch(&context) => {}
    }
    anyhow::bail!("the controller stopped")
}

async fn run_sweeps(scope: Scope, context: Arc<Context>) {
    let (wake, woken) = futures::channel::mpsc::unbounded();
    let (client, watch_errors) = (&context.client, &context.metrics.watch_errors);
    tokio::join!(
        context.pods.watch(client, watch_errors.clone(), &scope, |pod: Pod| pod, wake.clone()),
        context.trials.watch(client, watch_errors.clone(), &scope, StoredTrial::read, wake),
    );

    // `Sweep` is a `DeserializeGuard`, so that one unreadable sweep does not end the watch for all.
    let (sweeps, writer) = reflector::store::<Sweep>();
    let api = scope.api(client);
    let states = SweepStates::default();
    let (to_prune, known) = (states.clone(), sweeps.clone());
    let changes = watcher(api, watcher::Config::default())
        .modify(|sweep: &mut Sweep| sweep.managed_fields_mut().clear())
        .backoff(ConstantBackoff)
        .reflect(writer)
        .inspect(move |event| {
            if matches!(event, Ok(watcher::Event::Delete(_) | watcher::Event::InitDone)) {
                let live: HashSet<_> =
                    known.state().iter().filter_map(|sweep| sweep.uid()).collect();
                to_prune.lock().retain(|uid, _| live.contains(uid));
            }
        })
        .applied_objects();
    let known = sweeps.clone();
    let pass = move |sweep: Arc<Sweep>, context: Arc<Context>| {
        let (states, known) = (states.clone(), known.clone());
        async move {
            let _timer = context.metrics.durations.start_timer();
            let outcome = reconcile::sweep(&sweep, &context, &states).await;
            // It may have been deleted while the pass held its state.
            if known.get(&ObjectRef::from_obj(&*sweep)).is_none_or(|now| now.uid() != sweep.uid()) {
                states.lock().remove(&sweep.uid().unwrap_or_default());
            }
            outcome
        }
    };
    let retry = |_, _: &reconcile::Error, _| Action::requeue(RETRY_INTERVAL);
    let metrics = &context.metrics;
    Controller::for_stream(changes, sweeps)
        .trigger_backoff(ConstantBackoff)
        .reconcile_on(woken.map(|(namespace, name)| ObjectRef::new(&name).within(&namespace)))
        .run(pass, retry, context.clone())
        .for_each(async |outcome| match outcome {
            Ok(_) => metrics.reconciles.inc(),
            Err(controller::Error::ObjectNotFound(_)) => {}
            Err(controller::Error::QueueError(error)) => {
                metrics.watch_errors.inc();
                errors::log("a watch failed, and will be tried again", &error);
            }
            Err(error) => {
                metrics.reconciles.inc();
                metrics.errors.inc();
                match error {
                    controller::Error::ReconcilerFailed(error, sweep) => {
                        let namespace = sweep.namespace.as_deref().unwrap_or_default();
                        errors::log(
                            &format!("cannot reconcile sweep {namespace}/{}", sweep.name),
                            &error,
                        );
                    }
                    error => tracing::warn!("{:#}", anyhow::Error::new(error)),
                }
            }
        })
        .await;
}
