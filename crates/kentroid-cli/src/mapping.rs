//! Files mapped into memory: the command's only `unsafe`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};

use bytes::Bytes;
use memmap2::{Mmap, MmapMut};

/// The contents of a file, read only as they are touched.
pub fn contents(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is only read, and no output of ours replaces an input. As in every tool that
    // maps its input, another program must not change the file meanwhile.
    Ok(Bytes::from_owner(unsafe { Mmap::map(file)? }))
}

/// `len` zero bytes in a nameless temporary file, which the system may page out.
pub fn temporary(len: usize) -> io::Result<MmapMut> {
    let mut file = tempfile::tempfile()?;
    // Writing the zeros makes a full disk an error now, and not a bus error later.
    let mut buffered = io::BufWriter::with_capacity(1 << 20, &mut file);
    io::copy(&mut io::repeat(0).take(len as u64), &mut buffered)?;
    buffered.into_inner()?;
    // SAFETY: the file has no name, so nothing else can change it.
    unsafe { MmapMut::map_mut(&file) }
}
