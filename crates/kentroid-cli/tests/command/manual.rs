//! The tutorial, the help and the completions say what the command does.

use std::path::Path;

use crate::support::Folder;

fn project_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

/// Each `$` line must succeed, and print the lines below it in that order.
#[cfg(unix)]
#[test]
fn the_tutorial_runs_as_written() {
    let (folder, tutorial) = (Folder::new(), project_file("docs/tutorial.md"));
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for name in ["examples", "docs"] {
        std::os::unix::fs::symlink(project.join(name), folder.path(name)).unwrap();
    }
    let blocks = tutorial.split("```console").skip(1).map(|block| block.split_once("```").unwrap().0);
    let steps: Vec<&str> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(steps.len() >= 8);
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
        let output = folder.shell(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8(output.stdout).unwrap();
        let mut lines = printed.lines();
        for expected in shown.lines().filter(|&line| line != "...") {
            assert!(lines.any(|line| line == expected), "{line} does not print\n{expected}\nin\n{printed}");
        }
    }
}

#[cfg(unix)]
#[test]
fn the_readmes_commands_run() {
    let (folder, readme) = (Folder::new(), project_file("README.md"));
    std::os::unix::fs::symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples"), folder.path("examples"))
        .unwrap();
    for line in readme.lines() {
        if let Some(arguments) =
            line.strip_prefix("kentroid ").or(line.strip_prefix("cargo run --release -p kentroid-cli -- "))
        {
            folder.ok(arguments);
        }
    }
    for made in ["clusters.svg", "report.html", "labeled.xlsx", "new_labeled.csv"] {
        assert!(folder.path(made).exists(), "{made}");
    }
}

#[test]
fn help_has_examples_and_the_manual_has_every_option() {
    let (folder, manual) = (Folder::new(), project_file("docs/command.md"));
    for subcommand in ["", "fit", "predict", "blobs", "palette"] {
        let help = folder.ok(&format!("{subcommand} --help"));
        assert!(help.contains("Example"), "{subcommand}");
        for option in help.split([' ', '\n', ',']).filter(|word| word.starts_with("--")) {
            assert!(manual.contains(option), "{option}");
        }
    }
}

/// Most of their files are made up, so they may fail, but not as a bad command line.
#[test]
fn the_examples_in_the_help_are_valid_command_lines() {
    let folder = Folder::new();
    let helps = ["", "fit", "predict", "blobs", "palette"].map(|subcommand| folder.ok(&format!("{subcommand} --help")));
    let examples = helps.iter().flat_map(|help| help.split_once("Example").unwrap().1.lines());
    let commands = examples.flat_map(|line| line.trim().split("  ").next().unwrap().split(" | "));
    let arguments: Vec<&str> = commands.filter_map(|command| command.strip_prefix("kentroid ")).collect();
    assert!(arguments.len() >= 15);
    for arguments in arguments {
        assert!(matches!(folder.command(arguments).output().unwrap().status.code(), Some(0 | 1)), "{arguments}");
    }
}

#[test]
fn completions_know_the_options_and_their_values() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().ok(&format!("completions {shell}"));
        assert!(script.contains("fixed-centers") && script.contains("textbook"), "{shell}");
    }
}
