//! Kubernetes objects: the pods of a trial, and the manifests that deploy its winner. Pure.

mod affinity;
mod caches;
mod client_pod;
mod containers;
pub mod export;
pub mod labels;
mod own_image;
mod pod;
pub mod preview;
mod resources;
mod router_pod;
mod secrets;
mod server_pod;
mod template;
#[cfg(test)]
mod tests;

pub use containers::CONTROL_PORT_NAME;
pub use labels::{NODE_ANNOTATION, PORT_ANNOTATION, RESOURCE_ANNOTATION};
pub use own_image::OwnImage;
pub use pod::{build, check, container_name};
