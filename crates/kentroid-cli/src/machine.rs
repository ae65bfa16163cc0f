//! The threads and the memory that a command may use.

use std::sync::{Mutex, OnceLock};
use std::thread;

use anyhow::Result;
use kentroid::parts;

use crate::store::Buffer;

/// So few bytes fit under any limit, which spares a small table the time to ask the system for it.
const ALWAYS_HELD: usize = 1 << 20;

/// A number of threads and a memory budget.
///
/// The threads are plain ones. A worker of a work-stealing pool that waits for the library would
/// start further parts meanwhile, and hold them all in memory.
pub struct Machine {
    threads: usize,
    memory: OnceLock<u64>,
}

impl Machine {
    pub fn new(threads: Option<usize>, memory: Option<u64>) -> Self {
        Self {
            threads: threads.unwrap_or_else(kentroid::default_threads),
            memory: memory.map_or_else(OnceLock::new, OnceLock::from),
        }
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

    /// The most bytes that the process may use.
    pub fn memory(&self) -> u64 {
        *self.memory.get_or_init(parts::memory_limit)
    }

    /// Whether this many bytes of rows leave room for the work on them.
    pub fn holds(&self, bytes: usize) -> bool {
        bytes < ALWAYS_HELD || parts::fits(bytes as u64, self.memory())
    }

    /// How many bytes of rows to stream at a time.
    pub fn chunk_bytes(&self) -> usize {
        (self.memory() / 32).clamp(1 << 18, 16 << 20) as usize
    }

    /// Room for `count` values of `size` bytes: in memory if that holds it `times` over, else on disk.
    pub fn buffer(&self, count: usize, size: usize, times: usize) -> Result<Buffer> {
        let len = count.saturating_mul(size);
        if self.holds(len.saturating_mul(times)) { Buffer::in_memory(len) } else { Buffer::on_disk(len) }
    }
}

/// Runs `work` on this thread and on as many others as the system grants, up to `threads` in all.
fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
}
