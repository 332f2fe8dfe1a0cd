//! A matrix that is kept in eight bits, which takes about a quarter of the memory of floats.

use std::sync::Arc;

use candle_core::{
    Device, Module as _, Result, Tensor,
    quantized::{GgmlDType, QMatMul, QTensor},
};

/// From this many tokens on, it is faster to convert the matrix to floats for one multiplication.
///
/// The float kernel detects the CPU's vector instructions at run time. The 8-bit kernel mostly uses only those that the
/// build could assume.
const MANY_TOKENS: usize = 8;

pub(super) struct Matrix(Arc<QTensor>);

impl Matrix {
    pub(super) fn new(floats: &Tensor) -> Result<Self> {
        Ok(Self(Arc::new(QTensor::quantize(floats, GgmlDType::Q8_0)?)))
    }

    /// Multiplies each token's row of `states` by the matrix.
    pub(super) fn forward(&self, states: &Tensor) -> Result<Tensor> {
        if states.dim(0)? < MANY_TOKENS {
            return QMatMul::QTensor(Arc::clone(&self.0)).forward(states);
        }
        states.matmul(&self.0.dequantize(&Device::Cpu)?.t()?)
    }
}
