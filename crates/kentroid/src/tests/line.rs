use super::cases::{SHAPES, Shape, bell, table, weights};
use super::{everywhere, oracle};
use crate::rng::Rng;
use crate::{Centers, Control, Error, Points, line};
use std::ops::ControlFlow;

/// The least inertia for each k from 0, by trying every last run.
fn least_inertias(points: Points, most: usize) -> Vec<f64> {
    let mut rows: Vec<_> = (0..points.rows()).map(|row| (points.dense_row(row)[0], points.weight(row))).collect();
    rows.retain(|row| row.1 > 0.0);
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut least = vec![vec![0.0; most + 1]];
    for end in 1..=rows.len() {
        let (mut next, mut weight, mut mean, mut error) = (vec![f64::INFINITY; most + 1], 0.0, 0.0, 0.0);
        for start in (0..end).rev() {
            let (apart, own) = (rows[start].0 - rows[end - 1].0 - mean, rows[start].1);
            error += apart * apart * weight * own / (weight + own);
            weight += own;
            mean += apart * (own / weight);
            (1..=most).for_each(|k| next[k] = next[k].min(least[start][k - 1] + error));
        }
        least.push(next);
    }
    least.pop().unwrap()
}

fn optimal(points: Points, k: usize) -> Centers {
    Control::new().run(0, |ctx| line::optimal(points, k, ctx)).unwrap().unwrap()
}

/// The inertia of the clusters about their true means, which a float64 far from 0 may not hold.
fn inertia(points: Points, centers: &Centers) -> f64 {
    let labels = oracle::labels(points, centers);
    let offset = |row: usize| points.dense_row(row)[0] - centers.row(labels[row] as usize)[0];
    let offsets: Vec<f64> = (0..points.rows()).map(offset).collect();
    let mut offsets = Points::new(&offsets, 1).unwrap();
    offsets.weights = points.weights;
    oracle::inertia(offsets, &oracle::means(offsets, centers, &labels), &labels)
}

fn check(points: Points, ks: &[usize], name: &str) {
    let least = least_inertias(points, ks[ks.len() - 1]);
    for &k in ks {
        let centers = optimal(points, k);
        let found = inertia(points, &centers);
        assert!(centers.k() == k && found <= least[k] * (1.0 + 1e-9) + 1e-318, "{found} for {}: {name}, {k}", least[k]);
    }
}

#[test]
fn one_column_is_solved_exactly() {
    let rng = &mut Rng::new(1);
    for shape in SHAPES.into_iter().filter(|&shape| shape != Shape::NearTies) {
        for (case, rows) in [1, 5, 40, 70, 300, 1400].into_iter().enumerate() {
            let mut owned = table(shape, rows, 1, rng.below(2) == 0, rng);
            owned.weights = weights(case + rng.below(3), rows, rng);
            check(owned.points(), &[1, 2, 3, 4, 5, 8, 17, 39], &format!("{shape:?}, {rows} rows"));
        }
    }
}

#[test]
fn even_steps_tie_many_numbers_of_runs_at_one_price() {
    let values: Vec<f64> = (0..100).map(f64::from).collect();
    check(Points::new(&values, 1).unwrap(), &Vec::from_iter(1..=100), "even steps");
}

#[test]
fn outliers_and_weights_of_every_size_cost_no_precision() {
    let rng = &mut Rng::new(2);
    let mut values: Vec<f64> = (0..900).map(|row| bell(rng) + if row % 2 == 0 { 1e9 } else { 0.0 }).collect();
    values.extend([-1e90, -1e36, 1e15, 1e36, 1e37]);
    let weights: Vec<f64> = values.iter().map(|_| 10_f64.powi(rng.below(13) as i32 - 6)).collect();
    let points = Points::new(&values, 1).unwrap();
    check(points, &Vec::from_iter(1..=20), "outliers");
    check(points.weighted(&weights).unwrap(), &Vec::from_iter(1..=20), "weights");
    assert!(everywhere(|ctx| line::optimal(points, 12, ctx)).iter().all(|found| *found == Some(optimal(points, 12))));
}

#[test]
fn the_work_is_capped_and_can_be_cancelled() {
    let values = vec![0_u8; 5_000_000];
    let solve = |rows, control: Control| {
        control.run(0, |ctx| {
            ctx.report(crate::Progress::Working);
            let result = line::optimal(Points::new(&values[..rows], 1)?, 2, ctx);
            assert_eq!(matches!(result, Err(Error::Cancelled)), ctx.check().is_err());
            result
        })
    };
    assert_eq!(solve(values.len(), Control::new()).unwrap(), None);
    assert!(solve(100, Control::new().on_progress(|_| ControlFlow::Break(()))).is_err());
}
