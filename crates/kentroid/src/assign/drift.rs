//! How far the centers have moved, and what that takes off a lower bound.
//!
//! A bound that is some sweeps old need only give up the distance from where its centers were then
//! to where they are now. That is less than the sum of their steps (Newling and Fleuret, "Fast k-means
//! with accurate bounds", 2016), by a quarter of all work at k = 1,024. So each bound keeps its age
//! in its last bits. When that runs over, the bound counts as new.
//!
//! Memory: up to [`AGES`] copies of the centers, within [`PAST_BYTES`].

use crate::control::Context;
use crate::kernel::codes::FAR;
use crate::kernel::exact;
use crate::{Centers, Result};
use fearless_simd::{f32x16, prelude::*, u32x4, u32x16};
use std::collections::VecDeque;
use std::slice::Chunks;

const AGES: usize = 8;
const AGE_BITS: u32 = AGES as u32 - 1;
const PAST_BYTES: usize = 32 << 20;
/// Each copy of the centers costs as much to measure as it saves on this many rows. Tests have few, and need ages too.
const ROWS_PER_AGE: usize = if cfg!(test) { 32 } else { 2048 };
/// With fewer groups, centers move so steadily that ages save nothing.
const MIN_GROUPS: usize = 8;
/// Covers the rounding of one addition to a bound, and the bits that hold its age.
pub(super) const NUDGE: f32 = 1.0 / (1 << 19) as f32;

/// A lower bound that was measured in this sweep.
#[inline(always)]
pub(super) fn fresh<S: Simd>(bounds: f32x16<S>) -> f32x16<S> {
    f32x16::from_bits(bounds.max(0.0).to_bits() & !AGE_BITS)
}

/// The same for a single one, which must not be negative.
#[inline(always)]
pub(super) fn fresh_one(bound: f32) -> f32 {
    f32::from_bits(bound.to_bits() & !AGE_BITS)
}

pub(super) struct Drift {
    /// The centers of the last sweeps, the latest first.
    past: VecDeque<Centers>,
    /// The number of ages: a power of two.
    ages: usize,
    /// How far each center has moved since the last sweep.
    pub steps: Vec<f32>,
    pub groups: Vec<GroupDrift>,
}

#[derive(Clone, Default)]
pub(super) struct GroupDrift {
    /// The farthest that one of its centers is from where it was in each of the last sweeps.
    distances: [f32; AGES],
    /// What this sweep takes off a bound of each age: the front half of a float, and below 0 if centers came back.
    losses: [u16; AGES],
    last_age: u32,
    /// False if its bounds may stay as they are.
    pub stirred: bool,
}

impl Drift {
    pub fn new(centers: &Centers, rows: usize, groups: usize) -> Self {
        let affordable = (PAST_BYTES / size_of_val(centers.as_slice())).min(rows / ROWS_PER_AGE).clamp(1, AGES);
        let ages = if groups < MIN_GROUPS { 1 } else { 1 << affordable.ilog2() };
        let group = GroupDrift { last_age: ages as u32 - 1, ..GroupDrift::default() };
        Self { past: VecDeque::new(), ages, steps: vec![0.0; centers.k()], groups: vec![group; groups] }
    }

    /// Takes note of the centers of a new sweep. `members` lists each group's, and distances are multiplied by `unit`.
    pub fn advance(&mut self, centers: &Centers, members: Chunks<u32>, unit: f64, ctx: Context) -> Result<()> {
        let past = &self.past;
        let measure = |(group, members): (&mut GroupDrift, &[u32])| {
            let (mut distances, mut steps) = ([0.0_f32; AGES], Vec::with_capacity(members.len()));
            for center in members.iter().map(|&center| center as usize) {
                for (age, then) in past.iter().enumerate() {
                    let distance = exact::between(ctx.level, then.row(center), centers.row(center)).sqrt() * unit;
                    let distance = (distance as f32 * (1.0 + NUDGE)).min(FAR);
                    distances[age] = distances[age].max(distance);
                    steps.extend((age == 0).then_some(distance));
                }
            }
            group.advance(distances);
            Ok(steps)
        };
        let ctx = ctx.for_work(past.len() * centers.as_slice().len());
        let steps = ctx.map(self.groups.iter_mut().zip(members.clone()), measure)?;
        members.flatten().zip(steps.concat()).for_each(|(&center, step)| self.steps[center as usize] = step);
        match self.past.len() == self.ages {
            true => {
                self.past.rotate_right(1);
                self.past[0].as_mut_slice().copy_from_slice(centers.as_slice());
            }
            false => self.past.push_front(centers.clone()),
        }
        Ok(())
    }

    /// Learns that center `order[i]` is now called `i`.
    pub fn renumber(&mut self, order: &[u32]) {
        self.past.iter_mut().for_each(|centers| *centers = centers.select(order));
    }
}

impl GroupDrift {
    fn advance(&mut self, distances: [f32; AGES]) {
        for (age, &now) in distances.iter().enumerate() {
            let paid = age.checked_sub(1).map_or(0.0, |younger| self.distances[younger]);
            let loss = (now - paid) + NUDGE * (now + paid);
            // Cutting digits off rounds toward zero, so a positive loss is raised first.
            self.losses[age] = ((loss.to_bits() + if loss > 0.0 { 0xffff } else { 0 }) >> 16) as u16;
        }
        self.stirred = distances.iter().chain(&self.distances).any(|&distance| distance > 0.0);
        self.distances = distances;
    }

    /// The bounds of the last sweep, as they hold now.
    #[inline(always)]
    pub fn loosen<S: Simd>(&self, bounds: f32x16<S>) -> f32x16<S> {
        let (simd, ages) = (bounds.token(), bounds.to_bits() & self.last_age);
        if self.last_age == 0 {
            return bounds.mul_sub(1.0 - NUDGE, f32::from_bits(u32::from(self.losses[0]) << 16)).max(0.0);
        }
        // The two bytes of the age's loss go to the top of each lane.
        let table = u32x16::block_splat(u32x4::load_array(simd, bytemuck::cast(self.losses)));
        let losses = table.swizzle_dyn_within_blocks((ages * 0x0202_0000 + 0x0100_0000).to_bytes()) & 0xffff_0000;
        let loosened = bounds.mul_sub(1.0 - NUDGE, f32x16::from_bits(losses));
        // A bound that is used up becomes a new one of 0.
        f32x16::from_bits(loosened.to_bits() & !AGE_BITS | (ages + 1) & self.last_age).max(0.0)
    }
}
