//! Lays centers out for the filter: 16 to a panel, one word of each to a line.

use super::codes::{Codes, CodesMut};
use super::dots::{LANES, Line, RUN};
use super::frame::Frame;
use super::sketch::{LARGEST, Sketches};
use crate::control::Context;
use crate::{Centers, Result};
use std::ops::Range;

/// The score of a lane that holds no center: above every ceiling.
pub(crate) const VACANT: f32 = 1e37;
/// A last panel of up to this many centers, of at least this many columns, is faster with the columns along the lanes.
const ALONG_CENTERS: usize = 12;
const ALONG_COLS: usize = 96;

/// Centers as codes, or as their sketches. A center's *slot* is `LANES * panel + lane`.
pub(crate) struct Panels<const SKETCH: bool = false> {
    pub(super) slots: usize,
    /// For each panel, one line for each word.
    pub(super) lines: Vec<Line>,
    pub(super) words: usize,
    /// Minus twice each scale.
    pub(super) factors: Vec<[f32; LANES]>,
    pub(super) norms: Vec<[f32; LANES]>,
    /// Of codes: the last panel as [`along`](super::dots::along) takes it, if that is faster.
    pub(super) along: Vec<[i16; 16]>,
    /// Of sketches: for each panel, the starts that take [`LARGEST`] off a row's bytes again, and the largest error.
    pub(super) starts: Vec<Line>,
    errors: Vec<f32>,
}

/// Centers in the forms that the filter uses.
pub(crate) struct Coded {
    pub panels: Panels,
    pub sketches: Option<Panels<true>>,
}

impl Coded {
    /// For each region of the frame, codes center `order[slot]` into each slot.
    pub fn all(frame: &Frame, centers: &Centers, order: &[u32], sketched: bool, ctx: Context) -> Result<Vec<Self>> {
        (0..frame.regions()).map(|region| Self::new(frame, region, centers, order, sketched, ctx)).collect()
    }

    fn new(
        frame: &Frame,
        region: usize,
        centers: &Centers,
        order: &[u32],
        sketched: bool,
        ctx: Context,
    ) -> Result<Self> {
        let (k, cols) = (order.len(), frame.cols());
        let mut panels = Panels::vacant(k, cols.div_ceil(2));
        let mut sketches = sketched.then(|| Panels::vacant(k, cols.div_ceil(4)));
        let mut sketch_rooms = sketches.iter_mut().flat_map(Panels::rooms);
        let rooms = order.chunks(LANES).zip(panels.rooms()).map(|(members, room)| (members, room, sketch_rooms.next()));
        let scratch = || (vec![0; LANES * frame.stride()], Sketches::default());
        ctx.for_work(4 * k * cols).map_with(rooms, scratch, |(values, drawn), (members, mut room, sketch_room)| {
            let (mut scales, mut lengths) = ([0.0; LANES], [0.0; LANES]);
            let out = &mut CodesMut { values, scales: &mut scales, lengths: &mut lengths };
            frame.encode_centers(ctx.level, region, centers, members, out);
            let codes = Codes { values, scales: &scales, lengths: &lengths, stride: frame.stride() };
            room.fill(codes, members.len());
            if let Some(mut room) = sketch_room {
                drawn.draw(ctx.level, codes, &std::array::from_fn::<_, LANES, _>(|lane| lane as u16)[..members.len()]);
                room.fill_with_sketches(drawn, members.len());
            }
            Ok(())
        })?;
        drop(sketch_rooms);
        if (1..=ALONG_CENTERS).contains(&(k % LANES)) && cols >= ALONG_COLS {
            panels.lay_along();
        }
        Ok(Self { panels, sketches })
    }
}

/// The place of one panel.
struct Room<'a> {
    lines: &'a mut [Line],
    factors: &'a mut [f32; LANES],
    norms: &'a mut [f32; LANES],
    starts: &'a mut [Line],
    error: &'a mut f32,
}

impl Room<'_> {
    fn fill(&mut self, codes: Codes, count: usize) {
        // A run of lines stays in cache until all its lanes are written.
        for (run, lines) in self.lines.chunks_mut(RUN).enumerate() {
            for lane in 0..count {
                let words = &codes.row(lane).as_chunks().0[RUN * run..];
                lines.iter_mut().zip(words).for_each(|(line, &word)| line.0[lane] = word);
            }
        }
        for lane in 0..count {
            self.factors[lane] = -2.0 * codes.scales[lane];
            self.norms[lane] = codes.lengths[lane] * codes.lengths[lane];
        }
    }

    fn fill_with_sketches(&mut self, sketches: &Sketches, count: usize) {
        self.fill(sketches.codes(), count);
        *self.error = sketches.errors[..count].iter().copied().fold(0.0, f32::max);
        let mut whole = [0_i32; LANES];
        for (run, start) in self.lines.chunks_mut(RUN).zip(self.starts.iter_mut()) {
            let mut sums = [0_i16; 2 * LANES];
            for line in run {
                let bytes: &mut [i8; 4 * LANES] = bytemuck::cast_mut(line);
                bytes[..4 * count].iter_mut().for_each(|byte| *byte = byte.wrapping_sub(LARGEST));
                sums.iter_mut().zip(bytes.as_chunks().0).for_each(|(sum, &[a, b])| *sum += i16::from(a) + i16::from(b));
            }
            *start = bytemuck::cast(sums.map(|sum| sum.wrapping_mul((-LARGEST).into())));
            whole.iter_mut().zip(sums.as_chunks().0).for_each(|(sum, &[a, b])| *sum += i32::from(a + b));
        }
        self.starts[self.starts.len() - 1] = bytemuck::cast(whole.map(|sum| sum * i32::from(-LARGEST)));
    }
}

impl<const SKETCH: bool> Panels<SKETCH> {
    fn vacant(slots: usize, words: usize) -> Self {
        let panels = slots.div_ceil(LANES);
        Self {
            slots,
            lines: bytemuck::zeroed_vec(panels * words),
            words,
            factors: vec![[0.0; LANES]; panels],
            norms: vec![[VACANT; LANES]; panels],
            along: Vec::new(),
            starts: bytemuck::zeroed_vec(panels * Self::starts_for(words)),
            errors: vec![0.0; panels],
        }
    }

    pub(super) fn starts_for(words: usize) -> usize {
        if SKETCH { words.div_ceil(RUN) + 1 } else { 0 }
    }

    fn rooms(&mut self) -> impl Iterator<Item = Room<'_>> {
        let mut starts = self.starts.chunks_mut(Self::starts_for(self.words).max(1));
        let scalars = self.factors.iter_mut().zip(&mut self.norms).zip(&mut self.errors);
        self.lines.chunks_mut(self.words).zip(scalars).map(move |(lines, ((factors, norms), error))| Room {
            lines,
            factors,
            norms,
            starts: starts.next().unwrap_or_default(),
            error,
        })
    }

    fn lay_along(&mut self) {
        let (lines, chunks) = (&self.lines[(self.len() - 1) * self.words..], self.words.div_ceil(8));
        self.along = vec![[0; 16]; (self.slots % LANES).next_multiple_of(2) * chunks];
        for (lane, code) in self.along.chunks_exact_mut(chunks).enumerate() {
            code.as_flattened_mut()
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(lines)
                .for_each(|(word, line)| *word = line.0[lane]);
        }
    }

    /// The largest error of a sketch in these panels.
    pub fn error(&self, panels: Range<usize>) -> f32 {
        self.errors[panels].iter().copied().fold(0.0, f32::max)
    }

    pub fn len(&self) -> usize {
        self.norms.len()
    }
}
