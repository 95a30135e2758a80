//! Element-wise expressions.

use std::fmt;
use std::sync::Arc;

use half::f16;
use smallvec::SmallVec;

use super::{BinaryOp, UnaryOp};
use crate::numeric::{Number, Type};
use crate::support::limits::MAX_NESTING;
use crate::tensor::{Metadata, Shape, Strides, Tensor, row_major};

macro_rules! numbers {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl From<$type> for Number {
            fn from(number: $type) -> Number {
                Number::$variant(number.into())
            }
        }

        impl From<$type> for Expr {
            fn from(number: $type) -> Expr {
                Number::from(number).into()
            }
        }
    )*)*};
}

impl From<usize> for Number {
    fn from(number: usize) -> Number {
        Number::Integer(number as i128)
    }
}

impl From<usize> for Expr {
    fn from(number: usize) -> Expr {
        Number::from(number).into()
    }
}

numbers!(Bool: bool; Integer: i8, u8, i16, u16, i32, u32, i64, u64; Real: f16, f32, f64;);

#[derive(Clone, Copy, Debug)]
pub(super) enum RawDistribution {
    /// From 0 up to 1.
    Unit,
    Normal,
    /// Within a distance of 0, which the operand gives as the bits of a double.
    TruncatedNormal,
    /// From 0 to the operand, or over all 64 bits.
    UpTo,
}

pub(super) enum NodeKind {
    Tensor(Tensor),
    Number(Number),
    /// The dot product of an element's index with these strides, which broadcast like a tensor of this shape.
    Position(Shape, Strides),
    /// Differs with the seed, the replica, the execution and this number.
    RandomKey(u64),
    /// Of a position, a key and perhaps a bound.
    Random(RawDistribution),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
    Clamp,
    Cast,
    /// Of the bits of quarters, and the byte of their metadata.
    DecodeQuarter,
    /// Of a value and that byte. Without metadata of its own, it takes that of the tensor that it is written to.
    EncodeQuarter(Option<Metadata>),
    /// Gives the first operand, and fails the vertex with this message unless the second is true.
    Require(String),
    /// Stands in for an expression that is beyond the limit, so that building one cannot fail.
    TooDeep,
}

pub(super) struct Node {
    pub kind: NodeKind,
    pub operands: SmallVec<[Expr; 3]>,
    /// `None` if it is made of numbers alone.
    pub element_type: Option<Type>,
    depth: usize,
}

/// A formula over tensors and numbers, which [`map`](super::map) computes in one pass and checks.
///
/// Shapes broadcast as in NumPy, but types never promote: use [`Expr::cast`].
#[derive(Clone)]
#[must_use]
pub struct Expr(pub(super) Arc<Node>);

/// The type of the first that has one.
pub(super) fn common_type(operands: &[Expr]) -> Option<Type> {
    operands.iter().find_map(|operand| operand.0.element_type)
}

fn byte_of(metadata: &Metadata) -> Expr {
    match metadata {
        Metadata::Fixed(fixed) => fixed.to_byte().into(),
        Metadata::Tensor(byte) => byte.into(),
    }
}

impl Expr {
    pub(super) fn new(
        kind: NodeKind,
        operands: impl IntoIterator<Item = Expr>,
        element_type: Option<Type>,
    ) -> Expr {
        let operands: SmallVec<[Expr; 3]> = operands.into_iter().collect();
        let depth = 1 + operands.iter().map(|operand| operand.0.depth).max().unwrap_or(0);
        let element_type = element_type.or_else(|| common_type(&operands[..operands.len().min(2)]));
        Expr(Arc::new(match depth > MAX_NESTING {
            true => Node { kind: NodeKind::TooDeep, operands: SmallVec::new(), element_type, depth },
            false => Node { kind, operands, element_type, depth },
        }))
    }

    /// Applies an operator that is chosen at run time.
    pub fn unary(op: UnaryOp, operand: impl Into<Expr>) -> Expr {
        Expr::new(NodeKind::Unary(op), [operand.into()], op.result_type())
    }

