use super::{assert_refused, close, oracle, same_everywhere, sparse};
use crate::rng::Rng;
use crate::tests::cases::{SHAPES, Shape, table, weights};
use crate::{Bisect, BisectingKMeans, Centers, Control, Init, Kind, Metric, Model, ModelFile, Points};

/// The cluster that a row reaches, by the oracle's distances.
fn walk(model: &Model, row: &[f64]) -> u32 {
    let (Kind::Bisecting { tree }, k) = (&model.kind, model.centers.k()) else { panic!("no tree") };
    let mut child = if k == 1 { 0 } else { k };
    while child >= k {
        let [first, second] = [0, 1].map(|side| oracle::distance(row, tree.nodes.row(2 * (child - k) + side)));
        child = tree.children[child - k][usize::from(second < first)] as usize;
    }
    child as u32
}

#[test]
fn labels_follow_the_tree_and_the_other_promises_hold() {
    let rng = &mut Rng::new(20);
    for shape in SHAPES {
        for (rows, cols, k) in [(1, 1, 1), (30, 3, 1), (23, 9, 23), (60, 1, 17), (1500, 17, 24)] {
            let mut owned = table(shape, rows, cols, rng.below(2) == 0, rng);
            owned.weights = weights(rng.below(3), rows, rng);
            let settings = BisectingKMeans::new(k)
                .init([Init::Random, Init::KMeansPlusPlus, Init::Farthest][rng.below(3)].clone())
                .n_init(1 + rng.below(2))
                .max_iter([1, 300][rng.below(2)])
                .bisecting_strategy([Bisect::BiggestInertia, Bisect::LargestCluster][rng.below(2)]);
            let (points, name) = (owned.points(), format!("{shape:?}, {rows} x {cols}, {settings:?}"));
            let fit = same_everywhere(&name, |ctx| settings.fit_in(points, None, ctx));
            let (model, rows) = (&fit.model, oracle::rows(points));
            assert!(rows.iter().map(|row| walk(model, row)).eq(fit.labels.iter().copied()), "{name}");
            assert_eq!(
                (model.predict(points).unwrap(), model.score(points).unwrap()),
                (fit.labels.clone(), -fit.inertia)
            );
            assert!(close(fit.inertia, oracle::inertia(points, &model.centers, &fit.labels), 1e-11), "{name}");
            assert!(fit.weights.is_sorted_by(|a, b| a >= b), "{name}");
            assert!(fit.empty_clusters() == 0 || fit.inertia < 1e-300, "{name}");
            assert_eq!(
                ModelFile::from_bytes(&ModelFile::new(model.clone()).to_bytes().unwrap()).unwrap().model,
                *model
            );
        }
    }
}

#[test]
fn the_strategy_picks_the_cluster_to_split() {
    let points = Points::new(&[0.0, 1.0, 4.0, 5.0, 1000.0, 1100.0], 1).unwrap();
    let centers = |strategy| BisectingKMeans::new(3).bisecting_strategy(strategy).fit(points).unwrap().model.centers;
    assert_eq!(centers(Bisect::BiggestInertia).as_slice(), [2.5, 1000.0, 1100.0]);
    assert_eq!(centers(Bisect::LargestCluster).as_slice(), [0.5, 4.5, 1050.0]);
}

#[test]
fn sparse_rows_get_the_clusters_of_dense_ones_under_both_metrics() {
    let dense = table(Shape::Blobs, 300, 12, false, &mut Rng::new(21));
    for metric in [Metric::Euclidean, Metric::Cosine] {
        let (settings, sparse) = (BisectingKMeans::new(9).metric(metric), sparse(&dense, |_, _| true));
        let fit = settings.fit(sparse.points()).unwrap();
        assert_eq!(fit.labels, settings.fit(dense.points()).unwrap().labels);
        assert_eq!(fit.labels, fit.model.predict(sparse.points()).unwrap());
    }
}

#[test]
fn the_caller_can_start_each_split() {
    let (rows, calls) = ([0.0, 1.0, 10.0, 11.0, 100.0], std::sync::Mutex::new(Vec::new()));
    let points = Points::new(&rows, 1).unwrap();
    let ends = |among: &[u32]| {
        calls.lock().unwrap().push(among.to_vec());
        Centers::new(vec![rows[among[0] as usize], rows[among[among.len() - 1] as usize]], 1)
    };
    let fit = BisectingKMeans::new(3).fit_from(points, Control::new(), &ends).unwrap();
    assert_eq!(fit.labels, [0, 0, 1, 1, 2]);
    assert_eq!(*calls.lock().unwrap(), [vec![0, 1, 2, 3, 4], vec![0, 1, 2, 3]]);
    let one = |_: &[u32]| Centers::new(vec![0.0], 1);
    assert_refused(BisectingKMeans::new(3).fit_from(points, Control::new(), &one), "2 centers, not 1");
}

#[test]
fn bad_rows_and_broken_trees_are_errors() {
    let points = Points::new(&[0.0, 1.0, 10.0], 1).unwrap();
    assert_refused(BisectingKMeans::new(4).fit(points), "4 clusters from 3 rows");
    let mut model = BisectingKMeans::new(3).fit(points).unwrap().model;
    assert_refused(model.predict(Points::new(&[0.0, f64::NAN], 1).unwrap()), "NaN at row 1");
    if let Kind::Bisecting { tree } = &mut model.kind {
        tree.children[1][0] = 3;
    }
    assert_refused(model.predict(points), "tree does not lead");
}
