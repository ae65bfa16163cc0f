use crate::{Centers, Control, Error, Init, KMeans, Model, Points, Precision, Progress};
use std::ops::ControlFlow;

fn message<T: std::fmt::Debug>(result: crate::Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_bad_value_is_named_with_its_place_on_every_path() {
    for (cols, k) in [(2, 3), (2, 130), (20, 2), (20, 40)] {
        for (bad, name) in [(f64::NAN, "NaN"), (f64::NEG_INFINITY, "infinity"), (1e200, "overflow")] {
            let mut values: Vec<f64> = (0..2000 * cols).map(|i| (i * 37 % 1009) as f64).collect();
            let model = Model::new(Centers::new(values[..k * cols].to_vec(), cols).unwrap(), Precision::Double);
            values[1437 * cols + 1] = bad;
            let points = Points::new(&values, cols).unwrap();
            for message in
                [message(KMeans::new(k).fit(points)), message(model.predict(points)), message(model.transform(points))]
            {
                assert!(message.contains(name) && message.contains("row 1437, column 1"), "{message}");
            }
        }
    }
}

#[test]
fn bad_shapes_and_settings_are_refused() {
    let points = Points::new(&[0.0, 1.0, 2.0, 3.0], 2).unwrap();
    let narrow = Centers::new(vec![0.0, 1.0], 1).unwrap();
    for (message, expected) in [
        (message(Points::new(&[0.0; 0], 2)), "no rows"),
        (message(Points::new(&[0.0; 0], 0)), "no columns"),
        (message(Points::new(&[0.0; 3], 2)), "do not fill"),
        (message(Points::sparse(&[0, 2], &[1, 1], &[1.0, 1.0], 3)), "must rise"),
        (message(Points::sparse(&[0, 3], &[0, 1], &[1.0, 1.0], 3)), "within the values"),
        (message(points.weighted(&[1.0])), "1 weights for 2 rows"),
        (message(points.weighted(&[1.0, -3.0])), "weight of row 1 is -3"),
        (message(KMeans::new(1).fit(points.weighted(&[0.0, 0.0]).unwrap())), "all weights are zero"),
        (message(KMeans::new(0).fit(points)), "at least 1"),
        (message(KMeans::new(3).fit(points)), "3 clusters from 2 rows"),
        (message(KMeans::new(1).n_init(0).fit(points)), "n_init"),
        (message(KMeans::new(1).tol(f64::NAN).fit(points)), "tol"),
        (message(KMeans::new(2).init(Init::Centers(narrow.clone())).fit(points)), "1 columns but the data has 2"),
        (message(Model::new(narrow, Precision::Double).predict(points)), "1 columns but the data has 2"),
        (message(Centers::new(vec![0.0, f64::NAN], 1)), "center 1 has NaN"),
        (message(KMeans::new(1).fit_with(points, Control::new().threads(0))), "threads"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_large_fit_reports_on_the_calling_thread_and_can_be_cancelled() {
    let values: Vec<f32> = (0..400_000_u64).map(|i| (i * i % 10_007) as f32).collect();
    let caller = std::thread::current().id();
    let control = Control::new().on_progress(|progress| {
        assert_eq!(std::thread::current().id(), caller);
        if matches!(progress, Progress::Working) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let endless = KMeans::new(200).n_init(1 << 40).fit_with(Points::new(&values, 20).unwrap(), control);
    assert!(matches!(endless, Err(Error::Cancelled)));
}
