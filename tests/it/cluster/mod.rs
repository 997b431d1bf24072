//! The operator, installed by Helm, on a real cluster. `make test` runs these.

mod admission;
mod chart;
mod commands;
mod device_classes;
mod disruptions;
mod exporting;
mod failures;
mod layouts;
mod nodes;
mod platforms;
mod quality;
mod queues;
mod running;
mod tuning;
