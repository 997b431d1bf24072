//! The checks against a cluster. It is only read, and asked for dry runs.
//!
//! Nodes and quotas are checked against the pods that the dry runs return, which have what admission
//! adds: a LimitRange's defaults, a RuntimeClass's selectors, tolerations for extended resources.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use futures::StreamExt;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Node, Pod, PodSpec, ResourceQuota},
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    device_classes::{self, Inventories},
    findings::{CheckResult, Findings, Outcome},
    nodes::{self, Usage},
    operator::{self, Operator},
    queue, quota, rdma, references,
    resources::{Amounts, PodGroup},
};
use crate::{
    api::{
        resources::InferenceSweep,
        spec::{DeviceRequest, Vendor},
        status::{ServerRole, Trials},
    },
    backend::cluster::{
        access::{CallError, Connection},
        device_classes::Inventory,
        eligibility,
        nodes::pool,
        pod_creation,
    },
    controller::{Launch, Placement, Role, Site},
    fit::{GpuMemory, GpusByVariant},
    manifests::{self, OwnImage, preview},
    output::report,
    plan::{Candidate, NodeAssignment, Plan, TrialPlan, file::SweepFile},
    strategy,
};

/// Bounds the calls that one check makes.
const MAX_DRY_RUNS: usize = 64;
const PAGE_SIZE: u32 = 500;
/// In MiB, from NVIDIA's GPU feature discovery.
const MEMORY_LABEL: &str = "nvidia.com/gpu.memory";

/// The candidates of one layout and variant, whose pods differ only in their commands.
struct PodShape<'a> {
    trial: &'a TrialPlan,
    candidates: Vec<&'a str>,
}

