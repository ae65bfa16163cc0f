//! The arithmetic of distances, written once and compiled for each instruction set.
//!
//! [`exact`] defines the distance that decides everything. [`codes`] and [`panel`] estimate it in
//! 16-bit integers, within a proven bound, so that most exact distances need not be computed.
//! [`sketch`] does the same in 8 bits.

mod across;
pub(crate) mod codes;
mod dots;
mod encode;
pub(crate) mod exact;
pub(crate) mod frame;
pub(crate) mod list;
pub(crate) mod matrix;
mod pack;
pub(crate) mod panel;
pub(crate) mod sketch;
pub(crate) mod sparse;
pub(crate) mod tile;

pub(crate) use fearless_simd::Level;
#[cfg(not(target_arch = "x86_64"))]
pub(crate) use fearless_simd::dispatch;

use crate::{Error, Result};
use std::sync::OnceLock;

/// Evaluates an expression with the widest instruction set of a level. Unlike the macro of
/// `fearless_simd`, it compiles no copy for SSE4.2, which would add a third to the build.
#[cfg(target_arch = "x86_64")]
macro_rules! dispatch {
    ($level:expr, $simd:pat => $body:expr) => {{
        let level: $crate::kernel::Level = $level;
        match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
            (Some(token), ..) => $crate::kernel::dispatch!(@with token, $simd => $body),
            (_, Some(token), _) => $crate::kernel::dispatch!(@with token, $simd => $body),
            (.., token) => $crate::kernel::dispatch!(@with token.expect("x86-64 has SSE2"), $simd => $body),
        }
    }};
    (@with $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
}
#[cfg(target_arch = "x86_64")]
pub(crate) use dispatch;

/// The values of `KENTROID_SIMD`, from the narrowest.
const CAPS: [&str; 4] = ["baseline", "neon", "avx2", "avx512"];

/// The widest instruction set that the processor has and `KENTROID_SIMD` allows.
pub(crate) fn level() -> Result<Level> {
    static LEVEL: OnceLock<Result<Level, String>> = OnceLock::new();
    let level = LEVEL.get_or_init(|| {
        let cap = std::env::var("KENTROID_SIMD").unwrap_or_default().to_lowercase();
        match cap.is_empty() || CAPS.contains(&cap.as_str()) {
            true => Ok(capped(&cap)),
            false => Err(format!("KENTROID_SIMD is {cap:?}; it must be one of {}", CAPS.join(", "))),
        }
    });
    level.clone().map_err(Error::Parameter)
}

fn capped(cap: &str) -> Level {
    match cap {
        "baseline" | "neon" => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        "avx2" => Level::new().as_avx2().map_or(Level::new(), Level::Avx2),
        _ => Level::new(),
    }
}

/// Each instruction set that this processor has.
#[cfg(test)]
pub(crate) fn levels() -> Vec<Level> {
    let mut levels = CAPS.map(capped).to_vec();
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

/// Asks for the memory behind a slice ahead of its use.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    prefetch_at(values, 0);
    for line in 1..size_of_val(values).div_ceil(64) {
        prefetch_at(values, 64 * line);
    }
    prefetch_at(values, size_of_val(values).saturating_sub(1));
}

/// Asks for the cache line this many bytes into a slice. Spread through a loop, this never stalls.
#[inline(always)]
pub(crate) fn prefetch_at<T>(values: &[T], bytes: usize) {
    let address = values.as_ptr().cast::<i8>().wrapping_add(bytes);
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address changes nothing that a program can see.
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    let _ = address;
}

/// How many rows of this width to fetch ahead: enough to hide the wait, and few enough to stay in cache.
pub(crate) fn rows_ahead(cols: usize) -> usize {
    (256 / cols).clamp(1, 12)
}
