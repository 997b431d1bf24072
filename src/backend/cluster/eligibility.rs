//! Which nodes a pod's selectors, affinity and tolerations allow. Pure.

use k8s_openapi::api::core::v1::{
    Node, NodeSelectorRequirement, NodeSelectorTerm, PodSpec, Taint, Toleration,
};
use kube::ResourceExt;

/// Adds a toleration for the resource's taint, as the API server's ExtendedResourceToleration
/// plug-in does. Managed clusters turn that on.
pub fn tolerate_resource(pod: &mut PodSpec, resource: &str) {
    let toleration = Toleration {
        key: Some(resource.into()),
        operator: Some("Exists".into()),
        ..Toleration::default()
    };
    pod.tolerations.get_or_insert_default().push(toleration);
}

/// Why the scheduler would not put the pod on the node, even if that were empty.
pub fn ineligibility_reason(node: &Node, pod: &PodSpec) -> Option<String> {
    let mut selector = pod.node_selector.iter().flatten();
    if let Some((key, value)) = selector.find(|(key, value)| node.labels().get(*key) != Some(value))
    {
        return Some(format!("no label {key}={value}"));
    }
    let required = pod.affinity.as_ref().and_then(|affinity| {
        affinity
            .node_affinity
            .as_ref()?
            .required_during_scheduling_ignored_during_execution
            .as_ref()
    });
    if required.is_some_and(|required| {
        !required.node_selector_terms.iter().any(|term| matches_term(term, node))
    }) {
        return Some("outside the node affinity".into());
    }
    let spec = node.spec.clone().unwrap_or_default();
    // A node that is cordoned or not ready has a taint that says so, though a moment later.
    let cordon = (spec.unschedulable == Some(true)).then(|| Taint {
        key: "node.kubernetes.io/unschedulable".into(),
        effect: "NoSchedule".into(),
        ..Taint::default()
    });
    let mut taints = spec.taints.into_iter().flatten().chain(cordon);
    let taint =
        taints.find(|taint| taint.effect != "PreferNoSchedule" && !tolerates(pod, taint))?;
    let value = taint
        .value
        .filter(|value| !value.is_empty())
        .map(|value| format!("={value}"))
        .unwrap_or_default();
    Some(format!("the taint {}{value}:{} is not tolerated", taint.key, taint.effect))
}

fn tolerates(pod: &PodSpec, taint: &Taint) -> bool {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    pod.tolerations.iter().flatten().any(|toleration| {
        let any_or =
            |field: &Option<String>, wanted: &str| [wanted, ""].contains(&text(field).as_str());
        any_or(&toleration.effect, &taint.effect)
            && any_or(&toleration.key, &taint.key)
            && (text(&toleration.operator) == "Exists"
                || text(&toleration.value) == text(&taint.value))
    })
}

/// A term with no requirement matches nothing.
fn matches_term(term: &NodeSelectorTerm, node: &Node) -> bool {
    let labels = term
        .match_expressions
        .iter()
        .flatten()
        .map(|rule| satisfies(rule, node.labels().get(&rule.key)));
    let fields =
        term.match_fields.iter().flatten().map(|rule| satisfies(rule, node.metadata.name.as_ref()));
    labels.chain(fields).reduce(|all, next| all && next).unwrap_or(false)
}

fn satisfies(rule: &NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match rule.operator.as_str() {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers.is_some_and(|(own, bound)| own < bound),
        _ => false,
    }
}
