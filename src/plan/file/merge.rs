//! YAML's merge key, `<<`.

use serde_yaml::Value;

/// Applies every merge, and returns the path of the first key that kubectl would read differently.
///
/// By YAML's rule a mapping's own keys always win. For kubectl only those that follow `<<` do.
pub fn apply(value: &mut Value) -> Result<Option<String>, String> {
    let mut ambiguous = None;
    // Innermost first, because `apply_merge` leaves the `<<` of a merged mapping unapplied.
    match value {
        Value::Sequence(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let inner = apply(item)?;
                ambiguous = ambiguous.or_else(|| Some(format!("[{index}]{}", inner?)));
            }
        }
        Value::Mapping(map) => {
            for (key, item) in map.iter_mut() {
                let inner = apply(item)?;
                ambiguous = ambiguous.or_else(|| Some(format!(".{}{}", key.as_str()?, inner?)));
            }
            let sources = match map.get("<<") {
                Some(Value::Sequence(several)) => several.as_slice(),
                Some(one) => std::slice::from_ref(one),
                None => return Ok(ambiguous),
            };
            let overridden = map.iter().take_while(|(key, _)| *key != "<<").find(|(key, own)| {
                sources.iter().find_map(|source| source.get(key)).is_some_and(|other| other != *own)
            });
            ambiguous = ambiguous.or_else(|| Some(format!(".{}", overridden?.0.as_str()?)));
            value.apply_merge().map_err(|_| "`<<` takes a mapping, or a list of mappings")?;
        }
        _ => {}
    }
    Ok(ambiguous)
}
