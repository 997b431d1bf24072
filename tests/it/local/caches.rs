//! Whether a start was warm.

use serde_json::json;

use crate::support::{machine::Machine, *};

#[test]
fn a_repeat_finds_the_kernels_of_its_layout_and_is_recorded_as_warm() {
    let machine = Machine::new();
    let cache = machine.path("kernels");
    let sweep = sweep(
        "{layouts: [{tp: 2}, {tp: 1, replicas: 1}], repeats: 2, server: {args: [--load-time=0s, --compile-time=1s]}}",
    );
    let run = machine.env("GPUSWEEP_SIMULATED_CACHE", cache.display()).run(&sweep);
    for trial in items(run.trials()) {
        let replica = &trial["replicas"][0];
        let recorded = json!([replica["warmStart"], replica["cachesFilled"]]);
        if trial["repeat"] == 0 {
            assert_eq!(recorded, json!([false, ["simulated"]]));
            assert!(number(&replica["startupSeconds"]) >= 1.0, "{replica}");
        } else {
            assert_eq!(recorded, json!([true, null]));
        }
    }
    assert_eq!(items(run.trials()).len(), 4);
}

#[test]
fn a_server_with_no_cache_is_recorded_as_neither_warm_nor_cold() {
    let run = Machine::new().run(&sweep("{gpus: 1}"));
    let replica = &run.trial()["replicas"][0];
    assert!(replica["startupSeconds"].is_number() && replica.get("warmStart").is_none());
}
