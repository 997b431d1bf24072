//! What an attempt has besides its pods: a group in its queue, and the templates of its claims.

use anyhow::Context as _;
use k8s_openapi::{
    api::resource::v1::ResourceClaimTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Api, Client,
    api::{DeleteParams, ListParams, PostParams},
};

use super::{
    device_classes::NO_API,
    pod_creation,
    queues::{self, QueueProblem},
};
use crate::{
    api::{spec::QueueKind, status::Trial},
    controller::{Launch, LaunchError, Wait, WaitReason},
    manifests::{self, claims, labels},
};

/// Makes what a pod refers to. Each of an attempt's pods asks for it, so that none can come first.
pub async fn create(
    client: &Client,
    (namespace, sweep): &(String, String),
    launch: &Launch,
    owner: &[OwnerReference],
) -> Result<(), LaunchError> {
    // An administrator can mend each of these while the trial waits.
    let refused = |message: String| LaunchError {
        wait: Wait { reason: WaitReason::Refused, message },
        permanent: false,
    };
    let is_forbidden = |error: &kube::Error| matches!(error, kube::Error::Api(status) if status.code == 403 && status.message.contains(" cannot "));
    let params = PostParams::default();
    if let Some(queue) = manifests::queues::queue_of(launch) {
        let lacks_rights = || refused(queues::lacks_rights(queue.kind));
        match queues::check(client, namespace, queue).await {
            Err(QueueProblem::Missing(why) | QueueProblem::NoAnswer(why)) => {
                return Err(refused(why));
            }
            Err(QueueProblem::Forbidden(_)) if queue.kind == QueueKind::Kueue => {
                return Err(lacks_rights());
            }
            // The others' queues are in no namespace, so an operator that has only Roles cannot read them.
            Ok(()) | Err(QueueProblem::Forbidden(_)) => {}
        }
        if let Some(mut group) = manifests::queues::pod_group(sweep, launch) {
            group.metadata.owner_references = Some(owner.into());
            match queues::groups(client, namespace, queue.kind).create(&params, &group).await {
                Err(error) if is_forbidden(&error) => return Err(lacks_rights()),
                created => pod_creation::outcome("the PodGroup", created)?,
            }
        }
    }
    if let Some(mut template) = claims::template_for(sweep, launch) {
        template.metadata.owner_references = Some(owner.into());
        match Api::namespaced(client.clone(), namespace).create(&params, &template).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {
                return Err(LaunchError { permanent: true, ..refused(NO_API.into()) });
            }
            created => pod_creation::outcome("the ResourceClaimTemplate", created)?,
        }
    }
    Ok(())
}

/// Call it before the end of the attempt is stored, so that a restart between the two leaves nothing.
///
/// Kueue would remove its Workload by itself, but not while a pod of it is on a lost node.
pub async fn delete(client: &Client, namespace: &str, trial: &Trial) -> anyhow::Result<()> {
    // What may not be deleted, or has no API, was never made.
    let gone = |deleted: kube::Result<()>| match deleted {
        Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => Ok(()),
        other => other.with_context(|| format!("cannot clear up after trial {}", trial.name)),
    };
    let (progress, params) = (&trial.status.progress, DeleteParams::background());
    if let Some(queue) = &progress.queue {
        let name = labels::attempt_name(&trial.name, trial.status.attempt);
        gone(queues::groups(client, namespace, queue.kind).delete(&name, &params).await.map(drop))?;
    }
    if progress.device_class.is_some() {
        let templates: Api<ResourceClaimTemplate> = Api::namespaced(client.clone(), namespace);
        let own = ListParams::default().labels(&format!("{}={}", labels::TRIAL, trial.name));
        gone(templates.delete_collection(&params, &own).await.map(drop))?;
    }
    Ok(())
}
