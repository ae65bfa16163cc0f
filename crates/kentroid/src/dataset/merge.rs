//! Equal rows become one row with a whole weight. A photograph has far fewer colors than pixels.
//!
//! Sums treat a whole weight as so many copies, so merging changes no bit of a fit from given centers.

use crate::control::Context;
use crate::points::{Owned, Stored, typed, wide};
use crate::rng::Rng;
use crate::{Points, Result};
use foldhash::fast::FixedState;
use hashbrown::HashMap;

/// The distinct rows in order of first appearance, and where each row went. `None` if merging
/// would not halve the rows, or if they have weights, whose sums could round.
pub(super) fn equal_rows(points: Points, ctx: Context) -> Result<Option<(Owned, Vec<u32>)>> {
    if points.weights.is_some() {
        return Ok(None);
    }
    let merged = typed!(points.values, values => match points.cols() {
        1 => merge::<_, 1>(values, ctx),
        2 => merge::<_, 2>(values, ctx),
        3 => merge::<_, 3>(values, ctx),
        _ => merge::<_, 4>(values, ctx),
    })?;
    Ok(merged.map(|(tally, places)| (Owned { weights: Some(tally.copies), ..points.select(&tally.first) }, places)))
}

/// For each distinct row, where it first appears and how often.
#[derive(Default)]
struct Tally {
    first: Vec<u32>,
    copies: Vec<f64>,
}

struct Census<const D: usize> {
    numbers: HashMap<[u64; D], u32, FixedState>,
    tally: Tally,
}

impl<const D: usize> Census<D> {
    fn new() -> Self {
        Self { numbers: HashMap::default(), tally: Tally::default() }
    }

    /// Counts copies of a row, and returns its number among the distinct ones.
    #[inline]
    fn count<T: Stored>(&mut self, rows: &[[T; D]], row: usize, copies: f64) -> u32 {
        let Tally { first, copies: counts } = &mut self.tally;
        let number = *self.numbers.entry(rows[row].map(|x| wide(x).to_bits())).or_insert_with(|| {
            first.push(row as u32);
            counts.push(0.0);
            first.len() as u32 - 1
        });
        counts[number as usize] += copies;
        number
    }
}

fn merge<T: Stored, const D: usize>(values: &[T], ctx: Context) -> Result<Option<(Tally, Vec<u32>)>> {
    let rows = values.as_chunks::<D>().0;
    if !repeats_often(rows) {
        return Ok(None);
    }
    let (ctx, limit) = (ctx.for_work(values.len()), rows.len() / 2);
    let mut places = vec![0; rows.len()];
    let share = rows.len().div_ceil(ctx.threads);
    let parts = ctx.map(places.chunks_mut(share).enumerate(), |(part, places)| {
        let mut census = Census::new();
        for (row, place) in (part * share..).zip(places) {
            *place = census.count(rows, row, 1.0);
            if row % (1 << 16) == 0 {
                ctx.check()?;
            }
        }
        Ok(census)
    })?;
    let mut parts = parts.into_iter();
    let Some(mut all) = parts.next() else { return Ok(None) };
    for (part, places) in parts.zip(places.chunks_mut(share).skip(1)) {
        let distinct = part.tally.first.iter().zip(part.tally.copies);
        let numbers: Vec<u32> = distinct.map(|(&row, copies)| all.count(rows, row as usize, copies)).collect();
        places.iter_mut().for_each(|place| *place = numbers[*place as usize]);
    }
    Ok((all.tally.first.len() <= limit).then_some((all.tally, places)))
}

/// Among `6 √n` rows, each of which has `c` equal ones elsewhere, about `18 c` pairs are equal.
/// A row that is very common counts once, since it says little about the others.
fn repeats_often<T: Stored, const D: usize>(rows: &[[T; D]]) -> bool {
    let (mut census, mut rng) = (Census::new(), Rng::new(0));
    let draws = (6 * rows.len().isqrt()).min(rows.len());
    let step = rows.len() / draws;
    for draw in 0..draws {
        census.count(rows, draw * step + rng.below(step), 1.0);
    }
    let copies = &census.tally.copies;
    copies.len() < draws / 2 || copies.iter().filter(|&&copies| copies > 1.0).count() >= 3 * 18
}
