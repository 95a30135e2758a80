//! Many slices at once, each along several dimensions, as PopLibs' `multiSlice` takes them.
//!
//! The sliced dimensions are brought to the front and flattened. Each window is then a list of rows of that table. For
//! a tensor of shape `[3, 4]`, the window of sizes `[2, 2]` at `[1, 3]` wraps round, and is the rows `7 4 11 8`.

use super::{Update, check_update, checked_indices_unless, create_embedding_table};
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::ops::Expr;
use crate::ops::builder::{Builder, build};
use crate::ops::scalar::only_element;
use crate::support::error::{Result, ensure};
use crate::tensor::{Tensor, count_elements};

/// No block of a table has this row, so reading it gives zeros and writing it does nothing.
const NO_ROW: u32 = u32::MAX;

/// Slices of one size, which begin at places that are known only at run time, and wrap round.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Windows {
    /// Integers of shape `[windows, dims.len()]`.
    pub offsets: Tensor,
    /// The dimensions that are sliced.
    pub dims: Vec<usize>,
    /// A window's length along each of those.
    pub sizes: Vec<usize>,
    /// Whether the tensor, the offsets and the slices all have a further first dimension, which `dims` does not count.
    /// Each group then has windows of its own.
    pub is_grouped: bool,
    /// Whether an offset equal to its dimension's length is padding, which reads as zeros and is not written.
    pub has_padding: bool,
    /// Whether an offset that is out of range counts as 0. Otherwise it fails the vertex.
    pub remaps_out_of_range: bool,
    /// With `float`, the updates to a tensor of `half` are combined in that, and the tensor is rounded once.
    pub partials_type: Option<Type>,
}

impl Windows {
    /// Windows without groups, all of whose offsets have to be in range.
    pub fn new(offsets: &Tensor, dims: &[usize], sizes: &[usize]) -> Windows {
        Windows {
            offsets: offsets.clone(),
            dims: dims.to_vec(),
            sizes: sizes.to_vec(),
            is_grouped: false,
            has_padding: false,
            remaps_out_of_range: false,
            partials_type: None,
        }
    }

    fn with_groups(&self, tensor: &Tensor) -> Result<Tensor> {
        if self.is_grouped { tensor.dim(0).map(|_| tensor.clone()) } else { tensor.expand(&[0]) }
    }

    /// The offset in one column, and where it is padding.
    fn start(&self, column: &Tensor, len: usize) -> Result<(Expr, Option<Expr>)> {
        let is_padding = self.has_padding.then(|| Expr::from(column).cast(Type::LongLong).eq(len));
        if !self.remaps_out_of_range {
            return Ok((checked_indices_unless(is_padding.as_ref(), column, len, "offsets")?, is_padding));
        }
        let wide = Expr::from(column).cast(Type::LongLong);
        Ok((wide.clone().select(0, wide.cast(Type::UnsignedLongLong).lt(len)), is_padding))
    }
}

/// The dimensions of a shape, with the sliced ones first.
fn sliced_first(shape: &[usize], dims: &[usize]) -> Result<Vec<usize>> {
    for (number, dim) in dims.iter().enumerate() {
        ensure!(*dim < shape.len(), Index, "shape {shape:?} has no dimension {dim} to slice");
        ensure!(!dims[..number].contains(dim), Value, "dims {dims:?} names dimension {dim} twice");
    }
    Ok(dims.iter().copied().chain((0..shape.len()).filter(|dim| !dims.contains(dim))).collect())
}

fn inverse(order: &[usize]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..order.len()).collect();
    places.sort_by_key(|&place| order[place]);
    places
}

/// A tensor and its windows, seen as a table and some of its rows.
struct Lookup {
    table: Tensor,
    rows: Tensor,
    /// The shape of the slices: the groups, the windows and then a window's own.
    shape: Vec<usize>,
    /// Shuffles the slices' dimensions into the order of `rows`.
    order: Vec<usize>,
}

impl Lookup {
    fn shape_for_user(&self, windows: &Windows) -> &[usize] {
        &self.shape[usize::from(!windows.is_grouped)..]
    }
}

