//! `kentroid palette`.

use image::{Rgba, RgbaImage};
use serde_json::json;

use crate::support::Folder;

#[test]
fn the_main_colors_repaint_the_image() {
    let folder = Folder::new();
    let pixel = |x: u32, y: u32| match x {
        0..3 => Rgba([198 + 4 * y as u8, 0, 0, 255]),
        3 => Rgba([0, 0, 255, 255]),
        _ => Rgba([0, 255, 0, 0]),
    };
    RgbaImage::from_fn(9, 2, pixel).save(folder.path("in.png")).unwrap();
    let colors = json!([{ "hex": "#c80000", "rgb": [200, 0, 0], "share": 0.75 }, { "hex": "#0000ff", "rgb": [0, 0, 255], "share": 0.25 }]);
    assert_eq!(folder.json("palette in.png -k 2 -o out.png")["colors"], colors);
    let reduced = image::open(folder.path("out.png")).unwrap().into_rgba8();
    assert_eq!((reduced[(0, 1)].0, reduced[(3, 0)].0, reduced[(8, 0)][3]), ([200, 0, 0, 255], [0, 0, 255, 255], 0));
    assert!(folder.ok("palette in.png").starts_with("3 colors in in.png"));
}

#[test]
fn bad_images_are_refused() {
    let folder = Folder::with("a.png", "x,y\n1,2\n");
    folder.fails("palette a.png", &["PNG, JPEG or WebP"]);
    image::RgbImage::new(8, 8).save(folder.path("a.jpg")).unwrap();
    let mut huge = folder.read("a.jpg");
    // The height and the width in the frame's header.
    let frame = huge.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
    huge[frame + 5..][..4].fill(0x3F);
    folder.write("huge.jpg", huge);
    folder.fails("palette huge.jpg -o out.png", &["limit of 200 million"]);
}
