//! The faults of the soak test.

use std::time::Duration;

use rand::{RngExt, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{cluster::*, kueue::Kueue, *};

/// On both nodes, a file system of 16 MiB.
pub const SMALL_DISK: &str = "/var/lib/small-disk";
/// The operator is on the first.
const NODES: [&str; 2] = ["node-1", "node-2"];

/// Each with its weight. Those that stop every sweep for long are rare.
const FAULTS: [(&str, u32); 16] = [
    ("operator killed", 2),
    ("operator deleted", 2),
    ("API server killed", 1),
    ("node lost", 1),
    ("disk filled", 6),
    ("preempted", 10),
    ("server killed", 2),
    ("prefill killed", 2),
    ("decode killed", 2),
    ("router killed", 2),
    ("agent killed", 2),
    ("client killed", 10),
    ("server evicted", 10),
    ("scout evicted", 10),
    ("client evicted", 10),
    ("router evicted", 6),
];

pub struct Faults<'a> {
    namespace: &'a Namespace,
    kueue: &'a Kueue,
    preemptions: u32,
    /// What `mend` has to undo.
    urgent_pods: Vec<String>,
    full_disks: Vec<&'static str>,
    is_node_lost: bool,
}

impl<'a> Faults<'a> {
    pub fn new(namespace: &'a Namespace, kueue: &'a Kueue) -> Self {
        let faults = Self {
            namespace,
            kueue,
            preemptions: 0,
            urgent_pods: Vec::new(),
            full_disks: Vec::new(),
            is_node_lost: false,
        };
        NODES.into_iter().for_each(|node| faults.prepare(node));
        faults
    }

    fn prepare(&self, node: &str) {
        let mount = format!(
            "mkdir -p -m 1777 {SMALL_DISK} && mount -t tmpfs -o size=16m,mode=1777 small {SMALL_DISK}"
        );
        cluster_script(&["in-node", node, "sh", "-c", &mount]);
        self.namespace.offer(node, &self.namespace.resource(), 8);
    }

    /// Draws faults until one finds something to hit, and returns that.
    pub fn inject(&mut self, random: &mut Pcg64Mcg) -> &'static str {
        loop {
            let (fault, _) = FAULTS.choose_weighted(random, |(_, weight)| *weight).unwrap();
            if self.try_one(fault, random) {
                return fault;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn try_one(&mut self, fault: &str, random: &mut Pcg64Mcg) -> bool {
        let mut kill = |command: &str| {
            let targets = Vec::from_iter(
                pod_processes()
                    .iter()
                    .filter(|(_, line)| line.contains(command))
                    .map(|(process, _)| process.pid),
            );
            targets
                .choose(random)
                .is_some_and(|pid| kill_process(Pid::from_raw(*pid).unwrap(), Signal::KILL).is_ok())
        };
        match fault {
            // Its pod is replaced too, or the kubelet's back-off would grow to minutes. So is its lease, which takes 15 s to run out.
            "operator killed" => {
                kill("gpusweep operator")
                    && kubectl(OPERATOR_NAMESPACE, "delete pods,leases --all --wait=false")
                        .output()
                        .is_ok()
            }
            "operator deleted" => {
                !succeed(&mut kubectl(OPERATOR_NAMESPACE, "delete pods --all --wait=false"))
                    .is_empty()
            }
            "API server killed" => {
                cluster_script(&["stop-api"]);
                std::thread::sleep(Duration::from_millis(random.random_range(0..3000)));
                cluster_script(&["start-api"]);
                true
            }
            "node lost" if self.is_node_lost => false,
            "node lost" => {
                cluster_script(&["kill-node", NODES[1]]);
                self.full_disks.retain(|node| *node != NODES[1]);
                self.is_node_lost = true;
                true
            }
            "disk filled" => {
                let node = NODES[random.random_range(0..2)];
                let is_new = !(self.full_disks.contains(&node) || self.is_node_lost);
                if is_new {
                    cluster_script(&[
                        "in-node",
                        node,
                        "sh",
                        "-c",
                        &format!("! cat /dev/zero >{SMALL_DISK}/filler"),
                    ]);
                    self.full_disks.push(node);
                }
                is_new
            }
            "preempted" => self.preempt(),
            "server killed" => kill("gpusweep simulate --tp"),
            "prefill killed" => kill("--role prefill"),
            "decode killed" => kill("--role decode"),
            "router killed" => kill("gpusweep simulate-router"),
            "agent killed" => kill("gpusweep agent --listen"),
            "client killed" => kill("gpusweep client"),
            _ => {
                let pods = self.running(fault.split(' ').next().unwrap());
                let name = pods.choose(random).map(|pod| pod["metadata"]["name"].as_str().unwrap());
                name.is_some_and(|pod| evict(&self.namespace.name, pod).is_ok())
            }
        }
    }

    /// The pods of this role that have a node, and are not being deleted.
    fn running(&self, role: &str) -> Vec<Value> {
        let is_running = |pod: &&Value| {
            pod["spec"]["nodeName"].is_string() && pod["metadata"]["deletionTimestamp"].is_null()
        };
        items(&self.namespace.pod_objects(role)).iter().filter(is_running).cloned().collect()
    }

    /// Asks for the whole quota, if a trial has some of it.
    fn preempt(&mut self) -> bool {
        let is_queued =
            |pod: &Value| pod["metadata"]["labels"]["kueue.x-k8s.io/queue-name"].is_string();
        let name = format!("urgent-{}", self.preemptions);
        self.preemptions += 1;
        let is_made = self.urgent_pods.is_empty()
            && self.running("server").iter().any(is_queued)
            && self.kueue.preempt(self.namespace, &name, 8).is_ok();
        self.urgent_pods.extend(is_made.then_some(name));
        is_made
    }

    /// Ends the faults that last.
    pub fn mend(&mut self) {
        for pod in self.urgent_pods.drain(..) {
            self.namespace.kubectl(&format!("delete pod {pod} --wait=false --ignore-not-found"));
        }
        for node in self.full_disks.drain(..) {
            cluster_script(&["in-node", node, "rm", &format!("{SMALL_DISK}/filler")]);
        }
        if std::mem::take(&mut self.is_node_lost) {
            cluster_script(&["start-node", NODES[1]]);
            self.prepare(NODES[1]);
        }
    }
}
