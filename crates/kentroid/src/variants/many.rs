//! Many small problems in one call: a codebook for each part of a vector, or a model for each group.

use crate::{Control, Error, Fit, KMeans, Points, Progress, Result};
use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Fits each set of rows as [`KMeans::fit`] would, to the same bits, with the fits side by side.
///
/// ```
/// use kentroid::{Control, KMeans, Points, fit_many};
///
/// let groups = [Points::new(&[0.0, 2.0, 9.0], 1)?, Points::new(&[5.0, 7.0, 50.0, 52.0], 1)?];
/// let fits = fit_many(&KMeans::new(2), &groups, Control::new())?;
/// assert_eq!(fits[1].model.centers.as_slice(), [6.0, 51.0]);
/// # Ok::<(), kentroid::Error>(())
/// ```
pub fn fit_many(kmeans: &KMeans, problems: &[Points], control: Control) -> Result<Vec<Fit>> {
    let blame = |index, error| match error {
        Error::Cancelled => error,
        _ => Error::InProblem { index, cause: Box::new(error) },
    };
    for (index, &points) in problems.iter().enumerate() {
        kmeans.settled(points).map_err(|error| blame(index, error))?;
    }
    let work = |index: usize| kmeans.work(problems[index]);
    let (total, done) = (problems.len(), AtomicUsize::new(0));
    let all_work = (0..total).map(work).fold(0, usize::saturating_add);
    let mut order: Vec<usize> = (0..total).collect();
    order.sort_by_key(|&index| Reverse(work(index)));
    control.run(all_work, |ctx| {
        let fit = |index: usize, inner| {
            let fit = kmeans.fit_in(problems[index], inner).map_err(|error| blame(index, error))?;
            ctx.report(Progress::Search { done: done.fetch_add(1, Relaxed) + 1, total });
            Ok((index, fit))
        };
        // A problem that would keep one thread busy while the others idle gets them all.
        let (large, small) = order.split_at(order.partition_point(|&index| work(index) > all_work / (2 * ctx.threads)));
        let mut fits = ctx.serial().map(large, |&index| fit(index, ctx.silent()))?;
        fits.extend(ctx.map(small, |&index| fit(index, ctx.serial().silent()))?);
        fits.sort_by_key(|&(index, _)| index);
        Ok(fits.into_iter().map(|(_, fit)| fit).collect())
    })
}
