//! The activations and losses of `popnn`.

use ipu_core::ops::{Activation, Loss, LossScales};

use super::call::{LibraryCall, chosen};
use crate::abi::{ErrorClass, Handle, Owned, Result};

fn activation(place: u32) -> Result<Activation> {
    use Activation::{Gelu, GeluErf, HardSigmoid, Relu, ScaledSoftmax, Sigmoid, Softmax, Swish, Tanh};
    // Our softmax is always the stable one.
    chosen(
        &[Sigmoid, HardSigmoid, Relu, Tanh, Gelu, GeluErf, Swish, Softmax, Softmax, ScaledSoftmax],
        place,
        "popnn::NonLinearityType",
    )
}

/// Applies an activation, into `out` or into a new tensor if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_activation(call: LibraryCall, kind: u32, tensor: Handle, out: Handle) -> Owned {
    call.add(|call| Ok(Owned::new(call.activation(tensor.tensor()?, activation(kind)?, out.optional()?)?)))
}

/// What an activation's usual result is multiplied by.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_activation_scale(kind: u32) -> f64 {
    ErrorClass::Library.guard(|| Ok(activation(kind)?.scale()))
}

/// The gradient at an activation's input.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_activation_grad(
    call: LibraryCall,
    kind: u32,
    activations: Handle,
    gradient: Handle,
) -> Owned {
    call.add(|call| {
        Ok(Owned::new(call.activation_grad(
            activations.tensor()?,
            gradient.tensor()?,
            activation(kind)?,
            None,
        )?))
    })
}

/// The logarithm of the softmax of each row, into `out` or into a new tensor if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_log_softmax(call: LibraryCall, tensor: Handle, out: Handle) -> Owned {
    call.add(|call| Ok(Owned::new(call.log_softmax(tensor.tensor()?, -1, out.optional()?)?)))
}

/// The tensors of `popnn::calcLoss`. The scales may be null.
#[repr(C)]
pub struct LossTensors<'a> {
    outputs: Handle<'a>,
    labels: Handle<'a>,
    loss: Handle<'a>,
    deltas: Handle<'a>,
    deltas_scale: Handle<'a>,
    outputs_scale: Handle<'a>,
}

/// The loss of each row, and its gradient.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_loss(call: LibraryCall, tensors: LossTensors, kind: u32) {
    call.add(|call| {
        let kind = chosen(&[Loss::SumSquared, Loss::CrossEntropy], kind, "popnn::LossType")?;
        let mut scales = LossScales::default();
        scales.deltas = tensors.deltas_scale.optional()?.cloned();
        scales.outputs = tensors.outputs_scale.optional()?.cloned();
        let out = [Some(tensors.loss.tensor()?), Some(tensors.deltas.tensor()?)];
        Ok(call.loss(tensors.outputs.tensor()?, tensors.labels.tensor()?, kind, &scales, out).map(drop)?)
    })
}

/// Adds the number of rows whose greatest element is at their label to `count`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popnn_count_correct(
    call: LibraryCall,
    outputs: Handle,
    labels: Handle,
    count: Handle,
) {
    call.add(|call| Ok(call.count_correct(outputs.tensor()?, labels.tensor()?, count.tensor()?)?))
}