pub async fn check(
    connection: &Connection,
    file: &SweepFile,
    own_image: &str,
) -> (Findings, GpusByVariant) {
    let plan = &file.plan;
    let mut findings = Findings::new(format!(
        "the cluster at {}, namespace {}",
        connection.server, connection.namespace
    ));
    if let Err(problems) = manifests::check(plan) {
        file.error(&problems)
            .to_string()
            .lines()
            .for_each(|line| findings.add("spec", (Outcome::Failed, line.into())));
        findings.add(
            "cluster",
            (Outcome::Unchecked, "no pod can be made until the spec is fixed".into()),
        );
        return (findings, GpusByVariant::new());
    }
    match dry_run_sweep(connection, file).await {
        Ok(result) => findings.add("sweep", result),
        Err(error) => {
            findings.add(
                "cluster",
                (
                    Outcome::Failed,
                    format!("{error}; to check this machine instead, use --check=machine"),
                ),
            );
            return (findings, GpusByVariant::new());
        }
    }
    let (result, operator) = find_operator(connection).await;
    findings.add("operator", result);
    let Operator { image: own, reads_nodes, queues } = operator.unwrap_or(Operator {
        image: OwnImage::named(own_image),
        reads_nodes: true,
        queues: None,
    });
    if let Some(own) = &plan.spec.placement.queue {
        findings.add("queue", queue::check(connection, own, queues.as_deref()).await);
    }
    let inventories = Inventories::read(connection, &plan.spec, &mut findings).await;
    let inventory_of = |devices: &DeviceRequest| inventories.0.get(devices.class()?);
    let (client, everything) = (&connection.client, ListParams::default());
    let (mut all_nodes, usage, quotas) = tokio::join!(
        list(connection, Api::<Node>::all(client.clone()), everything.clone()),
        async { inventories.add_to_usage(connection, usage(connection).await?).await },
        list(
            connection,
            Api::<ResourceQuota>::namespaced(client.clone(), &connection.namespace),
            everything
        ),
    );
    all_nodes.iter_mut().for_each(|all| inventories.add_to_nodes(all));
    let seen = all_nodes.iter().flatten().filter(|_| reads_nodes);
    let site = Site::cluster(plan, |hardware| {
        pool(seen.clone(), hardware, &plan.spec.placement, inventory_of(&hardware.devices))
    });
    let shapes = shapes(plan);
    let admitted = futures::stream::iter(shapes.iter().enumerate())
        .map(|(index, shape)| {
            dry_run_pods(connection, plan, shape.trial, &own, index < MAX_DRY_RUNS)
        })
        .buffered(4);
    let (mut references, mut memories) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (shape, (result, groups)) in shapes.iter().zip(admitted.collect::<Vec<_>>().await) {
        let mut add =
            |check, result| findings.add_for(shape.candidates.iter().copied(), check, result);
        add("pods", result);
        let candidate = &shape.trial.candidate;
        if candidate.layout.is_disaggregated() && !candidate.devices().is_cores() {
            groups.first().into_iter().for_each(|servers| add("rdma", rdma::check(&servers.spec)));
        }
        router_image(plan, candidate).into_iter().for_each(|result| add("router", result));
        let inventory = inventory_of(candidate.devices());
        // Where a class could not be counted, the check of the devices has said so.
        if let Ok(all) = &all_nodes
            && (inventory.is_some() || candidate.devices().class().is_none())
        {
            let usable =
                pool(all.iter(), candidate.hardware(), &plan.spec.placement, inventory).nodes;
            let hosts = all.iter().filter(|node| usable.contains_key(&node.name_any()));
            nodes::other_architecture(hosts).into_iter().for_each(|result| add("images", result));
            let gpus_per_node = site.gpus_per_node(&candidate.variant.name, &plan.spec.placement);
            let assignment = NodeAssignment::new(&candidate.topology, gpus_per_node);
            add("nodes", nodes::fit(&groups, &assignment, all, usage.as_ref().ok()));
            memories.entry(&candidate.variant.name).or_default().extend(
                groups.first().into_iter().flat_map(|servers| {
                    gpu_memories(candidate.devices(), inventory, &servers.spec, all)
                }),
            );
        }
        quotas.iter().flatten().for_each(|one| {
            add(
                "quota",
                quota::fit(&groups, strategy::wanted_trials(plan, &Trials::new()).count(), one),
            )
        });
        groups.iter().for_each(|group| references.extend(references::required_by(&group.spec)));
    }
    let unchecked_constraints: BTreeSet<&str> = plan
        .candidates()
        .flat_map(|candidate| {
            let router = candidate.router.as_ref().map(|router| &router.template);
            [&candidate.hardware().template, &candidate.variant.client_template]
                .into_iter()
                .chain(router)
        })
        .flat_map(|template| &template.spec)
        .flat_map(nodes::unchecked_constraints)
        .collect();
    match (&all_nodes, &usage) {
        (Err(error), _) => findings.add("nodes", (Outcome::Unchecked, error.to_string())),
        (_, Err(error)) => {
            findings.add("nodes", (Outcome::Unchecked, format!("what is free now: {error}")))
        }
        _ => {}
    }
    if !unchecked_constraints.is_empty() {
        findings
            .add("nodes", (Outcome::Unchecked, Vec::from_iter(unchecked_constraints).join(", ")));
    }
    match &quotas {
        Ok(none) if none.is_empty() => {
            findings.add("quota", (Outcome::Ok, "the namespace has none".into()))
        }
        Ok(_) => {}
        Err(error) => findings.add("quota", (Outcome::Unchecked, error.to_string())),
    }
    for (kind, name) in references {
        findings.add("references", references::check(connection, kind, &name).await);
    }
    findings.add(
        "images",
        (
            Outcome::Unchecked,
            "whether the nodes can pull them; a trial's first pod finds that out".into(),
        ),
    );
    let known = memories
        .into_iter()
        .filter_map(|(variant, sizes)| Some((variant.clone(), GpuMemory::over(sizes)?)));
    (findings, known.collect())
}

/// None if the candidate has no router, or has gpusweep's own.
fn router_image(plan: &Plan, candidate: &Candidate) -> Option<CheckResult> {
    let router = candidate.router.as_ref()?;
    let (image, program) =
        (router.image.as_ref()?, report::plan(plan).router(candidate)?.command.into_iter().next()?);
    let advice = match router.image == candidate.variant.image {
        true => "; that is the servers' image, so set router.image if it does not",
        false => "",
    };
    Some((Outcome::Unchecked, format!("whether {image} has `{program}`{advice}")))
}

