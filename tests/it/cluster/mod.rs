//! The operator, installed by Helm, on a real cluster. `make test` runs these.

mod admission;
mod disruptions;
mod failures;
mod running;
