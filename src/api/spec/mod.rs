//! What a user writes: the `spec` of an `InferenceSweep`.
//!
//! Field comments here become the CRD's documentation and `docs/reference.md`.

mod apis;
mod class;
mod columns;
mod devices;
mod images;
mod layout;
mod objective;
mod placement;
mod quality;
mod quantity;
mod router;
mod secrets;
mod server;
mod slo;
mod sweep;
mod tokens;
mod values;
mod workload;

pub use apis::{Api, Uploads, WorkUnit};
pub use class::{Class, MAX_CLASSES};
pub use columns::{Columns, TimeUnit};
pub use devices::{DeviceRequest, Vendor};
pub use images::Images;
pub use layout::{LayoutSpec, ShapeSpec, SideSpec};
pub use objective::{Budget, EarlyStop, Objective, RankBy, Search, Tune};
pub use placement::{Placement, Queue, QueueKind};
pub use quality::{Matching, QualityCheck, QuestionColumns};
pub use quantity::Amount;
pub use router::{Router, RouterKind};
pub use secrets::names_a_secret;
pub use server::{Engine, Server, Stop};
pub use slo::{PercentileLimit, PercentileLimits, Slo, Statistic, Time};
pub use sweep::{Axis, Exclusion, SweepSpec, Variant};
pub use tokens::{Family, Tokens};
pub use values::{Object, Scalar, Span};
pub use workload::{ApiKey, Arrival, Dialect, InputFile, Routing, Traffic, Workload};

/// One thing wrong with a sweep, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A path such as `spec.layouts[1].tp`; empty when the whole file is at fault.
    pub field: String,
    pub message: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.field.as_str() {
            "" => f.write_str(&self.message),
            field => write!(f, "{field}: {}", self.message),
        }
    }
}

/// The end of a message about a misspelt name: the nearest known one, or all of them.
pub fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance =
        |name: &str| strsim::damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(nearest) if distance(nearest) <= 1 + wrong.len() / 4 => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) => format!("expected one of: {}", known.join(", ")),
        None => "there is none".into(),
    }
}
