//! Seeded property tests: every fast path against a naive oracle, on data made to break it.

pub(crate) mod cases;
mod choosing;
mod errors;
mod few;
mod file;
mod filter;
mod line;
pub(crate) mod oracle;
mod parts;
mod promises;
mod search;
mod seeding;
mod strategies;
mod variants;

use crate::Control;
use crate::control::Context;

/// One control for each instruction set and for 1, 2 and 5 threads.
pub(crate) fn controls() -> Vec<Control<'static>> {
    let levels = crate::kernel::levels();
    let settings =
        levels.iter().map(|&level| (level, 1)).chain([2, 5].map(|threads| (levels[levels.len() - 1], threads)));
    let control = |(level, threads)| {
        let mut control = Control::new().threads(threads);
        control.level = Some(level);
        control
    };
    settings.map(control).collect()
}

/// Runs a check under each of the [`controls`], always on a pool.
pub(crate) fn everywhere<R: Send>(check: impl Fn(Context) -> crate::Result<R> + Sync) -> Vec<R> {
    controls().into_iter().map(|control| control.run(usize::MAX, &check).unwrap()).collect()
}
