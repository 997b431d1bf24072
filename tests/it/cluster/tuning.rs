//! `objective.tune` on a cluster, while the operator is killed.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{cluster::*, finished::FinishedTrials, *};

fn kill_the_operator() {
    for (process, _) in
        pod_processes().iter().filter(|(_, line)| line.contains("gpusweep operator"))
    {
        let _ = kill_process(Pid::from_raw(process.pid).unwrap(), Signal::KILL);
    }
    // A new pod has no back-off to wait out, and without the lease it leads at once.
    succeed(&mut kubectl(OPERATOR_NAMESPACE, "delete pods,leases --all --wait=false"));
}

#[test]
#[ignore = "needs a cluster"]
fn an_operator_that_is_killed_at_random_moments_repeats_no_finished_trial() {
    if !can_break_the_cluster("killing the operator") {
        return;
    }
    let namespace = Namespace::exclusive("tuning");
    namespace.offer("node-2", &namespace.resource(), 8);
    let mut sweep = tuned_sweep();
    // Screening trials must share a node even so.
    sweep["spec"]["placement"] = json!({"shareNodes": false});
    namespace.apply(&sweep);
    let (mut random, mut finished) = (Pcg64Mcg::seed_from_u64(1), FinishedTrials::default());
    for _ in 0..4 {
        let before = finished.count();
        eventually("another trial to finish", || {
            finished.check(&namespace.trials());
            (finished.count() > before || namespace.sweep("test")["status"]["phase"] == "Succeeded")
                .then_some(())
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..3000)));
        kill_the_operator();
    }
    let trials = namespace.ends("Succeeded");
    finished.check(&trials);
    for trial in items(&trials) {
        // On a busy machine a client waits for a core, and its point is then measured once more.
        let (_, earlier) = items(&trial["points"]).split_last().unwrap();
        assert!(trial["attempt"] == 1 && earlier.iter().all(|it| it["valid"] == false), "{trial}");
    }

    let [first, second, ..] = items(&trials) else { panic!("{trials}") };
    assert_eq!([&first["stage"], &second["stage"]], ["screen"; 2]);
    assert_eq!(first["node"], second["node"]);
    let placed = |trial: &Value| {
        items(&trial["timeline"]).iter().find(|time| time["phase"] == "Starting").unwrap()["from"]
            .clone()
    };
    let instant = |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(
        instant(&placed(second)) < instant(&first["finishedAt"])
            && instant(&placed(first)) < instant(&second["finishedAt"])
    );

    let status = namespace.sweep("test")["status"].take();
    assert_mentions(&status["recommendations"][0]["candidate"], &["prefill-time=5ms"]);
    let confirmed = items(&trials).iter().filter(|trial| trial["stage"] == "confirm").count();
    assert_eq!(
        (&status["tuning"]["candidates"], &status["tuning"]["confirmed"]),
        (&json!(16), &json!(confirmed))
    );
}
