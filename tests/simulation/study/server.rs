//! A candidate's servers: how they serve at each load and beside others, or that they cannot start.

use super::engine::Model;

#[derive(Clone, Debug)]
pub struct Server {
    /// With the machine to itself.
    pub model: Model,
    /// Replaces `model` at up to each concurrency of a replica, lowest first.
    pub by_load: Vec<(u32, Model)>,
    /// The share by which it would be slower if other servers kept every GPU of the machine busy.
    pub interference: f64,
    /// The share of its start-up time after which it runs out of memory, if it does.
    pub out_of_memory: Option<f64>,
}

impl Server {
    pub fn new(model: Model) -> Self {
        Self { model, by_load: Vec::new(), interference: 0.0, out_of_memory: None }
    }

    /// `neighbours` is the share of the machine's GPUs that other servers keep busy.
    pub fn serving(&self, slots: Option<u32>, neighbours: f64) -> Model {
        let listed = slots.and_then(|slots| self.by_load.iter().find(|(most, _)| slots <= *most));
        listed.map_or(self.model, |(_, model)| *model).slowed(1.0 + self.interference * neighbours)
    }
}
