use super::cases::{SHAPES, bell, table, weights};
use super::{everywhere, oracle};
use crate::choose::choose;
use crate::rng::Rng;
use crate::{Centers, Choice, Control, Error, Init, KMeans, Metric, Points, choose_k, clear_clusters};

/// `each` rows around each of `k` points of a grid, 12 standard deviations apart.
fn grid(k: usize, each: usize, rng: &mut Rng) -> Vec<f64> {
    let side = k.isqrt() + 1;
    (0..k * each).flat_map(|row| [row % k / side, row % k % side]).map(|x| 12.0 * x as f64 + bell(rng)).collect()
}

fn chosen(values: &[f64], cols: usize, ks: Option<&[usize]>) -> Choice {
    choose_k(&KMeans::new(1), Points::new(values, cols).unwrap(), ks, Control::new()).unwrap()
}

fn tried(choice: &Choice) -> Vec<usize> {
    choice.scores.iter().map(|score| score.k).collect()
}

#[test]
fn the_true_k_is_found_among_and_between_the_probes() {
    let rng = &mut Rng::new(1);
    for k in [2, 5, 20, 27, 57] {
        let values = grid(k, 40, rng);
        let (choice, points) = (chosen(&values, 2, None), Points::new(&values, 2).unwrap());
        assert_eq!((choice.k, choice.clear_clusters, &choice.alternatives[..]), (k, true, &[][..]));
        assert_eq!(choice.fit, KMeans::new(k).fit(points).unwrap());
        assert!(clear_clusters(points, &choice.fit, Control::new()).unwrap());
    }
}

#[test]
fn clusters_are_found_on_a_line_and_beside_an_outlier() {
    let rng = &mut Rng::new(2);
    let line: Vec<f64> = (0..3000).map(|row| 10.0 * f64::from(row % 3) + bell(rng)).collect();
    let choice = chosen(&line, 1, None);
    assert_eq!((choice.k, choice.clear_clusters), (3, true));
    let choice = chosen(&[grid(5, 60, rng), vec![300.0, 300.0]].concat(), 2, None);
    assert_eq!((choice.k, choice.clear_clusters), (6, true));
}

#[test]
fn one_cloud_gets_segments_and_no_clear_clusters() {
    let rng = &mut Rng::new(3);
    for (rows, cols) in [(25, 2), (200, 1), (200, 3), (1000, 2), (600, 12)] {
        for draw in [bell, Rng::unit] {
            let values: Vec<f64> = (0..rows * cols).map(|_| draw(rng)).collect();
            let choice = chosen(&values, cols, None);
            assert!(!choice.clear_clusters && choice.alternatives.len() == 2, "{rows} x {cols}");
            assert!(if rows < 30 { 2..=3 } else { 3..=8 }.contains(&choice.k), "{rows} x {cols}: {}", choice.k);
            assert!(!clear_clusters(Points::new(&values, cols).unwrap(), &choice.fit, Control::new()).unwrap());
        }
    }
}

#[test]
fn scores_follow_their_definitions() {
    let values = grid(4, 30, &mut Rng::new(4));
    let (choice, points) = (chosen(&values, 2, None), Points::new(&values, 2).unwrap());
    let (rows, labels, score) = (oracle::rows(points), &choice.fit.labels, choice.scores[3]);
    let silhouette = |row: usize| {
        let mean = |cluster: u32| {
            let others = (0..120).filter(|&other| other != row && labels[other] == cluster);
            others.clone().map(|other| oracle::distance(&rows[row], &rows[other]).sqrt()).sum::<f64>()
                / others.count() as f64
        };
        let nearest = (0..4).filter(|&cluster| cluster != labels[row]).map(mean).fold(f64::MAX, f64::min);
        (nearest - mean(labels[row])) / nearest.max(mean(labels[row]))
    };
    assert!((score.silhouette - (0..120).map(silhouette).sum::<f64>() / 120.0).abs() < 1e-12);
    let between = KMeans::new(1).fit(points).unwrap().inertia - score.inertia;
    assert!((score.calinski_harabasz / (between / 3.0 / (score.inertia / 116.0)) - 1.0).abs() < 1e-12);
    assert!(choice.scores[0].silhouette.is_nan() && choice.scores[0].calinski_harabasz.is_nan());
    assert!(choice.scores.is_sorted_by(|a, b| a.k < b.k && a.inertia > b.inertia));
}

