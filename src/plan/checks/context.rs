//! How many tokens a server allows one request, and whether a scenario's requests stay within that.

use super::result::{Check, failed};
use crate::{
    plan::{Candidate, Scenario, Settings, server_settings::flags_with},
    protocol::{PromptFacts, ServerFacts},
};

pub struct Context {
    tokens: u64,
    /// The flag or the model that sets it.
    source: String,
    /// Whether the server refuses a request whose reply could pass the limit.
    reserves_reply: bool,
    /// Whether the server drops old tokens, so that a reply may pass the limit.
    shifts: bool,
}

impl Context {
    pub fn of(
        candidate: &Candidate,
        settings: &Settings<'_>,
        server: &ServerFacts,
    ) -> Option<Self> {
        let rules = &settings.engine().model;
        let given = flags_with(|roles| roles.context_length)
            .into_iter()
            .find_map(|flag| Some((flag, settings.value(&[flag])?)));
        let (tokens, source) = match given {
            Some((flag, value)) if !["0", "-1", "auto"].contains(&value) => {
                match (rules.request_context)(token_count(value)?, settings) {
                    (tokens, Some(divided)) => (tokens, format!("{flag} {value} {divided}")),
                    (tokens, None) => (tokens, format!("{flag} {value}")),
                }
            }
            _ if settings.has_role(|roles| roles.context_overrides)
                || settings.lacks_its_file() =>
            {
                return None;
            }
            _ => {
                let tokens = server.context_tokens.filter(|_| candidate.command_is_known())?;
                (tokens, format!("the model {}", candidate.variant.model.as_ref()?))
            }
        };
        Some(Self {
            tokens,
            source,
            reserves_reply: rules.reserves_context_for_reply,
            shifts: settings.has_role(|roles| roles.context_shift),
        })
    }

    pub fn check(&self, scenario: &Scenario, facts: Option<&PromptFacts>) -> Check {
        let (Self { tokens, source, .. }, name) = (self, &scenario.name);
        let limit = format!("the context of {tokens} tokens ({source})");
        let body = &scenario.shape.body.0;
        let Some(facts) = facts.filter(|_| !body.contains_key("truncate_prompt_tokens")) else {
            return Check::Unknown(format!("whether the requests of scenario {name} fit {limit}"));
        };
        let may_end_sooner = body.get("ignore_eos").is_some_and(|forced| *forced != true);
        let has_reply = scenario.shape.api.descriptor().streams_tokens;
        let (lengths, what) =
            match !has_reply || self.shifts || (!self.reserves_reply && may_end_sooner) {
                true => (&facts.prompt_tokens, "of prompt"),
                false => (&facts.total_tokens, "of prompt and reply"),
            };
        let percent = lengths.iter().filter(|length| *length > tokens).count();
        // Only the start of such a trace is sent, which may have none of the long requests.
        let is_partial = scenario.shape.is_trace && scenario.length.is_some();
        let allowed = if is_partial { 99.0 } else { (100.0 * scenario.max_failed_share).min(99.0) };
        let Some(longest) = lengths.first().filter(|_| percent as f64 - 1.0 >= allowed) else {
            return Check::Passed(match percent {
                0 => format!("the requests of scenario {name} fit {limit}"),
                _ => format!(
                    "all but about {percent}% of the requests of scenario {name} fit {limit}"
                ),
            });
        };
        let message = match percent {
            100 if lengths.last() == Some(longest) => {
                format!(
                    "the requests of scenario {name} have {longest} tokens {what}, more than {limit}"
                )
            }
            _ => format!(
                "about {percent}% of the requests of scenario {name} have more tokens {what} than {limit}; the longest has {longest}"
            ),
        };
        let hint = match scenario.shape.prompt_file {
            Some(_) => {
                "Take the long prompts out of the file, lower workload.outputTokens, or give the server a longer context."
            }
            None if scenario.shape.turns.is_some() => {
                "Each turn has the earlier ones in its prompt. Lower workload.turns, inputTokens or outputTokens (a distribution takes a `max`), or give the server a longer context."
            }
            None => {
                "Lower workload.inputTokens or workload.outputTokens (a distribution takes a `max`), or give the server a longer context."
            }
        };
        failed(message, hint)
    }
}

/// Some engines also take `32k` for 32,000, and `32K` for 32,768.
pub fn token_count(value: &str) -> Option<u64> {
    let units = [("k", 1e3), ("K", 1024.0), ("m", 1e6), ("M", 1_048_576.0), ("", 1.0)];
    let (number, unit) =
        units.iter().find_map(|(suffix, unit)| Some((value.strip_suffix(suffix)?, unit)))?;
    Some((number.parse::<f64>().ok()? * unit) as u64).filter(|tokens| *tokens > 0)
}
