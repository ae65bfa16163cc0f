use super::{EFFORTS, assert_refused, close, oracle, same_everywhere, sparse};
use crate::points::{Owned, Storage};
use crate::rng::Rng;
use crate::tests::cases::{Shape, table, weights};
use crate::{Centers, Init, KMeans, Metric, Points};

fn cosine(k: usize) -> KMeans {
    KMeans::new(k).metric(Metric::Cosine)
}

fn length(vector: &[f64]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

#[test]
fn each_row_gets_the_unit_center_at_the_least_angle() {
    let rng = &mut Rng::new(30);
    for (case, effort) in EFFORTS.into_iter().cycle().take(8).enumerate() {
        let (rows, cols) = [(600, 3), (200, 20)][case % 3 % 2];
        let mut owned = table(Shape::Blobs, rows, cols, case % 3 == 0, rng);
        owned.weights = weights(case, rows, rng);
        if case >= 4 {
            owned = sparse(&owned, |i, j| (i + j) % 3 > 0);
        }
        let (points, name) = (owned.points(), format!("case {case}"));
        let fit = same_everywhere(&name, |ctx| cosine(9).effort(effort).max_iter(20).fit_in(points, ctx));
        let (centers, mut inertia) = (&fit.model.centers, 0.0);
        assert!(centers.iter().all(|center| close(length(center), 1.0, 1e-6)), "{name}");
        for (i, row) in oracle::rows(points).iter().enumerate() {
            let cos = |center: &[f64]| row.iter().zip(center).map(|(x, c)| x * c).sum::<f64>() / length(row);
            let own = cos(centers.row(fit.labels[i] as usize));
            assert!(centers.iter().all(|center| cos(center) <= own + 1e-6), "{name}, row {i}");
            inertia += points.weight(i) * (2.0 - 2.0 * own);
        }
        assert!(close(fit.inertia, inertia, 1e-4), "{name}");
        let again = fit.model.assign(points).unwrap();
        assert_eq!((again.labels, again.inertia), (fit.labels, fit.inertia), "{name}");
    }
}

#[test]
fn the_length_of_a_row_does_not_matter_however_extreme() {
    let owned = table(Shape::Blobs, 90, 10, false, &mut Rng::new(31));
    let stretch = |(at, x): (usize, f64)| x * [1e-200, 3.0, 1e200][at / 10 % 3];
    let values = oracle::rows(owned.points()).concat().into_iter().enumerate().map(stretch).collect();
    let stretched = Owned { values: Storage::F64(values), ..owned.clone() };
    let (a, b) = (cosine(5).fit(owned.points()).unwrap(), cosine(5).fit(stretched.points()).unwrap());
    assert!(a.labels == b.labels && close(a.inertia, b.inertia, 1e-12));
}

#[test]
fn a_zero_row_is_at_distance_one_in_cluster_zero_and_moves_no_center() {
    let points = Points::new(&[0_u8, 5, 3, 0, 0, 0, 7, 0], 2).unwrap();
    let fit = cosine(2).fit(points).unwrap();
    assert_eq!(fit.model.centers.as_slice(), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!((&fit.labels[..], fit.inertia, &fit.weights[..]), (&[1, 0, 0, 0][..], 1.0, &[3.0, 1.0][..]));
    assert_eq!(fit.model.assign(points).unwrap().distances, [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(fit.model.transform(points).unwrap()[4..6], [1.0, 1.0]);
    assert_eq!(cosine(2).size_max(2).fit(points).unwrap().weights, [2.0, 2.0]);
}

#[test]
fn what_has_no_direction_or_no_value_is_refused() {
    assert_refused(cosine(1).fit(Points::new(&[0.0; 4], 2).unwrap()), "every row");
    assert_refused(cosine(1).fit(Points::new(&[1.0, 0.0, 0.0, f64::NAN], 2).unwrap()), "NaN at row 1, column 1");
    assert_refused(cosine(1).fit(Points::new(&[f32::INFINITY, 1.0], 2).unwrap()), "infinity at row 0");
    let start = Init::Centers(Centers::new(vec![0.0; 2], 2).unwrap());
    assert_refused(cosine(1).init(start).fit(Points::new(&[1.0; 4], 2).unwrap()), "center 0 is zero");
}
