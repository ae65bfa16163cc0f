//! Equal rows become one row with a whole weight. A photograph has far fewer colors than pixels.
//!
//! Sums treat a whole weight as so many copies, so merging changes no bit of a fit from given centers.

use crate::buffer::Buffer;
use crate::control::Context;
use crate::points::{Owned, Stored, typed};
use crate::rng::Rng;
use crate::{Points, Result};
use bytemuck::bytes_of;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use std::hash::{BuildHasher, Hasher};

/// Rows between two looks for a cancellation.
const STRETCH: usize = 1 << 16;

/// The distinct rows in order of first appearance, and where each row went. `None` if merging
/// would not halve the rows, or if they have weights, whose sums could round.
pub(super) fn equal_rows(points: Points, ctx: Context) -> Result<Option<(Owned, Buffer<u32>)>> {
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
struct Tally {
    first: Vec<u32>,
    copies: Vec<f64>,
}

/// Numbers the distinct rows.
struct Census<T, const D: usize> {
    numbers: HashTable<([T; D], u32)>,
    first: Vec<u32>,
}

impl<T: Stored, const D: usize> Census<T, D> {
    fn new() -> Self {
        Self { numbers: HashTable::new(), first: Vec::new() }
    }

    #[inline(always)]
    fn hash(row: &[T; D]) -> u64 {
        let state = FixedState::default();
        let mut hasher = state.build_hasher();
        // Up to 16 bytes take one multiplication, without a call.
        for part in bytes_of(row).chunks(16) {
            let mut word = [0; 16];
            word[..part.len()].copy_from_slice(part);
            hasher.write_u128(u128::from_ne_bytes(word));
        }
        hasher.finish()
    }

    /// The row's number among the distinct ones. Finding one writes nothing, so that many searches overlap.
    #[inline(always)]
    fn number(&mut self, rows: &[[T; D]], row: usize) -> u32 {
        let (key, hash) = (rows[row], Self::hash(&rows[row]));
        if let Some(known) = self.numbers.find(hash, |known| bytes_of(&known.0) == bytes_of(&key)) {
            return known.1;
        }
        self.first.push(row as u32);
        self.numbers.insert_unique(hash, (key, self.first.len() as u32 - 1), |known| Self::hash(&known.0)).get().1
    }

    /// How often each distinct row is among these numbers.
    fn copies(&self, numbers: &[u32]) -> Vec<u32> {
        let mut copies = vec![0; self.first.len()];
        numbers.iter().for_each(|&number| copies[number as usize] += 1);
        copies
    }
}

fn merge<T: Stored, const D: usize>(values: &[T], ctx: Context) -> Result<Option<(Tally, Buffer<u32>)>> {
    let rows = values.as_chunks::<D>().0;
    if !repeats_often(rows) {
        return Ok(None);
    }
    let (ctx, mut places) = (ctx.for_work(values.len()), Buffer::zeroed(rows.len()));
    let share = rows.len().div_ceil(ctx.threads);
    let parts = ctx.map(places.chunks_mut(share).enumerate(), |(part, places)| {
        let mut census = Census::new();
        for (start, places) in (part * share..).step_by(STRETCH).zip(places.chunks_mut(STRETCH)) {
            ctx.check()?;
            (start..).zip(places).for_each(|(row, place)| *place = census.number(rows, row));
        }
        Ok((census.copies(places), census))
    })?;
    let mut parts = parts.into_iter();
    let Some((mut copies, mut all)) = parts.next() else { return Ok(None) };
    for ((more, part), places) in parts.zip(places.chunks_mut(share).skip(1)) {
        let numbers: Vec<u32> = part.first.iter().map(|&row| all.number(rows, row as usize)).collect();
        copies.resize(all.first.len(), 0);
        numbers.iter().zip(more).for_each(|(&number, more)| copies[number as usize] += more);
        look_up(&numbers, places, ctx)?;
    }
    let tally = Tally { first: all.first, copies: copies.into_iter().map(f64::from).collect() };
    Ok((tally.first.len() <= rows.len() / 2).then_some((tally, places)))
}

/// Replaces each place by the value there.
pub(super) fn look_up(values: &[u32], places: &mut [u32], ctx: Context) -> Result<()> {
    let replace = |places: &mut [u32]| {
        places.iter_mut().for_each(|place| *place = values[*place as usize]);
        Ok(())
    };
    ctx.for_work(places.len()).map(places.chunks_mut(STRETCH), replace).map(drop)
}

/// Among `6 √n` rows, each of which has `c` equal ones elsewhere, about `18 c` pairs are equal.
/// A row that is very common counts once, since it says little about the others.
fn repeats_often<T: Stored, const D: usize>(rows: &[[T; D]]) -> bool {
    let (mut census, mut rng) = (Census::new(), Rng::new(0));
    let draws = (6 * rows.len().isqrt()).min(rows.len());
    let step = rows.len() / draws;
    let numbers: Vec<u32> = (0..draws).map(|draw| census.number(rows, draw * step + rng.below(step))).collect();
    let copies = census.copies(&numbers);
    copies.len() < draws / 2 || copies.iter().filter(|&&copies| copies > 1).count() >= 3 * 18
}
