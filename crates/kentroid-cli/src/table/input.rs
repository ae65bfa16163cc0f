//! The bytes of an input: a file or standard input, unpacked if it is gzip.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use crate::{limits, mapping};

/// Up to this size an input is simply read. Longer files are mapped, and longer streams wait in a
/// temporary file.
const SMALL: u64 = 16 << 20;

/// How messages name an input.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { crate::text::short(&path.to_string_lossy(), 200) }
}

pub fn bytes(path: &Path) -> Result<Bytes> {
    let bytes = if path == "-" {
        collect(io::stdin().lock())?
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > SMALL { mapping::contents(&file)? } else { collect(file)? }
    };
    if !bytes.starts_with(&[0x1F, 0x8B]) {
        return Ok(bytes);
    }
    let most = limits::unpacked(bytes.len());
    let unpacked = collect(flate2::bufread::MultiGzDecoder::new(&*bytes).take(most + 1)).context("cannot unpack it")?;
    ensure!(
        unpacked.len() as u64 <= most,
        "it unpacks to more than the limit of {} MB; if that is right, unpack it with gunzip first",
        most >> 20
    );
    Ok(unpacked)
}

fn collect(mut stream: impl Read) -> io::Result<Bytes> {
    let mut start = Vec::new();
    stream.by_ref().take(SMALL + 1).read_to_end(&mut start)?;
    if start.len() as u64 <= SMALL {
        return Ok(start.into());
    }
    let mut file = io::BufWriter::with_capacity(1 << 20, tempfile::tempfile()?);
    file.write_all(&start)?;
    io::copy(&mut stream, &mut file)?;
    mapping::contents(&file.into_inner()?)
}
