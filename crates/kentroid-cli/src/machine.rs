//! The threads and the memory that a command may use.

use std::sync::Mutex;
use std::thread::{self};

use anyhow::{Context, Result};
use bytes::Bytes;
use memmap2::MmapMut;

/// A number of threads and a memory budget.
///
/// The threads are plain ones. A worker of a work-stealing pool that waits for the library would
/// start further parts meanwhile, and hold them all in memory.
pub struct Machine {
    threads: usize,
    memory: usize,
}

impl Machine {
    pub fn new(threads: Option<usize>, memory: Option<usize>) -> Self {
        Self { threads: threads.unwrap_or_else(kentroid::default_threads), memory: memory.unwrap_or(usize::MAX) }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `job` on every item in parallel. The results keep the items' order.
    pub fn map<T: Send, R: Send>(&self, items: impl IntoIterator<Item = T>, job: impl Fn(T) -> R + Sync) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
        let threads = self.threads.min(items.len());
        let queue = Mutex::new(items.into_iter().zip(&mut results));
        on_threads(threads, &|| {
            while let Some((item, result)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                *result = Some(job(item));
            }
        });
        drop(queue);
        results.into_iter().flatten().collect()
    }

    /// Like [`map`](Self::map), with the error of the first item that fails.
    pub fn try_map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        job: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map(items, job).into_iter().collect()
    }

    /// Runs two jobs side by side.
    pub fn join<A: Send, B: Send>(&self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        if self.threads == 1 {
            return (a(), b());
        }
        thread::scope(|scope| {
            let other = scope.spawn(b);
            (a(), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    /// Whether this many bytes of rows leave room for the work on them.
    pub fn holds(&self, bytes: usize) -> bool {
        bytes <= self.memory / 3
    }

    /// Zeroed room for `count` values of `size` bytes: in memory if it fits, else in a temporary file.
    pub fn buffer(&self, count: usize, size: usize) -> Result<Buffer> {
        let len = count.saturating_mul(size);
        let map = if self.holds(len) { anonymous(len) } else { crate::mapping::temporary(len) };
        let map = map.with_context(|| format!("cannot make room for {} MB of numbers", len >> 20))?;
        Ok(Buffer { map, len })
    }
}

/// Runs `work` on this thread and on as many others as the system grants, up to `threads` in all.
fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
}

fn anonymous(len: usize) -> std::io::Result<MmapMut> {
    let map = MmapMut::map_anon(len)?;
    // Fresh memory is several times faster to touch in huge pages. Without them it still works.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

/// Page-aligned room for numbers.
pub struct Buffer {
    map: MmapMut,
    len: usize,
}

impl Buffer {
    pub fn values<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[..self.len])
    }

    pub fn values_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[..self.len])
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self.map).slice(..self.len)
    }
}

/// Cuts `values` into consecutive pieces of these lengths.
pub fn pieces<T>(mut values: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    let next = |length| values.split_off_mut(..length).expect("the lengths add up to the whole");
    lengths.into_iter().map(next).collect()
}
