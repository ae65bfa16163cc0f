use super::cases::{SHAPES, Shape, bell, table, weights};
use super::promises::check;
use crate::parts::{Parts, Pass, Reply, Request, memory_limit};
use crate::rng::Rng;
use crate::{Centers, Control, Effort, Error, Fit, Init, KMeans, Metric, Points, Progress, Result};
use std::ops::ControlFlow;

/// The rows in parts of `size`, added here.
fn streamed(points: Points, size: usize) -> Parts {
    let read = move |pass: &mut Pass| points.ranges(size).try_for_each(|rows| pass.add(points.dense_rows(rows)));
    Parts::new(points.rows() as u64, points.cols(), read)
}

/// The rows in parts of `size`, asked from last to first through JSON, and merged in pairs.
fn distributed(points: Points, size: usize) -> Parts {
    Parts::new(points.rows() as u64, points.cols(), move |pass| {
        let request: Request = serde_json::from_slice(&serde_json::to_vec(pass.request()).unwrap()).unwrap();
        for pair in Vec::from_iter(points.ranges(size)).rchunks(2) {
            let answer = |at: usize| -> Result<Reply> {
                request.answer(points.dense_rows(pair[at].clone()), pair[at].start as u64, Control::new().threads(1))
            };
            let mut reply = answer(pair.len() - 1)?;
            if pair.len() == 2 {
                reply.merge(answer(0)?);
            }
            pass.merge(serde_json::from_slice(&serde_json::to_vec(&reply).unwrap()).unwrap());
        }
        Ok(())
    })
}

fn labeled(mut parts: Parts, settings: &KMeans, points: Points) -> Fit {
    let mut fit = parts.fit(settings, Control::new()).unwrap();
    assert!(fit.labels.is_empty());
    fit.labels = fit.model.predict(points).unwrap();
    fit
}

#[test]
fn from_given_centers_parts_give_the_bits_of_a_fit_in_memory() {
    let rng = &mut Rng::new(1);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        for (rows, cols, k) in [(700, 2, 12), (300, 19, 20)] {
            let mut owned = table(shape, rows, cols, rng.below(2) == 0, rng);
            owned.weights = weights(rng.below(3), rows, rng);
            let points = owned.points();
            // Two centers start on one row, so a cluster has to be refilled.
            let start = Centers::at_rows(points, &Vec::from_iter((0..k).map(|center| center.max(1))));
            let mut settings = KMeans::new(k).init(Init::Centers(start)).max_iter(12);
            if case % 5 == 0 {
                settings = settings.metric(Metric::Cosine);
            } else if case % 4 == 2 {
                settings = settings.fixed_centers(Centers::at_rows(points, &[50]));
            }
            let expected = settings.fit(points).unwrap();
            assert!(labeled(streamed(points, 97), &settings, points) == expected, "{shape:?}, {cols} columns");
            assert!(labeled(distributed(points, 130), &settings, points) == expected, "{shape:?}, {cols} columns");
        }
    }
}

#[test]
fn a_sampled_fit_keeps_the_promises_however_the_rows_are_divided() {
    let rng = &mut Rng::new(2);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        let mut owned = table(shape, 4000, [3, 9][case % 2], rng.below(2) == 0, rng);
        owned.weights = weights(case, 4000, rng);
        let points = owned.points();
        let settings = KMeans::new(7).effort([Effort::Auto, Effort::Fast, Effort::Textbook][rng.below(3)]).max_iter(20);
        let fit = labeled(streamed(points, 4000).memory(600_000), &settings, points);
        check(points, &fit, &format!("{shape:?}"));
        assert!(labeled(streamed(points, 333).memory(600_000), &settings, points) == fit, "{shape:?}");
        assert!(labeled(distributed(points, 900).memory(600_000), &settings, points) == fit, "{shape:?}");
    }
}

