//! Unquoted values that kubectl, which reads YAML 1.1, does not take as written.

/// What kubectl reads an unquoted value as, if that differs from its text.
pub fn kubectl_meaning(text: &str, path: &str, is_key: bool) -> Option<String> {
    let as_text = is_key || becomes_text(path);
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some("true".into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some("false".into()),
        "True" | "TRUE" | "False" | "FALSE" if as_text => return Some(text.to_lowercase()),
        _ => {}
    }
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let bare = text.replace('_', "");
    let (sign, digits) =
        bare.strip_prefix('-').map_or((1, bare.trim_start_matches('+')), |digits| (-1, digits));
    let integer = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| i64::from_str_radix(digits.strip_prefix(prefix)?, radix).ok());
    let number = match integer {
        Some(integer) => integer.saturating_mul(sign).to_string(),
        None => bare.parse::<f64>().ok().filter(|float| float.is_finite())?.to_string(),
    };
    let leading_zero = digits.len() > 1
        && digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    let only_yaml_1_1 = bare != text || leading_zero;
    (number != text && (as_text || only_yaml_1_1)).then_some(number)
}

/// Whether a number here reaches the server as text, where 1.10 is not 1.1.
fn becomes_text(path: &str) -> bool {
    let field = path.rsplit('.').next().unwrap_or_default().split('[').next().unwrap_or_default();
    let in_exclusion = path.contains("spec.exclude[") && path.contains("].matrix.");
    !path.contains(".body.") && (in_exclusion || ["args", "command", "values"].contains(&field))
}