fn shapes(plan: &Plan) -> Vec<PodShape<'_>> {
    let (mut shapes, mut indexes) = (Vec::new(), BTreeMap::new());
    for trial in plan.trials_of_repeat(0) {
        let candidate = &trial.candidate;
        let index = *indexes
            .entry((&candidate.layout.name, &candidate.variant.name))
            .or_insert_with(|| {
                shapes.push(PodShape { trial, candidates: Vec::new() });
                shapes.len() - 1
            });
        shapes[index].candidates.push(candidate.name.as_str());
    }
    shapes
}

async fn list<K: Clone + Debug + DeserializeOwned>(
    connection: &Connection,
    api: Api<K>,
    which: ListParams,
) -> Result<Vec<K>, CallError> {
    let mut all = Vec::new();
    connection.for_each(&api, which.limit(PAGE_SIZE), |object| all.push(object)).await?;
    Ok(all)
}

async fn usage(connection: &Connection) -> Result<Usage, CallError> {
    let mut usage = BTreeMap::new();
    let running = ListParams::default()
        .fields("spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed");
    let count = |pod: Pod| {
        if let Some(spec) = pod.spec {
            let used: &mut Amounts =
                usage.entry(spec.node_name.clone().unwrap_or_default()).or_default();
            used.add(&Amounts::requests(&spec), 1);
        }
    };
    connection
        .for_each(&Api::all(connection.client.clone()), running.limit(PAGE_SIZE), count)
        .await?;
    Ok(usage)
}

/// An error means that nothing else can be asked either.
async fn dry_run_sweep(
    connection: &Connection,
    file: &SweepFile,
) -> Result<CheckResult, CallError> {
    let plan = &file.plan;
    let sweep = json!({
        "apiVersion": InferenceSweep::api_version(&()),
        "kind": InferenceSweep::kind(&()),
        "metadata": file.metadata,
        "spec": *plan.spec,
    });
    let dry_run = PatchParams::apply("gpusweep").force().dry_run().validation_strict();
    Ok(
        match connection
            .call(connection.sweeps().patch(&plan.sweep, &dry_run, &Patch::Apply(sweep)))
            .await
        {
            Ok(stored) if stored.data["status"].is_object() => (
                Outcome::Warning,
                format!("sweep {} exists already; applying this file edits it", plan.sweep),
            ),
            Ok(_) => (Outcome::Ok, "the API server would accept it".into()),
            Err(error) if error.code.is_none_or(|code| code == 401) => return Err(error),
            Err(error) if error.code == Some(404) && !error.message.starts_with("namespaces") => (
                Outcome::Failed,
                "the cluster has no InferenceSweep resource; install the chart".into(),
            ),
            Err(error) if is_forbidden_to_us(&error) => {
                (Outcome::Warning, format!("you may not apply it yourself: {error}"))
            }
            Err(error) => (Outcome::Failed, format!("the API server would refuse it: {error}")),
        },
    )
}

/// Whether RBAC denied the call. An admission policy that rejects the object also gives 403.
fn is_forbidden_to_us(error: &CallError) -> bool {
    error.code == Some(403)
        && error.message.contains(" cannot ")
        && error.message.contains(" resource \"")
}

async fn find_operator(connection: &Connection) -> (CheckResult, Option<Operator>) {
    let ours = ListParams::default().labels(operator::LABEL);
    match list(connection, Api::<Deployment>::all(connection.client.clone()), ours).await {
        Ok(all) => operator::find_for_namespace(&connection.namespace, &all),
        Err(error) => ((Outcome::Unchecked, error.to_string()), None),
    }
}

/// One pod of each kind: its role, its index, what to call it, and how many there are like it.
fn pod_kinds(trial: &TrialPlan) -> Vec<(Role, u32, &'static str, u32)> {
    let (topology, mut kinds) = (&trial.candidate.topology, Vec::new());
    for (role, count) in preview::pod_counts(trial) {
        if role != Role::Server {
            kinds.extend((count > 0).then_some((role, 0, role.name(), count)));
            continue;
        }
        kinds.extend(topology.first_servers().map(|server| {
            let name = match server.role {
                ServerRole::Prefill => "prefill",
                ServerRole::Decode => "decode",
                _ => role.name(),
            };
            (role, server.index, name, topology.group(server).server_count())
        }));
    }
    kinds
}

