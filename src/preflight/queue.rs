//! Whether the sweep's queue exists, and the operator may use it.

use super::findings::{CheckResult, Outcome};
use crate::{
    api::spec::Queue,
    backend::cluster::{
        access::Connection,
        queues::{self, QueueProblem},
    },
};

/// `granted` is the chart's value `queues`, if the operator was found.
pub async fn check(
    connection: &Connection,
    queue: &Queue,
    granted: Option<&[String]>,
) -> CheckResult {
    let asked = async { Ok(queues::check(&connection.client, &connection.namespace, queue).await) };
    let found = connection
        .call(asked)
        .await
        .unwrap_or_else(|error| Err(QueueProblem::NoAnswer(error.message)));
    match found {
        Err(QueueProblem::Missing(why)) => (Outcome::Failed, why),
        _ if granted.is_some_and(|kinds| !kinds.contains(&queue.kind.to_string())) => {
            (Outcome::Failed, queues::lacks_rights(queue.kind))
        }
        Err(QueueProblem::Forbidden(why) | QueueProblem::NoAnswer(why)) => {
            (Outcome::Unchecked, why)
        }
        Ok(()) => (Outcome::Ok, format!("{queue} exists; its quota is not checked")),
    }
}
