//! `$(NAME)` references, by Kubernetes' rules.

pub const HOST: &str = "SWEEP_HOST";
pub const PORT: &str = "SWEEP_PORT";
pub const REPLICA: &str = "SWEEP_REPLICA";
pub const LEADER: &str = "SWEEP_LEADER";
/// The address at which other servers reach this one.
pub const ADDRESS: &str = "SWEEP_ADDRESS";
pub const ROLE: &str = "SWEEP_ROLE";
pub const POLICY: &str = "SWEEP_POLICY";
pub const NAMES: [&str; 18] = [
    "SWEEP_TP",
    "SWEEP_PP",
    "SWEEP_GPUS",
    REPLICA,
    "SWEEP_REPLICAS",
    HOST,
    PORT,
    "SWEEP_MODEL",
    "SWEEP_VARIANT",
    "SWEEP_NODES",
    "SWEEP_NODE_RANK",
    LEADER,
    "SWEEP_LEADER_PORT",
    "SWEEP_DP",
    "SWEEP_EP",
    ROLE,
    ADDRESS,
    "SWEEP_KV_PORT",
];

/// What a router is told.
pub const ROUTER_NAMES: [&str; 9] = [
    ROLE,
    HOST,
    PORT,
    "SWEEP_MODEL",
    "SWEEP_VARIANT",
    POLICY,
    "SWEEP_WORKERS",
    "SWEEP_PREFILL",
    "SWEEP_DECODE",
];

/// What the program of `api: command` is told, beside the layout's variables.
pub const COMMAND_NAMES: [&str; 8] = [
    "SWEEP_URL",
    "SWEEP_SCENARIO",
    "SWEEP_REQUESTS",
    "SWEEP_DURATION",
    "SWEEP_CONCURRENCY",
    "SWEEP_RATE",
    "SWEEP_RESULT_FILE",
    "SWEEP_SEED",
];

/// Replaces each `$(NAME)` that `lookup` knows, and `$$` by `$`. Values are not expanded again.
pub fn expand(text: &str, mut lookup: impl FnMut(&str) -> Option<String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        if let Some((name, after)) = after.strip_prefix('(').and_then(|inner| inner.split_once(')'))
        {
            expanded.push_str(&lookup(name).unwrap_or_else(|| format!("$({name})")));
            rest = after;
        } else {
            expanded.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    expanded + rest
}

/// Puts brackets around each reference to one of `names` that a port follows, as an IPv6 address needs.
pub fn bracketed(text: &str, names: &[&str]) -> String {
    let bracket =
        |text: String, name: &&str| text.replace(&format!("$({name}):"), &format!("[$({name})]:"));
    names.iter().fold(text.into(), bracket)
}

/// Text that comes out of one expansion as it went in.
pub fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_follow_the_rules_of_kubernetes() {
        let lookup = |name: &str| match name {
            "A" => Some("1".to_string()),
            "NESTED" => Some("$(A)".to_string()),
            _ => None,
        };
        for (text, expected) in [
            ("--tp=$(A),$(A)", "--tp=1,1"),
            ("$(UNKNOWN)", "$(UNKNOWN)"),
            ("$$(A)", "$(A)"),
            ("$$$(A)", "$1"),
            ("$(NESTED)", "$(A)"),
            ("$A ${A} $(A", "$A ${A} $(A"),
            ("é$", "é$"),
        ] {
            assert_eq!(expand(text, lookup), expected);
            assert_eq!(expand(&escape(text), lookup), text);
        }
    }
}
