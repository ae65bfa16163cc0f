use super::{EFFORTS, assert_refused, close, oracle, same_everywhere, sparse};
use crate::assign::Strategy;
use crate::points::Owned;
use crate::rng::Rng;
use crate::tests::cases::{SHAPES, Shape, table, weights};
use crate::{Centers, Control, Init, KMeans, Model, Points, Precision, kmeans_plusplus};

/// About `values` stored in a row, more often in the first columns, as words are in texts.
fn texts(shape: Shape, rows: usize, cols: usize, values: usize, rng: &mut Rng) -> Owned {
    let mut owned = table(shape, rows, cols, rng.below(2) == 0, rng);
    owned.weights = weights(rng.below(3), rows, rng);
    sparse(&owned, |_, column| rng.below(4 * column + 4) < values)
}

/// The definition of the distance to a sparse row, and the first center at the least of them.
fn nearest(points: Points, row: usize, centers: &Centers) -> (u32, f64) {
    let distances = centers.iter().map(|center| {
        let (mut apart, mut covered) = (0.0, 0.0);
        points.row(row).for_each(|j, x| {
            apart += (x - center[j]) * (x - center[j]);
            covered += center[j] * center[j];
        });
        let norm: f64 = center.iter().map(|c| c * c).sum();
        let mut outside = center.to_vec();
        points.row(row).for_each(|j, _| outside[j] = 0.0);
        let quick = apart + (norm - covered).max(0.0);
        if quick < 1e-6 * norm { apart + outside.iter().map(|c| c * c).sum::<f64>() } else { quick }
    });
    (0..).zip(distances).reduce(|best, next| if next.1 < best.1 { next } else { best }).unwrap()
}

#[test]
fn every_fit_has_the_labels_and_distances_of_the_definition() {
    let rng = &mut Rng::new(80);
    for shape in SHAPES {
        for (rows, cols, k) in [(40, 1, 3), (300, 70, 9), (200, 300, 24), (150, 20, 41)] {
            let (owned, effort) = (texts(shape, rows, cols, 5, rng), EFFORTS[rng.below(3)]);
            let init = [Init::KMeansPlusPlus, Init::Random, Init::Farthest][rng.below(3)].clone();
            let kmeans = KMeans::new(k).init(init).n_init(1).effort(effort).max_iter(30).tol(0.0);
            let (points, name) = (owned.points(), format!("{shape:?}, {rows} x {cols}, {kmeans:?}"));
            assert_eq!(Strategy::pick(points, k, false), Strategy::Sparse);
            let fit = same_everywhere(&name, |ctx| kmeans.fit_in(points, ctx));
            let expected: (Vec<_>, Vec<_>) = (0..rows).map(|row| nearest(points, row, &fit.model.centers)).unzip();
            let found = fit.model.assign(points).unwrap();
            assert!(fit.labels == expected.0 && fit.inertia == found.inertia, "{name}");
            assert!((found.labels, found.distances) == expected, "{name}");
        }
    }
}

#[test]
fn seeding_and_iterations_equal_those_of_the_same_rows_held_densely() {
    let rng = &mut Rng::new(81);
    for (rows, cols, k) in [(500, 30, 5), (1200, 140, 70), (600, 3000, 50)] {
        let owned = texts(Shape::Blobs, rows, cols, 30, rng);
        let (points, values) = (owned.points(), oracle::rows(owned.points()).concat());
        let mut dense = Points::new(&values, cols).unwrap();
        dense.weights = points.weights;
        let [start, other] = [points, dense].map(|points| kmeans_plusplus(points, k, None, 1, Control::new()).unwrap());
        assert_eq!(start, other);
        let kmeans = KMeans::new(k).init(Init::Centers(Centers::at_rows(dense, &start))).max_iter(6).tol(0.0);
        let (fit, mut expected) =
            (same_everywhere("lloyd", |ctx| kmeans.fit_in(points, ctx)), kmeans.fit(dense).unwrap());
        expected.model.centers.round(points.precision());
        assert!(fit.model.centers == expected.model.centers && close(fit.inertia, expected.inertia, 1e-6));
    }
}

#[test]
fn predict_names_a_bad_value() {
    let model = Model::new(Centers::new(vec![0.0, 1.0, 1.0, 0.0], 2).unwrap(), Precision::Double);
    let points = Points::sparse(&[0, 1, 2], &[0, 1], &[1.0, f64::NAN], 2).unwrap();
    assert_refused(model.predict(points), "NaN at row 1, column 1");
    assert_refused(model.transform(points), "NaN at row 1, column 1");
}

#[test]
fn rows_that_the_bound_skips_keep_the_right_label() {
    let rng = &mut Rng::new(82);
    for shape in SHAPES {
        let owned = texts(shape, 400, 12, 20, rng);
        let (points, start) = (owned.points(), Centers::at_rows(owned.points(), &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]));
        crate::tests::everywhere(|ctx| {
            let (data, rng) = (crate::fit::checked(points, 10, ctx)?, &mut Rng::new(83));
            let (mut strategy, mut centers, mut labels) =
                (Strategy::Sparse.prepare(&data, start.k(), ctx)?, start.clone(), vec![0; 400]);
            for step in 0..24 {
                strategy.assign(&centers, &mut labels, ctx)?;
                assert!((0..400).all(|row| labels[row] == nearest(points, row, &centers).0), "{shape:?}, step {step}");
                // One center goes part of the way to a row: all of it, or down to the last bits.
                let (row, share) = (points.dense_row(rng.below(400)), [1.0, 0.2, 0.03, 1e-3, 1e-8, 1e-15][step % 6]);
                centers.row_mut(rng.below(10)).iter_mut().zip(row).for_each(|(c, x)| *c += share * (x - *c));
            }
            Ok(())
        });
    }
}

#[test]
fn a_timestamp_beside_one_hot_columns_costs_no_digits() {
    let rng = &mut Rng::new(84);
    let mut values = vec![0.0; 500 * 7];
    for row in values.chunks_mut(7) {
        row[0] = 1.7e9;
        row[1 + rng.below(6)] = 0.1 + rng.unit();
    }
    let dense = Owned { values: crate::points::Storage::F64(values.clone()), pattern: None, weights: None, cols: 7 };
    let fit = KMeans::new(6).fit(sparse(&dense, |row, column| values[7 * row + column] != 0.0).points()).unwrap();
    crate::tests::promises::check(dense.points(), &fit, "timestamps");
}
