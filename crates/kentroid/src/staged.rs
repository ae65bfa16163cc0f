//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// A file that is written under a hidden name beside its destination, and takes the destination's
/// place on [`commit`](Self::commit). Dropping it before that leaves nothing behind.
///
/// A replaced file keeps its permissions, and a symbolic link keeps pointing at it. A device or a
/// pipe cannot be replaced, so it is written directly.
#[derive(Debug)]
pub struct StagedFile {
    file: File,
    hidden: Option<TempPath>,
    destination: PathBuf,
}

impl StagedFile {
    /// Starts a file that will replace `path`.
    ///
    /// # Errors
    ///
    /// If `path` is a folder or may not be written, or if its folder takes no new file.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut permissions = None;
        if let Ok(existing) = fs::metadata(path) {
            let file = File::options().write(true).open(path)?;
            if !existing.is_file() {
                return Ok(Self { file, hidden: None, destination: path.to_owned() });
            }
            permissions = Some(existing.permissions());
        }
        let destination = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let (file, hidden) = tempfile::Builder::new()
            .prefix(".kentroid-")
            .suffix(".tmp")
            .make_in(destination.parent().unwrap_or(path), |path| File::create_new(path))?
            .into_parts();
        if let Some(permissions) = permissions {
            file.set_permissions(permissions)?;
        }
        Ok(Self { file, hidden: Some(hidden), destination })
    }

    /// The file to write to.
    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// The hidden name, for a signal handler to remove.
    pub fn hidden_path(&self) -> Option<&Path> {
        self.hidden.as_deref()
    }

    /// Waits until the contents are on the disk, which is when a full disk may first show.
    ///
    /// # Errors
    ///
    /// If they cannot be stored.
    pub fn sync(&self) -> io::Result<()> {
        if self.hidden.is_some() { self.file.sync_all() } else { Ok(()) }
    }

    /// Puts the file in its place.
    ///
    /// # Errors
    ///
    /// If it cannot be stored or renamed. The destination is then as it was.
    pub fn commit(self) -> io::Result<()> {
        self.sync()?;
        drop(self.file);
        self.hidden.map_or(Ok(()), |hidden| Ok(hidden.persist(&self.destination)?))
    }
}
