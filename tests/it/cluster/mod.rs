//! The operator, installed by Helm, on a real cluster. `make test` runs these.

mod admission;
mod chart;
mod commands;
mod disruptions;
mod exporting;
mod failures;
mod layouts;
mod nodes;
mod quality;
mod running;
mod tuning;
