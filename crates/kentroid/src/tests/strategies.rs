use super::cases::{SHAPES, Shape, bell, table};
use super::{controls, everywhere, oracle};
use crate::assign::Strategy;
use crate::dataset::Dataset;
use crate::points::{Owned, Storage, Survey};
use crate::rng::Rng;
use crate::{Centers, Model, Points, Precision};

/// Centers as a fit would move them, with a standstill, a leap, a duplicate, a far-off one and a return.
fn journey(points: Points, k: usize, rng: &mut Rng) -> Vec<(Centers, Vec<u32>)> {
    let mut centers = Centers::at_rows(points, &(0..k).map(|_| rng.below(points.rows())).collect::<Vec<_>>());
    let mut stops = Vec::new();
    for step in 0..12 {
        let labels = oracle::labels(points, &centers);
        stops.push((centers.clone(), labels.clone()));
        match step {
            2 => {}
            3 => centers.row_mut(rng.below(k)).copy_from_slice(&points.dense_row(rng.below(points.rows()))),
            4 => centers.row_mut(0).copy_from_slice(stops[step].0.row(k - 1)),
            5 => centers.row_mut(k / 2)[0] = 1e40,
            7 => centers = stops[2].0.clone(),
            _ => centers = oracle::means(points, &centers, &labels),
        }
    }
    stops
}

fn follows_the_oracle(strategy: Strategy, sizes: &[(usize, usize, usize)]) {
    let rng = &mut Rng::new(1);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        for (size, &(rows, cols, k)) in sizes.iter().enumerate() {
            let owned = table(shape, rows, cols, (case + size) % 2 == 0, rng);
            let points = owned.points();
            let stops = journey(points, k, rng);
            everywhere(|ctx| {
                let data = Dataset::arranged(points, Survey::of(points, ctx)?, usize::MAX, ctx)?;
                assert!(strategy != Strategy::Boxes || data.tree.is_some());
                let (mut assign, mut labels) = (strategy.prepare(&data, k, ctx)?, vec![0; data.points().rows()]);
                for (step, (centers, expected)) in stops.iter().enumerate() {
                    assign.assign(centers, &mut labels, ctx)?;
                    let found = data.original_labels(labels.clone(), ctx)?.unwrap();
                    assert!(found == *expected, "{shape:?}, {rows} x {cols}, k = {k}, step {step}, {:?}", ctx.level);
                }
                Ok(())
            });
        }
    }
}

#[test]
fn scan_follows_the_oracle() {
    follows_the_oracle(Strategy::Scan, &[(1, 1, 1), (77, 1, 17), (130, 3, 5), (65, 7, 65), (90, 17, 17), (20, 130, 3)]);
}

#[test]
fn groups_follow_the_oracle() {
    follows_the_oracle(
        Strategy::Groups,
        &[
            (9, 1, 1),
            (300, 1, 17),
            (600, 5, 100),
            (500, 5, 450),
            (530, 17, 17),
            (300, 17, 230),
            (70, 17, 70),
            (150, 130, 35),
            (260, 70, 200),
        ],
    );
}

#[test]
fn boxes_follow_the_oracle() {
    follows_the_oracle(Strategy::Boxes, &[(600, 1, 17), (1500, 2, 40), (700, 3, 1), (900, 4, 17)]);
}

#[test]
fn predict_follows_the_oracle() {
    let rng = &mut Rng::new(2);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        for (rows, cols, k) in [(1, 17, 40), (1100, 2, 130), (700, 6, 60), (300, 130, 17), (260, 70, 400)] {
            let (owned, others) = (table(shape, rows, cols, case % 2 == 0, rng), table(shape, k, cols, false, rng));
            let model = Model::new(Centers::at_rows(others.points(), &(0..k).collect::<Vec<_>>()), Precision::Double);
            let expected = oracle::labels(owned.points(), &model.centers);
            for control in controls() {
                assert!(model.predict_with(owned.points(), control).unwrap() == expected, "{shape:?}, {rows} x {cols}");
            }
        }
    }
}

