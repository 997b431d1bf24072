//! Classifies and logs the operator's failed API calls.

use std::error::Error;

use kube::runtime::watcher;

/// In an outage every watch and every sweep fails at once, for one cause. Those failures all log
/// the same line, which the log's rate limit lets through once a minute.
pub fn log(what_failed: &str, error: &(dyn Error + 'static)) {
    // Routine after a restart of the API server: the watcher lists again.
    if matches!(error.downcast_ref(), Some(watcher::Error::WatchError(status)) if status.code == 410)
    {
        return tracing::debug!("{what_failed}: {error}");
    }
    match outage_cause(error) {
        Some(cause) => tracing::warn!("the API server is unavailable, retrying: {cause}"),
        None => tracing::warn!("{what_failed}: {error}"),
    }
}

fn outage_cause(error: &(dyn Error + 'static)) -> Option<String> {
    let chain = || anyhow::Chain::new(error);
    if chain().any(|cause| cause.is::<tokio::time::error::Elapsed>()) {
        return Some("it did not answer in time".into());
    }
    match chain().find_map(|cause| cause.downcast_ref())? {
        kube::Error::Service(_) | kube::Error::HyperError(_) | kube::Error::ReadEvents(_) => {
            chain().last().map(ToString::to_string)
        }
        kube::Error::Api(status) if matches!(status.code, 502..=504) => {
            Some(format!("HTTP status {}", status.code))
        }
        _ => None,
    }
}

pub fn api_status(error: &anyhow::Error) -> Option<&kube::core::Status> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status),
        _ => None,
    }
}

/// Whether the API server refused a write for a reason that only the user can fix.
pub fn needs_the_user(error: &anyhow::Error) -> bool {
    api_status(error).is_some_and(|status| matches!(status.code, 400 | 403 | 413 | 422))
}

/// For a refused call, only the API server's message: kube would print its whole status object.
pub fn describe(error: &anyhow::Error) -> String {
    api_status(error).map_or(format!("{error:#}"), |status| format!("{error}: {}", status.message))
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind;

    use super::*;

    #[test]
    fn an_outage_has_one_cause_whichever_call_meets_it() {
        let refused =
            || kube::Error::Service(std::io::Error::from(ErrorKind::ConnectionRefused).into());
        let watch = watcher::Error::WatchStartFailed(refused());
        let write = anyhow::Error::new(refused()).context("cannot store trial a");
        assert_eq!(outage_cause(&watch).as_deref(), Some("connection refused"));
        assert_eq!(outage_cause(write.as_ref()), outage_cause(&watch));

        let answer =
            |code| kube::Error::Api(kube::core::Status { code, ..Default::default() }.into());
        assert_eq!(outage_cause(&answer(503)).as_deref(), Some("HTTP status 503"));
        assert_eq!([403, 409, 500].map(|code| outage_cause(&answer(code))), [None, None, None]);
    }
}
