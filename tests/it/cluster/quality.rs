//! The quality check, in pods.

use serde_json::json;

use crate::support::{cluster::*, *};

#[test]
#[ignore = "needs a cluster"]
fn a_worse_variant_is_excluded_on_mounted_questions() {
    let namespace = Namespace::new("quality");
    let rows: String = (0..60).map(|n| format!("{n} + 0?,{n}\n")).collect();
    let data = json!({"q.csv": format!("question,answer\n{rows}")});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "questions"}, "data": data});
    namespace.try_apply(&map).unwrap();
    let mounted = |container: &str| {
        format!(
            "{{spec: {{volumes: [{{name: data, configMap: {{name: questions}}}}],
              containers: [{{name: {container}, volumeMounts: [{{name: data, mountPath: /data}}]}}]}}}}"
        )
    };
    namespace.apply(&sweep(&format!(
        "{{gpus: 1, variants: [{{name: bad, args: [--accuracy=0.5]}}, {{name: base}}],
          server: {{args: [--load-time=0s, --answers=/data/q.csv], podTemplate: {}}}, workload: {{podTemplate: {}}},
          quality: {{dataset: /data/q.csv, baseline: base}}}}",
        mounted("server"),
        mounted("client")
    )));
    let mut trials = items(&namespace.ends("Succeeded")).to_vec();
    trials.sort_by_key(|trial| trial["variant"] != "base");
    let trials = json!(trials);
    assert_eq!(each(&trials, "/qualityVerdict/outcome"), json!(["Passed", "TooLow"]));
    assert_eq!(each(&trials, "/quality/samples"), json!([60, 60]));
    assert_eq!(
        (&trials[0]["quality"]["score"].as_f64(), &trials[1]["points"]),
        (&Some(1.0), &json!([]))
    );
    assert_mentions(&namespace.kubectl("get events"), &["QualityTooLow"]);
    namespace.has_no_pod_left();
}
