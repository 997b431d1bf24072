//! The leader's view of the later stages of an engine that has several processes.

use tokio::sync::{OnceCell, mpsc, oneshot};

/// A request's number, and where to say that a stage has passed it on.
pub type StageRequest = (u64, oneshot::Sender<()>);

/// A channel to each later stage, once all have joined.
#[derive(Default)]
pub struct Stages(OnceCell<Vec<mpsc::UnboundedSender<StageRequest>>>);

impl Stages {
    pub fn set_joined(&self, stages: Vec<mpsc::UnboundedSender<StageRequest>>) {
        let _ = self.0.set(stages);
    }

    pub fn have_joined(&self) -> bool {
        self.0.initialized()
    }

    pub async fn pass(&self, request: u64) {
        for stage in self.0.get().into_iter().flatten() {
            let (done, passed) = oneshot::channel();
            // A stage that is lost ends the process.
            let _ = stage.send((request, done));
            let _ = passed.await;
        }
    }
}
