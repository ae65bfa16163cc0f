use super::cases::{SHAPES, Shape, table, weights};
use super::{everywhere, oracle};
use crate::points::{Owned, Storage};
use crate::rng::Rng;
use crate::{Centers, Effort, Fit, Init, KMeans, Points, Precision, Stop};

/// Promises 1, 2, 4 and 5.
pub fn check(points: Points, fit: &Fit, name: &str) {
    let (centers, rows) = (&fit.model.centers, oracle::rows(points));
    assert!(fit.labels == oracle::labels(points, centers), "labels: {name}");
    let inertia = oracle::inertia(points, centers, &fit.labels);
    assert!((fit.inertia - inertia).abs() <= 1e-11 * inertia + 1e-318, "inertia {} for {inertia}: {name}", fit.inertia);
    for (cluster, &weight) in (0..).zip(&fit.weights) {
        let expected: f64 = (0..rows.len()).filter(|&i| fit.labels[i] == cluster).map(|i| points.weight(i)).sum();
        assert!((weight - expected).abs() <= 1e-11 * expected, "weights: {name}");
    }
    let ranks: Vec<_> = fit.weights.iter().map(|weight| -weight).zip(centers.iter()).collect();
    assert!(ranks.is_sorted(), "numbering: {name}");
    let apart =
        |i: usize| points.weight(i) > 0.0 && oracle::distance(&rows[i], centers.row(fit.labels[i] as usize)) > 0.0;
    assert!(fit.empty_clusters() == 0 || !(0..rows.len()).any(apart), "empty clusters: {name}");
    if points.precision() == Precision::Single {
        assert!(centers.as_slice().iter().all(|&x| x == f64::from(x as f32)), "rounding: {name}");
    }
}

/// The fit, after checking that it has the same bits everywhere.
pub fn fit_everywhere(kmeans: &KMeans, points: Points, name: &str) -> Fit {
    let mut fits = everywhere(|ctx| kmeans.fit_in(points, ctx));
    assert!(fits.iter().all(|fit| *fit == fits[0]), "bits differ: {name}");
    fits.remove(0)
}

#[test]
fn every_fit_keeps_the_promises() {
    let rng = &mut Rng::new(5);
    let sizes =
        [(1, 1, 1), (40, 1, 17), (23, 17, 23), (700, 2, 17), (600, 3, 1), (300, 17, 17), (100, 130, 4), (200, 6, 33)];
    let inits = [Init::KMeansPlusPlus, Init::Random, Init::Farthest];
    for shape in SHAPES {
        for (rows, cols, k) in sizes {
            let mut owned = table(shape, rows, cols, rng.below(2) == 0, rng);
            owned.weights = weights(rng.below(3), rows, rng);
            let effort = [Effort::Textbook, Effort::Auto, Effort::Fast][rng.below(3)];
            let kmeans = KMeans::new(k)
                .init(inits[rng.below(3)].clone())
                .effort(effort)
                .n_init(2)
                .max_iter([1, 3, 60][rng.below(3)]);
            let name = format!("{shape:?}, {rows} x {cols}, {kmeans:?}");
            check(owned.points(), &fit_everywhere(&kmeans, owned.points(), &name), &name);
        }
    }
}

#[test]
fn fits_large_enough_to_be_split_and_sampled_keep_the_promises() {
    let rng = &mut Rng::new(6);
    let cases = [
        (Shape::Blobs, 70_000, 2, 9),
        (Shape::Grid, 50_000, 4, 12),
        (Shape::Blobs, 20_000, 9, 5),
        (Shape::Blobs, 1200, 900, 20),
    ];
    for (case, (shape, rows, cols, k)) in cases.into_iter().enumerate() {
        let mut owned = table(shape, rows, cols, case % 2 == 1, rng);
        owned.weights = weights(if case == 2 { 2 } else { 0 }, rows, rng);
        for effort in [Effort::Auto, Effort::Fast] {
            let name = format!("{rows} x {cols}, {effort:?}");
            check(
                owned.points(),
                &fit_everywhere(&KMeans::new(k).effort(effort).max_iter(40), owned.points(), &name),
                &name,
            );
        }
    }
}

