//! Parsers for the values of command-line flags.

pub fn within(min: f64, max: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (min..=max).contains(number));
        number.ok_or(format!("expected a number from {min} to {max}"))
    }
}
