//! An exact sum of non-negative floats of any size: one wide integer for each 32 exponents.

/// Bins cover the 2,048 exponents, with two more for carries.
const BINS: usize = 66;

/// A sum of weighted squared distances, without rounding.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct ExactSum {
    bins: Vec<i128>,
}

impl Default for ExactSum {
    fn default() -> Self {
        Self { bins: vec![0; BINS] }
    }
}

impl ExactSum {
    /// Adds each value times its weight. Infinity counts as 2¹⁰²⁴, so the total overflows too.
    pub(crate) fn add(&mut self, values: &[f64], weights: Option<&[f64]>) {
        let Some(weights) = weights else {
            return values.iter().for_each(|&value| self.add_one(value));
        };
        for (&value, &weight) in values.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0) {
            // With its rounding error the product is exact, so a weight of 3 equals three copies.
            let product = value * weight;
            self.add_one(product);
            if product.is_finite() {
                self.add_one(value.mul_add(weight, -product));
            }
        }
    }

    #[inline(always)]
    fn add_one(&mut self, value: f64) {
        let bits = value.to_bits();
        let exponent = (bits >> 52) as usize & 0x7ff;
        let digits = (bits & ((1 << 52) - 1) | u64::from(exponent > 0) << 52) as i64;
        let digits = if value < 0.0 { -digits } else { digits };
        let exponent = exponent.max(1);
        self.bins[exponent / 32] += i128::from(digits) * i128::from(1_i64 << (exponent % 32));
    }

    /// Adds another sum.
    pub fn merge(&mut self, other: &Self) {
        self.bins.iter_mut().zip(&other.bins).for_each(|(bin, other)| *bin += other);
    }

    /// The sum as a float64.
    pub fn value(&self) -> f64 {
        // Carrying makes the digits a function of the sum alone.
        let (mut carry, mut total) = (0, 0.0);
        for (index, bin) in self.bins.iter().chain(&[0; 3]).enumerate() {
            carry += bin;
            let digit = carry as u32;
            carry >>= 32;
            if digit != 0 {
                // The unit is 2^(32 index - 1075), taken in two factors that are both in range.
                let half = 16 * index as i32 - 537;
                total += f64::from(digit) * super::ladder::power(half) * super::ladder::power(half - 1);
            }
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(values: &[f64], weights: Option<&[f64]>) -> f64 {
        let mut sum = ExactSum::default();
        sum.add(values, weights);
        sum.value()
    }

    #[test]
    fn small_values_survive_beside_a_large_one() {
        let mut values = vec![1.0; 1024];
        values.insert(0, 2f64.powi(60));
        assert_eq!(sum(&values, None), 2f64.powi(60) + 1024.0);
        assert_eq!(sum(&[5e-324, 5e-324], None), 1e-323);
        assert_eq!(sum(&[f64::MAX, f64::MAX], None), f64::INFINITY);
    }

    #[test]
    fn a_whole_weight_equals_copies() {
        assert_eq!(sum(&[0.1, 0.7], Some(&[3.0, 2.0])), sum(&[0.1, 0.7, 0.1, 0.1, 0.7], None));
    }
}
