//! The `kentroid` command, as a library that the binary and the Python package both call.
//!
//! Data flows one way: `table` reads files into cells, `dataset` turns cells into rows of
//! features, the `kentroid` crate clusters them, `explain` describes the clusters, and `output`
//! writes the files. `commands` ties these together.

mod args;
mod commands;
mod dataset;
mod explain;
mod guard;
mod labels;
mod limits;
mod machine;
mod output;
mod status;
mod store;
mod table;
mod text;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser};

use crate::args::{Cli, Command};

/// Runs the command with these arguments, the first of which is the program's name.
///
/// Returns the exit code: 0 on success, 1 for bad input or a failed write, and 2 for a bad command
/// line. Ctrl-C, SIGTERM and SIGHUP remove unfinished files, and end the whole process with 128
/// plus the signal's number.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let command = match Cli::try_parse_from(&args) {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print().and_then(|()| io::stdout().flush());
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    output::files::clean_up_on_interrupt();
    let outcome = match command {
        Command::Fit(options) => commands::fit::run(&options, &args[1..]),
        Command::Predict(options) => commands::predict::run(&options),
        Command::Blobs(options) => commands::blobs::run(&options),
        Command::Palette(options) => commands::palette::run(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kentroid", &mut script);
            output::print(&String::from_utf8_lossy(&script))
        }
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            output::tell(&format!("error: {error:#}\n"));
            1
        }
        _ => 0,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
