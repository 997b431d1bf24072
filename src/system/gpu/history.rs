//! One GPU's readings over time, in bounded memory. Pure; times are seconds since the epoch.

use super::reading::{POWER_CAP, Reading, SLOWDOWNS, throttle_reasons};
use crate::api::status::{GpuUsage, MeanAndPeak, rounded};

const MAX_INTERVALS: usize = 4096;
/// A total is given only if the readings cover this much of the window.
const MIN_COVERAGE: f64 = 0.99;

/// The quantities that are integrated over time.
#[derive(Clone, Copy)]
enum Gauge {
    Utilization,
    Memory,
    Power,
    Temperature,
    SmClock,
    MemoryClock,
    Processes,
    /// Watts by the energy counter where there is one, else by the power reading.
    EnergyRate,
    Throttled,
    PowerCapped,
}

#[derive(Clone, Copy, Default)]
struct Integral {
    seconds: f64,
    sum: f64,
    peak: f64,
}

#[derive(Clone, Default)]
struct Interval {
    from: f64,
    to: f64,
    gauges: [Integral; Gauge::PowerCapped as usize + 1],
    energy_from_power: bool,
    throttle_bits: u64,
    ecc_errors: Option<u64>,
}

impl Interval {
    fn between((from, old): &(f64, Reading), to: f64, new: &Reading) -> Self {
        let seconds = to - from;
        let watts = new.power_milliwatts.map(|milliwatts| f64::from(milliwatts) / 1e3);
        // The counter goes back when the driver is reloaded.
        let counted = old
            .energy_millijoules
            .zip(new.energy_millijoules)
            .and_then(|(old, new)| new.checked_sub(old));
        let flagged = |mask: u64| new.throttle_bits.map(|bits| f64::from(bits & mask != 0));
        let values = [
            new.utilization_percent.map(f64::from),
            new.memory_bytes.map(|bytes| bytes as f64),
            watts,
            new.temperature_celsius.map(f64::from),
            new.sm_clock_mhz.map(f64::from),
            new.memory_clock_mhz.map(f64::from),
            new.processes.map(f64::from),
            counted.map(|millijoules| millijoules as f64 / 1e3 / seconds).or(watts),
            flagged(SLOWDOWNS),
            flagged(POWER_CAP),
        ];
        Self {
            from: *from,
            to,
            gauges: values.map(|value| {
                value.map_or(Integral::default(), |peak| Integral {
                    seconds,
                    sum: peak * seconds,
                    peak,
                })
            }),
            energy_from_power: counted.is_none() && watts.is_some(),
            throttle_bits: new.throttle_bits.unwrap_or(0),
            ecc_errors: old
                .ecc_errors
                .zip(new.ecc_errors)
                .map(|(old, new)| new.saturating_sub(old)),
        }
    }

    /// Adds `share` of a later interval.
    fn absorb(&mut self, other: &Self, share: f64) {
        self.to = other.to;
        for (own, other) in self.gauges.iter_mut().zip(other.gauges) {
            *own = Integral {
                seconds: own.seconds + other.seconds * share,
                sum: own.sum + other.sum * share,
                peak: own.peak.max(other.peak),
            };
        }
        self.energy_from_power |= other.energy_from_power;
        self.throttle_bits |= other.throttle_bits;
        self.ecc_errors =
            [self.ecc_errors, other.ecc_errors].into_iter().flatten().reduce(u64::saturating_add);
    }
}

#[derive(Default)]
pub struct History {
    latest: Option<(f64, Reading)>,
    intervals: Vec<Interval>,
    /// Each XID and when it was last seen.
    xids: std::collections::BTreeMap<u64, f64>,
}

impl History {
    pub fn record(&mut self, at: f64, reading: Reading) {
        if let Some(previous) = self.latest.as_ref().filter(|(then, _)| at > *then) {
            self.intervals.push(Interval::between(previous, at, &reading));
        }
        self.latest = Some((at, reading));
        if self.intervals.len() > MAX_INTERVALS {
            self.coarsen();
        }
    }

    pub fn record_xid(&mut self, at: f64, xid: u64) {
        self.xids.insert(xid, at);
    }

    /// Merges neighbours, each to at most a 200th of its age. The start of a window that ends
    /// now is then uncertain by at most that share of its length.
    fn coarsen(&mut self) {
        let now = self.intervals.last().map_or(0.0, |last| last.to);
        self.intervals.dedup_by(|later, earlier| {
            let merge = later.to - earlier.from <= (now - later.to) / 200.0;
            if merge {
                earlier.absorb(later, 1.0);
            }
            merge
        });
    }