#[test]
fn a_given_range_is_never_widened() {
    let values = grid(9, 20, &mut Rng::new(5));
    assert_eq!(tried(&chosen(&values, 2, Some(&[30, 2, 4, 2, 500]))), [2, 4, 30]);
    assert_eq!(chosen(&values, 2, Some(&[1])).k, 1);
    let points = Points::new(&values, 2).unwrap();
    let fails = |settings: &KMeans, ks| choose_k(settings, points, ks, Control::new()).unwrap_err();
    assert!(matches!(fails(&KMeans::new(1), Some(&[500])), Error::TooFewRows { k: 500, rows: 180 }));
    assert!(fails(&KMeans::new(1), Some(&[0, 1])).to_string().contains("at least 1"));
    assert!(fails(&KMeans::new(1), Some(&[])).to_string().contains("no numbers"));
    let given = KMeans::new(1).init(Init::Centers(Centers::new(vec![0.0; 2], 2).unwrap()));
    assert!(fails(&given, None).to_string().contains("start centers"));
}

#[test]
fn few_distinct_rows_get_no_empty_cluster() {
    for (distinct, rows) in [(1, 1), (1, 50), (2, 2), (3, 3), (3, 90)] {
        let values: Vec<f64> = (0..rows).flat_map(|row| [f64::from(row % distinct), 1.0]).collect();
        let choice = chosen(&values, 2, None);
        assert_eq!((choice.fit.empty_clusters(), choice.clear_clusters), (0, distinct == 3 && rows == 90));
        assert!(rows < 50 || choice.k == distinct as usize);
    }
}

#[test]
fn the_choice_has_the_same_bits_everywhere() {
    let rng = &mut Rng::new(6);
    for (case, shape) in SHAPES.into_iter().enumerate() {
        let mut owned = table(shape, 150, [2, 9][case % 2], case % 4 == 0, rng);
        owned.weights = weights(case, 150, rng);
        let ks = [1, 2, 3, 7, 8];
        let choices = everywhere(|ctx| Ok(format!("{:?}", choose(&KMeans::new(1), owned.points(), Some(&ks), ctx)?)));
        assert!(choices.iter().all(|choice| *choice == choices[0]), "{shape:?}");
    }
}

#[test]
fn the_metric_fixed_centers_and_size_limits_are_heeded() {
    let rng = &mut Rng::new(7);
    let mut rays = Vec::new();
    for row in 0..300 {
        let length = (3.0 * bell(rng)).exp();
        rays.extend((0..4).map(|column| length * (f64::from(column == row % 4) + 0.05 * bell(rng))));
    }
    let (points, cosine) = (Points::new(&rays, 4).unwrap(), KMeans::new(1).metric(Metric::Cosine));
    let choice = choose_k(&cosine, points, None, Control::new()).unwrap();
    assert!(choice.k == 4 && choice.clear_clusters && clear_clusters(points, &choice.fit, Control::new()).unwrap());

    let values = grid(5, 40, rng);
    let choose = |settings| choose_k(&settings, Points::new(&values, 2).unwrap(), None, Control::new()).unwrap();
    let choice = choose(KMeans::new(1).fixed_centers(Centers::new(vec![0.0, 0.0, 0.0, 12.0], 2).unwrap()));
    assert_eq!((choice.k, choice.scores[0].k, choice.fit.model.centers.row(1)), (5, 2, &[0.0, 12.0][..]));
    assert_eq!(tried(&choose(KMeans::new(1).size_min(30).size_max(70))), [3, 4, 5, 6]);
}
