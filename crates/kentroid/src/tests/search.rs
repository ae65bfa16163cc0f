use super::cases::{SHAPES, Shape, bell, table, weights};
use super::{everywhere, oracle};
use crate::assign::{Rival, Rivals};
use crate::dataset::Dataset;
use crate::points::Survey;
use crate::rng::Rng;
use crate::{Centers, Control, Effort, Error, KMeans, Points, Progress};
use std::ops::ControlFlow;

#[test]
fn a_search_is_never_worse_than_the_textbook_fit_and_mostly_better() {
    let (rng, mut better) = (&mut Rng::new(20), 0);
    for seed in 0..27 {
        let (rows, cols, k) = [(150, 2, 12), (400, 9, 25), (120, 40, 6)][seed / 9];
        let mut owned = table(SHAPES[seed % 9], rows, cols, seed % 2 == 0, rng);
        owned.weights = weights(seed, rows, rng);
        let inertia = |effort| KMeans::new(k).seed(seed as u64).effort(effort).fit(owned.points()).unwrap().inertia;
        let (textbook, auto) = (inertia(Effort::Textbook), inertia(Effort::Auto));
        assert!(auto <= textbook, "case {seed}: {auto} after {textbook}");
        better += usize::from(auto < textbook);
    }
    assert!(better >= 18, "{better}");
}

#[test]
fn tiny_problems_reach_the_best_of_all_partitions() {
    let rng = &mut Rng::new(21);
    for case in 0..20 {
        let mut owned = table(Shape::Blobs, 9, 2 + case % 4, false, rng);
        owned.weights = Some((0..9).map(|_| 0.1 + rng.unit()).collect());
        let (points, start) = (owned.points(), Centers::at_rows(owned.points(), &[0, 1, 2]));
        let partition = |code: u32| (0..9).map(|row| code / 3_u32.pow(row) % 3).collect::<Vec<_>>();
        let inertia = |labels: Vec<u32>| oracle::inertia(points, &oracle::means(points, &start, &labels), &labels);
        let least = (0..3_u32.pow(8)).map(partition).map(inertia).fold(f64::INFINITY, f64::min);
        let fit = KMeans::new(3).effort(Effort::Best).seed(case as u64).fit(points).unwrap();
        assert!((fit.inertia / least - 1.0).abs() < 1e-12, "case {case}: {} for {least}", fit.inertia);
    }
}

/// Twenty rows, 300 away from four round clusters that lie 10,000 apart: they barely add to the variance.
#[test]
fn a_rare_distant_group_gets_its_center_though_samples_miss_it() {
    for (rows, cols) in [(2_000_000, 2), (200_000, 9)] {
        let rng = &mut Rng::new(22);
        let mut values: Vec<f32> = (0..rows * cols).map(|_| bell(rng) as f32).collect();
        values.chunks_mut(cols).enumerate().for_each(|(row, values)| values[0] += 1e4 * (row % 4) as f32);
        let far: Vec<usize> = (0..20).map(|i| 4 * (i * rows / 80 + 7)).collect();
        far.iter().for_each(|&row| values[row * cols + 1] += 300.0);
        for effort in [Effort::Auto, Effort::Fast] {
            let fit = KMeans::new(5).effort(effort).fit(Points::new(&values, cols).unwrap()).unwrap();
            assert_eq!(fit.weights[4], 20.0, "{effort:?}, {cols} columns");
            assert!(far.iter().all(|&row| fit.labels[row] == 4));
        }
    }
}

#[test]
fn outliers_of_many_sizes_each_get_a_center_from_every_seed() {
    let rng = &mut Rng::new(23);
    let mut values: Vec<f64> = (0..60_000 * 6).map(|_| bell(rng)).collect();
    for (outlier, size) in [1e12, -1e12, 1e8, 1e5, 2e3].into_iter().enumerate() {
        values[6 * 9001 * (outlier + 1) + outlier] = size;
    }
    for seed in 0..6 {
        let effort = [Effort::Auto, Effort::Fast][seed % 2];
        let fit = KMeans::new(6).effort(effort).seed(seed as u64).fit(Points::new(&values, 6).unwrap()).unwrap();
        assert_eq!(fit.weights[1..], [1.0; 5], "seed {seed}");
    }
}

