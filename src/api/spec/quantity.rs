//! Arithmetic on Kubernetes resource quantities.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

/// A quantity in thousandths, the finest that Kubernetes keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(u128);

const SUFFIXES: [(&str, u128); 11] = [
    ("Pi", 1000 << 50),
    ("Ti", 1000 << 40),
    ("Gi", 1000 << 30),
    ("Mi", 1000 << 20),
    ("Ki", 1000 << 10),
    ("P", 1000_u128.pow(6)),
    ("T", 1000_u128.pow(5)),
    ("G", 1000_u128.pow(4)),
    ("M", 1000_u128.pow(3)),
    ("k", 1000_u128.pow(2)),
    ("m", 1),
];

impl Amount {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (number, unit) = SUFFIXES
            .iter()
            .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))
            .unwrap_or((text, 1000));
        match number.parse::<f64>() {
            Ok(number) if (0.0..1e18).contains(&number) => {
                Ok(Self((number * unit as f64).round() as u128))
            }
            _ => Err(format!("`{text}` is not a quantity such as 8, 500m or 64Gi")),
        }
    }

    pub fn times(self, factor: u32) -> Self {
        Self(self.0.saturating_mul(factor.into()))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn units(self) -> u64 {
        u64::try_from(self.0 / 1000).unwrap_or(u64::MAX)
    }

    pub fn quantity(self) -> Quantity {
        let binary =
            SUFFIXES[..4].iter().find(|(_, unit)| self.0 > 0 && self.0.is_multiple_of(*unit));
        Quantity(match binary {
            Some((suffix, unit)) => format!("{}{suffix}", self.0 / unit),
            None if self.0.is_multiple_of(1000) => (self.0 / 1000).to_string(),
            None => format!("{}m", self.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_scale_exactly() {
        for (each, four) in
            [("8", "32"), ("250m", "1"), ("0.1", "400m"), ("1.5Gi", "6Gi"), ("1G", "4000000000")]
        {
            assert_eq!(Amount::parse(each).unwrap().times(4).quantity().0, four);
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["64GB", "-1", "NaN", ""] {
            assert!(Amount::parse(text).is_err(), "{text}");
        }
    }
}
