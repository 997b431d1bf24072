//! The objects of a candidate: its replicas behind one Service, or behind their router.

use std::collections::HashSet;

use super::{Export, Manifests, availability::disruption_budget, objects::Workload};
use crate::plan::Network;

impl Export<'_> {
    pub fn manifests(&self) -> Manifests {
        let (candidate, mut notes) = (self.candidate, Vec::new());
        let objects = match &candidate.router {
            Some(router) => self.behind(router, &mut notes),
            None => {
                let leader = candidate.topology.server(0);
                let workload = Workload {
                    name: self.name.into(),
                    secret: self.name.into(),
                    replicas: candidate.topology.group(leader).replicas,
                    network: Network::Own,
                };
                vec![
                    self.servers(&workload, leader, &mut notes),
                    self.service(&workload, leader),
                    disruption_budget(self.name, &[self.name.into()]),
                ]
            }
        };
        let servers = candidate.topology.first_servers();
        let mut templates = Vec::from_iter(
            servers.filter_map(|id| Some(serde_json::json!(self.claim_template(id)?))),
        );
        templates.dedup();
        let objects = templates.into_iter().chain(objects).collect();
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        Manifests { objects, notes }
    }
}
