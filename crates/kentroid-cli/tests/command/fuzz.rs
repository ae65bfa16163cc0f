//! Damaged tables and models end in a result or an error, never in a crash.
//!
//! For a longer search: `KENTROID_FUZZ_RUNS=20000 cargo test -p kentroid-cli fuzz`.

use std::io::{Cursor, Read, Write};

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::support::{Folder, LISTS, customers, doubles, embeddings, gzip, workbook};

const TOKENS: [&[u8]; 22] = [
    b"\"",
    b",",
    b";",
    b"\t",
    b"  ",
    b"\n",
    b"\r",
    b"\0",
    b"\xFF\xFE",
    b"\xEF\xBB\xBF",
    b"# ",
    b"-",
    b"%",
    b"NA",
    b"Total",
    b"1e139",
    b"1e-320",
    b"99999999999999999999",
    b"0",
    b"1,234",
    b"\xFF\xFF\xFF\x7F",
    b"\xE2\x82\xAC",
];

const COMMANDS: [&str; 9] = [
    "fit in -k 2 -o out.csv",
    "fit in -o out.parquet --report r.html",
    "fit in -k 1 -o out.xlsx --missing mean --header no",
    "fit in -k 2 --columns 2,3 --plot p.svg --model new",
    "fit in -k 2 --weight 3 --scale standard --metric cosine --report r.html",
    "fit in -k 1 --encoding shift_jis --header yes -o out.tsv",
    "fit clean.csv --init in",
    "predict model in -o out.csv",
    "predict in clean.csv",
];

struct Damager(Xoshiro256PlusPlus);

impl Damager {
    fn below(&mut self, count: usize) -> usize {
        self.0.next_u32() as usize % count.max(1)
    }

    fn damage(&mut self, mut bytes: Vec<u8>) -> Vec<u8> {
        // Binary formats stop at a wrong length, so half the time it is kept.
        let kinds = [2, 7][self.below(2)];
        for _ in 0..=self.below(4) {
            let start = self.below(bytes.len());
            let (end, token) = (bytes.len().min(start + self.below(60)), TOKENS[self.below(TOKENS.len())]);
            match self.below(kinds) {
                0 => bytes[start..].iter_mut().take(1).for_each(|byte| *byte ^= 1 << self.below(8)),
                1 => bytes[start..].iter_mut().zip(token).for_each(|(byte, new)| *byte = *new),
                2 | 3 => drop(bytes.splice(start..start, token.iter().copied())),
                4 => drop(bytes.drain(start..end)),
                5 => drop(bytes.splice(end..end, bytes[start..end].to_vec())),
                _ => bytes.truncate(start),
            }
        }
        bytes
    }

    /// Damages the XML inside a workbook, which its checksums would otherwise shield.
    fn damage_inside(&mut self, workbook: &[u8]) -> Vec<u8> {
        let mut archive = zip::ZipArchive::new(Cursor::new(workbook)).unwrap();
        let mut damaged = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        let target = ["sheet2.xml", "sheet2.xml", "sharedStrings.xml", "styles.xml"][self.below(4)];
        for index in 0..archive.len() {
            let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            damaged.start_file(&name, options).unwrap();
            damaged.write_all(&if name.ends_with(target) { self.damage(bytes) } else { bytes }).unwrap();
        }
        damaged.finish().unwrap().into_inner()
    }
}

fn survives(folder: &Folder, input: &[u8], command: &str) {
    folder.write("in", input);
    let output = folder.command(command).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(0 | 1)), "{command}: {message}\non b\"{}\"", input.escape_ascii());
}

#[test]
fn damaged_files_never_crash() {
    let folder = Folder::with("clean.csv", customers());
    folder.ok("fit clean.csv -k 2 --columns age,city,income --missing mean --model model -o plain.parquet");
    let small = customers().lines().take(5).collect::<Vec<_>>().join("\n");
    let book = workbook(&small);
    let seeds = [
        customers().into_bytes(),
        small.clone().into_bytes(),
        small.replace(',', " ").into_bytes(),
        format!("Title\r\n{}", small.replace(',', "\";\"").replace('\n', "\"\r\n\"").replace('.', ",")).into_bytes(),
        b"1,2,3\n4,5,6\n".to_vec(),
        gzip(small.as_bytes()),
        doubles("(2, 3)", &[1.0, 2.0, 3.0, 4.0, 5.0, 7.0]),
        embeddings(&LISTS),
        folder.read("plain.parquet"),
        folder.read("model"),
    ];
    let runs = std::env::var("KENTROID_FUZZ_RUNS").map_or(150, |runs| runs.parse().unwrap());
    let mut damager = Damager(Xoshiro256PlusPlus::seed_from_u64(runs));
    for _ in 0..runs {
        let seed = damager.below(seeds.len() + 1);
        let input = match seeds.get(seed) {
            Some(seed) => damager.damage(seed.clone()),
            None => damager.damage_inside(&book),
        };
        let commands = if seed == seeds.len() - 1 { &[COMMANDS[6], COMMANDS[8]] } else { &COMMANDS[..8] };
        survives(&folder, &input, commands[damager.below(commands.len())]);
    }
}
