use super::{EFFORTS, assert_refused, close, oracle, same_everywhere, sparse};
use crate::rng::Rng;
use crate::tests::cases::{SHAPES, Shape, table, weights};
use crate::{Centers, Effort, Fit, Init, KMeans, Points};
use std::collections::BTreeMap;

/// The least cost within the limits, by dynamic programming over all vectors of sizes.
fn cheapest(points: Points, centers: &Centers, min: usize, max: usize) -> f64 {
    let mut costs = BTreeMap::from([(vec![0; centers.k()], 0.0)]);
    for (i, row) in oracle::rows(points).iter().enumerate() {
        for (sizes, cost) in std::mem::take(&mut costs) {
            for cluster in (0..centers.k()).filter(|&cluster| sizes[cluster] < max) {
                let mut sizes = sizes.clone();
                sizes[cluster] += 1;
                let least = costs.entry(sizes).or_insert(f64::INFINITY);
                *least = least.min(cost + points.weight(i) * oracle::distance(row, centers.row(cluster)));
            }
        }
    }
    costs.into_iter().filter(|(sizes, _)| sizes.iter().all(|&size| size >= min)).fold(f64::MAX, |a, b| a.min(b.1))
}

fn sizes(fit: &Fit) -> Vec<usize> {
    (0..fit.weights.len() as u32).map(|cluster| fit.labels.iter().filter(|&&label| label == cluster).count()).collect()
}

#[test]
fn no_assignment_within_the_limits_is_cheaper() {
    let rng = &mut Rng::new(70);
    for case in 0..180 {
        let (shape, k, cols) = (SHAPES[case % SHAPES.len()], 2 + rng.below(4), [1, 2, 9][rng.below(3)]);
        let rows = k + rng.below(64 / k);
        let mut owned = table(shape, rows, cols, rng.below(2) == 0, rng);
        owned.weights = weights(rng.below(3), rows, rng);
        if shape == Shape::Grid && case % 2 == 1 {
            owned = sparse(&owned, |_, _| true);
        }
        let (min, max) = ((rows / k).saturating_sub(rng.below(3).pow(2)), rows.div_ceil(k) + rng.below(3).pow(2));
        let kmeans =
            KMeans::new(k).size_min(min).size_max(max).effort(EFFORTS[rng.below(if case < 20 { 4 } else { 3 })]);
        let kmeans = kmeans.max_iter([1, 2, 30][rng.below(3)]);
        let (points, name) = (owned.points(), format!("{shape:?}, {rows} x {cols}, {kmeans:?}"));
        let fit = kmeans.fit(points).unwrap();
        assert!(sizes(&fit).iter().all(|size| (min..=max).contains(size)), "{name}");
        assert!(close(fit.inertia, oracle::inertia(points, &fit.model.centers, &fit.labels), 1e-11), "{name}");
        assert!(close(fit.inertia, cheapest(points, &fit.model.centers, min, max), 1e-11), "{name}");
        assert!(fit.weights.is_sorted_by(|a, b| a >= b), "{name}");
    }
}

/// Whether some cycle of moves, or a chain from a cluster with rows to spare to one with room, saves anything.
fn can_improve(points: Points, fit: &Fit, min: usize, max: usize) -> bool {
    let (centers, k, sizes) = (&fit.model.centers, fit.weights.len(), sizes(fit));
    let mut chains = vec![vec![f64::INFINITY; k]; k];
    for (i, row) in oracle::rows(points).iter().enumerate() {
        let cost = |cluster: usize| points.weight(i) * oracle::distance(row, centers.row(cluster));
        let from = fit.labels[i] as usize;
        (0..k).for_each(|to| chains[from][to] = chains[from][to].min(cost(to) - cost(from) + 1e-9));
    }
    let pairs = || (0..k).flat_map(|from| (0..k).map(move |to| (from, to)));
    for via in 0..k {
        pairs().for_each(|(from, to)| chains[from][to] = chains[from][to].min(chains[from][via] + chains[via][to]));
    }
    pairs().any(|(from, to)| chains[from][to] < 0.0 && (from == to || (sizes[from] > min && sizes[to] < max)))
}

#[test]
fn larger_fits_leave_no_saving_chain_and_have_the_same_bits_everywhere() {
    let rng = &mut Rng::new(71);
    let cases = [
        (Shape::Blobs, 2, 100, 100),
        (Shape::Grid, 3, 90, 130),
        (Shape::Blobs, 17, 0, 105),
        (Shape::Blobs, 9, 95, 2000),
    ];
    for (case, (shape, cols, min, max)) in cases.into_iter().enumerate() {
        let mut owned = table(shape, 2000, cols, true, rng);
        owned.weights = weights(case, 2000, rng);
        let kmeans = KMeans::new(20).size_min(min).size_max(max).effort(Effort::Textbook).n_init(2).max_iter(6);
        let fit = same_everywhere("sizes", |ctx| kmeans.fit_in(owned.points(), ctx));
        assert!(sizes(&fit).iter().all(|size| (min..=max).contains(size)), "case {case}");
        assert!(!can_improve(owned.points(), &fit, min, max), "case {case}");
    }
}

#[test]
fn a_far_start_leaves_no_rounding_behind() {
    let owned = table(Shape::Blobs, 90, 1, false, &mut Rng::new(72));
    let start = Init::Centers(Centers::new(vec![0.0, 1.0, 1e15], 1).unwrap());
    let fit = KMeans::new(3).init(start).size_min(30).fit(owned.points()).unwrap();
    assert!(!can_improve(owned.points(), &fit, 30, 30));
}

#[test]
fn impossible_limits_are_refused_with_the_arithmetic() {
    let points = Points::new(&[0.0; 10], 1).unwrap();
    assert_refused(KMeans::new(3).size_min(4).fit(points), "3 clusters x 4 rows = 12 rows, but there are only 10");
    assert_refused(KMeans::new(3).size_max(3).fit(points), "3 clusters x 3 rows = 9 rows, but there are 10");
    assert_refused(KMeans::new(3).size_min(3).size_max(2).fit(points), "size_min is 3, which is above size_max, 2");
    assert_refused(KMeans::new(3).size_min(usize::MAX).fit(points), "size_min is too high");
}
