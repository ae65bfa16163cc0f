//! Labelling a few rows without a model.

use super::oracle;
use crate::few::nearest;
use crate::{Centers, Points, kernel, predict_few};

/// Rotations of one vector are equally far from a constant row but for rounding, and a nudge of
/// one unit in the last place is all that tells them apart.
#[test]
fn near_ties_go_as_the_oracle_says_at_any_scale() {
    for (cols, scale) in [1, 5, 16, 17, 130].into_iter().flat_map(|d| [1e-23, 1.0, 1e19].map(|s| (d, s))) {
        let value = |at: usize| {
            let value = (((at + at / cols) % cols + 1) as f32).sin() * scale;
            if at % 11 == 3 { value.next_down() } else { value }
        };
        let values: Vec<f32> = (0..40 * cols).map(value).collect();
        let wide: Vec<f64> = values.iter().map(|&x| x.into()).collect();
        let rows: Vec<f32> = (0..8 * cols).map(|at| ((at / cols) as f32 - 3.0) * scale).collect();
        let points = Points::new(&rows, cols).unwrap();
        let expected = oracle::labels(points, &Centers::new(wide.clone(), cols).unwrap());
        for centers in [Points::new(&values, cols).unwrap(), Points::new(&wide, cols).unwrap()] {
            for level in kernel::levels() {
                let labels: Option<Vec<_>> = (0..8).map(|row| nearest(level, centers, points, row)).collect();
                assert_eq!(labels.as_ref(), Some(&expected), "{cols} columns at {scale}");
            }
        }
    }
}

#[test]
fn bad_input_is_left_to_a_model() {
    let label = |centers: &[f32], row: &[f32]| {
        predict_few(Points::new(centers, 1).unwrap(), Points::new(row, row.len()).unwrap())
    };
    assert_eq!(label(&[0.0, 1.0], &[0.9]), Some(vec![1]));
    assert_eq!(label(&[0.0, f32::INFINITY], &[0.0]), None);
    assert_eq!(label(&[0.0, 1.0], &[f32::NAN]), None);
    assert_eq!(label(&[0.0, 1.0], &[0.0, 1.0]), None);
}