#[test]
fn rows_on_the_plane_between_two_centers_go_to_the_nearer() {
    let rng = &mut Rng::new(3);
    for cols in [8, 33, 700] {
        let ends = table(Shape::Blobs, 2, cols, false, rng);
        let centers = Centers::at_rows(ends.points(), &[0, 1]);
        let mut values = Vec::new();
        for row in 0..400 {
            let along = 0.5 + bell(rng) * 0.1_f64.powi(2 + row % 15);
            values.extend(centers.row(0).iter().zip(centers.row(1)).map(|(a, b)| a + along * (b - a)));
        }
        let points = Points::new(&values, cols).unwrap();
        everywhere(|ctx| {
            let (data, mut labels) = (Dataset::plain(points, Survey::of(points, ctx)?), vec![0; 400]);
            Strategy::Groups.prepare(&data, 2, ctx)?.assign(&centers, &mut labels, ctx)?;
            assert_eq!(labels, oracle::labels(points, &centers));
            Ok(())
        });
    }
}

#[test]
fn rows_in_far_apart_regions_follow_the_oracle() {
    let rng = &mut Rng::new(6);
    for (cols, k, apart) in [(5, 12, 1e5), (20, 200, 1e36), (64, 200, 1e4)] {
        let mut values = oracle::rows(table(Shape::Blobs, 4100, cols, false, rng).points());
        values.iter_mut().for_each(|row| row[1] += apart * rng.below(3) as f64);
        let values = values.concat();
        let points = Points::new(&values, cols).unwrap();
        let stops = journey(points, k, rng);
        everywhere(|ctx| {
            let (data, mut labels) = (Dataset::plain(points, Survey::of(points, ctx)?), vec![0; points.rows()]);
            let mut assign = Strategy::Groups.prepare(&data, k, ctx)?;
            assert_eq!(data.book(k, ctx)?.frame.regions(), 3);
            for (centers, expected) in &stops {
                assign.assign(centers, &mut labels, ctx)?;
                assert!(labels == *expected, "{cols} columns");
            }
            assert!(crate::assign::once(points, &stops[1].0, ctx)? == stops[1].1, "{cols} columns");
            Ok(())
        });
    }
}

#[test]
fn old_bounds_hold_while_centers_wander() {
    let rng = &mut Rng::new(5);
    let owned = table(Shape::Blobs, 400, 20, true, rng);
    let (points, k) = (owned.points(), 190);
    let home = Centers::at_rows(points, &(0..k).collect::<Vec<_>>());
    // Steps that partly undo each other are where a bound gets some of its loss back.
    let (mut centers, mut stops) = (home.clone(), Vec::new());
    for step in 0..40 {
        let pull = if step % 7 < 5 { 0.0 } else { 0.8 };
        centers.as_mut_slice().iter_mut().zip(home.as_slice()).for_each(|(x, home)| *x += pull * (home - *x));
        (0..5).for_each(|_| {
            let (center, row) = (rng.below(k), points.dense_row(rng.below(points.rows())));
            centers.row_mut(center).iter_mut().zip(row).for_each(|(x, toward)| *x += 0.03 * (toward - *x));
        });
        stops.push((centers.clone(), oracle::labels(points, &centers)));
    }
    everywhere(|ctx| {
        let (data, mut labels) = (Dataset::plain(points, Survey::of(points, ctx)?), vec![0; points.rows()]);
        let mut assign = Strategy::Groups.prepare(&data, k, ctx)?;
        for (centers, expected) in &stops {
            assign.assign(centers, &mut labels, ctx)?;
            assert_eq!(labels, *expected);
        }
        Ok(())
    });
}

#[test]
fn bytes_and_half_floats_fit_like_their_float64_values() {
    let rng = &mut Rng::new(4);
    for cols in [3, 21] {
        let bytes: Vec<u8> = (0..2000 * cols).map(|_| rng.below(256) as u8).collect();
        let fit =
            |values| crate::KMeans::new(20).fit(Owned { values, pattern: None, weights: None, cols }.points()).unwrap();
        let expected = fit(Storage::F64(bytes.iter().map(|&x| x.into()).collect()));
        assert_eq!(fit(Storage::F16(bytes.iter().map(|&x| x.into()).collect())), expected);
        assert_eq!(fit(Storage::U8(bytes)), expected);
    }
}
