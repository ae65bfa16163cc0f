//! The scaling of one column of numbers, and the rules that choose it.
//!
//! Every statistic adds its values in row order on one thread, so it has the same bits however
//! the table was read.

use serde::{Deserialize, Serialize};

use super::Notation;

/// A column with no more values than this is a rating or a count: its low end is no code for
/// "missing", and its tail needs no logarithm.
const FEW_VALUES: usize = 10;

/// Above this skewness, a few large values would get clusters of their own.
const LONG_TAIL: f64 = 2.0;

/// How [`Number::learn`] scales a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Two values become 0 and 1. Other columns become z-scores, after a logarithm if they are
    /// non-negative and have a long tail.
    Auto,
    /// z-scores.
    Standard,
    /// The values stay as they are.
    None,
}

/// How one column of numbers becomes a feature: `(x - shift) / scale`, where `x` is the value, or
/// `ln(1 + value / log)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Number {
    /// The divisor under the logarithm, if one is taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<f64>,
    /// What is subtracted.
    pub shift: f64,
    /// What the difference is divided by.
    pub scale: f64,
    /// A value that stands for "missing", such as -999.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_code: Option<f64>,
    /// The value of a missing cell, in the original units. Without it the row is skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fill: Option<f64>,
    /// How to read the column when it comes as text.
    #[serde(flatten)]
    pub notation: Notation,
}

impl Default for Number {
    /// The scaling that changes nothing.
    fn default() -> Self {
        let notation = Notation::default();
        Self { log: None, shift: 0.0, scale: 1.0, missing_code: None, fill: None, notation }
    }
}

impl Number {
    /// Learns a scaling from `values`. NaN and values of zero weight are left out.
    ///
    /// # Panics
    ///
    /// If there are fewer weights than values.
    pub fn learn(values: &[f64], weights: Option<&[f64]>, scale: Scale) -> Self {
        let present = || weighted(values, weights);
        if scale == Scale::None {
            return Self::default();
        }
        let distinct = distinct(present().map(|(x, _)| x), FEW_VALUES + 1);
        match (scale, distinct.as_slice()) {
            (_, []) => return Self::default(),
            (_, &[only]) => return Self { shift: only, ..Self::default() },
            (Scale::Auto, &[a, b]) => {
                return Self { shift: a.min(b), scale: (a - b).abs(), ..Self::default() };
            }
            _ => {}
        }
        let mut moments = Moments::of(present());
        let mut log = None;
        if scale == Scale::Auto
            && distinct.len() > FEW_VALUES
            && moments.skewness > LONG_TAIL
            && present().all(|(x, _)| x >= 0.0)
        {
            let unit = median(present().filter(|&(x, _)| x > 0.0));
            let logs: Vec<f64> = values.iter().map(|x| libm::log1p(x / unit)).collect();
            moments = Moments::of(weighted(&logs, weights));
            log = Some(unit);
        }
        let scale = if moments.deviation == 0.0 { 1.0 } else { moments.deviation };
        Self { log, shift: moments.mean, scale, ..Self::default() }
    }

    /// The weighted mean of `values`, leaving out NaN: what fills a missing cell.
    ///
    /// # Panics
    ///
    /// If there are fewer weights than values.
    pub fn mean(values: &[f64], weights: Option<&[f64]>) -> f64 {
        mean(weighted(values, weights)).0
    }

    /// The feature for `value`. Below zero, which a logged column never was when it was learned,
    /// the logarithm is mirrored.
    pub fn apply(&self, value: f64) -> f64 {
        let x = match self.log {
            Some(unit) => libm::log1p((value / unit).abs()).copysign(value),
            None => value,
        };
        (x - self.shift) / self.scale
    }

    /// The value, in the original units, that has this feature.
    pub fn restore(&self, feature: f64) -> f64 {
        let x = feature * self.scale + self.shift;
        self.log.map_or(x, |unit| libm::expm1(x.abs()).copysign(x) * unit)
    }

    /// Whether [`apply`](Self::apply) returns its argument.
    pub fn is_identity(&self) -> bool {
        self.log.is_none() && self.shift == 0.0 && self.scale == 1.0
    }

    pub(super) fn is_sound(&self) -> bool {
        let positive = |x: f64| x > 0.0 && x.is_finite();
        positive(self.scale)
            && self.log.is_none_or(positive)
            && self.shift.is_finite()
            && self.fill.is_none_or(f64::is_finite)
    }
}

/// The value that a column uses for "missing", such as -999, if it seems to have one: a whole
/// minimum of -9 or less, in at least 5 rows and 1% of all, with no other value below half of it.
pub fn missing_code(values: &[f64]) -> Option<f64> {
    let least = values.iter().fold(0.0, |least, &x| if x < least { x } else { least });
    if least > -9.0 || least.fract() != 0.0 {
        return None;
    }
    let count = values.iter().filter(|&&x| x == least).count();
    let is_code = count >= 5
        && count * 100 >= values.len()
        && !values.iter().any(|&x| least < x && x < least / 2.0)
        && distinct_values(values, FEW_VALUES + 1) > FEW_VALUES;
    is_code.then_some(least)
}

