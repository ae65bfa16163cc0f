//! A command's files appear together and whole, or not at all, and never in place of an input.

use std::fs;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kentroid::StagedFile;

use super::signals;
use crate::status::Status;
use crate::text;

/// Where a writer puts its bytes.
pub type Sink<'a> = dyn Write + Send + 'a;

type Job<'a> = Box<dyn FnOnce(&mut Sink) -> Result<()> + 'a>;

/// The hidden files that a signal has to remove.
static HIDDEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn hidden() -> MutexGuard<'static, Vec<PathBuf>> {
    HIDDEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a request to stop remove the unfinished files, and then end the process.
pub fn clean_up_on_interrupt() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        signals::on_stop(|code| {
            // The lock is held to the end, so that no further file is begun.
            let paths = hidden();
            paths.iter().for_each(|path| drop(fs::remove_file(path)));
            std::process::exit(code)
        })
    });
}

fn is_device(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn stage(path: &Path) -> io::Result<StagedFile> {
    // Opening a pipe waits for its reader, which must not hold up a signal.
    if is_device(path) {
        return StagedFile::create(path);
    }
    let mut paths = hidden();
    let staged = StagedFile::create(path)?;
    paths.extend(staged.hidden_path().map(Path::to_owned));
    Ok(staged)
}

fn cannot_write(path: &Path) -> impl Fn() -> String {
    move || format!("cannot write {}", text::short(&path.to_string_lossy(), 200))
}

/// The one name of a file, however it was reached and whether or not it exists yet.
fn identity(path: &Path) -> Option<PathBuf> {
    let in_folder = || Some(fs::canonicalize(std::path::absolute(path).ok()?.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_folder)
}

/// Fails, before any work is done, unless every output can be written without loss.
pub fn check(outputs: &[&Path], inputs: &[&Path], json: bool) -> Result<()> {
    let printed = outputs.iter().filter(|&&path| path == "-").count();
    ensure!(printed + usize::from(json) < 2, "only one output can go to standard output; name a file for the others");
    let input = |&path: &&Path| identity(if path == "-" { Path::new("/dev/stdin") } else { path });
    let inputs: Vec<PathBuf> = inputs.iter().filter_map(input).collect();
    let mut taken = Vec::new();
    for &path in outputs.iter().filter(|&&path| path != "-" && !is_device(path)) {
        let mut probe = || {
            ensure!(!path.to_string_lossy().ends_with(std::path::is_separator), "it names a folder");
            let name = identity(path).context("its folder does not exist")?;
            ensure!(!inputs.contains(&name), "it is an input, and would be lost; choose another name");
            ensure!(!taken.contains(&name), "two outputs have that name");
            taken.push(name);
            Ok(stage(path).map(drop)?)
        };
        probe().with_context(cannot_write(path))?;
    }
    Ok(())
}

/// The outputs of one command.
#[derive(Default)]
pub struct Files<'a>(Vec<(&'a Path, Job<'a>)>);

impl<'a> Files<'a> {
    /// Adds an output, if the user asked for it. `-` is standard output.
    pub fn add(&mut self, path: Option<&'a Path>, write: impl FnOnce(&mut Sink) -> Result<()> + 'a) {
        if let Some(path) = path {
            self.0.push((path, Box::new(write)));
        }
    }

    /// Standard output comes last, so that a reader who closes the pipe still gets the files.
    pub fn write(self, status: &mut Status) -> Result<()> {
        let (printed, files): (Vec<_>, Vec<_>) = self.0.into_iter().partition(|&(path, _)| path == "-");
        status.stage("Writing", None);
        let mut finished = Vec::new();
        for (path, job) in files {
            let write = || {
                let mut staged = stage(path)?;
                write_through(&mut staged, job)?;
                staged.sync()?;
                anyhow::Ok(staged)
            };
            finished.push((path, write().with_context(cannot_write(path))?));
        }
        let mut paths = hidden();
        for (path, staged) in finished {
            staged.commit().with_context(cannot_write(path))?;
        }
        paths.clear();
        drop(paths);
        status.finish();
        for (_, job) in printed {
            if io::stdout().is_terminal() { buffered(&mut Terminal, job)? } else { buffered(&mut io::stdout(), job)? }
        }
        Ok(())
    }
}

/// Runs a job while another thread sends what is written so far to the disk, which leaves little
/// for the final sync to wait for.
fn write_through(staged: &mut StagedFile, job: Job) -> Result<()> {
    let copy = staged.hidden_path().is_some().then(|| staged.file().try_clone()).transpose()?;
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let syncing = scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                copy.iter().try_for_each(fs::File::sync_data)?;
            }
            io::Result::Ok(())
        });
        let written = buffered(staged.file(), job);
        drop(running);
        written.and(Ok(syncing.join().unwrap_or(Ok(()))?))
    })
}

fn buffered(sink: &mut Sink, job: Job) -> Result<()> {
    let mut sink = BufWriter::with_capacity(1 << 16, sink);
    job(&mut sink)?;
    Ok(sink.flush()?)
}

/// Standard output on a terminal, where a cell's escape codes must stay text.
struct Terminal;

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let lines = text::from_bytes(bytes).replace("\r\n", "\n");
        io::stdout().write_all(text::inert(&lines).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
