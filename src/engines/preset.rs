//! The command that gpusweep writes for an engine, unless the user writes one.

use crate::api::{spec::RouterKind, status::ServerRole, topology::ServerGroup};

pub(super) const LISTEN: &str = "--host $(SWEEP_HOST) --port $(SWEEP_PORT)";

/// A flag that belongs to the layout. The value is the one that holds when the preset leaves the
/// flag out, or none if every value would change the layout.
pub type ReservedFlag = (&'static str, Option<&'static str>);

const RESERVED_IN_ALL: [ReservedFlag; 6] = [
    ("--tensor-parallel-size", Some("$(SWEEP_TP)")),
    ("--pipeline-parallel-size", Some("$(SWEEP_PP)")),
    ("--num-gpus", Some("$(SWEEP_GPUS)")),
    ("--nnodes", Some("$(SWEEP_NODES)")),
    ("--node-rank", Some("$(SWEEP_NODE_RANK)")),
    ("--model", None),
];

/// What a preset's command depends on.
pub struct PresetInput<'a> {
    pub group: &'a ServerGroup,
    pub model: &'a str,
    /// Whether the layout is of CPU cores.
    pub on_cores: bool,
    pub is_behind_router: bool,
    /// Whether that router asks it to tokenize each prompt.
    pub tokenizes_for_router: bool,
}

impl PresetInput<'_> {
    /// The flag with the PP size, where that is above 1.
    pub(super) fn pipeline(&self, flag: &str) -> String {
        if self.group.pp > 1 { format!("{flag} $(SWEEP_PP)") } else { String::new() }
    }
}

/// The words, or none.
pub(super) fn when(holds: bool, words: &str) -> &str {
    if holds { words } else { "" }
}

pub struct Preset {
    /// The program and its arguments with spaces between them, but for its address and `multi_node`.
    ///
    /// `$(SWEEP_PORT+n)` is a further port, within those that `plan::ports` gives the server.
    /// `$(LEADER_PORT+n)` is the same for the leader of its replica.
    pub(super) line: fn(&PresetInput<'_>) -> String,
    /// The variables that go with the command, unless the user sets them.
    pub environment: fn(&PresetInput<'_>) -> Vec<(&'static str, &'static str)>,
    pub(super) multi_node: MultiNode,
    /// Whether `line` passes `dp` and `ep` on.
    pub(super) has_data_parallelism: bool,
    /// The routers that can pair its prefill and decode servers; none if `line` has no such roles.
    pub disaggregation_routers: &'static [RouterKind],
    /// Why it cannot run a layout, for a reason other than the number of nodes.
    pub(super) limitation: fn(&ServerGroup) -> Option<&'static str>,
    /// Beside those of every engine, and those that `line` fills from a variable.
    pub(super) reserved: fn(&PresetInput<'_>) -> Vec<ReservedFlag>,
    /// The size flags that `line` leaves at their default of 1. They are spelt out where there is a
    /// configuration file, so that the file cannot change them.
    pub implied_sizes: fn(&ServerGroup) -> Vec<&'static str>,
    /// What goes before the command in its makers' image.
    pub launcher: &'static [&'static str],
}

/// A server's own HTTP port, and that of its replica's leader.
#[derive(Clone, Copy, Default)]
pub struct HttpPorts {
    pub own: u16,
    pub leader: u16,
}

/// How the servers of a replica on several nodes find each other.
pub enum MultiNode {
    /// The arguments of every server, and the further ones of all but the leader.
    Arguments { all: &'static str, followers: &'static str },
    /// With the reason.
    Unsupported(&'static str),
}

impl Preset {
    pub(super) const fn new(line: fn(&PresetInput<'_>) -> String, multi_node: MultiNode) -> Self {
        Self {
            line,
            environment: |_| Vec::new(),
            multi_node,
            has_data_parallelism: false,
            disaggregation_routers: &[],
            limitation: |_| None,
            reserved: |_| Vec::new(),
            implied_sizes: |_| Vec::new(),
            launcher: &[],
        }
    }

    /// The command of the server that has this rank in its replica.
    pub fn command(&self, input: &PresetInput<'_>, rank: u32, ports: HttpPorts) -> Vec<String> {
        let [all, followers] = match self.multi_node {
            MultiNode::Arguments { all, followers } if input.group.nodes > 1 => {
                [all, if rank > 0 { followers } else { "" }]
            }
            _ => ["", ""],
        };
        let line = (self.line)(input);
        let words = [&line, all, followers, LISTEN].into_iter().flat_map(str::split_whitespace);
        words.map(|word| with_side_port(word, ports)).collect()
    }

    pub fn spans_nodes(&self) -> bool {
        matches!(self.multi_node, MultiNode::Arguments { .. })
    }

    /// Why the command cannot run this layout, if it cannot.
    pub fn unsupported(&self, group: &ServerGroup) -> Option<&'static str> {
        match self.multi_node {
            MultiNode::Unsupported(reason) if group.nodes > 1 => Some(reason),
            _ if !self.has_data_parallelism && (group.dp > 1 || group.ep) => {
                Some("it has neither `dp` nor `ep`; use more replicas")
            }
            _ if group.role != ServerRole::Both && self.disaggregation_routers.is_empty() => Some(
                "its preset does not separate prefill from decode; write server.command and router.command",
            ),
            _ => (self.limitation)(group),
        }
    }

    /// The flags that a user may not change, beside those that the command fills from a variable.
    pub fn reserved_flags(&self, input: &PresetInput<'_>) -> Vec<ReservedFlag> {
        RESERVED_IN_ALL.into_iter().chain((self.reserved)(input)).collect()
    }
}

/// Fills in `$(SWEEP_PORT+n)` and `$(LEADER_PORT+n)`, which only a preset can write.
pub(super) fn with_side_port(word: &str, ports: HttpPorts) -> String {
    let filled = |(start, port): (&str, u16)| {
        let offset: u16 = word.strip_prefix(start)?.strip_suffix(')')?.parse().ok()?;
        Some(port.saturating_add(offset).to_string())
    };
    let references = [("$(SWEEP_PORT+", ports.own), ("$(LEADER_PORT+", ports.leader)];
    references.into_iter().find_map(filled).unwrap_or_else(|| word.into())
}
