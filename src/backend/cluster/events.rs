//! Publishes Events in the background, so that a slow API server never keeps GPUs waiting.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder};
use tokio::sync::mpsc;

use super::errors;
use crate::{
    api::status::shorten,
    controller::{Note, Severity},
};

pub struct Events(mpsc::Sender<(ObjectReference, Note)>);

impl Events {
    pub fn start(client: kube::Client) -> Self {
        let (sender, mut queue) = mpsc::channel::<(ObjectReference, Note)>(1000);
        tokio::spawn(async move {
            while let Some((regarding, note)) = queue.recv().await {
                let event = Event {
                    type_: if note.severity == Severity::Warning {
                        EventType::Warning
                    } else {
                        EventType::Normal
                    },
                    reason: note.reason,
                    note: Some(shorten(&note.message, 1000)),
                    action: "Sweep".into(),
                    secondary: None,
                };
                // A new recorder each time, since one merges Events of the same reason and keeps only the first text.
                if let Err(error) = Recorder::new(client.clone(), "gpusweep".into())
                    .publish(&event, &regarding)
                    .await
                {
                    errors::log("cannot publish an Event", &error);
                }
            }
        });
        Self(sender)
    }

    /// Logs the note and, unless it is a detail, publishes it as an Event.
    pub fn publish(&self, regarding: ObjectReference, note: Note) {
        let (namespace, name) = (
            regarding.namespace.as_deref().unwrap_or_default(),
            regarding.name.as_deref().unwrap_or_default(),
        );
        tracing::info!(namespace, name, "{}", note.message);
        if note.severity != Severity::Detail {
            // A full queue drops the Event. The status has everything that matters.
            let _ = self.0.try_send((regarding, note));
        }
    }
}
