use super::{assert_refused, close, oracle, same_everywhere, sparse};
use crate::rng::Rng;
use crate::tests::cases::{SHAPES, Shape, table, weights};
use crate::{Centers, Effort, Init, KMeans, Kind, Metric, MiniBatchKMeans, Model, Points, Precision, Stop};

#[test]
fn a_whole_fit_keeps_the_promises() {
    let rng = &mut Rng::new(60);
    for shape in SHAPES {
        for (rows, cols, k) in [(1, 1, 1), (23, 9, 23), (900, 2, 17), (500, 17, 20)] {
            let mut owned = table(shape, rows, cols, rng.below(2) == 0, rng);
            owned.weights = weights(rng.below(3), rows, rng);
            let init = [Init::Random, Init::KMeansPlusPlus, Init::Farthest][rng.below(3)].clone();
            let settings = MiniBatchKMeans::new(k).init(init).batch_size([1, 7, 150][rng.below(3)]).max_iter(3);
            let (points, name) = (owned.points(), format!("{shape:?}, {rows} x {cols}, {settings:?}"));
            let fit = same_everywhere(&name, |ctx| settings.fit_in(points, ctx));
            let (centers, labels) = (&fit.model.centers, fit.labels.unwrap());
            assert_eq!(labels, oracle::labels(points, centers), "{name}");
            assert!(close(fit.inertia, oracle::inertia(points, centers, &labels), 1e-11), "{name}");
            assert!(fit.empty_clusters == 0 || fit.inertia < 1e-300, "{name}");
            assert!(
                matches!(fit.model.kind, Kind::MiniBatch { counts } if counts.is_sorted_by(|a, b| a >= b)),
                "{name}"
            );
        }
    }
}

#[test]
fn each_center_is_the_mean_of_all_rows_that_it_was_given() {
    let rng = &mut Rng::new(61);
    for as_sparse in [false, true] {
        let start = Centers::at_rows(table(Shape::Blobs, 5, 11, false, rng).points(), &[0, 1, 2, 3, 4]);
        let (mut sums, mut seen) = (vec![[0.0; 11]; 5], vec![0.0; 5]);
        let mut model = Model::new(start, Precision::Double);
        for (step, rows) in [40, 2, 1, 300].into_iter().enumerate() {
            let mut batch = table(Shape::Blobs, rows, 11, false, rng);
            batch.weights = weights(step + 2, rows, rng);
            let batch = if as_sparse { sparse(&batch, |i, j| (i + j) % 3 > 0) } else { batch };
            let points = batch.points();
            for (i, label) in oracle::labels(points, &model.centers).into_iter().enumerate() {
                seen[label as usize] += points.weight(i);
                points.row(i).for_each(|j, x| sums[label as usize][j] += points.weight(i) * x);
            }
            let settings = MiniBatchKMeans::new(5).reassignment_ratio(0.0);
            let fit = same_everywhere("step", |ctx| settings.partial_fit_in(Some(model.clone()), step, points, ctx));
            assert_eq!((fit.labels, fit.steps), (Some(oracle::labels(points, &fit.model.centers)), step + 1));
            model = fit.model;
        }
        for ((center, sums), &seen) in model.centers.iter().zip(sums).zip(&seen).filter(|(_, seen)| **seen > 0.0) {
            assert!(center.iter().zip(sums).all(|(&x, sum)| close(x, sum / seen, 1e-10)));
        }
        assert_eq!(model.kind, Kind::MiniBatch { counts: seen });
    }
}

#[test]
fn it_comes_near_a_full_fit_under_both_metrics() {
    let owned = table(Shape::Blobs, 6000, 10, true, &mut Rng::new(62));
    for metric in [Metric::Euclidean, Metric::Cosine] {
        let full = KMeans::new(7).metric(metric).effort(Effort::Textbook).n_init(5).fit(owned.points()).unwrap();
        let settings = MiniBatchKMeans::new(7).metric(metric).batch_size(256).init_size(300);
        let fit = settings.fit(owned.points()).unwrap();
        assert!(fit.inertia < 1.01 * full.inertia && fit.stop == Stop::Converged);
        assert_eq!(fit.model.score(owned.points()).unwrap(), -fit.inertia);
        let quick = settings.compute_labels(false).fit(owned.points()).unwrap();
        assert!(quick.labels.is_none() && quick.model == fit.model);
    }
}

#[test]
fn the_mean_of_equal_rows_is_that_row() {
    let (points, settings) = (Points::new(&[0.1; 7], 1).unwrap(), MiniBatchKMeans::new(1));
    assert_eq!(settings.fit(points).unwrap().model.centers.row(0), [0.1]);
    let far = Model::new(Centers::new(vec![1e30], 1).unwrap(), Precision::Double);
    assert_eq!(settings.partial_fit(Some(far), 0, points).unwrap().model.centers.row(0), [0.1]);
}

#[test]
fn each_rule_can_stop_it() {
    let owned = table(Shape::Blobs, 100, 3, false, &mut Rng::new(63));
    let settings = MiniBatchKMeans::new(3).batch_size(30).max_no_improvement(None).max_iter(10);
    let fit = settings.fit(owned.points()).unwrap();
    assert_eq!((fit.stop, fit.steps, fit.iterations), (Stop::MaxIter, 33, 10));
    assert_eq!(settings.clone().tol(0.01).fit(owned.points()).unwrap().stop, Stop::Tolerance);
    assert_eq!(settings.max_no_improvement(Some(1)).fit(owned.points()).unwrap().stop, Stop::Converged);
}

#[test]
fn a_starved_center_moves_to_a_row_of_positive_weight() {
    let points = Points::new(&[0.0, 0.0, 50.0, 60.0], 1).unwrap().weighted(&[1.0, 1.0, 0.0, 0.0]).unwrap();
    let settings = MiniBatchKMeans::new(2).init(Init::Centers(Centers::new(vec![1.0, 1e6], 1).unwrap()));
    assert_eq!(settings.partial_fit(None, 0, points).unwrap().model.centers.as_slice(), [0.0, 0.0]);
    let settings = settings.reassignment_ratio(0.0);
    assert_eq!(settings.partial_fit(None, 0, points).unwrap().model.centers.as_slice(), [0.0, 1e6]);
}

#[test]
fn bad_settings_rows_and_counts_are_errors() {
    let (points, settings) = (Points::new(&[0.0, 1.0], 1).unwrap(), MiniBatchKMeans::new(2));
    assert_refused(settings.clone().batch_size(0).fit(points), "batch_size");
    assert_refused(settings.clone().reassignment_ratio(f64::NAN).fit(points), "reassignment_ratio");
    assert_refused(MiniBatchKMeans::new(3).partial_fit(None, 0, points), "3 clusters from 2 rows");
    let model = settings.fit(points).unwrap().model;
    let broken = Points::new(&[0.0, f64::NAN], 1).unwrap();
    assert_refused(settings.partial_fit(Some(model.clone()), 1, broken), "NaN at row 1");
    let model = Model { kind: Kind::MiniBatch { counts: vec![1.0] }, ..model };
    assert_refused(settings.partial_fit(Some(model), 1, points), "2 counts");
}
