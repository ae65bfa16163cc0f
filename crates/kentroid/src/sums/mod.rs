//! Sums that do not depend on order.
//!
//! Nothing here rounds until the end, so threads, shards and updates for moved rows alone all give
//! the bits of one plain loop.

mod ladder;
mod layout;
mod scalar;
mod totals;

pub(crate) use scalar::ExactSum;
pub(crate) use totals::Totals;
pub(crate) use totals::UNLABELED;
