use super::{assert_refused, close, oracle, sparse};
use crate::rng::Rng;
use crate::tests::cases::{SHAPES, Shape, table};
use crate::tests::controls;
use crate::{Centers, Model, Points, Precision};

#[test]
fn every_distance_is_within_rounding_of_the_oracles() {
    let rng = &mut Rng::new(90);
    for shape in SHAPES {
        for (rows, cols, k) in [(1, 3, 1), (7, 1, 5), (130, 9, 16), (45, 600, 19), (2100, 17, 35)] {
            let mut owned = table(shape, rows, cols, rng.below(3) > 0, rng);
            let centers = Centers::at_rows(owned.points(), &(0..k).map(|_| rng.below(rows)).collect::<Vec<_>>());
            if shape == Shape::Grid {
                owned = sparse(&owned, |_, _| true);
            }
            let (points, mut expected) = (owned.points(), Vec::new());
            for row in oracle::rows(points) {
                expected.extend(centers.iter().map(|center| oracle::distance(&row, center).sqrt()));
            }
            let model = Model::new(centers, points.precision());
            for (control, again) in controls().into_iter().zip(controls()) {
                let (mut single, mut double) = (vec![-1.0_f32; rows * k], vec![-1.0; rows * k]);
                model.transform_into(points, &mut single, control).unwrap();
                model.transform_into(points, &mut double, again).unwrap();
                for ((single, double), &expected) in single.into_iter().zip(double).zip(&expected) {
                    let name = || format!("{shape:?}, {rows} x {cols}: {single} and {double} for {expected}");
                    assert!(close(single.into(), (expected as f32).into(), 3e-6), "{}", name());
                    assert!(close(double, expected, 1e-14) || double.max(expected) < 1e-154, "{}", name());
                }
            }
        }
    }
}

#[test]
fn a_bad_value_is_named() {
    let model = Model::new(Centers::new(vec![0.0, 1.0], 1).unwrap(), Precision::Single);
    let points = Points::new(&[0.0, 1.0, 2.0, 3.0, f32::NAN], 1).unwrap();
    assert_refused(model.transform_into(points, &mut [0.0_f32; 10], crate::Control::new()), "NaN at row 4");
    assert_refused(model.transform(Points::new(&[0.0, 1.0, 1e200, 3.0], 1).unwrap()), "row 2");
}
