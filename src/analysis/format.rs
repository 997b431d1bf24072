//! Figures as people read them, the same in logs, tables and `kubectl get`.

use crate::api::spec::{Api, WorkUnit};

/// At least three significant digits.
pub fn number(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{value:.*}", decimals as usize)
}

/// Takes what `Point::throughput` gives.
pub fn throughput(api: Api, per_second: f64) -> String {
    match api.descriptor().unit {
        WorkUnit::Token => format!("{} tokens/s", number(per_second)),
        WorkUnit::Input => format!("{} inputs/s", number(per_second)),
        WorkUnit::Clip | WorkUnit::Request => request_rate(api, per_second),
    }
}

pub fn request_rate(api: Api, per_second: f64) -> String {
    match api.descriptor().unit {
        WorkUnit::Clip => format!("{} clips/h", number(per_second * 3600.0)),
        _ if per_second < 0.1 => format!("{} requests/h", number(per_second * 3600.0)),
        _ => format!("{} requests/s", number(per_second)),
    }
}

pub fn duration(milliseconds: f64) -> String {
    if milliseconds < 1000.0 {
        format!("{} ms", number(milliseconds))
    } else {
        format!("{} s", number(milliseconds / 1000.0))
    }
}

pub fn labelled(text: String, simulated: bool) -> String {
    if simulated { text + " (simulated)" } else { text }
}
