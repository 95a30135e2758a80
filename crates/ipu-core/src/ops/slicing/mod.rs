//! Slicing by indices that are known only at run time.
//!
//! An exchange is fixed when it is compiled, so data cannot be sent for by its index. Instead the table is cut
//! into a grid of blocks, and every block's tile gets all of the indices. To read, each gives the rows that it has
//! and zeros for the rest, and those are combined.

mod kernel;
mod windows;

use std::ops::Range;

use self::kernel::Indexing;
pub use self::windows::{Windows, create_sliceable_tensor, slice_windows, update_windows};
use super::builder::{Builder, build};
use super::draft::{Draft, FieldValue};
use super::partition::{Cuboid, partition};
use super::vm::{Formula, unsigned};
use super::{BinaryOp, Expr, ReduceOp};
use crate::graph::{Graph, Port, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::support::ids::TileId;
use crate::support::ranges::even_piece;
use crate::tensor::Tensor;
use crate::vertex::builtin::builtin;
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::work::Work;

/// A block of fewer elements is not worth a tile.
const MIN_BLOCK: usize = 256;

/// The parts of the first dimension of `table` at `rows`. The result has the shape of `rows`, then that of a part.
pub fn multi_slice(
    graph: &Graph,
    table: &Tensor,
    rows: &Tensor,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "multi_slice", |builder| {
        builder.check_inputs([table, rows])?;
        let indices = builder.indices(checked_indices(rows, table.dim(0)?, "rows")?)?;
        builder.gather(table, &indices)?.reshape(&[rows.shape(), &table.shape()[1..]].concat())
    })
}

/// Adds each of `updates` to the part of `table` at the corresponding one of `rows`, which may repeat.
pub fn multi_update_add(
    graph: &Graph,
    table: &Tensor,
    updates: &Tensor,
    rows: &Tensor,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    let name = if name.is_empty() { "multi_update_add" } else { name };
    multi_update(graph, table, updates, rows, Update::Add, program, name)
}

/// How an update meets what is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Update {
    /// It takes its place. Of several updates to one place, the last stays.
    Replace,
    /// The two are added.
    Add,
    /// The two are multiplied.
    Mul,
    /// The greater stays.
    Max,
}

impl Update {
    fn operator(self) -> Option<BinaryOp> {
        match self {
            Update::Replace => None,
            Update::Add => Some(BinaryOp::Add),
            Update::Mul => Some(BinaryOp::Mul),
            Update::Max => Some(BinaryOp::Max),
        }
    }
}

/// Updates the part of `table` at each of `rows`, which may repeat, with the corresponding one of `updates`.
pub fn multi_update(
    graph: &Graph,
    table: &Tensor,
    updates: &Tensor,
    rows: &Tensor,
    how: Update,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    let indices = checked_indices(rows, table.dim(0)?, "rows")?;
    check_update(table, updates, &[rows.shape(), &table.shape()[1..]].concat())?;
    build(graph, program, name, "multi_update", |builder| {
        builder.check_inputs([table, updates, rows])?;
        let indices = builder.indices(indices)?;
        builder.scatter(table, updates, &indices, how)
    })
}

/// The slice of `sizes[i]` from `offset[i]` along each `dims[i]`. One that starts in range wraps round.
pub fn dynamic_slice(
    graph: &Graph,
    tensor: &Tensor,
    offset: &Tensor,
    dims: &[usize],
    sizes: &[usize],
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "dynamic_slice", |builder| {
        builder.check_inputs([tensor, offset])?;
        let windows = builder.windows(tensor, offset, dims, sizes)?;
        let whole = if windows.is_empty() { builder.map(&tensor.into())? } else { tensor.clone() };
        windows.iter().try_fold(whole, |part, (dim, indices)| builder.gather_along(&part, *dim, indices))
    })
}

