use super::cases::{SHAPES, table, weights};
use super::{everywhere, oracle};
use crate::rng::Rng;
use crate::{Control, Points, kmeans_plusplus, seed};

/// Greedy k-means++ with a fresh pass for every candidate.
fn plain_plusplus(points: Points, k: usize, trials: usize, rng: &mut Rng) -> Vec<usize> {
    let rows = oracle::rows(points);
    let with = |nearest: &[f64], center: usize| -> Vec<f64> {
        let masses = rows.iter().enumerate().map(|(i, row)| points.weight(i) * oracle::distance(row, &rows[center]));
        masses.zip(nearest).map(|(a, &b)| a.min(b)).collect()
    };
    let mut chosen = vec![rng.pick((0..rows.len()).map(|i| points.weight(i))).unwrap()];
    let mut nearest = with(&vec![f64::INFINITY; rows.len()], chosen[0]);
    while chosen.len() < k {
        let candidates = (0..trials).map(|_| rng.pick(nearest.iter().copied()).unwrap());
        let best = candidates
            .min_by(|&a, &b| with(&nearest, a).iter().sum::<f64>().total_cmp(&with(&nearest, b).iter().sum()));
        nearest = with(&nearest, best.unwrap());
        chosen.push(best.unwrap());
    }
    chosen
}

#[test]
fn drawing_ahead_keeps_the_distribution_of_every_step() {
    let (rows, k, runs) = (24, 14, 6000);
    let rng = &mut Rng::new(11);
    let mut owned = table(SHAPES[0], rows, 2, false, rng);
    owned.weights = Some((0..rows).map(|_| 0.2 + rng.unit()).collect());
    let mut counts = vec![[0.0_f64; 2]; k * rows];
    for seed in 0..runs {
        let ours = kmeans_plusplus(owned.points(), k, Some(2), seed, Control::new()).unwrap();
        for (side, chosen) in [ours, plain_plusplus(owned.points(), k, 2, rng)].into_iter().enumerate() {
            chosen.into_iter().enumerate().for_each(|(step, row)| counts[step * rows + row][side] += 1.0);
        }
    }
    // Each cell adds about 1 to the two-sample chi-squared, whose deviation here is 26.
    let chi_squared: f64 = counts.iter().map(|[a, b]| (a - b).powi(2) / (a + b).max(1.0)).sum();
    assert!(chi_squared < (k * rows) as f64 + 90.0, "{chi_squared}");
}

#[test]
fn farthest_first_follows_the_oracle() {
    let rng = &mut Rng::new(12);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        for (rows, cols) in [(700, 2), (200, 6), (400, 17), (100, 130)] {
            let mut owned = table(shape, rows, cols, case % 2 == 1, rng);
            owned.weights = weights(case, rows, rng);
            everywhere(|ctx| {
                let data = crate::fit::checked(owned.points(), 20, ctx)?;
                let (points, rows) = (data.points(), oracle::rows(data.points()));
                let chosen = seed::farthest(&data, None, 20, &mut Rng::new(0), ctx)?;
                let mut nearest: Vec<f64> =
                    (0..rows.len()).map(|i| if points.weight(i) > 0.0 { f64::INFINITY } else { 0.0 }).collect();
                for pair in chosen.windows(2) {
                    nearest
                        .iter_mut()
                        .zip(&rows)
                        .for_each(|(d, row)| *d = d.min(oracle::distance(row, &rows[pair[0]])));
                    assert_eq!(
                        nearest[pair[1]],
                        nearest.iter().copied().fold(0.0, f64::max),
                        "{shape:?}, {cols} columns"
                    );
                }
                Ok(())
            });
        }
    }
}

#[test]
fn random_rows_are_distinct_and_have_weight() {
    let (values, weights) = ([0.0; 8], [1.0, 0.0, 1e-9, 1e9, 0.0, 2.0, 3.0, 0.0]);
    let points = Points::new(&values, 1).unwrap().weighted(&weights).unwrap();
    let mut chosen = seed::random(points, 5, &mut Rng::new(0));
    chosen.sort_unstable();
    assert_eq!(chosen, [0, 2, 3, 5, 6]);
}

#[test]
fn plusplus_names_the_callers_rows_after_they_were_merged_and_sorted() {
    let values: Vec<f32> = (0..6000).flat_map(|i| [(i % 10) as f32, (i % 3) as f32]).collect();
    let mut chosen = kmeans_plusplus(Points::new(&values, 2).unwrap(), 30, None, 0, Control::new()).unwrap();
    chosen.sort_unstable();
    assert_eq!(chosen, (0..30).collect::<Vec<_>>());
}
