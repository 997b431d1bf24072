//! Which operator would run a sweep, and how it is set up. Pure.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Container};
use kube::ResourceExt;

use super::findings::{CheckResult, Outcome};
use crate::manifests::OwnImage;

pub const LABEL: &str = "app.kubernetes.io/name=gpusweep";
const QUEUES_ANNOTATION: &str = "gpusweep.dev/queues";

pub struct Operator {
    pub image: OwnImage,
    /// An operator that serves only some namespaces cannot see how large the nodes are.
    pub reads_nodes: bool,
    /// The kinds of queue that the chart has given it rights for; none if the chart did not install it.
    pub queues: Option<Vec<String>>,
}

/// `all` are the Deployments with the chart's [`LABEL`].
pub fn find_for_namespace(namespace: &str, all: &[Deployment]) -> (CheckResult, Option<Operator>) {
    let serves = |one: &&Deployment| {
        let chosen = flag_values(one, "--namespaces=");
        chosen.is_empty() || chosen.iter().any(|own| own == namespace)
    };
    let is_ready =
        |one: &&Deployment| one.status.as_ref().and_then(|status| status.ready_replicas) > Some(0);
    let named =
        |one: &Deployment| format!("{}/{}", one.namespace().unwrap_or_default(), one.name_any());
    match (all.iter().filter(serves).max_by_key(is_ready), all.first()) {
        (Some(one), _) if is_ready(&one) => {
            ((Outcome::Ok, format!("{} is running", named(one))), setup(one))
        }
        (Some(one), _) => {
            ((Outcome::Failed, format!("{} has no pod that is ready", named(one))), setup(one))
        }
        (None, Some(other)) => {
            let chosen = flag_values(other, "--namespaces=").join(", ");
            let message =
                format!("none serves namespace {namespace}; {} serves {chosen}", named(other));
            ((Outcome::Failed, message), None)
        }
        (None, None) => {
            let message =
                "no Deployment has the chart's labels; a sweep waits until an operator runs";
            ((Outcome::Warning, message.into()), None)
        }
    }
}

fn container(deployment: &Deployment) -> Option<&Container> {
    deployment.spec.as_ref()?.template.spec.as_ref()?.containers.first()
}

/// The values of a flag that takes a list, as the chart writes it.
fn flag_values(deployment: &Deployment, flag: &str) -> Vec<String> {
    let args = container(deployment).into_iter().flat_map(|own| &own.args).flatten();
    args.filter_map(|arg| arg.strip_prefix(flag))
        .flat_map(|list| list.split(','))
        .map(Into::into)
        .collect()
}

fn setup(deployment: &Deployment) -> Option<Operator> {
    let image = OwnImage {
        pull_secrets: flag_values(deployment, "--image-pull-secrets="),
        ..OwnImage::named(container(deployment)?.image.clone()?)
    };
    let queues = deployment
        .annotations()
        .get(QUEUES_ANNOTATION)
        .map(|list| list.split(',').map(Into::into).collect());
    Some(Operator {
        image,
        queues,
        reads_nodes: flag_values(deployment, "--namespaces=").is_empty(),
    })
}

#[cfg(test)]
mod tests {
    use super::{super::resources::tests::parsed, *};

    #[test]
    fn only_an_operator_that_serves_the_namespace_counts() {
        let release = |name: &str, args: &str| -> Deployment {
            parsed(&format!(
                "{{metadata: {{namespace: ops, name: {name}}}, status: {{readyReplicas: 1}},
                  spec: {{template: {{spec: {{containers: [{{name: c, image: i, args: {args}}}]}}}}}}}}"
            ))
        };
        let all = [
            release("one", "['--namespaces=a,b']"),
            release("two", "[--namespaces=c, --image-pull-secrets=x, --image-pull-secrets=z]"),
        ];
        let (result, operator) = find_for_namespace("c", &all);
        let operator = operator.unwrap();
        assert_eq!(result, (Outcome::Ok, "ops/two is running".into()));
        assert_eq!(
            (operator.image.pull_secrets.join(" "), operator.reads_nodes),
            ("x z".into(), false)
        );
        assert_eq!(
            find_for_namespace("d", &all).0,
            (Outcome::Failed, "none serves namespace d; ops/one serves a, b".into())
        );
    }
}