    pub fn usage(&self, from: f64, to: f64) -> GpuUsage {
        let mut whole = Interval::default();
        for interval in
            self.intervals.iter().filter(|interval| interval.to > from && interval.from < to)
        {
            whole.absorb(
                interval,
                (interval.to.min(to) - interval.from.max(from)) / (interval.to - interval.from),
            );
        }
        let integral = |gauge: Gauge| {
            Some(whole.gauges[gauge as usize]).filter(|integral| integral.seconds > 0.0)
        };
        let level = |gauge| {
            integral(gauge).map(|it| MeanAndPeak {
                mean: rounded(it.sum / it.seconds),
                peak: rounded(it.peak),
            })
        };
        let total = |gauge| {
            integral(gauge)
                .filter(|it| it.seconds >= MIN_COVERAGE * (to - from))
                .map(|it| rounded(it.sum))
        };
        let energy_joules = total(Gauge::EnergyRate);
        GpuUsage {
            energy_joules,
            energy_from_power: energy_joules.is_some() && whole.energy_from_power,
            utilization_percent: level(Gauge::Utilization),
            memory_bytes: level(Gauge::Memory),
            power_watts: level(Gauge::Power),
            temperature_celsius: level(Gauge::Temperature),
            sm_clock_mhz: level(Gauge::SmClock),
            memory_clock_mhz: level(Gauge::MemoryClock),
            processes: level(Gauge::Processes),
            throttled_seconds: total(Gauge::Throttled),
            power_capped_seconds: total(Gauge::PowerCapped),
            throttle_reasons: throttle_reasons(whole.throttle_bits),
            ecc_errors: whole.ecc_errors,
            xids: self.xids.iter().filter(|(_, at)| **at >= from).map(|(xid, _)| *xid).collect(),
            ..GpuUsage::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five readings a second, each a function of the time.
    fn history(seconds: u32, reading: impl Fn(f64) -> Reading) -> History {
        let mut history = History::default();
        (0..=seconds * 5)
            .map(|tick| f64::from(tick) / 5.0)
            .for_each(|at| history.record(at, reading(at)));
        history
    }

    /// 50 W until `start`, then 400 W.
    fn counter(at: f64, start: f64) -> Reading {
        let joules = 50.0 * at.min(start) + 400.0 * (at - start).max(0.0);
        Reading { energy_millijoules: Some((joules * 1e3).round() as u64), ..Reading::default() }
    }

    #[test]
    fn energy_covers_the_window_only() {
        let usage = history(30, |at| counter(at, 10.0)).usage(10.1, 20.1);
        assert_eq!(
            (usage.energy_joules, usage.energy_from_power, usage.power_watts),
            (Some(4000.0), false, None)
        );
    }

    #[test]
    fn power_stands_in_for_a_missing_counter() {
        let usage =
            history(30, |_| Reading { power_milliwatts: Some(300_000), ..Reading::default() })
                .usage(10.0, 20.0);
        assert_eq!((usage.energy_joules, usage.energy_from_power), (Some(3000.0), true));
    }

    #[test]
    fn energy_is_unknown_if_readings_stop_within_the_window() {
        let history =
            history(30, |at| if at < 15.0 { counter(at, 0.0) } else { Reading::default() });
        assert_eq!(history.usage(10.0, 20.0).energy_joules, None);
    }

    #[test]
    fn a_counter_that_goes_back_gives_no_negative_energy() {
        let history = history(30, |at| Reading {
            power_milliwatts: Some(400_000),
            ..counter(at % 15.0, 0.0)
        });
        assert_eq!(history.usage(10.0, 20.0).energy_joules, Some(4000.0));
    }

    #[test]
    fn a_long_point_stays_accurate_in_bounded_memory() {
        let history = history(8 * 3600, |at| counter(at, 3600.0));
        assert!(history.intervals.len() <= MAX_INTERVALS);
        let measured = history.usage(3600.0, 8.0 * 3600.0).energy_joules.unwrap();
        assert!((measured / (400.0 * 7.0 * 3600.0) - 1.0).abs() < 0.002, "{measured}");
    }

    #[test]
    fn the_power_cap_is_not_counted_as_throttling() {
        let bits = |at| if at > 18.0 { 0x44 } else { 0x4 };
        let usage =
            history(30, |at| Reading { throttle_bits: Some(bits(at)), ..Reading::default() })
                .usage(10.0, 20.0);
        assert_eq!((usage.throttled_seconds, usage.power_capped_seconds), (Some(2.0), Some(10.0)));
        assert_eq!(usage.throttle_reasons, ["PowerCap", "HardwareThermal"]);
    }
}