#[test]
fn iterations_from_given_centers_follow_the_oracle() {
    let rng = &mut Rng::new(7);
    for (case, (rows, cols, k)) in [(900, 1, 4), (2000, 2, 17), (800, 17, 17), (400, 130, 5)].into_iter().enumerate() {
        for shape in [Shape::Blobs, Shape::OneHugeValue, Shape::MixedScales] {
            let mut owned = table(shape, rows, cols, false, rng);
            owned.weights = weights(case, rows, rng);
            let points = owned.points();
            let mut expected = Centers::at_rows(points, &crate::seed::random(points, k, rng));
            let fit = KMeans::new(k).init(Init::Centers(expected.clone())).max_iter(1).tol(0.0);
            let steps = if shape == Shape::OneHugeValue { 1 } else { 6 };
            for _ in 0..steps {
                expected = oracle::means(points, &expected, &oracle::labels(points, &expected));
            }
            let fit = fit.max_iter(steps).fit(points).unwrap();
            for (cluster, (found, expected)) in fit.model.centers.iter().zip(expected.iter()).enumerate() {
                // The center that the huge value drags away is restarted.
                let dragged = expected.iter().any(|x| x.abs() > 1e30);
                let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-10 * b.abs());
                assert!(close || dragged, "{shape:?}, {rows} x {cols}, center {cluster}");
            }
        }
    }
}

#[test]
fn a_huge_value_leaves_no_trace_in_the_cluster_that_it_leaves() {
    let rows = [1.0, 1.25, 1.75, 1e36, 1.5e36];
    let start = Init::Centers(Centers::new(vec![0.0, 3e36 - 1e30], 1).unwrap());
    let fit = KMeans::new(2).init(start).tol(0.0).fit(Points::new(&rows, 1).unwrap()).unwrap();
    assert_eq!(fit.model.centers.as_slice(), [4.0 / 3.0, (1e36 + 1.5e36) / 2.0]);
    assert_eq!(fit.stop, Stop::Converged);
}

#[test]
fn whole_weights_equal_repeated_rows_to_the_bit() {
    let rng = &mut Rng::new(8);
    for cols in [2, 17] {
        let mut owned = table(Shape::Blobs, 400, cols, false, rng);
        let copies: Vec<usize> = (0..400).map(|_| rng.below(12)).collect();
        let repeated =
            owned.points().select(&(0..400).flat_map(|row| vec![row; copies[row as usize]]).collect::<Vec<_>>());
        owned.weights = Some(copies.iter().map(|&copies| copies as f64).collect());
        let kmeans = KMeans::new(9).init(Init::Centers(Centers::at_rows(owned.points(), &[0, 0, 1, 2, 3, 4, 5, 6, 7])));
        let (a, b) = (kmeans.fit(owned.points()).unwrap(), kmeans.fit(repeated.points()).unwrap());
        assert_eq!((a.model, a.inertia, a.iterations), (b.model, b.inertia, b.iterations));
    }
}

#[test]
fn values_of_zero_weight_affect_nothing() {
    let rng = &mut Rng::new(9);
    for (rows, cols) in [(60, 3), (900, 2), (900, 12), (40_000, 5)] {
        let mut owned = table(Shape::Blobs, rows, cols, false, rng);
        owned.weights = weights(2, rows, rng);
        let wild = |(at, x): (usize, f64)| if owned.points().weight(at / cols) == 0.0 { x * 1e30 } else { x };
        let values = Storage::F64(oracle::rows(owned.points()).concat().into_iter().enumerate().map(wild).collect());
        let changed = Owned { values, ..owned.clone() };
        for init in [Init::KMeansPlusPlus, Init::Random, Init::Farthest] {
            let fit = |owned: &Owned| KMeans::new(10).init(init.clone()).n_init(1).fit(owned.points()).unwrap();
            let (a, b) = (fit(&owned), fit(&changed));
            assert_eq!((a.model, a.inertia), (b.model, b.inertia), "{rows} x {cols}, {init:?}");
        }
    }
}

#[test]
fn more_starts_never_give_a_higher_inertia() {
    let owned = table(Shape::Blobs, 300, 2, false, &mut Rng::new(10));
    let kmeans = KMeans::new(12).init(Init::Random).effort(Effort::Textbook);
    let inertias: Vec<f64> =
        (1..12).map(|starts| kmeans.clone().n_init(starts).fit(owned.points()).unwrap().inertia).collect();
    assert!(inertias.is_sorted_by(|a, b| a >= b) && inertias[10] < inertias[0], "{inertias:?}");
}

/// These bits come from one machine. They pin the random draws and the order of every sum for all others.
#[test]
fn a_seed_gives_the_same_bits_on_every_machine() {
    let rng = &mut Rng::new(30);
    let cases =
        [(900, 3, Effort::Textbook), (900, 70, Effort::Auto), (30_000, 9, Effort::Fast), (30_000, 2, Effort::Auto)];
    let inertias = cases.map(|(rows, cols, effort)| {
        KMeans::new(20).effort(effort).seed(7).fit(table(Shape::Blobs, rows, cols, true, rng).points()).unwrap().inertia
    });
    assert_eq!(inertias, [1396.5146267842902, 59522.877906761634, 240369.9454132518, 15010.362999909707]);
}
