//! The axes of a space, and one candidate's place on them.

use std::collections::BTreeMap;

use crate::api::status::Layout;

/// Those of the one machine.
pub const GPUS: u32 = 8;

/// How one replica is divided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sharding {
    pub tp: u32,
    pub pp: u32,
    pub dp: u32,
    pub ep: bool,
}

pub const fn tp(tp: u32) -> Sharding {
    Sharding { tp, pp: 1, dp: 1, ep: false }
}

impl Sharding {
    fn of(layout: &Layout) -> Self {
        let [tp, pp, dp] = [layout.tp, layout.pp, layout.dp].map(Option::unwrap);
        Self { tp, pp, dp, ep: layout.ep.unwrap() }
    }

    pub fn gpus(self) -> u32 {
        self.tp * self.pp * self.dp
    }

    pub fn replicas(self) -> u32 {
        GPUS / self.gpus()
    }

    pub fn name(self) -> String {
        let part =
            |letters, size| if size > 1 { format!("{letters}{size}") } else { String::new() };
        let experts = if self.ep { "ep" } else { "" };
        format!("tp{}{}{}{experts}", self.tp, part("pp", self.pp), part("dp", self.dp))
    }

    pub fn written(self) -> String {
        let Self { tp, pp, dp, ep } = self;
        format!("{{name: {}, tp: {tp}, pp: {pp}, dp: {dp}, ep: {ep}}}", self.name())
    }
}

#[derive(Clone)]
pub struct Flag {
    pub name: &'static str,
    pub values: Vec<&'static str>,
    /// What the engine uses if the flag is not in the matrix.
    pub default: &'static str,
}

impl Flag {
    /// `values` are separated by spaces.
    pub fn new(name: &'static str, values: &'static str, default: &'static str) -> Self {
        Self { name, values: values.split(' ').collect(), default }
    }

    pub fn is_numeric(&self) -> bool {
        self.values.iter().all(|value| value.parse::<f64>().is_ok())
    }
}

/// One candidate.
pub struct Choice {
    pub layout: Sharding,
    pub variant: &'static str,
    flags: BTreeMap<&'static str, &'static str>,
}

impl Choice {
    pub fn text(&self, flag: &str) -> &'static str {
        self.flags[flag]
    }

    pub fn number(&self, flag: &str) -> f64 {
        self.text(flag).parse().unwrap()
    }

    pub fn is_on(&self, flag: &str) -> bool {
        self.text(flag) == "true"
    }
}

/// A candidate's index counts through layouts, variants and flags, the last changing fastest.
#[derive(Clone)]
pub struct Axes {
    pub layouts: Vec<Sharding>,
    pub variants: Vec<&'static str>,
    pub matrix: Vec<Flag>,
    /// The flags that stay at their defaults.
    pub fixed: Vec<Flag>,
}

impl Axes {
    pub fn sizes(&self) -> Vec<usize> {
        let flags = self.matrix.iter().map(|flag| flag.values.len());
        [self.layouts.len(), self.variants.len()].into_iter().chain(flags).collect()
    }

    /// Whether each axis has an order. Layouts have one if only their TP differs.
    pub fn ordered(&self) -> Vec<bool> {
        let layouts = self.layouts.iter().all(|layout| *layout == tp(layout.tp));
        [layouts, false].into_iter().chain(self.matrix.iter().map(Flag::is_numeric)).collect()
    }

    pub fn count(&self) -> usize {
        self.sizes().iter().product()
    }

    pub fn index(&self, places: &[usize]) -> usize {
        self.sizes().iter().zip(places).fold(0, |index, (size, place)| index * size + place)
    }

    /// Whatever the number of replicas in `layout`.
    pub fn index_of(
        &self,
        layout: &Layout,
        variant: &str,
        matrix: &BTreeMap<String, String>,
    ) -> usize {
        let layout = self.layouts.iter().position(|own| *own == Sharding::of(layout));
        let variant = self.variants.iter().position(|own| *own == variant);
        let value = |flag: &Flag| flag.values.iter().position(|own| *own == matrix[flag.name]);
        let places = [layout, variant].into_iter().chain(self.matrix.iter().map(value));
        self.index(&Vec::from_iter(places.map(Option::unwrap)))
    }

    fn places(&self, mut index: usize) -> Vec<usize> {
        let mut places = self.sizes();
        for place in places.iter_mut().rev() {
            (*place, index) = (index % *place, index / *place);
        }
        places
    }

    pub fn choice(&self, index: usize) -> Choice {
        let places = self.places(index);
        let chosen = self.matrix.iter().zip(&places[2..]);
        let chosen = chosen.map(|(flag, place)| (flag.name, flag.values[*place]));
        let flags = self.fixed.iter().map(|flag| (flag.name, flag.default)).chain(chosen).collect();
        Choice { layout: self.layouts[places[0]], variant: self.variants[places[1]], flags }
    }

    pub fn name(&self, index: usize) -> String {
        let choice = self.choice(index);
        let flag = |flag: &Flag| format!("/{}={}", &flag.name[2..], choice.text(flag.name));
        let flags: String = self.matrix.iter().map(flag).collect();
        format!("{}/{}{flags}", choice.variant, choice.layout.name())
    }
}
