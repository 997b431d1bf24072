//! A request as a multipart form, with its files.

use std::path::Path;

use bytes::Bytes;
use serde_json::Value;

use crate::worker::client::connection::Payload;

#[derive(Clone)]
pub struct Upload {
    field: String,
    name: String,
    media_type: &'static str,
    bytes: Bytes,
}

impl Upload {
    pub fn read(field: &str, path: &Path) -> Result<Self, String> {
        Ok(Self {
            field: field.into(),
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            media_type: mime_guess::from_path(path)
                .first_raw()
                .unwrap_or("application/octet-stream"),
            bytes: std::fs::read(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?
                .into(),
        })
    }
}

/// Each field of the body becomes a form field: text as it is, and anything else as JSON.
pub fn encode(body: &Value, uploads: &[Upload]) -> Payload {
    let boundary = format!("{:032x}", rand::random::<u128>());
    let quoted = |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut bytes = Vec::new();
    let mut add = |field: &str, more_head: &str, content: &[u8]| {
        bytes.extend(
            format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{more_head}\r\n\r\n",
                quoted(field)
            )
            .bytes(),
        );
        bytes.extend_from_slice(content);
        bytes.extend(b"\r\n");
    };
    for (field, value) in body.as_object().into_iter().flatten() {
        add(field, "", value.as_str().map_or_else(|| value.to_string(), Into::into).as_bytes());
    }
    for upload in uploads {
        add(
            &upload.field,
            &format!(
                "; filename=\"{}\"\r\nContent-Type: {}",
                quoted(&upload.name),
                upload.media_type
            ),
            &upload.bytes,
        );
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Payload {
        content_type: format!("multipart/form-data; boundary={boundary}"),
        bytes: bytes.into(),
        session: None,
    }
}
