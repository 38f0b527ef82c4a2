//! Embeddings, and their files in the user's cache. A file that is lost or damaged only costs a request.

use std::path::PathBuf;
use std::sync::Arc;

use skillbridge_base::digest::Digest;
use skillbridge_base::{files, places};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// In version 1, a file is the vector's numbers as little-endian `f32`.
const FOLDER: &str = "embeddings/v1";

/// A vector of length one.
#[derive(Clone)]
pub(super) struct Vector(Arc<[f32]>);

impl Vector {
    /// `None` if the numbers have no direction.
    pub(super) fn of(numbers: Vec<f32>) -> Option<Self> {
        let norm = numbers.iter().map(|number| number * number).sum::<f32>().sqrt();
        norm.is_normal().then(|| Self(numbers.into_iter().map(|number| number / norm).collect()))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn similarity(&self, other: &Self) -> f64 {
        self.0.iter().zip(&*other.0).map(|(a, b)| a * b).sum::<f32>().into()
    }
}

/// One model's vectors, each in a file that is named after the digest of its text.
pub(super) struct Store(Option<PathBuf>);

impl Store {
    pub(super) fn of(model: &str) -> Self {
        Self(places::cache().map(|cache| cache.join(FOLDER).join(Digest::of(model).hex(16))))
    }

    fn file(&self, text: &str) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(Digest::of(text).hex(16)))
    }

    pub(super) fn get(&self, text: &str, length: usize) -> Option<Vector> {
        let bytes = files::read_state_or_config(&self.file(text)?, MAX_FILE_BYTES).ok()??;
        let numbers = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        Vector::of(numbers).filter(|vector| vector.len() == length)
    }

    pub(super) fn put(&self, text: &str, vector: &Vector) {
        let bytes: Vec<_> = vector.0.iter().flat_map(|number| number.to_le_bytes()).collect();
        if let Some((folder, file)) = self.0.as_ref().zip(self.file(text)) {
            let _ = files::create_private_folders(folder).and_then(|()| files::replace(&file, &bytes));
        }
    }
}
