//! One module for each subcommand.

pub mod blobs;
mod cluster;
pub mod fit;
pub mod palette;
pub mod predict;
mod start;

use std::path::Path;

use anyhow::{Context, Result};
use kentroid::ModelFile;

use crate::output;
use crate::table::input;

fn load_model(path: &Path) -> Result<ModelFile> {
    let load = || anyhow::Ok(ModelFile::from_bytes(&input::bytes(path)?)?);
    load().with_context(|| format!("cannot read {}", input::name(path)))
}

/// Prints a summary, on standard error if one of the outputs has taken standard output.
fn show(mut summary: String, outputs: &[&Path]) -> Result<()> {
    let files: Vec<String> = outputs.iter().filter(|&&path| path != "-").map(|path| input::name(path)).collect();
    if !files.is_empty() {
        summary += &format!("\nWrote {}.\n", files.join(", "));
    }
    if files.len() == outputs.len() {
        return output::print(&summary);
    }
    output::tell(&summary);
    Ok(())
}

/// Prints the JSON result, after the notes on standard error.
fn show_json(result: &impl serde::Serialize, notes: &[String]) -> Result<()> {
    notes.iter().for_each(|note| output::tell(&format!("{note}\n")));
    output::print_json(result)
}
