//! `make soak`: random faults against sweeps on the real test cluster.
//!
//! Four sweeps run at a time on two nodes. Every point that is ever seen in a status must still be
//! there at the end. `SOAK_FAULTS` and `SOAK_SEED` change the number of faults and their order.

mod faults;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use faults::Faults;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::Value;

use crate::support::{cluster::*, kueue::Kueue, *};

const SWEEPS: usize = 4;
/// Faults come in bursts of up to this many, with time to recover between those.
const MAX_BURST: u64 = 12;
const MAX_RECOVERY_TIME: Duration = Duration::from_secs(15);
/// The sweeps take these in turn. Every third waits in a queue, and every fifth has an output volume.
const LAYOUTS: [&str; 4] = [
    "{layouts: [{tp: 4}, {tp: 2}]}",
    "{layouts: [{prefill: {tp: 2}, decode: {tp: 2}}, {prefill: {replicas: 2}, decode: {dp: 2}}]}",
    "{layouts: [{tp: 2}, {dp: 4, ep: true}], router: {policy: cache_aware}}",
    "{layouts: [{tp: 1}, {tp: 2}], matrix: [{flag: --max-batch, values: [4, 8]}], objective: {tune: {finalists: 1}}}",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn wait_at_most(limit: Duration, is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() && started.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(500));
    }
}

fn points(trials: &Value) -> BTreeSet<String> {
    items(trials)
        .iter()
        .flat_map(|trial| {
            items(&trial["points"]).iter().map(move |point| format!("{} {point}", trial["name"]))
        })
        .collect()
}

fn has_each_point_once(trial: &Value) -> bool {
    let (layout, points) = (&trial["layout"], items(&trial["points"]));
    let replicas = number(&layout.get("decode").unwrap_or(layout)["replicas"]);
    let expected: Vec<f64> = (1..=3).map(|level| f64::from(level) * replicas).collect();
    // A tuned sweep measures a load again if its client had to wait for a core.
    let counts = |(index, point): &(usize, &Value)| {
        let is_repeated = points.get(index + 1).is_some_and(|next| next["load"] == point["load"]);
        !(is_repeated && trial["stage"].is_string() && point["valid"] == false)
    };
    let counted = points.iter().enumerate().filter(counts);
    let loads = Vec::from_iter(counted.map(|(_, point)| number(&point["load"]["concurrency"])));
    expected.starts_with(&loads) && (loads.len() == 3 || trial["phase"] != "Succeeded")
}

#[test]
#[ignore = "takes a long time on a cluster"]
fn random_faults_cause_no_hang_no_lost_result_and_no_leftovers() {
    assert!(can_break_the_cluster("the soak test"));
    let (wanted, seed) = (setting("SOAK_FAULTS", 1000), setting("SOAK_SEED", 1));
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let namespace = Namespace::exclusive("soak");
    let kueue = Kueue::new(&namespace, 8, true);
    let mut faults = Faults::new(&namespace, &kueue);
    let unfinished = || {
        let sweeps = namespace.get("inferencesweeps");
        items(&sweeps["items"])
            .iter()
            .filter(|sweep| {
                !matches!(sweep["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
            })
            .count()
    };

    let (started, mut applied) = (Instant::now(), 0);
    let mut injected: BTreeMap<&str, u64> = BTreeMap::new();
    let mut seen = BTreeSet::new();
    while injected.values().sum::<u64>() < wanted {
        for _ in unfinished()..SWEEPS {
            // Two fit on each node, so that they also compete.
            let mut sweep = sweep(
                "{gpus: 4, workload: {requests: null, duration: 1s, concurrencyPerReplica: [1, 2, 3]}}",
            );
            json_patch::merge(&mut sweep["spec"], &yaml(LAYOUTS[applied % LAYOUTS.len()]));
            if applied % 3 == 0 {
                sweep["spec"]["placement"] = yaml("{queue: {kind: kueue, name: team}}");
            }
            if applied % 5 == 0 {
                sweep["spec"]["output"]["volume"]["hostPath"]["path"] = faults::SMALL_DISK.into();
            }
            applied += 1;
            sweep["metadata"]["name"] = format!("sweep-{applied}").into();
            namespace.apply(&sweep);
        }
        std::thread::sleep(Duration::from_millis(random.random_range(500..6000)));
        faults.mend();
        // Otherwise the sweeps would hardly recover, and few faults would find a server or a client.
        let is_measuring =
            || items(&namespace.trials()).iter().any(|it| it["phase"] == "Measuring");
        wait_at_most(MAX_RECOVERY_TIME, is_measuring);
        std::thread::sleep(Duration::from_millis(random.random_range(0..3000)));
        seen.extend(points(&namespace.trials()));
        for _ in 0..random.random_range(1..=MAX_BURST).min(wanted - injected.values().sum::<u64>())
        {
            let fault = faults.inject(&mut random);
            *injected.entry(fault).or_default() += 1;
            println!("{} s: {fault}", started.elapsed().as_secs());
            std::thread::sleep(Duration::from_millis(random.random_range(0..300)));
        }
    }
    faults.mend();

    wait_at_most(Duration::from_secs(600), || unfinished() == 0);
    let trials = namespace.trials();
    let mut outcomes: BTreeMap<String, u64> = BTreeMap::new();
    for trial in items(&trials) {
        *outcomes
            .entry(trial["failure"]["reason"].as_str().or(trial["phase"].as_str()).unwrap().into())
            .or_default() += 1;
    }
    let wrong = Vec::from_iter(items(&trials).iter().filter(|trial| !has_each_point_once(trial)));
    wrong.iter().for_each(|trial| println!("Points are missing or doubled: {trial}"));
    let hangs = unfinished();
    let lost = seen.difference(&points(&trials)).count();
    // A node that was lost, Kueue and the garbage collector each take a moment.
    let objects = || namespace.kubectl("get pods,workloads -o name").lines().count();
    wait_at_most(Duration::from_secs(120), || objects() == 0);
    let pods = objects();
    let processes =
        pod_processes().iter().filter(|(_, line)| !line.contains("gpusweep operator")).count();
    println!(
        "Seed {seed}: {wanted} faults in {} s over {applied} sweeps: {injected:?}",
        started.elapsed().as_secs()
    );
    println!("Trials: {outcomes:?}; {} points stored", points(&trials).len());
    println!(
        "{hangs} hangs, {lost} lost results, {} trials with missing or doubled points, {pods} leftover pods and Workloads, {processes} leftover processes",
        wrong.len()
    );
    assert_eq!((hangs, lost, wrong.len(), pods, processes), (0, 0, 0, 0, 0));
    assert!(
        outcomes.get("Succeeded") > Some(&0),
        "the faults were too frequent for any trial to succeed"
    );
}
