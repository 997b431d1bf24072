//! The same sleep-bound sweep on one node and on three.

use std::time::Instant;

use crate::support::{cluster::*, *};

#[test]
#[ignore = "a benchmark, on a cluster"]
fn three_nodes_against_one() {
    assert!(can_break_the_cluster("the parallel benchmark"));
    let namespace = Namespace::exclusive("parallel");
    let seconds = [1, 3].map(|count| {
        nodes()[..count].iter().for_each(|node| namespace.offer(node, &namespace.resource(), 8));
        let started = Instant::now();
        namespace.apply(&sweep(&format!("{{gpus: 1, repeats: 6, parallelism: {count}, placement: {{shareNodes: false}}, server: {{args: [--load-time=25s]}}}}")));
        namespace.kubectl("wait sweep/test --for=condition=Complete --timeout=15m");
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(each(&namespace.trials(), "/phase"), serde_json::json!(vec!["Succeeded"; 6]));
        namespace.kubectl("delete sweep test --cascade=foreground");
        eventually("the trials to go", || items(&namespace.trials()).is_empty().then_some(()));
        seconds
    });
    let [one, three] = seconds;
    println!(
        "Six trials: {one:.1} s on one node, {three:.1} s on three, ratio {:.2} (target: at least 2.5)",
        one / three
    );
    assert!(one >= 2.5 * three);
}
