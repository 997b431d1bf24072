//! The sweep whose candidates are exactly a surface's configurations.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::{
    super::choice::GPUS,
    curves::Curves,
    read::{Configuration, Parallelism},
};
use crate::plan::Plan;

/// The value of a flag that only other configurations of the variant set.
const UNSET: &str = "default";

/// The names of a variant and a layout, and matrix values.
pub type Key = (String, String, BTreeMap<String, String>);

fn layout_name(Parallelism { gpus, tp, pp, dp, ep }: Parallelism) -> String {
    format!("tp{tp}pp{pp}dp{dp}ep{ep}g{gpus}")
}

/// Tables differ in what their sizes multiply to, so TP is whatever the others leave.
fn layout(own: Parallelism) -> Value {
    let pp = own.pp.min(own.gpus);
    let dp = own.dp.min(own.gpus / pp);
    let (name, tp) = (layout_name(own), own.gpus / pp / dp);
    json!({"name": name, "tp": tp, "pp": pp, "dp": dp, "ep": own.ep > 1, "gpusPerReplica": own.gpus})
}

/// As a user would write it, unless that would change its spelling.
fn scalar(text: &str) -> Value {
    let number = text.parse::<f64>().ok().filter(|number| number.to_string() == text);
    let is_plain = number.is_some() || text.parse::<bool>().is_ok();
    serde_json::from_str(text).ok().filter(|_| is_plain).unwrap_or_else(|| text.into())
}

pub struct Spec<'a> {
    curves: &'a Curves<'a>,
}

impl<'a> Spec<'a> {
    pub fn new(curves: &'a Curves<'a>) -> Self {
        Self { curves }
    }

    fn of_variant(&self, variant: &str) -> impl Iterator<Item = &'a Configuration> {
        self.curves.each.keys().copied().filter(move |own| own.variant == variant)
    }

    /// Each flag of a variant, and its values with numbers in ascending order.
    fn axes(&self, variant: &str) -> Vec<(String, Vec<&'a str>)> {
        let names = BTreeSet::from_iter(self.of_variant(variant).flat_map(|own| own.flags.keys()));
        let axis = |name: &String| {
            let values = self
                .of_variant(variant)
                .map(|own| own.flags.get(name).map_or(UNSET, String::as_str));
            let mut values = Vec::from_iter(BTreeSet::from_iter(values));
            let number = |text: &str| text.parse().unwrap_or(f64::MIN);
            values.sort_by(|a, b| number(a).total_cmp(&number(b)));
            (format!("--{name}"), values)
        };
        names.into_iter().map(axis).collect()
    }

    /// Each configuration by its variant, its layout's name and its matrix values.
    pub fn keys(&self) -> BTreeMap<Key, &'a Configuration> {
        let key = |own: &'a Configuration| {
            let value = |(flag, _): (String, _)| {
                let value = own.flags.get(&flag[2..]).map_or(UNSET, String::as_str);
                (flag, value.to_owned())
            };
            let matrix = self.axes(&own.variant).into_iter().map(value).collect();
            ((own.variant.clone(), layout_name(own.parallelism), matrix), own)
        };
        self.curves.each.keys().copied().map(key).collect()
    }

    /// The combinations that the table lacks.
    fn holes(
        &self,
        variant: &str,
        layout: &str,
        keys: &BTreeMap<Key, &Configuration>,
    ) -> Vec<Value> {
        if !keys.keys().any(|key| key.0 == variant && key.1 == layout) {
            return vec![json!({"variant": variant, "layout": layout})];
        }
        let (mut holes, mut partial) = (Vec::new(), vec![BTreeMap::new()]);
        for (flag, values) in self.axes(variant) {
            let cells = std::mem::take(&mut partial);
            for (cell, value) in
                cells.iter().flat_map(|cell| values.iter().map(move |value| (cell, value)))
            {
                let mut cell: BTreeMap<String, String> = cell.clone();
                cell.insert(flag.clone(), (*value).into());
                let has = |key: &Key| cell.iter().all(|(flag, value)| key.2[flag] == *value);
                match keys.keys().any(|key| key.0 == variant && key.1 == layout && has(key)) {
                    true => partial.push(cell),
                    false => {
                        holes.push(json!({"variant": variant, "layout": layout, "matrix": cell}))
                    }
                }
            }
        }
        holes
    }

    /// `objective` has the fields that say how to search, as YAML.
    pub fn plan(&self, objective: &str, tpot_limit: Option<f64>) -> Result<Plan> {
        let (all, keys) = (|| self.curves.each.keys(), self.keys());
        let layouts = BTreeSet::from_iter(all().map(|own| own.parallelism));
        let (mut variants, mut exclude) = (Vec::new(), Vec::new());
        for name in BTreeSet::from_iter(all().map(|own| &own.variant)) {
            let axis = |(flag, values): (String, Vec<&str>)| json!({"flag": flag, "values": Vec::from_iter(values.into_iter().map(scalar))});
            let matrix = Vec::from_iter(self.axes(name).into_iter().map(axis));
            variants.push(json!({"name": name, "model": name, "matrix": matrix}));
            exclude
                .extend(layouts.iter().flat_map(|own| self.holes(name, &layout_name(*own), &keys)));
        }
        let mut objective: Value =
            serde_yaml::from_str(&format!("{{acrossVariants: true, {objective}}}"))?;
        if let Some(limit) = tpot_limit {
            objective["slo"] = json!({"tpot": format!("{:.3}ms", 1e3 * limit), "attainment": 0.9});
        }
        let mut workload = json!({"outputTokens": self.curves.output_tokens});
        if !self.curves.loads.is_empty() {
            workload["concurrencyPerReplica"] = json!(self.curves.loads);
        }
        let spec = json!({
            "gpus": layouts.iter().map(|own| own.gpus).fold(GPUS, u32::max),
            "server": {"engine": "simulated"},
            "layouts": Vec::from_iter(layouts.into_iter().map(layout)),
            "variants": variants,
            "exclude": exclude,
            "workload": workload,
            "objective": objective,
        });
        Plan::new("replay", &serde_json::from_value(spec)?, "")
            .map_err(|problems| anyhow!("it is not a valid sweep: {}", problems[0]))
    }
}