impl Builder<'_> {
    fn look_up(&mut self, tensor: &Tensor, windows: &Windows) -> Result<Lookup> {
        let Windows { dims, sizes, .. } = windows;
        self.check_inputs([tensor, &windows.offsets])?;
        let (whole, offsets) = (windows.with_groups(tensor)?, windows.with_groups(&windows.offsets)?);
        let (groups, lens) = (whole.shape()[0], &whole.shape()[1..]);
        let order = sliced_first(lens, dims)?;
        let what = || windows.offsets.describe();
        ensure!(offsets.element_type().is_integer(), Type, "offsets are integers, unlike {}", what());
        ensure!(
            sizes.len() == dims.len()
                && matches!(*offsets.shape(), [g, _, d] if (g, d) == (groups, dims.len())),
            Value,
            "{:?} needs a size and a column of offsets for each of dims {dims:?} of {}, not {sizes:?} and {}",
            self.name,
            tensor.describe(),
            what()
        );

        let leading = [groups, offsets.shape()[1]];
        let (rows_shape, mut shape) = ([&leading[..], sizes].concat(), [&leading, lens].concat());
        let column_shape = [&leading[..], &vec![1; dims.len()]].concat();
        let mut row = Expr::index_along(&rows_shape, 0).cast(Type::LongLong);
        let mut is_padding = None::<Expr>;
        for (number, (&dim, &size)) in dims.iter().zip(sizes).enumerate() {
            let len = lens[dim];
            ensure!(
                size <= len,
                Value,
                "a slice of {size} does not fit in dimension {dim} of {}",
                tensor.describe()
            );
            shape[2 + dim] = size;
            let (start, pads) =
                windows.start(&offsets.index_along(number, 2)?.reshape(&column_shape)?, len)?;
            let place = start + Expr::index_along(&rows_shape, 2 + number).cast(Type::LongLong);
            row = row * len + place.clone().select(place.clone() - len, place.lt(len));
            is_padding = is_padding.into_iter().chain(pads).reduce(Expr::logical_or);
        }
        if let Some(is_padding) = is_padding {
            row = Expr::from(NO_ROW).select(row, is_padding);
        }
        let rows = self.part("indices", |builder| {
            let rows = builder.linear_variable(Type::UnsignedInt, &rows_shape)?;
            builder.map_into(&row.cast(Type::UnsignedInt), &rows).and_then(|()| rows.flatten())
        })?;

        let after = |fixed: usize| (0..fixed).chain(order.iter().map(|dim| dim + fixed)).collect::<Vec<_>>();
        let table = whole.dim_shuffle(&after(1))?;
        let (sliced, rest) = table.shape().split_at(1 + dims.len());
        let table = table.reshape(&[count_elements(sliced)?, count_elements(rest)?])?;
        Ok(Lookup { table, rows, shape, order: after(2) })
    }
}

/// The slices of `tensor` at some windows, one after another along a new dimension that comes after any groups.
pub fn slice_windows(
    graph: &Graph,
    tensor: &Tensor,
    windows: &Windows,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "multi_slice", |builder| {
        let lookup = builder.look_up(tensor, windows)?;
        let shuffled_shape: Vec<usize> = lookup.order.iter().map(|&dim| lookup.shape[dim]).collect();
        let slices = builder.gather(&lookup.table, &lookup.rows)?.reshape(&shuffled_shape)?;
        slices.dim_shuffle(&inverse(&lookup.order))?.reshape(lookup.shape_for_user(windows))
    })
}

/// Updates what [`slice_windows`] would read, with `updates` of that shape times any `scale`, which is one element.
pub fn update_windows(
    graph: &Graph,
    tensor: &Tensor,
    (updates, scale): (&Tensor, Option<&Tensor>),
    windows: &Windows,
    how: Update,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    build(graph, program, name, "multi_update", |builder| {
        builder.check_inputs([updates])?;
        let lookup = builder.look_up(tensor, windows)?;
        check_update(tensor, updates, lookup.shape_for_user(windows))?;
        let own_type = tensor.element_type();
        let is_widened =
            own_type == Type::Half && windows.partials_type == Some(Type::Float) && how != Update::Replace;
        let partials_type = if is_widened { Type::Float } else { own_type };
        let mut updates = updates.reshape(&lookup.shape)?.dim_shuffle(&lookup.order)?;
        if scale.is_some() || is_widened {
            let wide = if own_type.is_float() { Type::Float } else { own_type };
            let mut scaled = Expr::from(&updates).cast(wide);
            if let Some(scale) = scale {
                scaled = scaled * Expr::from(only_element(scale, "a scale")?).cast(wide);
            }
            updates = builder.part("scale", |builder| builder.map(&scaled.cast(partials_type)))?;
        }
        if !is_widened {
            return builder.scatter(&lookup.table, &updates, &lookup.rows, how);
        }
        let partials = builder
            .part("partials", |builder| builder.map(&Expr::from(&lookup.table).cast(partials_type)))?;
        builder.scatter(&partials, &updates, &lookup.rows, how)?;
        builder.part("round", |builder| builder.map_into(&Expr::from(partials).cast(own_type), &lookup.table))
    })
}

/// Adds a variable that is laid out so that slicing it along `dims` moves only the indices and the slices.
pub fn create_sliceable_tensor(
    graph: &Graph,
    element_type: Type,
    shape: &[usize],
    dims: &[usize],
    name: &str,
) -> Result<Tensor> {
    let order = sliced_first(shape, dims)?;
    let stored: Vec<usize> = order.iter().map(|&dim| shape[dim]).collect();
    let (sliced, rest) = stored.split_at(dims.len());
    let name = if name.is_empty() { "sliceable" } else { name };
    let table = create_embedding_table(
        graph,
        element_type,
        &[count_elements(sliced)?, count_elements(rest)?],
        1,
        name,
    )?;
    table.reshape(&stored)?.dim_shuffle(&inverse(&order))
}
