//! Tensors: symbolic views of a graph's variables.
//!
//! A view is an offset, a shape and strides into a flat source. Usually the source is a variable. Strides cannot
//! express a concatenation, a gather or some reshapes, so there the source is a composite: the elements of other views,
//! in row-major order.

mod arrange;
mod metadata;
mod nest;
mod region;
mod resolve;
mod storage;
mod unordered;
mod views;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use metadata::Metadata;
pub(crate) use nest::{Axis, Nest, Start};
pub(crate) use region::{Block, Dim, Region};
use resolve::Composite;
use smallvec::SmallVec;
pub(crate) use unordered::{Array, nests_of};
pub use views::{concat, stack};

use crate::numeric::Type;
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::{Identity, VarId};
use crate::support::limits::{MAX_ELEMENTS, MAX_RANK};
use crate::support::text::grouped;

pub(crate) type Shape = SmallVec<[usize; 2]>;
pub(crate) type Strides = SmallVec<[isize; 2]>;

/// What views are views of.
struct Source {
    graph: Identity,
    name: Arc<str>,
    contents: Contents,
}

enum Contents {
    Variable { id: VarId, constant: bool },
    Composite(Composite),
}

/// A view of some of a graph's elements. It holds no data, and is cheap to make whatever its size.
///
/// ```
/// use ipu_core::{Graph, IpuModel, Type};
///
/// let graph = Graph::new(IpuModel::default().create_device()?.target());
/// let grid = graph.add_variable(Type::Float, &[1000, 1000], "grid")?;
/// assert_eq!(grid.slice(10..20, 1)?.transpose().shape(), [10, 1000]);
/// assert_eq!(grid.windows(12, 10, 0)?.shape(), [99, 12, 1000]);
/// # Ok::<(), ipu_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    source: Arc<Source>,
    offset: usize,
    shape: Shape,
    strides: Strides,
    element_type: Type,
    /// It counts only if the elements are quarters.
    metadata: Option<Arc<Metadata>>,
}

impl Tensor {
    /// The whole of a new variable. `shape` has passed [`count_elements`].
    pub(crate) fn of_variable(
        graph: Identity,
        id: VarId,
        name: Arc<str>,
        constant: bool,
        element_type: Type,
        shape: &[usize],
    ) -> Tensor {
        Tensor::whole(
            Source { graph, name, contents: Contents::Variable { id, constant } },
            element_type,
            shape,
        )
    }

    /// A scalar of no graph, which stands for an operand in an expression that is only assembled.
    pub(crate) fn placeholder(element_type: Type) -> Tensor {
        Tensor::placeholder_of_shape(element_type, &[])
    }

    pub(crate) fn placeholder_of_shape(element_type: Type, shape: &[usize]) -> Tensor {
        Tensor::of_variable(Identity::new(), VarId(0), "an operand".into(), false, element_type, shape)
    }

    fn whole(source: Source, element_type: Type, shape: &[usize]) -> Tensor {
        Tensor {
            source: Arc::new(source),
            offset: 0,
            shape: shape.into(),
            strides: row_major(shape),
            element_type,
            metadata: None,
        }
    }

    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements, counting repeated ones each time.
    pub fn num_elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The type of the elements.
    pub fn element_type(&self) -> Type {
        self.element_type
    }

    /// The name of the variable that this is a view of, or of the first if there are several.
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// Whether the elements are consecutive ones of one variable, in order.
    pub fn is_contiguous(&self) -> bool {
        self.region_of_at_most(1).is_ok_and(|region| region.blocks().iter().all(Block::is_contiguous))
    }

    /// Whether all elements can be written at once: none is a constant, and none appears twice.
    ///
    /// A view with more than [`MAX_RUNS`](crate::limits::MAX_RUNS) runs cannot be written at all.
    pub fn is_parallel_writeable(&self) -> bool {
        self.check_writeable("").is_ok()
    }

    /// Fails, in the name of `writer`, unless all elements can be written at once.
    pub(crate) fn check_writeable(&self, writer: &str) -> Result<()> {
        ensure!(
            !self.contains_aliases()?,
            DataRace,
            "{writer} writes {}, in which an element appears more than once, as in a broadcast",
            self.describe()
        );
        self.check_not_constant(writer)
    }

    pub(crate) fn check_not_constant(&self, writer: &str) -> Result<()> {
        if let Some(constant) = self.find_constant()? {
            fail!(DataRace, "{writer} writes constant {constant:?}; use a variable with an initial value");
        }
        Ok(())
    }

    /// The first row as a block, and how far each row lies from the one before, if the rows are so regular.
    pub(crate) fn regular_rows(&self) -> Option<(Block, isize)> {
        let Contents::Variable { id, .. } = self.source.contents else { return None };
        (self.rank() > 0 && self.num_elements() > 0)
            .then(|| (Block::new(id, self.offset, self.dims().skip(1)), self.strides[0]))
    }

    pub(crate) fn graph(&self) -> Identity {
        self.source.graph
    }

    /// For messages: `tensor "x" (float [2, 3])`.
    pub(crate) fn describe(&self) -> String {
        format!("tensor {:?} ({} {:?})", self.name(), self.element_type, self.shape())
    }

    fn dims(&self) -> impl DoubleEndedIterator<Item = Dim> + Clone {
        self.shape.iter().zip(&self.strides).map(|(&len, &stride)| Dim { len, stride })
    }
}

/// The number of elements of a shape, if it is within the limits.
pub(crate) fn count_elements(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() <= MAX_RANK,
        Value,
        "a tensor of rank {} is beyond the limit of {MAX_RANK}",
        shape.len()
    );
    // An empty dimension does not excuse the others, whose strides have to fit too.
    match shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len.max(1))) {
        Some(count) if count <= MAX_ELEMENTS => Ok(shape.iter().product()),
        _ => fail!(Value, "shape {shape:?} is too large: the limit is {} elements", grouped(MAX_ELEMENTS)),
    }
}

/// The strides of a dense array whose last dimension varies fastest.
pub(crate) fn row_major(shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(1, shape.len());
    for dim in (1..shape.len()).rev() {
        strides[dim - 1] = strides[dim] * shape[dim].max(1) as isize;
    }
    strides
}

/// Two tensors are equal if they are the same view of the same source.
impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
            && (self.offset, self.element_type, &self.shape)
                == (other.offset, other.element_type, &other.shape)
            && self.dims().zip(other.dims()).all(|(ours, theirs)| ours.len <= 1 || ours == theirs)
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.source), self.offset, &self.shape).hash(state);
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({:?}, {}, {:?})", self.name(), self.element_type, self.shape())
    }
}
