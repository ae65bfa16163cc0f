//! Checked rows, with whatever index speeds up repeated passes over them.

mod book;
mod merge;
mod tree;

pub(crate) use book::{CodeBook, CodeScratch};
pub(crate) use tree::{Corner, MAX_COLS as TREE_COLS, Node, Tree, corners};

use crate::buffer::Buffer;
use crate::control::Context;
use crate::kernel::list::gather;
use crate::points::{Owned, Survey};
use crate::sums::UNLABELED;
use crate::{Points, Result};
use std::sync::OnceLock;

/// Fewer rows than this are scanned faster than they are sorted.
const MIN_ARRANGED_ROWS: usize = 512;
/// With fewer centers, twenty plain scans cost less than one sort.
const MIN_TREE_CENTERS: usize = 8;

enum Source<'a> {
    Borrowed(Points<'a>),
    Owned(Owned),
}

/// Rows that passed their survey. Seeding, restarts and the search all share one.
pub(crate) struct Dataset<'a> {
    source: Source<'a>,
    pub survey: Survey,
    /// Present if the rows stand in its order.
    pub tree: Option<Tree>,
    book: OnceLock<CodeBook>,
    transient_book: OnceLock<CodeBook>,
    /// For each of the caller's rows, the row here that stands for it. `None` if they are the same.
    places: Option<Buffer<u32>>,
    /// Whether rows of zero weight were left out, so that they have no place.
    left_out: bool,
}

impl<'a> Dataset<'a> {
    /// The rows as they are. The survey may be that of a larger set that they belong to.
    pub fn plain(points: Points<'a>, survey: Survey) -> Self {
        Self {
            source: Source::Borrowed(points),
            survey,
            tree: None,
            book: OnceLock::new(),
            transient_book: OnceLock::new(),
            places: None,
            left_out: false,
        }
    }

    /// The rows in the form in which `k` centers are fitted fastest. Rows of few columns are
    /// copied, without those of zero weight, with equal ones merged, and sorted in space.
    pub fn arranged(points: Points<'a>, survey: Survey, k: usize, ctx: Context) -> Result<Self> {
        let mut data = Self::plain(points, survey);
        if points.is_sparse() || points.cols() > TREE_COLS || points.rows() < MIN_ARRANGED_ROWS {
            return Ok(data);
        }
        if let Some((distinct, places)) = merge::equal_rows(points, ctx)? {
            (data.source, data.places) = (Source::Owned(distinct), Some(places));
        }
        if k >= MIN_TREE_CENTERS && survey.rows > 0 {
            let (tree, sorted, order) = Tree::build(data.points(), ctx)?;
            let mut places = vec![UNLABELED; data.points().rows()];
            order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
            match &mut data.places {
                Some(merged) => merge::look_up(&places, merged, ctx)?,
                None => data.places = Some(Buffer::Heap(places)),
            }
            data.left_out = survey.rows < points.rows() as u64;
            (data.source, data.tree) = (Source::Owned(sorted), Some(tree));
        }
        Ok(data)
    }

    pub fn points(&self) -> Points<'_> {
        match &self.source {
            Source::Borrowed(points) => *points,
            Source::Owned(owned) => owned.points(),
        }
    }

    /// The rows' codes, made at the first call, to suit its number of centers.
    pub fn book(&self, k: usize, ctx: Context) -> Result<&CodeBook> {
        if let Some(book) = self.book.get() {
            return Ok(book);
        }
        let book = CodeBook::stored(self.points(), k, ctx)?;
        Ok(self.book.get_or_init(|| book))
    }

    /// The stored codes if they have been made, and else a book that stores none.
    pub fn book_at_hand(&self, k: usize, ctx: Context) -> &CodeBook {
        self.book
            .get()
            .unwrap_or_else(|| self.transient_book.get_or_init(|| CodeBook::transient(self.points(), k, ctx)))
    }

    /// Labels for the caller's rows, or `None` if some of those were left out.
    pub fn original_labels(&self, labels: Vec<u32>, ctx: Context) -> Result<Option<Vec<u32>>> {
        let Some(places) = self.places.as_ref().filter(|_| !self.left_out) else {
            return Ok((!self.left_out).then_some(labels));
        };
        let mut all = vec![0; places.len()];
        ctx.for_work(all.len()).map(places.chunks(1 << 16).zip(all.chunks_mut(1 << 16)), |(places, all)| {
            gather(&labels, places, all);
            Ok(())
        })?;
        Ok(Some(all))
    }

    /// For each of these rows, the first of the caller's that it stands for.
    pub fn original_rows(&self, rows: Vec<usize>) -> Vec<usize> {
        let Some(places) = &self.places else { return rows };
        let mut first = vec![UNLABELED; self.points().rows()];
        let mut later = places.iter().zip(0..);
        let find = |wanted: usize| {
            while first[wanted] == UNLABELED
                && let Some((&place, row)) = later.next()
            {
                first.get_mut(place as usize).into_iter().for_each(|first| *first = row.min(*first));
            }
            first[wanted] as usize
        };
        rows.into_iter().map(find).collect()
    }
}
