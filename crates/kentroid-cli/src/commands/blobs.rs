//! `kentroid blobs`: rows drawn from round Gaussian clusters, written as they are drawn.

use anyhow::{Result, bail, ensure};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::args::Blobs;
use crate::output::files::{self, Files, Sink};
use crate::output::{Format, csv};
use crate::status::Status;
use crate::table::npy;
use crate::{limits, text};

/// The centers are held in memory.
const CENTER_VALUES: usize = 1 << 28;

pub fn run(options: &Blobs) -> Result<()> {
    let Blobs { rows, features, centers, std, .. } = *options;
    ensure!((0.0..=1e30).contains(&std), "--std must be from 0 to 1e30, not {std}");
    ensure!(centers <= rows, "{centers} centers need at least as many --rows");
    ensure!(features <= limits::COLUMNS, "--features may be at most {}", text::count(limits::COLUMNS));
    ensure!(centers <= CENTER_VALUES / features, "--centers may be at most {}", text::count(CENTER_VALUES / features));
    let separator = match Format::of(&options.output)? {
        Format::Csv => Some(b','),
        Format::Tsv => Some(b'\t'),
        Format::Npy => None,
        Format::Xlsx | Format::Parquet => bail!("blobs writes .csv, .tsv or .npy"),
    };
    files::check(&[&options.output], &[], false)?;
    let mut files = Files::default();
    files.add(Some(&options.output), |out| match separator {
        Some(separator) => write_text(out, options, separator),
        None => {
            npy::write_header(out, "f4", &[rows, features])?;
            draw(options, |row| Ok(row.iter().try_for_each(|value| out.write_all(&value.to_le_bytes()))?))
        }
    });
    files.write(&mut Status::new())
}

fn write_text(out: &mut Sink, options: &Blobs, separator: u8) -> Result<()> {
    let mut writer = csv::Writer::new(out, separator);
    // These names mark the columns as coordinates, which `fit` does not scale.
    match options.features {
        few @ ..=3 => writer.row(&["x", "y", "z"][..few])?,
        many => writer.row((1..=many).map(|feature| format!("x{feature}")))?,
    }
    draw(options, |row| writer.row(row.iter().map(|&value| ryu::Buffer::new().format(value).to_owned())))?;
    writer.finish()
}

/// The rows take turns among the centers, so the clusters differ in size by one row at most.
fn draw(options: &Blobs, mut take: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(options.seed);
    let mut uniform = move || (random.next_u32() >> 8) as f32 / (1 << 23) as f32 - 1.0;
    let centers: Vec<f32> = (0..options.centers * options.features).map(|_| 10.0 * uniform()).collect();
    // Marsaglia's polar method, which gives two values at a time.
    let pairs = std::iter::repeat_with(|| [uniform(), uniform()]).filter_map(|[u, v]| {
        let s = u * u + v * v;
        (s > 0.0 && s < 1.0).then(|| [u, v].map(|x| x * (-2.0 * libm::logf(s) / s).sqrt()))
    });
    let mut normals = pairs.flatten();
    let mut row = Vec::new();
    for center in centers.chunks(options.features).cycle().take(options.rows) {
        row.clear();
        row.extend(center.iter().zip(&mut normals).map(|(center, normal)| center + options.std * normal));
        take(&row)?;
    }
    Ok(())
}