/// Returns each group of servers, the router and the clients, as admitted where that is known.
async fn dry_run_pods(
    connection: &Connection,
    plan: &Plan,
    trial: &TrialPlan,
    own: &OwnImage,
    dry_run_allowed: bool,
) -> (CheckResult, Vec<PodGroup>) {
    let api: Api<Pod> = Api::namespaced(connection.client.clone(), &connection.namespace);
    let dry_run = PostParams { dry_run: true, field_manager: None };
    let mut result = if dry_run_allowed {
        (Outcome::Ok, "the namespace would admit them".to_owned())
    } else {
        (
            Outcome::Unchecked,
            format!("only the first {MAX_DRY_RUNS} pairs of a layout and a variant are tried"),
        )
    };
    let mut groups = Vec::new();
    for (role, index, name, count) in pod_kinds(trial) {
        let anywhere = preview::example_launch(trial, role, index, Placement::default());
        // No real scout is smaller, and the servers' own fit is checked below.
        let anywhere = Launch {
            assignment: NodeAssignment::new(&trial.candidate.topology, Some(1)),
            ..anywhere
        };
        let mut pod =
            manifests::build(&connection.namespace, &plan.sweep, &anywhere, own, preview::TOKEN);
        // The sweep may be running, with a pod of this name. Messages are the same for all shapes.
        pod.metadata.name = Some(format!("gpusweep-check-{}", role.name()));
        if dry_run_allowed {
            let found =
                match connection.call(pod_creation::create(&api, &dry_run, pod.clone())).await {
                    Ok(admitted) => {
                        pod = admitted;
                        None
                    }
                    // The quota check reports this. Quotas are the last step of admission, so the rest passed.
                    Err(error) if error.message.contains("exceeded quota") => None,
                    Err(error)
                        if is_forbidden_to_us(&error) || !matches!(error.code, Some(400..=422)) =>
                    {
                        Some((Outcome::Unchecked, error.to_string()))
                    }
                    Err(error) => Some((Outcome::Failed, error.to_string())),
                };
            result = found.filter(|_| result.0 != Outcome::Failed).unwrap_or(result);
        }
        // A scout leaves before the servers need its room.
        if role != Role::Scout {
            let mut spec = pod.spec.unwrap_or_default();
            if let Some(class) = trial.candidate.devices().class().filter(|_| role == Role::Server)
            {
                let gpus = trial.candidate.topology.group(anywhere.server()).gpus_per_server();
                device_classes::add_to_pod(&mut spec, class, gpus);
            }
            groups.push(PodGroup { role: name, count, spec });
        }
    }
    (result, groups)
}

/// The memory of one GPU, for each node that could take a server.
fn gpu_memories(
    devices: &DeviceRequest,
    inventory: Option<&Inventory>,
    server: &PodSpec,
    all: &[Node],
) -> Vec<Option<u64>> {
    let each = Amounts::requests(server);
    let fits = |node: &&Node| {
        eligibility::ineligibility_reason(node, server).is_none()
            && nodes::allocatable(node).room_for(&each).0 > 0
    };
    // A MIG slice has a label of its own, named after its resource.
    let label = if devices.name().starts_with("nvidia.com/mig-") {
        format!("{}.memory", devices.name())
    } else {
        MEMORY_LABEL.into()
    };
    let bytes = |node: &Node| match inventory {
        Some(claimable) => claimable.get(&node.name_any())?.memory_bytes,
        // AMD's node labeller gives GiB, as in `192G`.
        None if devices.vendor() == Vendor::Amd => node
            .labels()
            .get("amd.com/gpu.vram")?
            .strip_suffix('G')?
            .parse::<u64>()
            .ok()?
            .checked_mul(1 << 30),
        None => node.labels().get(&label)?.parse::<u64>().ok()?.checked_mul(1 << 20),
    };
    all.iter().filter(fits).map(bytes).collect()
}
