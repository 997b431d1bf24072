//! gpusweep's own image.

/// It has the agent and the client.
#[derive(Clone, Debug)]
pub struct OwnImage {
    pub name: String,
    pub pull_policy: Option<String>,
    /// The names of Secrets in the sweep's namespace.
    pub pull_secrets: Vec<String>,
}

impl OwnImage {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), pull_policy: None, pull_secrets: Vec::new() }
    }
}
