//! The model file: round trips, format 1 as it was first written, and damaged files.

use crate::prepare::Values;
use crate::{Centers, Error, Kind, Metric, Model, ModelFile, Points, Precision, Tree};

const FORMAT_1: &[u8] = include_bytes!("format_1.kentroid");

fn centers(values: &[f64]) -> Centers {
    Centers::new(values.to_vec(), 1).unwrap()
}

fn bisecting(children: [[u32; 2]; 2]) -> Kind {
    Kind::Bisecting { tree: Tree { nodes: centers(&[0.0, 7.0, 5.0, 9.0]), children: children.to_vec() } }
}

fn file(kind: Kind) -> ModelFile {
    ModelFile::new(Model { kind, ..Model::new(centers(&[0.0, 5.0, 9.0]), Precision::Single) })
}

fn every_kind() -> [ModelFile; 3] {
    [Kind::KMeans, Kind::MiniBatch { counts: vec![1.0, 0.0, 2.5] }, bisecting([[0, 4], [1, 2]])].map(file)
}

fn edited(from: &str, to: &str) -> String {
    let at = FORMAT_1.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    let mut bytes = FORMAT_1.to_vec();
    bytes[at..][..to.len()].copy_from_slice(to.as_bytes());
    ModelFile::from_bytes(&bytes).unwrap_err().to_string()
}

#[test]
fn every_kind_comes_back_from_disk() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    for mut saved in every_kind() {
        saved.model.metric = Metric::Cosine;
        saved.feature_names = Some(vec!["größe".into()]);
        saved.parameters = Some(serde_json::json!({ "tol": 0.1 + 0.2 }));
        saved.save(&path).unwrap();
        assert_eq!(ModelFile::load(&path).unwrap(), saved);
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
    assert!(matches!(file(Kind::KMeans).save(path.join("below")), Err(Error::Io { .. })));
}

#[test]
fn format_1_still_loads_and_labels() {
    let file = ModelFile::from_bytes(FORMAT_1).unwrap();
    let text = |cells: [&str; 4]| Values::Text(cells.map(String::from).to_vec());
    let columns = [
        text(["Plus", "basic", "basic", "unknown"]),
        text(["", "1,5 kr", "10", "10"]),
        Values::Numbers(vec![52.0, 31.0, -99.0, 40.0].into()),
    ];
    assert_eq!(file.predict(&["plan", "spend", "age"], &columns).unwrap(), [Some(1), Some(0), None, None]);
    assert_eq!(ModelFile::from_bytes(&file.to_bytes().unwrap()).unwrap(), file);
}

#[test]
fn a_bad_file_names_its_fault() {
    assert!(edited(r#"version\":1"#, r#"version\":2"#).contains("upgrade"));
    assert!(edited("kentroid", "pytorch_").contains("not a Kentroid model"));
    assert!(edited("[2,4]", "[4,2]").contains("4 features"));
    assert!(edited("10.0", "-1.0").contains("age"));
    assert!(edited("F64", "I64").contains("F32 or F64"));
    for children in [[[0, 3], [1, 2]], [[0, 4], [1, 4]], [[0, 4], [1, 1]], [[0, 4], [1, 9]]] {
        assert!(file(bisecting(children)).to_bytes().unwrap_err().to_string().contains("tree"));
    }
    assert!(file(Kind::MiniBatch { counts: vec![1.0] }).to_bytes().is_err());
}

#[test]
fn no_cut_or_changed_byte_panics() {
    let files = every_kind().map(|file| file.to_bytes().unwrap());
    for bytes in files.iter().map(Vec::as_slice).chain([FORMAT_1]) {
        for at in 0..bytes.len() {
            assert!(ModelFile::from_bytes(&bytes[..at]).is_err());
            for byte in [0, 3, b'0', b'9', 0x7F, 0xFF] {
                let changed = [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
                if let Ok(ModelFile { model, .. }) = ModelFile::from_bytes(&changed) {
                    let row = vec![1.0; model.centers.cols()];
                    let labels = model.predict(Points::new(&row, row.len()).unwrap()).unwrap_or_default();
                    assert!(labels.iter().all(|&label| (label as usize) < model.centers.k()));
                }
            }
        }
    }
}