#[test]
fn rivals_are_exactly_the_centers_within_reach() {
    let rng = &mut Rng::new(24);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        for (rows, cols, k) in [(70, 3, 5), (90, 17, 9), (400, 12, 30), (150, 130, 40)] {
            let owned = table(shape, rows, cols, case % 2 == 0, rng);
            let (points, reach) = (owned.points(), 1.2);
            let first = Centers::at_rows(points, &(0..k).collect::<Vec<_>>());
            let second = oracle::means(points, &first, &oracle::labels(points, &first));
            let (labels, mut expected) = (oracle::labels(points, &second), Vec::new());
            for ((row, values), &label) in (0..).zip(oracle::rows(points)).zip(&labels) {
                let to = |center: u32| oracle::distance(&values, second.row(center as usize));
                let near = (0..k as u32).filter(|&center| center != label && to(center) < reach * to(label));
                expected.extend(near.map(|center| Rival { row, center }));
            }
            everywhere(|ctx| {
                let data = Dataset::plain(points, Survey::of(points, ctx)?);
                let (mut rivals, mut found) = (Rivals::new(&data, k, reach, ctx)?, vec![0; rows]);
                rivals.find(&first, &mut found, ctx)?;
                assert!(
                    rivals.find(&second, &mut found, ctx)? == expected && found == labels,
                    "{shape:?}, {cols} columns"
                );
                Ok(())
            });
        }
    }
}

#[test]
fn the_search_reports_its_progress_and_can_be_cancelled() {
    let owned = table(Shape::Blobs, 3000, 4, false, &mut Rng::new(25));
    let control = Control::new().on_progress(|progress| match *progress {
        Progress::Search { done, total } if 0 < done && done < total => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    let result = KMeans::new(40).effort(Effort::Best).fit_with(owned.points(), control);
    assert!(matches!(result, Err(Error::Cancelled)));
}

#[test]
fn values_and_weights_at_the_ends_of_the_range_are_fitted() {
    let rng = &mut Rng::new(26);
    let values: Vec<f64> = (0..30_000 * 5).map(|_| bell(rng)).collect();
    let huge: Vec<f64> = values.iter().map(|x| x * 1e150).collect();
    let light = vec![5e-324; 30_000];
    for points in [Points::new(&huge, 5).unwrap(), Points::new(&values, 5).unwrap().weighted(&light).unwrap()] {
        let fit = KMeans::new(4).max_iter(5).fit(points).unwrap();
        assert!(fit.labels == oracle::labels(points, &fit.model.centers));
    }
    let (rows, weights) = ([1e60, 0.0, 5.0, 5.0, 9.0, 9.0, 9.0, 10.0], [1e100, 1e-200, 1e-200, 1e-200]);
    let fit = KMeans::new(3).fit(Points::new(&rows, 2).unwrap().weighted(&weights).unwrap()).unwrap();
    assert_eq!(fit.model.centers.as_slice(), [1e60, 0.0, 9.0, 9.5, 5.0, 5.0]);
}

#[test]
fn a_cosine_fit_of_too_few_distinct_rows_converges() {
    let row = table(Shape::Blobs, 1, 30, true, &mut Rng::new(27));
    let fit = KMeans::new(3).metric(crate::Metric::Cosine).fit(row.points().select(&[0; 200]).points()).unwrap();
    assert!(fit.iterations < 5 && fit.empty_clusters() == 2, "{fit:?}");
}

#[test]
fn best_breeds_the_same_solution_everywhere_and_beats_auto() {
    let rng = &mut Rng::new(9);
    let values: Vec<f64> = (0..2 * 300).map(|_| rng.unit()).collect();
    let (points, kmeans) = (Points::new(&values, 2).unwrap(), KMeans::new(30).max_iter(50));
    let fits = everywhere(|ctx| kmeans.clone().effort(Effort::Best).fit_in(points, ctx));
    assert!(fits.iter().all(|fit| *fit == fits[0]));
    assert!(fits[0].inertia < kmeans.fit(points).unwrap().inertia);
}
