//! The element-wise calls of `popops`.

use ipu_core::dynamic::Operator;
use ipu_core::ops::{Expr, Scales};
use ipu_core::{Tensor, Type};

use super::call::{HostNumber, LibraryCall, ScalarOperand};
use crate::abi::{Handle, Handles, Options, Owned, Result, Slice, Text, Texts, TypeCode, refuse};

/// These choose between PopLibs' ways of generating code. Here every expression is one fused step.
const MAP_OPTIONS: [&str; 4] = [
    "enableExpressionOptimizations",
    "enableGenerateCodelet",
    "enableVectorBroadcastOptimisations",
    "forceGenerateCodelet",
];
/// These choose between PopLibs' vertices. Here there is one, which works in `float`.
const SCALED_ADD_OPTIONS: [&str; 2] = ["optimizeForSpeed", "scaleFloatToHalfTolerance"];

/// What a term of an expression is.
#[repr(u8)]
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "C makes these")]
pub enum TermKind {
    /// The tensor at `index`, counted from 1.
    Placeholder,
    /// A `Const`, which is cast to the type of the other operands.
    Constant,
    /// A number that is given in place of a tensor. The type of the other operands has to hold it.
    Number,
    /// A cast of the operand before it to the type `cast_to`.
    Cast,
    /// The operator `name`, applied to the operands before it.
    Operator,
}

/// One term of an expression, which is a list of them in postfix order.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Term {
    kind: TermKind,
    cast_to: TypeCode,
    index: u32,
    name: Text,
    number: HostNumber,
}

struct Operand {
    expr: Expr,
    /// The type of a `Const`, for when it meets no other.
    constant_type: Option<Type>,
}

impl Operand {
    fn beside(self, other_type: Option<Type>) -> Expr {
        match other_type.filter(|_| self.constant_type.is_some()) {
            Some(element_type) => self.expr.cast(element_type),
            None => self.expr,
        }
    }
}

fn apply(operator: &Operator, operands: Vec<Operand>) -> Result<Expr> {
    let is_select = operator.name == "select";
    // The condition of a select has a type of its own.
    let alike = if is_select { 2 } else { operands.len() };
    let known = operands[..alike].iter().find_map(|operand| operand.expr.element_type());
    // PopLibs gives a choice between two constants their type. Other formulas of constants wait for one.
    let shared = known.or(operands[0].constant_type.filter(|_| is_select));
    let typed = operands
        .into_iter()
        .enumerate()
        .map(|(place, operand)| operand.beside(shared.filter(|_| place < alike)));
    Ok(operator.apply(&typed.collect::<Vec<_>>())?)
}

fn expression(terms: &[Term], tensors: &[Tensor]) -> Result<Operand> {
    let mut stack = Vec::<Operand>::new();
    let take = |stack: &mut Vec<Operand>, count: usize| match stack.len().checked_sub(count) {
        Some(first) => Ok(stack.split_off(first)),
        None => refuse!(Library, "an expression is empty: it has been moved from"),
    };
    for term in terms {
        let mut constant_type = None;
        let expr = match term.kind {
            TermKind::Placeholder => match tensors.get((term.index as usize).wrapping_sub(1)) {
                Some(tensor) => tensor.into(),
                None => refuse!(
                    Library,
                    "the expression uses _{}, but its list of tensors has {}",
                    term.index,
                    tensors.len()
                ),
            },
            TermKind::Constant => {
                constant_type = Some(term.number.element_type()?);
                term.number.get()?.into()
            }
            TermKind::Number => term.number.get()?.into(),
            TermKind::Cast => take(&mut stack, 1)?.remove(0).expr.cast(term.cast_to.get()?),
            TermKind::Operator => {
                let operator = Operator::find(&term.name.text())?;
                apply(operator, take(&mut stack, operator.operands.len())?)?
            }
        };
        stack.push(Operand { expr, constant_type });
    }
    Ok(take(&mut stack, 1)?.remove(0))
}

/// Computes an expression into `out`, or into a new tensor if that is null. Returns the result.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_map(
    call: LibraryCall,
    terms: Slice<Term>,
    tensors: Handles,
    out: Handle,
    options: Texts,
) -> Owned {
    call.add(|call| {
        Options::new(&options).finish("an element-wise operation", &MAP_OPTIONS)?;
        let (root, out) = (expression(&terms, &tensors.tensors()?)?, out.optional::<Tensor>()?);
        let result_type = out.map(Tensor::element_type).or(root.constant_type);
        Ok(Owned::new(call.map(&root.beside(result_type), out)?))
    })
}

/// How a scaled addition combines its two products.
#[repr(u8)]
#[derive(PartialEq)]
#[allow(dead_code, reason = "C makes these")]
pub enum ScaledForm {
    /// `scale_a * a + scale_b * b`.
    Add,
    /// `scale_a * a - scale_b * b`.
    Subtract,
    /// `(1 - scale_a) * a + scale_b * b`.
    Blend,
}

/// Updates `a` with a multiple of `b`. `scale_a` may be absent.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_scaled_add(
    call: LibraryCall,
    a: Handle,
    scale_a: ScalarOperand,
    b: Handle,
    scale_b: ScalarOperand,
    form: ScaledForm,
    options: Texts,
) {
    call.add(|call| {
        Options::new(&options).finish("a scaled addition", &SCALED_ADD_OPTIONS)?;
        let mut scales = Scales::new(scale_b.get()?);
        scales.a = scale_a.optional()?;
        scales.subtracts = form == ScaledForm::Subtract;
        scales.complements_a = form == ScaledForm::Blend;
        Ok(call.scaled_add(a.tensor()?, b.tensor()?, &scales)?)
    })
}

/// Numbers the elements of a tensor in row-major order.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_iota(call: LibraryCall, tensor: Handle, start: i64) {
    call.add(|call| Ok(call.iota(tensor.tensor()?, start.into())?))
}

/// Adds a last dimension of classes, which is 1 at each index and 0 elsewhere. `out` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_one_hot(
    call: LibraryCall,
    indices: Handle,
    num_classes: usize,
    element_type: TypeCode,
    out: Handle,
) -> Owned {
    call.add(|call| {
        Ok(Owned::new(call.one_hot(indices.tensor()?, num_classes, element_type.get()?, out.optional()?)?))
    })
}
