//! The model file: safetensors, with one JSON metadata entry. `docs/model-file.md` describes it.
//!
//! A file may come from anywhere, so loading checks every size before anything depends on it.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::prepare::{Preparation, Values};
use crate::{Centers, Error, Kind, Metric, Model, Points, Precision, Result, StagedFile, Tree};

const FORMAT_VERSION: u64 = 1;
const METADATA_KEY: &str = "kentroid";

/// The outcome of reading part of a file; the error says what is wrong with it.
type Checked<T> = std::result::Result<T, String>;

/// A model with all that is saved beside it. The command and Python read and write the same file.
///
/// ```
/// use kentroid::{Centers, Model, ModelFile, Precision};
///
/// let model = Model::new(Centers::new(vec![0.0, 10.0], 1)?, Precision::Double);
/// let loaded = ModelFile::from_bytes(&ModelFile::new(model).to_bytes()?)?;
/// assert_eq!(loaded.model.centers.row(1), [10.0]);
/// # Ok::<(), kentroid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    /// The centers, and how rows are assigned to them.
    pub model: Model,
    /// How a table becomes the model's rows. Without it, rows are taken as they are.
    pub preparation: Option<Preparation>,
    /// The names of the model's features, for a model without a preparation.
    pub feature_names: Option<Vec<String>>,
    /// The settings of the estimator that made the model. The library only carries them.
    pub parameters: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    format_version: u64,
    estimator: String,
    metric: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    preparation: Option<Preparation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    feature_names: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parameters: Option<serde_json::Value>,
}

impl ModelFile {
    /// A file that holds only the model.
    pub fn new(model: Model) -> Self {
        Self { model, preparation: None, feature_names: None, parameters: None }
    }

    /// Whether a file that starts with these bytes may be a model. Nine bytes are enough.
    pub fn recognizes(start: &[u8]) -> bool {
        // safetensors: the length of a JSON object, in eight bytes, and then that object.
        matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
    }

    /// Reads a model file.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if it cannot be read, and those of [`from_bytes`](Self::from_bytes).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let read = || {
            let (mut file, mut bytes) = (std::fs::File::open(&path)?, Vec::new());
            (&mut file).take(9).read_to_end(&mut bytes)?;
            if Self::recognizes(&bytes) {
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        Self::from_bytes(&read().map_err(refused("read", path.as_ref()))?)
    }

    /// Writes the file, whole or not at all.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if it cannot be written, and those of [`to_bytes`](Self::to_bytes).
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = self.to_bytes()?;
        let write = || {
            let mut staged = StagedFile::create(path.as_ref())?;
            staged.file().write_all(&bytes)?;
            staged.commit()
        };
        write().map_err(refused("write", path.as_ref()))
    }

    /// The cluster of every row of a table whose columns have these names, or `None` for a row
    /// that the preparation skips. These are the labels that `kentroid predict` gives.
    ///
    /// # Errors
    ///
    /// [`Error::ModelFile`] if the model has no preparation, and those of
    /// [`Preparation::apply_named`].
    pub fn predict(&self, names: &[impl AsRef<str>], columns: &[Values]) -> Result<Vec<Option<u32>>> {
        let preparation = self
            .preparation
            .as_ref()
            .ok_or_else(|| invalid("it was not fitted on a table; pass the rows to its model's `predict`".into()))?;
        let prepared = preparation.apply_named(names, columns)?;
        let mut labels = match prepared.values.as_slice() {
            [] => Vec::new(),
            values => self.model.predict(Points::new(values, preparation.width())?)?,
        }
        .into_iter();
        Ok(prepared.kept.iter().map(|&kept| if kept { labels.next() } else { None }).collect())
    }

    /// The bytes of the file. Equal models give equal bytes.
    ///
    /// # Errors
    ///
    /// [`Error::ModelFile`] if the sizes of its parts disagree.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check().and_then(|()| self.encode()).map_err(invalid)
    }

    /// Reads the bytes of a model file.
    ///
    /// # Errors
    ///
    /// [`Error::ModelFile`] if they are cut short, damaged, of a later format or of another program.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file = Self::decode(bytes).map_err(invalid)?;
        file.check().map_err(invalid)?;
        Ok(file)
    }

    fn encode(&self) -> Checked<Vec<u8>> {
        let Model { centers, precision, metric, kind } = &self.model;
        let matrix =
            |centers: &Centers| Tensor::floats(centers.as_slice(), vec![centers.k(), centers.cols()], *precision);
        let mut tensors = vec![("centers", matrix(centers))];
        let estimator = match kind {
            Kind::KMeans => "kmeans",
            Kind::MiniBatch { counts } => {
                tensors.push(("counts", Tensor::floats(counts, vec![counts.len()], Precision::Double)));
                "minibatch"
            }
            Kind::Bisecting { tree } => {
                let bytes = tree.children.iter().flatten().flat_map(|c| c.to_le_bytes()).collect();
                let shape = vec![tree.children.len(), 2];
                tensors.push(("tree_children", Tensor { dtype: Dtype::U32, shape, bytes }));
                tensors.push(("tree_nodes", matrix(&tree.nodes)));
                "bisecting"
            }
        };
        let metadata = Metadata {
            format_version: FORMAT_VERSION,
            estimator: estimator.into(),
            metric: if *metric == Metric::Cosine { "cosine" } else { "euclidean" }.into(),
            preparation: self.preparation.clone(),
            feature_names: self.feature_names.clone(),
            parameters: self.parameters.clone(),
        };
        let json = serde_json::to_string(&metadata).map_err(text)?;
        let views = tensors.iter().map(|(name, tensor)| {
            Ok((*name, TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes).map_err(text)?))
        });
        let entry = HashMap::from([(METADATA_KEY.to_owned(), json)]);
        safetensors::serialize(views.collect::<Checked<Vec<_>>>()?, Some(entry)).map_err(text)
    }

    fn decode(bytes: &[u8]) -> Checked<Self> {
        let metadata = read_metadata(bytes)?;
        let tensors = SafeTensors::deserialize(bytes).map_err(text)?;
        let tensor = |name| tensors.tensor(name).map_err(|_| format!("it has no tensor `{name}`"));
        let centers = tensor("centers")?;
        let precision = match centers.dtype() {
            Dtype::F32 => Precision::Single,
            _ => Precision::Double,
        };
        let kind = match metadata.estimator.as_str() {
            "kmeans" => Kind::KMeans,
            "minibatch" => Kind::MiniBatch { counts: floats(&tensor("counts")?)? },
            "bisecting" => {
                let (nodes, children) = (tensor("tree_nodes")?, tensor("tree_children")?);
                Kind::Bisecting { tree: Tree { nodes: matrix(&nodes)?, children: pairs(&children)? } }
            }
            other => return Err(format!("it holds an unknown estimator, {other:?}")),
        };
        let metric = metadata.metric.parse().map_err(text)?;
        Ok(Self {
            model: Model { centers: matrix(&centers)?, precision, metric, kind },
            preparation: metadata.preparation,
            feature_names: metadata.feature_names,
            parameters: metadata.parameters,
        })
    }

    fn check(&self) -> Checked<()> {
        let cols = self.model.centers.cols();
        let widths = [self.preparation.as_ref().map(Preparation::width), self.feature_names.as_ref().map(Vec::len)];
        if let Some(width) = widths.into_iter().flatten().find(|&width| width != cols) {
            return Err(format!("it describes {width} features, but its centers have {cols}"));
        }
        if let Some(preparation) = &self.preparation {
            preparation.check().map_err(text)?;
        }
        self.model.check().map_err(text)
    }
}