/// How many different values there are beside NaN, counting no further than the small number `most`.
pub fn distinct_values(values: &[f64], most: usize) -> usize {
    distinct(values.iter().copied().filter(|x| !x.is_nan()), most).len()
}

fn distinct(values: impl Iterator<Item = f64>, most: usize) -> Vec<f64> {
    let mut seen = Vec::new();
    for value in values {
        if seen.len() == most {
            break;
        }
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    seen
}

fn weighted<'a>(values: &'a [f64], weights: Option<&'a [f64]>) -> impl Iterator<Item = (f64, f64)> + Clone + 'a {
    let pairs = values.iter().enumerate().map(move |(i, &x)| (x, weights.map_or(1.0, |w| w[i])));
    pairs.filter(|&(x, weight)| !x.is_nan() && weight > 0.0)
}

/// The mean and the total weight.
fn mean(values: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let (sum, total) = values.fold((0.0, 0.0), |(sum, total), (x, w)| (sum + w * x, total + w));
    (sum / total, total)
}

/// The value with half the weight on each side, or the middle of two such values.
fn median(pairs: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let weights = pairs.clone().map(|(_, weight)| weight);
    if weights.clone().is_sorted_by(|a, b| a == b) {
        let mut values: Vec<f64> = pairs.map(|(x, _)| x).collect();
        let (middle, even) = (values.len() / 2, values.len().is_multiple_of(2));
        let (below, &mut upper, _) = values.select_nth_unstable_by(middle, f64::total_cmp);
        return if even { below.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) } else { upper };
    }
    let (mut pairs, mut rest) = (pairs.collect::<Vec<_>>(), weights.sum::<f64>() / 2.0);
    pairs.sort_unstable_by(|a, b| a.partial_cmp(b).expect("there is no NaN"));
    let last = pairs.len() - 1;
    let reaches_half = |&(_, weight): &(f64, f64)| {
        rest -= weight;
        rest <= 0.0
    };
    let middle = pairs.iter().position(reaches_half).unwrap_or(last);
    pairs[middle].0.midpoint(pairs[last.min(middle + usize::from(rest == 0.0))].0)
}

struct Moments {
    mean: f64,
    deviation: f64,
    skewness: f64,
}

impl Moments {
    fn of(values: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let (mean, total) = mean(values.clone());
        let (squares, cubes) = values.fold((0.0, 0.0), |(squares, cubes), (x, weight)| {
            let d = x - mean;
            (squares + weight * d * d, cubes + weight * d * d * d)
        });
        let deviation = (squares / total).sqrt();
        Self { mean, deviation, skewness: cubes / squares / deviation }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn long_tail() -> Vec<f64> {
        (0..40).map(f64::from).chain([5000.0]).collect()
    }

    #[test]
    fn two_values_become_zero_and_one() {
        let flag = Number::learn(&[5.0, 2.0, f64::NAN, 2.0], None, Scale::Auto);
        assert_eq!([flag.apply(2.0), flag.apply(5.0)], [0.0, 1.0]);
    }

    #[test]
    fn only_a_non_negative_long_tail_is_logged() {
        let mut values = long_tail();
        let logged = Number::learn(&values, None, Scale::Auto);
        assert_eq!(logged.log, Some(20.5));
        for value in [-300.0, 0.0, 17.0] {
            assert!((logged.restore(logged.apply(value)) - value).abs() < 1e-9);
        }
        assert_eq!(Number::learn(&values, None, Scale::Standard).log, None);
        values[0] = -1.0;
        assert_eq!(Number::learn(&values, None, Scale::Auto).log, None);
    }

    #[test]
    fn weights_count_like_repeats() {
        let weighted = Number::learn(&[1.0, 2.0, 6.0, 99.0], Some(&[2.0, 1.0, 1.0, 0.0]), Scale::Auto);
        assert_eq!(weighted, Number::learn(&[1.0, 1.0, 2.0, 6.0], None, Scale::Auto));
        // The unit of a logarithm, for an even and an odd total.
        for repeats in [19, 20] {
            let weights = [vec![1.0 + repeats as f64], vec![1.0; 39]].concat();
            let (values, repeated) = (&long_tail()[1..], [vec![1.0; repeats], long_tail()].concat());
            let unit = Number::learn(values, Some(&weights), Scale::Auto).log;
            assert!(unit.is_some() && unit == Number::learn(&repeated, None, Scale::Auto).log);
        }
    }

    #[test]
    fn a_missing_code_stands_apart_and_repeats() {
        let with = |extra: &[f64]| missing_code(&[long_tail().as_slice(), extra].concat());
        assert_eq!(with(&[-200.0; 5]), Some(-200.0));
        assert_eq!(with(&[-200.0; 4]), None);
        assert_eq!(with(&[-200.0, -200.0, -200.0, -200.0, -200.0, -150.0]), None);
        assert_eq!(with(&[-2.0; 5]), None);
    }
}
