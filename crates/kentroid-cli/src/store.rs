//! Bytes that may be too many for memory: inputs, and the numbers and labels made from them.
//!
//! Code asks for one window at a time and lets go of it, so it works the same whether the bytes
//! are in memory or in a file, and a file never occupies more memory than its open windows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use bytemuck::Pod;
use bytes::Bytes;
use memmap2::{MmapMut, MmapOptions};

/// A shorter window is copied, which costs less than mapping it.
const MAPPED: usize = 1 << 20;

const NO_ROOM: &str = "cannot write a temporary file; set TMPDIR to a folder with more room";

#[derive(Clone)]
pub struct Store {
    place: Place,
    range: Range<usize>,
}

#[derive(Clone)]
enum Place {
    Memory(Bytes),
    /// Opened anew for each window, since there may be more inputs than a process can hold open.
    Named(Arc<Path>),
    Temporary(Arc<Mutex<File>>),
}

impl From<Bytes> for Store {
    fn from(bytes: Bytes) -> Self {
        Self { range: 0..bytes.len(), place: Place::Memory(bytes) }
    }
}

impl Store {
    pub fn of_file(path: &Path, len: usize) -> Self {
        Self { place: Place::Named(path.into()), range: 0..len }
    }

    /// All of a stream. A long one waits in a temporary file.
    pub fn of_stream(mut stream: impl Read) -> Result<Self> {
        let mut next = || {
            let mut bytes = Vec::new();
            stream.by_ref().take(MAPPED as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        let mut bytes = next()?;
        if bytes.len() < MAPPED {
            return Ok(Bytes::from(bytes).into());
        }
        let (mut file, mut len) = (tempfile::tempfile().context(NO_ROOM)?, 0);
        while !bytes.is_empty() {
            file.write_all(&bytes).context(NO_ROOM)?;
            (len, bytes) = (len + bytes.len(), next()?);
        }
        Ok(Self { place: Place::Temporary(Arc::new(file.into())), range: 0..len })
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        Self { place: self.place.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }

    /// Whether the bytes can be seen as numbers of this size without being moved.
    pub fn is_aligned(&self, size: usize) -> bool {
        let base = if let Place::Memory(bytes) = &self.place { bytes.as_ptr().addr() } else { 0 };
        (base + self.range.start).is_multiple_of(size)
    }

    /// A window, of which a mapped file's pages are read only as they are touched.
    pub fn read(&self, range: Range<usize>) -> io::Result<Bytes> {
        self.slice(range).window(false)
    }

    pub fn read_all(&self) -> io::Result<Bytes> {
        self.window(false)
    }

    /// All the bytes, read now, so that whoever gets them never waits for the disk.
    pub fn load(&self) -> io::Result<Bytes> {
        self.window(true)
    }

    /// The first `most` bytes, or all.
    pub fn start(&self, most: usize) -> io::Result<Bytes> {
        self.read(0..most.min(self.len()))
    }

    /// A window of numbers, by their places among the numbers.
    pub fn values<T: Pod>(&self, range: Range<usize>) -> io::Result<Window<T>> {
        Ok(Window(self.read(range.start * size_of::<T>()..range.end * size_of::<T>())?, PhantomData))
    }

    fn window(&self, now: bool) -> io::Result<Bytes> {
        match &self.place {
            Place::Memory(bytes) => Ok(bytes.slice(self.range.clone())),
            Place::Named(path) => file_window(&File::open(path)?, self.range.clone(), now),
            Place::Temporary(file) => file_window(&lock(file), self.range.clone(), now),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[allow(unsafe_code)]
fn file_window(mut file: &File, range: Range<usize>, now: bool) -> io::Result<Bytes> {
    /// Whole words, so that the bytes are aligned for any number.
    struct Words(Vec<u64>);
    impl AsRef<[u8]> for Words {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }
    if range.len() < MAPPED {
        let mut words = vec![0_u64; range.len().div_ceil(8)];
        file.seek(SeekFrom::Start(range.start as u64))?;
        file.read_exact(&mut bytemuck::cast_slice_mut(&mut words)[..range.len()])?;
        return Ok(Bytes::from_owner(Words(words)).slice(..range.len()));
    }
    if file.metadata()?.len() < range.end as u64 {
        return Err(io::Error::other("the file became shorter while it was read"));
    }
    let mut options = MmapOptions::new();
    options.offset(range.start as u64).len(range.len());
    if now {
        options.populate();
    }
    // SAFETY: the map is only read, and we write to no file that has a window. As in every tool
    // that maps its input, another program must not change the file meanwhile.
    Ok(Bytes::from_owner(unsafe { options.map(file)? }))
}

/// Some numbers of a [`Store`].
pub struct Window<T>(Bytes, PhantomData<T>);

impl<T: Pod> Deref for Window<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        if self.0.is_empty() { &[] } else { bytemuck::cast_slice(&self.0) }
    }
}

/// A [`Store`] while it is filled, by any threads in any order. It starts as zeros.
pub struct Buffer {
    room: Mutex<Room>,
    len: usize,
}

enum Room {
    Memory(MmapMut),
    Disk(File),
}

impl Buffer {
    pub fn in_memory(len: usize) -> Result<Self> {
        let map =
            MmapMut::map_anon(len).with_context(|| format!("cannot get {} MB of memory; pass --memory", len >> 20))?;
        // Fresh memory is several times faster to touch in huge pages. Without them it still works.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { room: Room::Memory(map).into(), len })
    }

    pub fn on_disk(len: usize) -> Result<Self> {
        let file = tempfile::tempfile().and_then(|file| file.set_len(len as u64).map(|()| file));
        Ok(Self { room: Room::Disk(file.context(NO_ROOM)?).into(), len })
    }

    /// Puts `values` at place number `at` among values of their type.
    pub fn write<T: Pod>(&self, at: usize, values: &[T]) -> Result<()> {
        let (at, bytes): (usize, &[u8]) = (at * size_of::<T>(), bytemuck::cast_slice(values));
        match &mut *lock(&self.room) {
            Room::Memory(map) => map[at..][..bytes.len()].copy_from_slice(bytes),
            Room::Disk(file) => {
                file.seek(SeekFrom::Start(at as u64)).and_then(|_| file.write_all(bytes)).context(NO_ROOM)?
            }
        }
        Ok(())
    }

    /// Moves bytes toward the start.
    pub fn move_down(&self, from: Range<usize>, to: usize) -> Result<()> {
        for start in from.clone().step_by(MAPPED / 2).filter(|_| to != from.start) {
            let (piece, to) = (start..from.end.min(start + MAPPED / 2), to + (start - from.start));
            let bytes = match &mut *lock(&self.room) {
                Room::Memory(map) => {
                    map.copy_within(piece, to);
                    continue;
                }
                Room::Disk(file) => file_window(file, piece, false)?,
            };
            self.write(to, &bytes)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Store {
        let place = match self.room.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Room::Memory(map) => Place::Memory(Bytes::from_owner(map)),
            Room::Disk(file) => Place::Temporary(Arc::new(file.into())),
        };
        Store { place, range: 0..self.len }
    }
}

/// Reads a [`Store`] in order, a window at a time.
pub struct Reader {
    rest: Store,
    window: Bytes,
    /// The size of the next window, which grows, since many readers stop after a few bytes.
    step: usize,
}

impl Reader {
    pub fn new(store: Store) -> Self {
        Self { rest: store, window: Bytes::new(), step: 1 << 12 }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.window.is_empty() {
            self.window = self.rest.start(self.step)?;
            self.rest = self.rest.slice(self.window.len()..self.rest.len());
            self.step = (2 * self.step).min(4 * MAPPED);
        }
        let bytes = self.window.split_to(buffer.len().min(self.window.len()));
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }
}
