use super::{EFFORTS, assert_refused, close, oracle, same_everywhere, sparse};
use crate::rng::Rng;
use crate::tests::cases::{Shape, table, weights};
use crate::{Centers, Init, KMeans, Metric, Points};

fn line(places: &[f64]) -> Centers {
    Centers::new(places.to_vec(), 1).unwrap()
}

#[test]
fn fixed_centers_stay_first_and_the_others_settle_around_them() {
    let rng = &mut Rng::new(40);
    for (case, effort) in EFFORTS.into_iter().cycle().take(12).enumerate() {
        let (rows, cols) = [(700, 2), (200, 12), (150, 12)][case / 4];
        let mut owned = table(Shape::Blobs, rows, cols, false, rng);
        owned.weights = weights(case, rows, rng);
        if case >= 8 {
            owned = sparse(&owned, |i, j| (i + j) % 3 > 0);
        }
        let (points, name) = (owned.points(), format!("case {case}"));
        let mut fixed = Centers::at_rows(points, &[3, 1, 2]);
        fixed.row_mut(1).fill(1000.0);
        let init = [Init::KMeansPlusPlus, Init::Random, Init::Farthest][case % 3].clone();
        let kmeans =
            KMeans::new(9).fixed_centers(fixed.clone()).init(init).n_init(2).effort(effort).max_iter(60).tol(0.0);
        let fit = same_everywhere(&name, |ctx| kmeans.fit_in(points, ctx));
        let centers = &fit.model.centers;
        assert_eq!(centers.select(&[0, 1, 2]), fixed, "{name}");
        assert_eq!(fit.labels, oracle::labels(points, centers), "{name}");
        assert!(fit.weights[1] == 0.0 && fit.empty_clusters() == 0, "{name}");
        assert!(fit.weights[3..].is_sorted_by(|a, b| a >= b), "{name}");
        let means = oracle::means(points, centers, &fit.labels);
        let mut free = means.as_slice().iter().zip(centers.as_slice()).skip(3 * cols);
        assert!(!fit.converged() || free.all(|(&mean, &center)| close(center, mean, 1e-9)), "{name}");
    }
}

#[test]
fn start_centers_may_include_the_fixed_ones_or_not() {
    let points = Points::new(&[0.0, 2.0, 10.0, 12.0], 1).unwrap();
    let kmeans = KMeans::new(2).fixed_centers(line(&[13.0]));
    for start in [line(&[5.0]), line(&[99.0, 5.0])] {
        assert_eq!(kmeans.clone().init(Init::Centers(start)).fit(points).unwrap().model.centers, line(&[13.0, 1.0]));
    }
    assert_refused(kmeans.init(Init::Centers(line(&[1.0, 2.0, 3.0]))).fit(points), "3 start centers for 2");
    assert_eq!(KMeans::new(2).fixed_centers(line(&[13.0, 0.0])).fit(points).unwrap().labels, [1, 1, 0, 0]);
    assert_refused(KMeans::new(1).fixed_centers(line(&[13.0, 0.0])).fit(points), "2 fixed centers for 1");
}

#[test]
fn fixed_centers_go_with_cosine_and_size_limits() {
    let points = Points::new(&[1.0, 0.0, 2.0, 0.1, 3.0, 0.9, 0.0, 1.0], 2).unwrap();
    let kmeans = KMeans::new(2).metric(Metric::Cosine).fixed_centers(Centers::new(vec![0.0, 5.0], 2).unwrap());
    assert_eq!(kmeans.fit(points).unwrap().labels, [1, 1, 1, 0]);
    let fit = kmeans.size_min(2).fit(points).unwrap();
    assert_eq!((fit.model.centers.row(0), &fit.labels[..]), (&[0.0, 1.0][..], &[1, 1, 0, 0][..]));
}
