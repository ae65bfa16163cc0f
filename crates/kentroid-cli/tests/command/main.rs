//! Runs the built command on small files, as a user would.

mod arrays;
mod columns;
mod errors;
mod fuzz;
mod manual;
mod models;
mod palette;
mod pictures;
mod reading;
mod support;
mod writing;