/// Writes `update` to where [`dynamic_slice`] would read a slice of its shape.
pub fn dynamic_update(
    graph: &Graph,
    tensor: &Tensor,
    update: &Tensor,
    offset: &Tensor,
    dims: &[usize],
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    let sizes = dims.iter().map(|&dim| update.dim(dim)).collect::<Result<Vec<_>>>()?;
    dims.iter().try_for_each(|&dim| tensor.dim(dim).map(drop))?;
    let expected = |dim: usize| if dims.contains(&dim) { update.shape()[dim] } else { tensor.shape()[dim] };
    check_update(tensor, update, &(0..tensor.rank()).map(expected).collect::<Vec<_>>())?;
    build(graph, program, name, "dynamic_update", |builder| {
        builder.check_inputs([tensor, update, offset])?;
        let windows = builder.windows(tensor, offset, dims, &sizes)?;
        builder.update(tensor, update, &windows)
    })
}

fn check_update(tensor: &Tensor, update: &Tensor, shape: &[usize]) -> Result<()> {
    let what = || format!("cannot update {} with {}", tensor.describe(), update.describe());
    ensure!(update.element_type() == tensor.element_type(), Type, "{}: their types differ", what());
    ensure!(update.shape() == shape, Value, "{}: it needs shape {shape:?}", what());
    tensor.check_writeable("an update")
}

/// `indices` as `long long`, failing the vertex for any that is not below `len`.
fn checked_indices(indices: &Tensor, len: usize, what: &str) -> Result<Expr> {
    checked_indices_unless(None, indices, len, what)
}

/// Like [`checked_indices`], but lets an index through where `is_exempt` is true.
pub(super) fn checked_indices_unless(
    is_exempt: Option<&Expr>,
    indices: &Tensor,
    len: usize,
    what: &str,
) -> Result<Expr> {
    ensure!(indices.element_type().is_integer(), Type, "{what} are integers, unlike {}", indices.describe());
    let wide = Expr::from(indices).cast(Type::LongLong);
    let in_range = wide.clone().cast(Type::UnsignedLongLong).lt(len as u64);
    Ok(wide.require(
        is_exempt.into_iter().fold(in_range, Expr::logical_or),
        format!(
            "one of the {what} in {:?} is out of range: it must be at least 0 and below {len}",
            indices.name()
        ),
    ))
}

/// Swaps a dimension with the first.
fn to_front(tensor: &Tensor, dim: usize) -> Result<Tensor> {
    let mut order: Vec<usize> = (0..tensor.rank()).collect();
    order.swap(0, dim);
    tensor.dim_shuffle(&order)
}

fn as_matrix(tensor: &Tensor, rows: usize, like: &Tensor) -> Result<Tensor> {
    tensor.reshape(&[rows, like.shape()[1..].iter().product()])
}

/// The blocks of a table in order of tile, each with the number of its band of rows.
struct Grid {
    bands: usize,
    blocks: Vec<(usize, TileId, Cuboid)>,
}

