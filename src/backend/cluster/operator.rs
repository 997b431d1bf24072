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
use crate::{
    manifests::OwnImage,
    output::metrics::{self, Exporter},
    system::control::Caller,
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

pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let exporter = Exporter::new(options.max_series);
    let health = Health::register(&exporter.registry)?;
    exporter.serve(options.listen).await?;
    let client = kube::Client::try_default().await.context("cannot find a cluster")?;
    let mut election = tokio::select! {
        election = Election::join(&client, &options.lease) => election,
        _ = terminate.recv() => return Ok(()),
    };
    let lead = async {
        tracing::info!("waiting to become the leader");
        election.until(true).await;
        tracing::info!("leading");
        health.leader.set(1);
        tokio::select! {
            ended = control(client.clone(), &options, exporter, health) => ended,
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
    options: &Options,
    exporter: Arc<Exporter>,
    health: Health,
) -> anyhow::Result<()> {
    let context = Arc::new(Context {
        image: OwnImage {
            name: options.image.clone(),
            pull_policy: options.image_pull_policy.clone(),
            pull_secrets: options.image_pull_secrets.clone(),
        },
        caller: Caller::new()?,
        events: Events::start(client.clone()),
        pods: Cache::new(),
        trials: Cache::new(),
        nodes: Nodes::watch(&client, options.namespaces.is_empty()).await,
        waiting: Waiting::default(),
        memories: Mutex::default(),
        outdated: Mutex::default(),
        exporter,
        health,
        client,
    });
    let mut scopes = BTreeSet::from_iter(options.namespaces.iter().cloned().map(Some));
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
