use super::assert_refused;
use crate::points::Owned;
use crate::rng::Rng;
use crate::tests::cases::{Shape, table};
use crate::{Control, KMeans, Points, fit_many};

#[test]
fn each_fit_equals_one_made_alone() {
    let rng = &mut Rng::new(50);
    let tables = [(40, 2), (3000, 8), (200, 5), (7, 30), (90, 1)].map(|(n, d)| table(Shape::Blobs, n, d, d > 4, rng));
    let (problems, kmeans) = (tables.each_ref().map(Owned::points), KMeans::new(6).seed(3));
    let alone = problems.map(|points| kmeans.fit(points).unwrap());
    for control in crate::tests::controls() {
        assert!(fit_many(&kmeans, &problems, control).unwrap() == alone);
    }
    assert_eq!(fit_many(&kmeans, &[], Control::new()).unwrap(), []);
}

#[test]
fn an_error_names_its_problem() {
    let good = Points::new(&[0.0, 1.0], 1).unwrap();
    for (rows, words) in [
        (&[1.0][..], "problem 1 (counting from 0): cannot make 2"),
        (&[1.0, f64::NAN], "1 (counting from 0): the data contains NaN"),
    ] {
        assert_refused(fit_many(&KMeans::new(2), &[good, Points::new(rows, 1).unwrap()], Control::new()), words);
    }
}
