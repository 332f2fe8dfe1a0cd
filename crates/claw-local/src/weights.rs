//! A safetensors file, read piece by piece.
//!
//! It is not mapped into memory: that needs `unsafe`, and kills the process if the file shrinks under it.

use std::{
    fs::File,
    io::{Read as _, Seek as _, SeekFrom},
    path::Path,
    sync::{Mutex, PoisonError},
};

use candle_core::{DType, Device, Error, Result, Tensor, bail};
use safetensors::tensor::{Metadata, TensorInfo};

/// The most bytes in the list of tensors.
const MAX_HEADER_BYTES: u64 = 8 << 20;
/// The prefixes that tensor names may have. A model that was saved with a task head has one.
const PREFIXES: [&str; 3] = ["", "bert.", "roberta."];

pub(crate) struct Weights {
    file: Mutex<File>,
    tensors: Metadata,
    /// Where the header ends.
    start: u64,
}

impl Weights {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            bail!("this is no safetensors file; after `git clone`, run `git lfs pull`");
        }
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header)?;
        let tensors: Metadata = serde_json::from_slice(&header).map_err(Error::msg)?;
        let start = 8 + length;
        if file.metadata()?.len() < start.saturating_add(tensors.data_len() as u64) {
            bail!("the file is cut off");
        }
        Ok(Self { file: Mutex::new(file), tensors, start })
    }

    /// Reads a whole tensor, which must have `shape`.
    pub(crate) fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let info = self.info(name)?;
        if info.shape != shape {
            bail!("`{name}` has the shape {:?}, but config.json says {shape:?}", info.shape);
        }
        let (from, to) = info.data_offsets;
        let mut bytes = vec![0; to - from];
        self.read(from, &mut bytes)?;
        floats(&bytes, info, shape)
    }

    /// Reads some rows of a matrix that is `width` wide.
    pub(crate) fn rows(&self, name: &str, width: usize, rows: &[u32]) -> Result<Tensor> {
        let info = self.info(name)?;
        let height = match info.shape[..] {
            [height, found] if found == width => height,
            _ => {
                bail!("`{name}` has the shape {:?}, but config.json says {width} wide", info.shape)
            }
        };
        let row_bytes = width * DType::try_from(info.dtype)?.size_in_bytes();
        let mut bytes = vec![0; rows.len() * row_bytes];
        for (&row, buffer) in rows.iter().zip(bytes.chunks_mut(row_bytes.max(1))) {
            if row as usize >= height {
                bail!("`{name}` has no row {row}: the tokenizer is another model's");
            }
            self.read(info.data_offsets.0 + row as usize * row_bytes, buffer)?;
        }
        floats(&bytes, info, &[rows.len(), width])
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let found =
            PREFIXES.iter().find_map(|prefix| self.tensors.info(&format!("{prefix}{name}")));
        found.ok_or_else(|| Error::msg(format!("there is no tensor `{name}`")))
    }

    fn read(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start + offset as u64))?;
        Ok(file.read_exact(buffer)?)
    }
}

fn floats(bytes: &[u8], info: &TensorInfo, shape: &[usize]) -> Result<Tensor> {
    let dtype = DType::try_from(info.dtype)?;
    if !matches!(dtype, DType::F32 | DType::F16 | DType::BF16) {
        bail!("the weights are {dtype:?}, and must be F32, F16 or BF16");
    }
    Tensor::from_raw_buffer(bytes, dtype, shape, &Device::Cpu)?.to_dtype(DType::F32)
}
