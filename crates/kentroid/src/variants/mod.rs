//! The rest of the family. Each changes how rows are assigned or centers updated, and shares all else.

mod batch;
pub(crate) mod bisect;
pub(crate) mod cosine;
pub(crate) mod many;
pub(crate) mod minibatch;
pub(crate) mod sizes;
mod transport;
pub(crate) mod tree;

/// The settings that an estimator hands on to the [`KMeans`](crate::KMeans) in its field `base`.
macro_rules! shared_settings {
    ($($(#[$doc:meta])+ $name:ident: $type:ty),+ $(,)?) => {$(
        $(#[$doc])+
        pub fn $name(self, $name: $type) -> Self {
            Self { base: self.base.$name($name), ..self }
        }
    )+};
}
use shared_settings;
