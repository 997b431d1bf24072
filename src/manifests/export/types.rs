//! What an export is made from, and what it gives.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::plan::Candidate;

#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub candidate: &'a Candidate,
    /// Of the workload and the Service that take the load. The names behind a router begin with it.
    pub name: &'a str,
    pub image: &'a str,
    /// Unused if the candidate has no router.
    pub router_image: &'a str,
    /// Variables that the server had without their being declared.
    pub inherited: &'a BTreeMap<String, String>,
    /// The paths that the server was given, if it ran on one machine.
    pub local_paths: &'a [String],
    /// How long a pod that is being deleted goes on serving.
    pub drain: Duration,
    /// Whether the pods get IPv6 addresses.
    pub is_ipv6: bool,
}

pub struct Manifests {
    pub objects: Vec<Value>,
    /// What to know or do before applying them.
    pub notes: Vec<String>,
}

impl Export<'_> {
    /// The address that servers and the router listen on.
    pub(super) fn host(&self) -> &'static str {
        if self.is_ipv6 { "::" } else { "0.0.0.0" }
    }
}
