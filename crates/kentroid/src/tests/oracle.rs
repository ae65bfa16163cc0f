//! K-means as a textbook would write it.

use crate::{Centers, Points};

pub fn distance(row: &[f64], center: &[f64]) -> f64 {
    let squares: Vec<f64> = row.iter().zip(center).map(|(x, c)| (x - c) * (x - c)).collect();
    let (lanes, tail) = squares.split_at(squares.len() / 8 * 8);
    let s: Vec<f64> = (0..8).map(|lane| lanes.iter().skip(lane).step_by(8).sum()).collect();
    tail.iter().fold(((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7])), |sum, x| sum + x)
}

pub fn rows(points: Points) -> Vec<Vec<f64>> {
    (0..points.rows()).map(|row| points.dense_row(row)).collect()
}

pub fn labels(points: Points, centers: &Centers) -> Vec<u32> {
    let nearest = |row: &Vec<f64>| {
        let distances = centers.iter().map(|center| distance(row, center)).zip(0..);
        distances.reduce(|best, next| if next.0 < best.0 { next } else { best }).unwrap().1
    };
    rows(points).iter().map(nearest).collect()
}

pub fn inertia(points: Points, centers: &Centers, labels: &[u32]) -> f64 {
    let error = |(i, row): (usize, &Vec<f64>)| points.weight(i) * distance(row, centers.row(labels[i] as usize));
    rows(points).iter().enumerate().map(error).sum()
}

/// The mean of each cluster. An empty one keeps its center.
pub fn means(points: Points, centers: &Centers, labels: &[u32]) -> Centers {
    let (rows, mut means) = (rows(points), centers.clone());
    for (cluster, mean) in (0..).zip(means.iter_mut()) {
        let members: Vec<usize> = (0..rows.len()).filter(|&i| labels[i] == cluster).collect();
        let weight: f64 = members.iter().map(|&i| points.weight(i)).sum();
        for (j, mean) in mean.iter_mut().enumerate().filter(|_| weight > 0.0) {
            *mean = members.iter().map(|&i| points.weight(i) * rows[i][j]).sum::<f64>() / weight;
        }
    }
    means
}