#[test]
fn a_rare_distant_group_gets_its_center() {
    let rng = &mut Rng::new(3);
    let mut values: Vec<f64> = (0..2 * 100_000).map(|_| bell(rng)).collect();
    values[2 * 70_000..][..2 * 5].iter_mut().for_each(|x| *x += 300.0);
    let points = Points::new(&values, 2).unwrap();
    for seed in 0..12 {
        let mut parts = streamed(points, 30_000).memory(3_000_000);
        let fit = parts.fit(&KMeans::new(4).effort(Effort::Fast).seed(seed), Control::new()).unwrap();
        assert!(parts.sample_was_cut() && fit.weights[3] == 5.0, "seed {seed}");
    }
}

#[test]
fn a_sample_gives_nearly_the_inertia_and_the_k_of_all_rows() {
    let owned = table(Shape::Blobs, 70_000, 6, true, &mut Rng::new(4));
    let (points, settings) = (owned.points(), KMeans::new(7));
    let mut parts = streamed(points, 9000);
    let choice = parts.choose_k(&settings, Some(&[5, 6, 7, 8, 9]), Control::new()).unwrap();
    assert!(choice.k == 7 && choice.clear_clusters && !parts.sample_was_cut());
    assert!(choice.fit.inertia < 1.001 * settings.fit(points).unwrap().inertia);
    assert!((choice.scores[2].inertia / choice.fit.inertia - 1.0).abs() < 0.02);
}

#[test]
fn parts_may_differ_in_type_and_nearly_all_weights_may_be_zero() {
    let (bytes, floats) = ([0_u8, 2, 100], [101.0_f32, 102.0]);
    let read = |pass: &mut Pass| pass.add(Points::new(&bytes, 1)?).and_then(|()| pass.add(Points::new(&floats, 1)?));
    let fit = Parts::new(5, 1, read).fit(&KMeans::new(2), Control::new()).unwrap();
    assert_eq!(fit.model.centers.as_slice(), [101.0, 1.0]);

    let values: Vec<f64> = (0..70_000).map(f64::from).collect();
    let weights: Vec<f64> = (0..70_000).map(|row| f64::from(row == 5 || row == 60_000)).collect();
    let points = Points::new(&values, 1).unwrap().weighted(&weights).unwrap();
    let fit = streamed(points, 20_000).fit(&KMeans::new(3), Control::new()).unwrap();
    assert_eq!((&fit.model.centers.as_slice()[..2], fit.empty_clusters()), (&[5.0, 60_000.0][..], 1));
}

#[test]
fn bad_parts_and_settings_are_errors() {
    let mut values = vec![1.0; 200];
    let fails = |mut parts: Parts, settings: KMeans| parts.fit(&settings, Control::new()).unwrap_err().to_string();
    let points = Points::new(&values, 2).unwrap();
    assert!(fails(streamed(points, 30), KMeans::new(2).size_max(60)).contains("size limits"));
    assert!(fails(streamed(points, 30), KMeans::new(101)).contains("from 100 rows"));
    assert!(fails(streamed(points, 30).memory(100), KMeans::new(2)).contains("too little memory"));
    assert!(fails(Parts::new(99, 2, |pass| pass.add(points)), KMeans::new(2)).contains("100 rows, not 99"));
    assert!(fails(Parts::new(100, 3, |pass| pass.add(points)), KMeans::new(2)).contains("2 columns, not 3"));
    assert!(fails(Parts::new(0, 3, |_| Ok(())), KMeans::new(2)).contains("no rows"));
    assert!(fails(streamed(points.weighted(&[0.0; 100]).unwrap(), 30), KMeans::new(2)).contains("weights are zero"));
    values[151] = f64::NAN;
    assert!(fails(distributed(Points::new(&values, 2).unwrap(), 30), KMeans::new(2)).contains("row 75, column 1"));
}

#[test]
fn a_fit_in_parts_can_be_cancelled() {
    let owned = table(Shape::Blobs, 500, 2, true, &mut Rng::new(5));
    let stop = |progress: &Progress| match progress {
        Progress::Iteration { .. } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let settings = KMeans::new(3).init(Init::Centers(Centers::at_rows(owned.points(), &[0, 1, 2])));
    let fit = streamed(owned.points(), 100).fit(&settings, Control::new().on_progress(stop));
    assert!(matches!(fit, Err(Error::Cancelled)));
}

#[test]
fn the_memory_limit_is_known() {
    assert!((1 << 24..1 << 50).contains(&memory_limit()));
}
