//! `make soak`: an upgrade from the chart and the image of a release, in the middle of a sweep.

use std::path::PathBuf;

use serde_json::json;

use crate::support::{cluster::*, *};

#[test]
#[ignore = "needs a cluster, and the release that `scripts/release` builds"]
fn a_sweep_that_a_release_began_finishes_with_every_point_that_it_had() {
    assert!(can_break_the_cluster("the upgrade"));
    let release = PathBuf::from(std::env::var("GPUSWEEP_TEST_RELEASE").unwrap());
    let namespace = Namespace::exclusive("released");
    cluster_script(&["load", release.join("image.tar").to_str().unwrap()]);
    helm("uninstall gpusweep --wait");
    namespace.kubectl("delete crd inferencesweeps.gpusweep.dev inferencetrials.gpusweep.dev");
    install_chart(
        &release.join("charts/gpusweep"),
        &format!("--set-string image.tag={}", release.file_name().unwrap().display()),
    );

    namespace.apply(&sweep("{layouts: [{tp: 2}, {tp: 1}], repeats: 2, workload: {requests: null, duration: 6s, concurrencyPerReplica: [1, 2, 3, 4]}}"));
    let before = eventually("the second trial's first point", || {
        Some(namespace.trials()).filter(|trials| trials[1]["points"][0].is_object())
    });
    install("--reset-then-reuse-values --set-string image.tag=test");
    let after = namespace.ends("Succeeded");

    assert_eq!(each(&after, "/phase"), json!(vec!["Succeeded"; 4]));
    assert_eq!(each(&after, "/attempt"), json!([1, 2, 1, 1]));
    for (old, new) in items(&before).iter().zip(items(&after)).take(2) {
        assert_eq!(old["name"], new["name"]);
        assert!(items(&new["points"]).starts_with(items(&old["points"])), "{old}\n{new}");
    }
    for trial in items(&after) {
        let loads = [1, 2, 3, 4].map(|each| each * trial["layout"]["replicas"].as_u64().unwrap());
        assert_eq!(each(&trial["points"], "/load/concurrency"), json!(loads));
    }
    let kept: usize = items(&before).iter().map(|trial| items(&trial["points"]).len()).sum();
    println!(
        "The upgrade kept all {kept} finished points, and the sweep ended with each of its 16 once."
    );
}
