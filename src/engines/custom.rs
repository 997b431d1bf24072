//! Any other server, started by the user's own command.

use super::{
    descriptor::{Descriptor, InitTemplate},
    flags::{Flags, KeyValue},
};
use crate::api::spec::Engine;

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Custom,
    flags: Flags { is_known: false, key_value: KeyValue::AnyFlag, ..Flags::DEFAULT },
    init: InitTemplate {
        server_lines: &[
            "# Your server's own command. It must stay in the foreground, and listen on this host and port.",
            "command: [my-server, --tp, $(SWEEP_TP), --host, $(SWEEP_HOST), --port, $(SWEEP_PORT)]",
        ],
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
};
