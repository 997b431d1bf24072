//! Leader election through a Lease.
//!
//! It keeps two operators from doing the same work. Correctness does not depend on it: a trial is only
//! written at the version that was read, and every action is idempotent.

use std::time::Duration;

use kube_lease_manager::LeaseManagerBuilder;
use tokio::{sync::watch, task::JoinHandle};

const LEASE_SECONDS: u64 = 15;
/// Renews this long before the lease runs out.
const RENEW_SECONDS: u64 = 10;

pub struct Election {
    leading: watch::Receiver<bool>,
    task: JoinHandle<kube_lease_manager::Result<kube_lease_manager::LeaseManager>>,
}

impl Election {
    /// Keeps trying until the API server answers.
    pub async fn join(client: &kube::Client, lease: &str) -> Self {
        // A restarted container has its pod's name again, and so need not wait for its own lease.
        let identity =
            std::env::var("POD_NAME").unwrap_or_else(|_| crate::system::control::new_token());
        loop {
            let builder = LeaseManagerBuilder::new(client.clone(), lease)
                .with_namespace(client.default_namespace())
                .with_identity(&identity);
            match builder.with_duration(LEASE_SECONDS).with_grace(RENEW_SECONDS).build().await {
                Ok(manager) => {
                    let (leading, task) = manager.watch().await;
                    return Self { leading, task };
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot join the leader election, and will try again")
                }
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    /// Waits until this operator leads, or until it does not.
    pub async fn until(&mut self, leading: bool) {
        if self.leading.wait_for(|state| *state == leading).await.is_err() && leading {
            std::future::pending::<()>().await;
        }
    }

    /// Gives the lease up, so that a successor starts at once.
    pub async fn leave(self) {
        drop(self.leading);
        let _ = tokio::time::timeout(Duration::from_secs(3), self.task).await;
    }
}
