//! How many requests a point sent, and how they ended.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Requests {
    /// The number of requests that succeeded.
    pub ok: u64,
    /// The number of requests that failed.
    pub failed: u64,
    /// The failed requests, counted by what went wrong.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, u64>")]
    pub failed_by_kind: BTreeMap<FailureKind, u64>,
    /// For `api: command`: the number of requests that the program was told to send, if neither it nor the engine counted any. These are not included in `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assumed: Option<u64>,
}

impl Requests {
    /// True for a replica behind a router, whose requests the clients cannot tell from the others'.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Requests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.ok, self.failed, self.assumed) {
            (0, 0, Some(0)) => write!(f, "requests not counted"),
            (0, 0, Some(assumed)) => write!(f, "{assumed} requests assumed, not counted"),
            (ok, failed, Some(assumed)) => {
                write!(f, "{ok} ok, {failed} failed and {assumed} assumed")
            }
            (ok, failed, None) => write!(f, "{ok} ok and {failed} failed"),
        }
    }
}

/// What went wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// No connection, or it closed before a reply began.
    Connection,
    Timeout,
    /// HTTP 4xx: the server will not take this request.
    Refused,
    /// HTTP 5xx or 429.
    ServerError,
    /// An error event inside HTTP 200, or a failed video job.
    ErrorEvent,
    /// The reply broke off, or ended without a finish reason.
    Truncated,
    Malformed,
    /// Counted by the result file of an `api: command`, or by the engine's metrics.
    Reported,
}
