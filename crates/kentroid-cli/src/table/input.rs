//! The bytes of an input: a file or standard input, unpacked if it is gzip.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

use crate::store::{Reader, Store};
use crate::{limits, text};

/// How messages name an input.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { text::short(&path.to_string_lossy(), 200) }
}

pub fn open(path: &Path) -> Result<Store> {
    let store = if path == "-" {
        Store::of_stream(io::stdin().lock())?
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() { Store::of_file(path, metadata.len().try_into()?) } else { Store::of_stream(file)? }
    };
    if *store.start(2)? != [0x1F, 0x8B] {
        return Ok(store);
    }
    let most = limits::unpacked(store.len());
    let stream = flate2::read::MultiGzDecoder::new(Reader::new(store)).take(most + 1);
    let unpacked = Store::of_stream(stream).context("cannot unpack it")?;
    ensure!(
        unpacked.len() as u64 <= most,
        "it unpacks to more than the limit of {} MB; if that is right, unpack it with gunzip first",
        most >> 20
    );
    Ok(unpacked)
}

/// All of an input that is not a table.
pub fn bytes(path: &Path) -> Result<Bytes> {
    Ok(open(path)?.read_all()?)
}
