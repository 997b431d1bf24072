//! Writes YAML that means the same in YAML 1.1, which kubectl reads, and in 1.2.

use serde_json::Value;

use super::ambiguity::kubectl_meaning;

pub fn to_yaml(value: &impl serde::Serialize) -> String {
    let mut text = String::new();
    let mut emitter = yaml_rust2::YamlEmitter::new(&mut text);
    // Writing to a string cannot fail.
    let _ = emitter.dump(&to_node(&serde_json::json!(value)));
    text + "\n"
}

fn to_node(value: &Value) -> yaml_rust2::Yaml {
    use yaml_rust2::Yaml;
    match value {
        Value::Null => Yaml::Null,
        Value::Bool(value) => Yaml::Boolean(*value),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => Yaml::Real(float.to_string()),
            _ => Yaml::Real(number.to_string()),
        },
        // The emitter does not quote forms such as 1_000, but prints a `Real` verbatim.
        Value::String(text) if kubectl_meaning(text, "", true).is_some() => {
            Yaml::Real(value.to_string())
        }
        Value::String(text) => Yaml::String(text.clone()),
        Value::Array(items) => Yaml::Array(items.iter().map(to_node).collect()),
        Value::Object(map) => Yaml::Hash(
            map.iter().map(|(key, value)| (Yaml::String(key.clone()), to_node(value))).collect(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::yaml::documents, *};

    #[test]
    fn what_we_print_means_the_same_to_kubectl() {
        let value = serde_json::json!({"args": ["off", "y", "N", "1.10", "010", "0x10", "1_000", "1e3", "", "~"], "n": 1});
        let document = documents(&to_yaml(&value)).unwrap().remove(0);
        assert_eq!((document.value, document.ambiguities), (value, vec![]));
    }
}
