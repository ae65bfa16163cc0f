//! The `kentroid` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    kentroid_cli::run(std::env::args_os()).into()
}