    /// Applies an operator that is chosen at run time.
    pub fn binary(op: BinaryOp, first: impl Into<Expr>, second: impl Into<Expr>) -> Expr {
        Expr::new(NodeKind::Binary(op), [first.into(), second.into()], op.result_type())
    }

    /// This in another type. Floats truncate and saturate into integers; integers wrap.
    pub fn cast(self, element_type: Type) -> Expr {
        match element_type {
            Type::Quarter => self.encoded(None),
            _ => Expr::new(NodeKind::Cast, [self.decoded()], Some(element_type)),
        }
    }

    /// The numbers that this stands for, if it is quarters.
    fn decoded(self) -> Expr {
        match self.metadata() {
            Some(metadata) => {
                Expr::new(NodeKind::DecodeQuarter, [self, byte_of(&metadata)], Some(Type::Float))
            }
            None => self,
        }
    }

    /// This as quarters, to which it is rounded once.
    pub(crate) fn encoded(self, metadata: Option<Metadata>) -> Expr {
        let byte = byte_of(&metadata.clone().unwrap_or_default());
        Expr::new(NodeKind::EncodeQuarter(metadata), [self.decoded(), byte], Some(Type::Quarter))
    }

    /// What it stands for, if it is quarters.
    pub(super) fn metadata(&self) -> Option<Metadata> {
        match &self.0.kind {
            NodeKind::Tensor(tensor) => tensor.metadata(),
            NodeKind::EncodeQuarter(metadata) => Some(metadata.clone().unwrap_or_default()),
            _ => None,
        }
    }

    /// What has to be written to quarters with `metadata`, so that they stand for this.
    pub(super) fn as_quarters_with(&self, metadata: Metadata) -> Expr {
        match &self.0.kind {
            NodeKind::EncodeQuarter(None) => self.0.operands[0].clone().encoded(Some(metadata)),
            _ if self.0.element_type.is_none() || self.metadata().is_some_and(|own| own != metadata) => {
                self.clone().encoded(Some(metadata))
            }
            _ => self.clone(),
        }
    }

    /// The type of its value, or `None` if it is made of plain numbers, which take the type of what they meet.
    pub fn element_type(&self) -> Option<Type> {
        self.0.element_type
    }

    pub(super) fn require(self, condition: Expr, message: String) -> Expr {
        Expr::new(NodeKind::Require(message), [self, condition], None)
    }

    /// Each element's place in the row-major order of `shape`, as an `unsigned long long`.
    pub(super) fn position(shape: &[usize]) -> Expr {
        Expr::new(NodeKind::Position(shape.into(), row_major(shape)), [], Some(Type::UnsignedLongLong))
    }

    /// Each element's index along one dimension of `shape`.
    pub(super) fn index_along(shape: &[usize], dim: usize) -> Expr {
        Expr::position(&(dim..shape.len()).map(|d| if d == dim { shape[dim] } else { 1 }).collect::<Vec<_>>())
    }
}

impl From<Number> for Expr {
    fn from(number: Number) -> Expr {
        Expr::new(NodeKind::Number(number), [], None)
    }
}

impl From<Tensor> for Expr {
    fn from(tensor: Tensor) -> Expr {
        let element_type = tensor.element_type();
        Expr::new(NodeKind::Tensor(tensor), [], Some(element_type))
    }
}

impl From<&Tensor> for Expr {
    fn from(tensor: &Tensor) -> Expr {
        tensor.clone().into()
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

/// Shows the outermost part only.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.kind {
            NodeKind::Tensor(tensor) => write!(f, "{}", tensor.describe()),
            NodeKind::Number(number) => f.write_str(&number.describe()),
            NodeKind::Unary(op) => write!(f, "{}(...)", op.name()),
            NodeKind::Binary(op) => write!(f, "{}(...)", op.name()),
            NodeKind::Select => write!(f, "select(...)"),
            NodeKind::Clamp => write!(f, "clamp(...)"),
            _ => write!(f, "an expression"),
        }
    }
}
