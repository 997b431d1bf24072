//! Creates a pod, and says what a refusal means.

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::PostParams};

use super::pod_status;
use crate::{
    controller::{LaunchError, Wait},
    manifests::NON_ROOT_USER,
};

const REFUSED_BY_OPENSHIFT: &str = "security context constraint";
/// A full quota may free up. A pod that breaks one of these rules will break it again.
const BROKEN_RULES: [&str; 3] = ["violates PodSecurity", "must specify", REFUSED_BY_OPENSHIFT];

/// OpenShift refuses our `fsGroup`, and gives a pod that has none one from its namespace's range.
pub async fn create(api: &Api<Pod>, params: &PostParams, mut pod: Pod) -> kube::Result<Pod> {
    let created = api.create(params, &pod).await;
    let is_refused = matches!(&created, Err(kube::Error::Api(status)) if status.message.contains(REFUSED_BY_OPENSHIFT));
    let context = pod.spec.as_mut().and_then(|spec| spec.security_context.as_mut());
    match context
        .and_then(|context| context.fs_group.take_if(|group| is_refused && *group == NON_ROOT_USER))
    {
        Some(_) => api.create(params, &pod).await,
        None => created,
    }
}

/// `what` names the object. One that exists already is no error.
pub(super) fn outcome<T>(what: &str, created: kube::Result<T>) -> Result<(), LaunchError> {
    match created {
        Ok(_) => Ok(()),
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        Err(kube::Error::Api(status)) => Err(LaunchError {
            permanent: matches!(status.code, 400 | 422)
                || BROKEN_RULES.iter().any(|rule| status.message.contains(rule)),
            wait: pod_status::refused(status.message),
        }),
        Err(error) => Err(LaunchError {
            wait: Wait::starting(format!("cannot create {what}: {error}")),
            permanent: false,
        }),
    }
}
