//! What the state machine tells the driver to do. Every action is safe to repeat.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::{status::Sharing, topology::ServerId},
    controller::{Role, WorkerId},
    plan::{Candidate, NodeAssignment},
    protocol::{CutRequest, Job, Start, StopRequest},
};

#[derive(Clone, Debug)]
pub enum Action {
    Launch(Launch),
    /// Tells a server who leads its replica.
    Introduce {
        member: WorkerId,
        leader: WorkerId,
    },
    /// Tells a server its clients, so that it can ask them for their load if the controller goes away.
    IntroduceClients {
        server: WorkerId,
        clients: Vec<WorkerId>,
    },
    StartServer(WorkerId),
    Prepare(WorkerId, Job),
    StartJob(WorkerId, Start),
    CutJob(WorkerId, CutRequest),
    StopServer(WorkerId, StopRequest),
    Remove(WorkerId),
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub id: WorkerId,
    pub candidate: Arc<Candidate>,
    pub repeat: u32,
    /// Where the trial's GPUs are, or may be.
    pub placement: Placement,
    pub assignment: NodeAssignment,
    /// On one machine, the first of the trial's devices, which also gives it its ports.
    pub first_device: u32,
    /// For a router or a client, the address of each replica. A client's end with that of the router.
    pub urls: Vec<String>,
    pub sharing: Option<Sharing>,
    /// Whether Kueue may be asked to keep each slot's servers on one node.
    pub asks_for_topology: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    On(String),
    /// Never on an excluded node, and on an avoided one only if no other fits.
    Anywhere {
        excluded: BTreeSet<String>,
        avoided: BTreeSet<String>,
    },
}

impl Launch {
    /// Which server this is, if its role is that of a server.
    pub fn server(&self) -> ServerId {
        self.candidate.topology.server(self.id.index)
    }

    /// Which of the trial's nodes a scout or server is for.
    pub fn slot(&self) -> u32 {
        if self.id.role == Role::Scout {
            self.id.index
        } else {
            self.assignment.slot_of(self.server())
        }
    }
}

impl Default for Placement {
    fn default() -> Self {
        Self::Anywhere { excluded: BTreeSet::new(), avoided: BTreeSet::new() }
    }
}
