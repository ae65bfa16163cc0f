//! `kentroid palette`: the main colors of an image.
//!
//! Each different color is one row, weighted by its pixels and their opacity, so the fit costs no
//! more for a large photograph than for its colors.

use std::io::{Cursor, IsTerminal};

use anyhow::{Context, Result, ensure};
use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageDecoder, ImageEncoder, ImageReader, RgbaImage};
use kentroid::{KMeans, Points};
use serde::Serialize;

use crate::args::Palette;
use crate::output::files::{self, Files, Sink};
use crate::status::Status;
use crate::table::input;
use crate::{guard, limits, output, text};

struct Picture {
    pixels: RgbaImage,
    /// The color space in which its numbers are meant.
    profile: Option<Vec<u8>>,
}

#[derive(Serialize)]
struct Color {
    hex: String,
    rgb: [u8; 3],
    share: f64,
}

pub fn run(options: &Palette) -> Result<()> {
    let target = options.output.as_deref();
    output::check_extension(target, "-o", &["png"])?;
    files::check(target.as_slice(), &[&options.image], options.json)?;
    let (name, mut status) = (input::name(&options.image), Status::new());
    status.stage("Reading", None);
    let mut picture = guard::decoding(|| read(options)).with_context(|| format!("cannot read {name}"))?;
    let colors = reduce(&mut picture.pixels, options.k, &status)?;
    let (width, height) = picture.pixels.dimensions();
    let mut files = Files::default();
    files.add(target, |out| write(out, picture));
    files.write(&mut status)?;
    if options.json {
        let result = serde_json::json!({ "k": colors.len(), "width": width, "height": height, "colors": colors });
        return super::show_json(&result, &[]);
    }
    let headline = format!("{} in {name} ({width} x {height})\n\n", text::counted(colors.len(), "color"));
    let line = |color: &Color| {
        let [red, green, blue] = color.rgb;
        format!("{}  {red:>3} {green:>3} {blue:>3}  {:>4}", color.hex, text::percent(color.share))
    };
    let in_color = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    if !in_color || target.is_some_and(|path| path == "-") {
        let lines: String = colors.iter().map(|color| line(color) + "\n").collect();
        return super::show(headline + &lines, target.as_slice());
    }
    output::print(&headline)?;
    colors.iter().try_for_each(|color| output::print_swatch(color.rgb, &line(color)))?;
    super::show(String::new(), target.as_slice())
}

fn read(options: &Palette) -> Result<Picture> {
    let mut reader = ImageReader::new(Cursor::new(input::bytes(&options.image)?)).with_guessed_format()?;
    ensure!(reader.format().is_some_and(|format| format.reading_enabled()), "it is not a PNG, JPEG or WebP image");
    let mut room = image::Limits::default();
    room.max_alloc = Some(8 * limits::PIXELS);
    reader.limits(room);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let most = limits::PIXELS / 1_000_000;
    ensure!(
        u64::from(width) * u64::from(height) <= limits::PIXELS,
        "its {width} x {height} pixels exceed the limit of {most} million"
    );
    // Bytes 16 to 20 of an ICC profile name its color space. The output is always RGB.
    let profile = decoder.icc_profile()?.filter(|profile| profile.get(16..20) == Some(b"RGB "));
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(Picture { pixels: image.into_rgba8(), profile })
}

/// Repaints the image in at most `k` colors, and returns them, the most common first.
fn reduce(image: &mut RgbaImage, k: usize, status: &Status) -> Result<Vec<Color>> {
    let code = |pixel: &[u8]| u32::from_be_bytes([0, pixel[0], pixel[1], pixel[2]]) as usize;
    // For each possible color, 1 + its row, or 0 if no visible pixel has it.
    let mut row_of = vec![0_u32; 1 << 24];
    let (mut rows, mut weights) = (Vec::<u8>::new(), Vec::<f64>::new());
    for pixel in image.chunks_exact(4).filter(|pixel| pixel[3] > 0) {
        let row = &mut row_of[code(pixel)];
        if *row == 0 {
            rows.extend(&pixel[..3]);
            weights.push(0.0);
            *row = weights.len() as u32;
        }
        weights[*row as usize - 1] += f64::from(pixel[3]);
    }
    ensure!(!weights.is_empty(), "the image is wholly transparent");
    let control = status.control(kentroid::default_threads());
    let fit =
        KMeans::new(k.min(weights.len())).seed(0).fit_with(Points::new(&rows, 3)?.weighted(&weights)?, control)?;
    let total: f64 = fit.weights.iter().sum();
    let color = |(center, weight): (&[f64], &f64)| {
        let rgb @ [red, green, blue] = [0, 1, 2].map(|channel| center[channel].round() as u8);
        Color { hex: format!("#{red:02x}{green:02x}{blue:02x}"), rgb, share: weight / total }
    };
    let colors: Vec<Color> = fit.model.centers.iter().zip(&fit.weights).map(color).collect();
    for pixel in image.chunks_exact_mut(4) {
        let row = row_of[code(pixel)].saturating_sub(1);
        pixel[..3].copy_from_slice(&colors[fit.labels[row as usize] as usize].rgb);
    }
    Ok(colors)
}

fn write(out: &mut Sink, Picture { pixels, profile }: Picture) -> Result<()> {
    let is_opaque = pixels.pixels().all(|pixel| pixel[3] == u8::MAX);
    let image = DynamicImage::from(pixels);
    let image = if is_opaque { image.into_rgb8().into() } else { image };
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new_with_quality(
        &mut bytes,
        image::codecs::png::CompressionType::Default,
        image::codecs::png::FilterType::NoFilter,
    );
    if let Some(profile) = profile {
        encoder.set_icc_profile(profile)?;
    }
    encoder.write_image(image.as_bytes(), image.width(), image.height(), image.color().into())?;
    Ok(out.write_all(&bytes)?)
}
