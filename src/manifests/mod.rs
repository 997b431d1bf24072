//! Kubernetes objects: the pods of a trial, and the manifests that deploy its winner. Pure.

mod affinity;
mod caches;
pub mod claims;
mod client_pod;
mod containers;
pub mod export;
pub mod labels;
mod own_image;
mod pod;
pub mod preview;
pub mod queues;
mod resources;
mod router_pod;
mod secrets;
mod server_pod;
mod template;
#[cfg(test)]
mod tests;

pub use affinity::is_pinned;
pub use containers::{CONTROL_PORT_NAME, NON_ROOT_USER};
pub use labels::{NODE_ANNOTATION, PORT_ANNOTATION, RESOURCE_ANNOTATION};
pub use own_image::OwnImage;
pub use pod::{build, check, container_name};
