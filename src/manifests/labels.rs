//! The labels and annotations that tie trials and pods to their sweep.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::controller::{Role, WorkerId};

pub const SWEEP: &str = "gpusweep.dev/sweep";
pub const TRIAL: &str = "gpusweep.dev/trial";
pub const ATTEMPT: &str = "gpusweep.dev/attempt";
pub const ROLE: &str = "gpusweep.dev/role";
/// Which of its trial's nodes a scout or server is for.
pub const SLOT: &str = "gpusweep.dev/slot";
/// The same, but different for every trial of every namespace. A sweep's screening trials have one.
pub const TENANT: &str = "gpusweep.dev/tenant";
const INDEX: &str = "gpusweep.dev/index";

/// On a server's pod: the port that it listens on, the resource that it asks for, and the node that it is pinned to.
pub const PORT_ANNOTATION: &str = "gpusweep.dev/port";
pub const RESOURCE_ANNOTATION: &str = "gpusweep.dev/resource";
pub const NODE_ANNOTATION: &str = "gpusweep.dev/node";
/// On every pod: the `protocol::VERSION` of its worker.
pub const PROTOCOL_ANNOTATION: &str = "gpusweep.dev/protocol";

pub fn of_trial(sweep: &str) -> BTreeMap<String, String> {
    BTreeMap::from([
        ("app.kubernetes.io/managed-by".into(), "gpusweep".into()),
        (SWEEP.into(), sweep.into()),
    ])
}

pub fn of_worker(sweep: &str, id: &WorkerId) -> BTreeMap<String, String> {
    let mut labels = of_attempt(sweep, id);
    let own = [(ROLE, id.role.name().into()), (INDEX, id.index.to_string())];
    labels.extend(own.map(|(key, value)| (key.into(), value)));
    labels
}

/// A hash, since a namespace and a trial's name together are too long for a label.
pub fn tenant(namespace: &str, owner: &str, slot: u32) -> String {
    let digest = Sha256::digest(format!("{namespace}/{owner}/{slot}"));
    digest[..10].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn worker(labels: &BTreeMap<String, String>) -> Option<WorkerId> {
    let role = labels.get(ROLE)?;
    Some(WorkerId {
        trial: labels.get(TRIAL)?.clone(),
        attempt: labels.get(ATTEMPT)?.parse().ok()?,
        role: Role::ALL.into_iter().find(|known| known.name() == role)?,
        index: labels.get(INDEX)?.parse().ok()?,
    })
}

/// A long name is cut, and ends in a hash so that it stays distinct.
pub fn shortened(name: &str, max: usize) -> String {
    match name.len() > max {
        true => format!("{name:.0$}-{1:.6x}", max - 7, Sha256::digest(name)),
        false => name.into(),
    }
}

/// Names what all the pods of one attempt share. It is short enough for a label.
pub fn attempt_name(trial: &str, attempt: u32) -> String {
    shortened(&format!("{trial}-a{attempt}"), 63)
}

pub fn of_attempt(sweep: &str, id: &WorkerId) -> BTreeMap<String, String> {
    let mut labels = of_trial(sweep);
    labels.extend([(TRIAL.into(), id.trial.clone()), (ATTEMPT.into(), id.attempt.to_string())]);
    labels
}