impl Builder<'_> {
    fn indices(&mut self, checked: Expr) -> Result<Tensor> {
        self.part("indices", |builder| builder.map(&checked.cast(Type::UnsignedInt)))?.flatten()
    }

    /// For each sliced dimension, the indices of the slice.
    fn windows(
        &mut self,
        tensor: &Tensor,
        offset: &Tensor,
        dims: &[usize],
        sizes: &[usize],
    ) -> Result<Vec<(usize, Tensor)>> {
        let agree = offset.num_elements() == dims.len() && sizes.len() == dims.len();
        ensure!(
            agree,
            Value,
            "{:?} needs an offset and a size for each of dims {dims:?}, not {} and {sizes:?}",
            self.name,
            offset.describe()
        );
        let mut windows: Vec<(usize, Tensor)> = Vec::new();
        for (number, (&dim, &size)) in dims.iter().zip(sizes).enumerate() {
            let len = tensor.dim(dim)?;
            ensure!(
                size <= len,
                Value,
                "a slice of {size} does not fit in dimension {dim} of {}",
                tensor.describe()
            );
            ensure!(!dims[..number].contains(&dim), Value, "{:?} names dimension {dim} twice", self.name);
            let unwrapped = checked_indices(&offset.flatten()?.index(number)?, len, "offsets")?
                + Expr::position(&[size]).cast(Type::LongLong);
            windows.push((
                dim,
                self.indices(
                    unwrapped.clone().select(unwrapped.clone() - len as i64, unwrapped.lt(len as i64)),
                )?,
            ));
        }
        Ok(windows)
    }

    fn update(&mut self, tensor: &Tensor, update: &Tensor, windows: &[(usize, Tensor)]) -> Result<()> {
        let Some(((dim, indices), rest)) = windows.split_first() else { return self.copy(update, tensor) };
        let slab = if rest.is_empty() { update.clone() } else { self.gather_along(tensor, *dim, indices)? };
        if !rest.is_empty() {
            self.update(&slab, update, rest)?;
        }
        self.scatter(&to_front(tensor, *dim)?, &to_front(&slab, *dim)?, indices, Update::Replace)
    }

    /// The table's own blocks if they form a grid, unless narrow new ones mean less to move in all.
    fn grid(&self, table: &Tensor, indices: usize) -> Result<Grid> {
        let rows = table.shape()[0];
        ensure!(
            rows <= u32::MAX as usize,
            Value,
            "{} has too many rows to index with 32 bits",
            table.describe()
        );
        let narrow = self.narrow_grid(table);
        let own = partition(self.graph, table, &self.name)?;
        let mut own_bands: Vec<Range<usize>> = own.iter().map(|(_, cuboid)| cuboid.0[0].clone()).collect();
        own_bands.sort_unstable_by_key(|band| (band.start, band.end));
        own_bands.dedup();
        if own_bands.windows(2).all(|pair| pair[0].end == pair[1].start)
            && own_bands.len() * indices <= narrow.bands * indices + rows
        {
            let band = |cuboid: &Cuboid| own_bands.partition_point(|band| band.start < cuboid.0[0].start);
            return Ok(Grid {
                bands: own_bands.len(),
                blocks: own.into_iter().map(|(tile, cuboid)| (band(&cuboid), tile, cuboid)).collect(),
            });
        }
        Ok(narrow)
    }

    /// Blocks as narrow as a vector, so that as few as can be have a part in each element of a result.
    fn narrow_grid(&self, table: &Tensor) -> Grid {
        let (rows, columns) = (table.shape()[0], table.shape()[1]);
        let tiles = self.target().num_tiles().min(table.num_elements().div_ceil(MIN_BLOCK)).max(1);
        let strips = columns.div_ceil(self.target().vector_width(table.element_type())).clamp(1, tiles);
        let bands = (tiles / strips).min(rows);
        let block = |n: usize| {
            (
                n / strips,
                self.tile(n),
                Cuboid(
                    [even_piece(rows, 1, bands, n / strips), even_piece(columns, 1, strips, n % strips)]
                        .into_iter()
                        .collect(),
                ),
            )
        };
        Grid { bands, blocks: (0..bands * strips).map(block).collect() }
    }

    /// Adds a vertex for each tile that has blocks. `rows` gives each block its rows, one for each index.
    fn add_indexing(
        &mut self,
        table: &Tensor,
        indices: &Tensor,
        grid: &Grid,
        expr: Option<Expr>,
        rows: impl Fn(usize, TileId, &Range<usize>) -> Result<Tensor>,
    ) -> Result<()> {
        let (element_type, is_gather) = (table.element_type(), expr.is_none());
        let code = |expr: Expr| {
            Formula::assemble(&expr, Some(element_type), self.target().accurate_half())
                .map(|formula| formula.code)
        };
        let entry = Indexing {
            code: code(expr.unwrap_or_else(|| Tensor::placeholder(element_type).into()))?,
            is_gather,
            zero: code(0.into())?,
        };
        let (name, table_role, rows_role) = if is_gather {
            ("Gather", Role::Input, Role::Output)
        } else {
            ("Scatter", Role::InOut, Role::Input)
        };
        let fields = vec![
            Field::regions("table", table_role, element_type),
            Field::new("indices", Role::Input, Type::UnsignedInt, Layout::Strided),
            Field::regions("rows", rows_role, element_type),
            Field::words("first"),
        ];
        let kind = builtin(format!("ops::{name}<{element_type}>"), fields, entry);
        let mut draft = Draft::new(&kind);
        for on_tile in grid.blocks.chunk_by(|a, b| a.1 == b.1) {
            let (mut blocks, mut own_rows, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
            for (band, tile, cuboid) in on_tile {
                blocks.push(Port::of(&cuboid.of(table)?)?);
                own_rows.push(Port::of(&rows(*band, *tile, &cuboid.0[1])?)?);
                firsts.push(cuboid.0[0].start as u64);
            }
            let elements = own_rows.iter().map(|port| port.region.len()).sum();
            let work =
                Work::Indexing { element_type, indices: indices.num_elements() * blocks.len(), elements };
            let indices = FieldValue::Tensor(Port::of(indices)?);
            let values = [
                FieldValue::Regions(blocks),
                indices,
                FieldValue::Regions(own_rows),
                FieldValue::Words(firsts),
            ];
            draft.add(on_tile[0].1, work, values)?;
        }
        self.execute(&kind, draft)
    }

    fn gather_along(&mut self, tensor: &Tensor, dim: usize, indices: &Tensor) -> Result<Tensor> {
        to_front(&self.gather(&to_front(tensor, dim)?, indices)?, dim)
    }

    fn gather(&mut self, table: &Tensor, indices: &Tensor) -> Result<Tensor> {
        let bits = unsigned(table.element_type());
        let count = indices.num_elements();
        let shape = [&[count], &table.shape()[1..]].concat();
        if count == 0 || table.num_elements() == 0 {
            return self.linear_variable(table.element_type(), &shape);
        }
        let matrix = as_matrix(table, table.shape()[0], table)?.reinterpret(bits)?;
        let grid = self.grid(&matrix, count)?;
        let partials = self.variable(bits, &[grid.bands, count, matrix.shape()[1]])?;
        let replica = self.replica.clone();
        self.add_indexing(&matrix, indices, &grid, None, |band, tile, columns| {
            let rows = partials.index(band)?.slice(columns.clone(), 1)?;
            replica.set_tile_mapping(&rows, tile).map(|()| rows)
        })?;
        let combined = if grid.bands == 1 {
            partials
        } else {
            self.part("combine", |builder| builder.reduce(&partials, &[0], ReduceOp::Max, bits))?
        };
        combined.reinterpret(table.element_type())?.reshape(&shape)
    }

    fn scatter(&mut self, table: &Tensor, updates: &Tensor, indices: &Tensor, how: Update) -> Result<()> {
        if indices.num_elements() == 0 || table.num_elements() == 0 {
            return Ok(());
        }
        let updates = if updates.elements()?.overlaps(&table.elements()?)? {
            self.part("updates", |builder| builder.map(&updates.into()))?
        } else {
            updates.clone()
        };
        let element_type =
            if how == Update::Replace { unsigned(table.element_type()) } else { table.element_type() };
        let matrix = as_matrix(table, table.shape()[0], table)?.reinterpret(element_type)?;
        let updates = as_matrix(&updates, indices.num_elements(), table)?.reinterpret(element_type)?;
        let [update, old] = [(); 2].map(|()| Expr::from(Tensor::placeholder(element_type)));
        let grid = self.grid(&matrix, indices.num_elements())?;
        self.add_indexing(
            &matrix,
            indices,
            &grid,
            Some(how.operator().map_or(update.clone(), |op| Expr::binary(op, update, old))),
            |_, _, columns| updates.slice(columns.clone(), 1),
        )
    }
}
