//! What a back end does for the driver.

use crate::{
    api::status::Trial,
    controller::{Launch, Note, Site, State, Wait, WorkerId},
    plan::Plan,
    system::control::Endpoint,
};

/// A worker as its back end sees it.
pub struct WorkerStatus {
    pub id: WorkerId,
    pub node: Option<String>,
    pub url: Option<String>,
    pub image_id: Option<String>,
    pub preemption: Option<String>,
    /// Where to ask a running worker, or else its state.
    pub reach: Result<Endpoint, State>,
    /// Set while it is not known to be running. No answer then means that it is still starting.
    pub starting: Option<Wait>,
}

pub struct LaunchError {
    pub wait: Wait,
    pub permanent: bool,
}

/// Launches, observes and removes workers, and stores trials. It decides nothing.
pub trait Backend {
    async fn workers(&mut self) -> Vec<WorkerStatus>;
    /// What there is to run the sweep on, and what others are doing with it.
    fn site(&self, plan: Option<&Plan>) -> Site;
    /// Returns whether the change was taken. One to the message alone may be put off.
    async fn store(&mut self, trial: &Trial, message_only: bool) -> anyhow::Result<bool>;
    async fn discard(&mut self, trial: &str) -> anyhow::Result<()>;
    fn announce(&mut self, trial: &Trial, note: Note);
    /// Launching what exists, and removing what does not, are not errors.
    async fn launch(&self, launch: &Launch) -> Result<(), LaunchError>;
    async fn remove(&self, worker: &WorkerId);
}