fn refused(verb: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |source| Error::Io { action: format!("cannot {verb} {}", path.display()), source }
}

fn invalid(problem: String) -> Error {
    Error::ModelFile { problem }
}

fn text(error: impl std::fmt::Display) -> String {
    error.to_string()
}

fn read_metadata(bytes: &[u8]) -> Checked<Metadata> {
    const FOREIGN: &str = "it is not a Kentroid model";
    if !ModelFile::recognizes(bytes) {
        return Err(FOREIGN.into());
    }
    let damaged = |error| format!("it is cut short or damaged ({error})");
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(|e| damaged(text(e)))?;
    let json = header.metadata().as_ref().and_then(|all| all.get(METADATA_KEY)).ok_or(FOREIGN)?;
    let json: serde_json::Value = serde_json::from_str(json).map_err(|e| damaged(text(e)))?;
    match json["format_version"].as_u64() {
        Some(version) if version != FORMAT_VERSION => Err(format!(
            "it has format {version}, and this version of Kentroid reads format {FORMAT_VERSION}; \
             upgrade Kentroid"
        )),
        _ => serde_json::from_value(json).map_err(|e| damaged(text(e))),
    }
}

struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl Tensor {
    /// Single precision is used only where it loses nothing.
    fn floats(values: &[f64], shape: Vec<usize>, precision: Precision) -> Self {
        if precision == Precision::Single && values.iter().all(|&x| f64::from(x as f32) == x) {
            let bytes = values.iter().flat_map(|&x| (x as f32).to_le_bytes()).collect();
            Self { dtype: Dtype::F32, shape, bytes }
        } else {
            let bytes = values.iter().flat_map(|x| x.to_le_bytes()).collect();
            Self { dtype: Dtype::F64, shape, bytes }
        }
    }
}

fn floats(tensor: &TensorView) -> Checked<Vec<f64>> {
    let bytes = tensor.data();
    match tensor.dtype() {
        Dtype::F32 => Ok(bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b).into()).collect()),
        Dtype::F64 => Ok(bytes.as_chunks().0.iter().map(|&b| f64::from_le_bytes(b)).collect()),
        other => Err(format!("it holds {other} where F32 or F64 belongs")),
    }
}

fn matrix(tensor: &TensorView) -> Checked<Centers> {
    match *tensor.shape() {
        [_, cols] => Centers::new(floats(tensor)?, cols).map_err(text),
        ref shape => Err(format!("its centers have the shape {shape:?}")),
    }
}

fn pairs(tensor: &TensorView) -> Checked<Vec<[u32; 2]>> {
    if tensor.dtype() != Dtype::U32 || !matches!(tensor.shape(), [_, 2]) {
        return Err("its tree's children are not pairs of U32".into());
    }
    let pairs = tensor.data().as_chunks::<4>().0.as_chunks::<2>().0;
    Ok(pairs.iter().map(|pair| pair.map(u32::from_le_bytes)).collect())
}
