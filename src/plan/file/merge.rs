//! YAML's merge key, `<<`. serde_yaml's own step leaves one behind when a merged mapping has one too.

use serde_yaml::Value;

/// Merges from the inside out, and returns the path of the first key that kubectl reads otherwise.
///
/// By YAML's rule a mapping's own keys always win. For kubectl only those that follow `<<` do.
pub fn apply(value: &mut Value) -> Result<Option<String>, String> {
    let mut disputed = None;
    match value {
        Value::Sequence(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let inner = apply(item)?;
                disputed = disputed.or_else(|| Some(format!("[{index}]{}", inner?)));
            }
        }
        Value::Mapping(map) => {
            for (key, item) in map.iter_mut() {
                let inner = apply(item)?;
                disputed = disputed.or_else(|| Some(format!(".{}{}", key.as_str()?, inner?)));
            }
            let Some(place) = map.keys().position(|key| key == "<<") else { return Ok(disputed) };
            let sources = match map.shift_remove("<<") {
                Some(Value::Sequence(several)) => several,
                one => Vec::from_iter(one),
            };
            let mut merged = serde_yaml::Mapping::new();
            for source in sources.into_iter().rev() {
                let Value::Mapping(source) = source else {
                    return Err("`<<` takes a mapping, or a list of mappings".into());
                };
                merged.extend(source);
            }
            let mut before = map.iter().take(place);
            let lost = before.find(|(key, own)| merged.get(key).is_some_and(|other| other != *own));
            disputed = disputed.or_else(|| Some(format!(".{}", lost?.0.as_str()?)));
            merged.extend(std::mem::take(map));
            *map = merged;
        }
        _ => {}
    }
    Ok(disputed)
}
