//! The synthetic pictures in a chat request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Synthetic JPEG pictures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Images {
    /// How many pictures each new message of the user's has. 0 turns off pictures that would be inherited. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 64))]
    pub count: Option<u32>,
    /// The width of each picture, in pixels. Default: 1024.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 8, max = 8192))]
    pub width: Option<u32>,
    /// The height of each picture, in pixels. Default: 768.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 8, max = 8192))]
    pub height: Option<u32>,
}

impl Images {
    pub fn count(self) -> u32 {
        self.count.unwrap_or(1)
    }

    pub fn size(self) -> (u32, u32) {
        (self.width.unwrap_or(1024), self.height.unwrap_or(768))
    }
}
