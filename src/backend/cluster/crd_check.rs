//! Whether the installed CRDs are as new as this operator. The API server silently drops a field
//! that its CRD lacks, from a sweep and from a result alike.

use std::time::Duration;

use serde_json::Value;

use super::context::Context;
use crate::api::resources;

/// Anyone may read this, whereas reading a CRD takes a ClusterRole.
const OPENAPI_PATH: &str = "/openapi/v3/apis/gpusweep.dev/v1alpha1";
/// The interval doubles while all is well. A CRD is most likely to change as the operator starts.
const MIN_INTERVAL: Duration = Duration::from_secs(2);
const MAX_INTERVAL: Duration = Duration::from_secs(300);
/// While a CRD is outdated, or the API server does not answer.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps `context.crd_problem` up to date. It never returns.
pub async fn watch(context: &Context) {
    let mut intervals =
        std::iter::successors(Some(MIN_INTERVAL), |interval| Some(MAX_INTERVAL.min(*interval * 2)));
    let mut was_absent = false;
    loop {
        let published = tokio::time::timeout(Duration::from_secs(30), fetch(&context.client)).await;
        let published = published.ok().flatten();
        // An API server that has just started publishes no CRD for a moment, so ask twice.
        let is_absent = published.as_ref().is_some_and(Value::is_null);
        let is_unconfirmed = !std::mem::replace(&mut was_absent, is_absent) && is_absent;
        let Some(published) = published.filter(|_| !is_unconfirmed) else {
            tokio::time::sleep(RETRY_INTERVAL).await;
            continue;
        };
        let problem = find_problem(&published);
        let interval = intervals.next().filter(|_| problem.is_none()).unwrap_or(RETRY_INTERVAL);
        context.metrics.crds_outdated.set(problem.is_some().into());
        match (std::mem::replace(&mut *context.crd_problem.lock(), problem.clone()), problem) {
            (_, Some(problem)) => tracing::warn!("{problem}"),
            (Some(_), None) => tracing::info!("the CRDs are up to date now"),
            (None, None) => {}
        }
        drop(published);
        tokio::time::sleep(interval).await;
    }
}

/// None if the call fails. The watches log that.
async fn fetch(client: &kube::Client) -> Option<Value> {
    match client.request(http::Request::get(OPENAPI_PATH).body(Vec::new()).ok()?).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Some(Value::Null),
        answer => answer.ok(),
    }
}

fn find_problem(published: &Value) -> Option<String> {
    const REMEDY: &str = "run `helm upgrade` with crds.install=true, or apply this version's crds/";
    let mut missing = Vec::new();
    for (_, definition) in resources::definitions() {
        let kind = definition["spec"]["names"]["kind"].as_str()?;
        let installed =
            &published["components"]["schemas"][format!("dev.gpusweep.v1alpha1.{kind}")];
        if installed.is_null() {
            return Some(format!("the CRD of {kind} is not installed; {REMEDY}"));
        }
        let needed = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        find_missing(needed, installed, kind, &mut missing);
    }
    let first = missing.first()?;
    let others = match missing.len() - 1 {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!(
        "the installed CRDs are older than the operator, and lack {first}{others}; {REMEDY}"
    ))
}

fn find_missing(needed: &Value, installed: &Value, path: &str, missing: &mut Vec<String>) {
    for (name, field) in needed["properties"].as_object().into_iter().flatten() {
        match &installed["properties"][name] {
            Value::Null => missing.push(format!("{path}.{name}")),
            there => find_missing(field, there, &format!("{path}.{name}"), missing),
        }
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|key| needed[key].is_object())
    {
        find_missing(&needed[inner], &installed[inner], &format!("{path}[]"), missing);
    }
    if let Some((needed, known)) = needed["enum"].as_array().zip(installed["enum"].as_array()) {
        let unknown =
            needed.iter().filter(|value| !known.contains(value)).filter_map(Value::as_str);
        missing.extend(unknown.map(|value| format!("{path}={value}")));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The problem found in our own CRDs after replacing some of their text.
    fn problem_with(old: &str, new: &str) -> Option<String> {
        let [sweep, trial] = resources::definitions()
            .map(|(_, mut crd)| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take());
        let published = json!({"components": {"schemas": {
            "dev.gpusweep.v1alpha1.InferenceSweep": sweep,
            "dev.gpusweep.v1alpha1.InferenceTrial": trial,
        }}});
        find_problem(&serde_json::from_str(&published.to_string().replace(old, new)).unwrap())
    }

    #[test]
    fn a_missing_field_value_or_kind_is_named() {
        assert_eq!(problem_with("\"properties\":{", "\"properties\":{\"newerField\":{},"), None);
        for (word, named) in [
            ("\"sendLagMs\"", "lack InferenceTrial.status.points[].sendLagMs;"),
            ("\"AccessDenied\"", "reason=AccessDenied and 3 more;"),
            ("\"dev.gpusweep.v1alpha1.InferenceTrial\"", "InferenceTrial is not installed"),
        ] {
            let problem = problem_with(word, "\"other\"").unwrap();
            assert!(problem.contains(named), "{problem}");
        }
    }
}
