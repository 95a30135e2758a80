//! Slicing by indices that are known only at run time.
//!
//! Every exchange is fixed at compile time, so a tile cannot ask for a row by an index that it has computed. Instead
//! the table is cut into a grid of blocks, and the tile of every block gets all of the indices. For a read, each tile
//! gives the rows that it has, and zeros for the rest, and the answers are then combined.

mod kernel;
mod plan;
mod rotate;
mod scatter;
mod shortcuts;
mod windows;

use std::ops::Range;

use self::kernel::Indexing;
use self::plan::LookupPlan;
pub use self::plan::create_embedding_table;
use self::shortcuts::{Direction, window_on_host};
pub use self::windows::{Windows, create_sliceable_tensor, slice_windows, update_windows};
use super::builder::{Builder, build};
use super::draft::{Draft, FieldValue};
use super::partition::{Cuboid, partition};
use super::vm::{Formula, unsigned};
use super::{BinaryOp, Expr, ReduceOp};
use crate::graph::{CopyMethod, Graph, Port, Program, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::support::ids::TileId;
use crate::support::ranges::even_piece;
use crate::tensor::{Tensor, concat};
use crate::vertex::VertexKind;
use crate::vertex::builtin::builtin;
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::work::Work;

/// A dynamic slice goes by rotation once its indices would take this many bytes of temporaries on a tile.
const MOST_BYTES_FOR_INDICES: usize = 8192;
/// A table with more separate runs than this is not searched for a grid of its own.
const MOST_RUNS: usize = 1 << 15;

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
        windows.iter().try_fold(whole, |part, window| builder.read(&part, window))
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

/// The blocks of a table, each with its tile and the number of its band of rows. A tile's blocks follow each other.
struct Grid {
    bands: usize,
    /// The indices are cut into this many shares. The tile of a block is that for the first, and the next have the rest.
    shares: usize,
    blocks: Vec<(usize, TileId, Cuboid)>,
}

/// A dynamic slice along one dimension.
struct Window {
    dim: usize,
    len: usize,
    /// The index of each of its parts or, if it goes by rotation, its offset.
    indices: Tensor,
    rotates: bool,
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
    ) -> Result<Vec<Window>> {
        let agree = offset.num_elements() == dims.len() && sizes.len() == dims.len();
        ensure!(
            agree,
            Value,
            "{:?} needs an offset and a size for each of dims {dims:?}, not {} and {sizes:?}",
            self.name,
            offset.describe()
        );
        let mut windows = Vec::new();
        for (number, (&dim, &size)) in dims.iter().zip(sizes).enumerate() {
            let len = tensor.dim(dim)?;
            ensure!(
                size <= len,
                Value,
                "a slice of {size} does not fit in dimension {dim} of {}",
                tensor.describe()
            );
            ensure!(!dims[..number].contains(&dim), Value, "{:?} names dimension {dim} twice", self.name);
            let start = checked_indices(&offset.flatten()?.index(number)?, len, "offsets")?;
            let shape = [len, (tensor.num_elements() / len.max(1)).max(1)];
            let rotates = size > 1 && {
                let narrow = LookupPlan::new(self.target().num_tiles(), tensor.element_type(), shape, size);
                let share = tensor.num_elements() * tensor.element_type().size() / self.target().num_tiles();
                narrow.bytes > MOST_BYTES_FOR_INDICES.max(2 * share)
            };
            let unwrapped = start.clone() + Expr::position(&[size]).cast(Type::LongLong);
            let indices = match rotates {
                true => self.part("offset", |builder| builder.map(&start))?,
                false => self.indices(
                    unwrapped.clone().select(unwrapped.clone() - len as i64, unwrapped.lt(len as i64)),
                )?,
            };
            windows.push(Window { dim, len: size, indices, rotates });
        }
        Ok(windows)
    }

    fn read(&mut self, tensor: &Tensor, window: &Window) -> Result<Tensor> {
        let table = to_front(tensor, window.dim)?;
        let slice = match window.rotates {
            true => self.with_shortcut_to(
                |builder| builder.slice_by_rotation(&table, &window.indices, window.len),
                |name, slice| window_on_host(name, [&table, &window.indices, slice], Direction::FromTable),
            )?,
            false => self.gather(&table, &window.indices)?,
        };
        to_front(&slice, window.dim)
    }

    fn update(&mut self, tensor: &Tensor, update: &Tensor, windows: &[Window]) -> Result<()> {
        let Some((window, rest)) = windows.split_first() else { return self.copy(update, tensor) };
        let slab = if rest.is_empty() { update.clone() } else { self.read(tensor, window)? };
        if !rest.is_empty() {
            self.update(&slab, update, rest)?;
        }
        let (table, slab) = (to_front(tensor, window.dim)?, to_front(&slab, window.dim)?);
        match window.rotates {
            true => self.with_shortcut(|builder| {
                builder.update_by_rotation(&table, &slab, &window.indices)?;
                window_on_host(&builder.name, [&table, &window.indices, &slab], Direction::IntoTable)
            }),
            // Row by row, the host would pass over all of a transposed table for each row of the window.
            false if window.len > 1 && table.dims_by_distance()?[0] != 0 => self.with_shortcut(|builder| {
                builder.scatter(&table, &slab, &window.indices, Update::Replace)?;
                let offset = window.indices.flatten()?.index(0)?;
                window_on_host(&builder.name, [&table, &offset, &slab], Direction::IntoTable)
            }),
            false => self.scatter(&table, &slab, &window.indices, Update::Replace),
        }
    }

    fn lookup_plan(&self, table: &Tensor, indices: usize) -> Result<LookupPlan> {
        let shape = [table.shape()[0], table.shape()[1]];
        ensure!(
            shape[0] <= u32::MAX as usize,
            Value,
            "{} has too many rows to index with 32 bits",
            table.describe()
        );
        Ok(LookupPlan::new(self.target().num_tiles(), table.element_type(), shape, indices))
    }

    /// The table's own blocks if they form a grid, unless those of the plan mean less to move in all.
    fn grid(&self, table: &Tensor, plan: LookupPlan, indices: usize) -> Result<Grid> {
        let place = |(number, (band, block))| (band, self.tile(number * plan.shares), block);
        let planned = Grid {
            bands: plan.bands,
            shares: plan.shares,
            blocks: plan.blocks().enumerate().map(place).collect(),
        };
        // Only a few indices are worth taking to a table as it lies.
        let is_worth_looking =
            indices * size_of::<u32>() <= MOST_BYTES_FOR_INDICES && table.region()?.num_runs() <= MOST_RUNS;
        if !is_worth_looking {
            return Ok(planned);
        }
        let own = partition(self.graph, table, &self.name)?;
        let mut own_bands: Vec<Range<usize>> = own.iter().map(|(_, cuboid)| cuboid.0[0].clone()).collect();
        own_bands.sort_unstable_by_key(|band| (band.start, band.end));
        own_bands.dedup();
        let is_grid = own_bands.windows(2).all(|pair| pair[0].end == pair[1].start);
        if !is_grid || own_bands.len() * indices > plan.bands * indices + table.shape()[0] {
            return Ok(planned);
        }
        let band = |cuboid: &Cuboid| own_bands.partition_point(|band| band.start < cuboid.0[0].start);
        let blocks = own.into_iter().map(|(tile, cuboid)| (band(&cuboid), tile, cuboid)).collect();
        Ok(Grid { bands: own_bands.len(), shares: 1, blocks })
    }

    /// `update` is of an update and of what it meets. Without that, the vertex gathers.
    fn indexing_kind(&self, element_type: Type, update: Option<Expr>) -> Result<VertexKind> {
        let is_gather = update.is_none();
        let code = |expr: Expr| {
            Formula::assemble(&expr, Some(element_type), self.target().accurate_half())
                .map(|formula| formula.code)
        };
        let entry = Indexing {
            code: code(update.unwrap_or_else(|| Tensor::placeholder(element_type).into()))?,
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
        Ok(builtin(format!("ops::{name}<{element_type}>"), fields, entry))
    }

    /// Adds a vertex for each tile that has blocks. `parts` gives a block's part of the table and its rows, for its
    /// band, a tile, and the number and the indices of a share.
    fn add_indexing(
        &mut self,
        kind: &VertexKind,
        indices: &Tensor,
        grid: &Grid,
        mut parts: impl FnMut(usize, &Cuboid, TileId, (usize, Range<usize>)) -> Result<[Tensor; 2]>,
    ) -> Result<()> {
        let (mut draft, table) = (Draft::new(kind), &kind.fields()[0]);
        for (on_tile, share) in grid
            .blocks
            .chunk_by(|a, b| a.1 == b.1)
            .flat_map(|blocks| (0..grid.shares).map(move |share| (blocks, share)))
        {
            let (tile, own) = (
                TileId::from(on_tile[0].1.index() + share),
                even_piece(indices.num_elements(), 1, grid.shares, share),
            );
            let (mut blocks, mut rows, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
            for (band, _, cuboid) in on_tile {
                let [block, own_rows] = parts(*band, cuboid, tile, (share, own.clone()))?;
                blocks.push(Port::of(&block)?);
                rows.push(Port::of(&own_rows)?);
                firsts.push(cuboid.0[0].start as u64);
            }
            let elements = rows.iter().map(|port| port.region.len()).sum();
            let work = Work::Indexing {
                element_type: table.element_type,
                indices: own.len() * blocks.len(),
                elements,
                is_update: table.role.writes(),
            };
            let indices = FieldValue::Tensor(Port::of(&indices.slice(own, 0)?)?);
            draft.add(
                tile,
                work,
                [FieldValue::Regions(blocks), indices, FieldValue::Regions(rows), FieldValue::Words(firsts)],
            )?;
        }
        self.execute(kind, draft)
    }

    fn gather(&mut self, table: &Tensor, indices: &Tensor) -> Result<Tensor> {
        let (bits, count) = (unsigned(table.element_type()), indices.num_elements());
        let result = self
            .linear_variable(table.element_type(), &[&[count], &table.shape()[1..]].concat())?
            .with_metadata_of(table);
        if result.num_elements() == 0 || table.num_elements() == 0 {
            return Ok(result);
        }
        let matrix = as_matrix(table, table.shape()[0], table)?.reinterpret(bits)?;
        let out = as_matrix(&result, count, table)?.reinterpret(bits)?;
        let plan = self.lookup_plan(&matrix, count)?;
        let (grid, kind) = (self.grid(&matrix, plan, count)?, self.indexing_kind(bits, None)?);
        self.with_shortcut(|builder| {
            builder.gather_on_tiles(&kind, [&matrix, indices, &out], &grid)?;
            shortcuts::gather_on_host(
                &builder.name,
                [&matrix, indices, &out],
                plan.even_width().unwrap_or(plan.shape[1]),
            )
        })?;
        Ok(result)
    }

    fn gather_on_tiles(
        &mut self,
        kind: &VertexKind,
        [table, indices, out]: [&Tensor; 3],
        grid: &Grid,
    ) -> Result<()> {
        if grid.bands == 1 {
            return self.add_indexing(kind, indices, grid, |_, block, _, (_, own)| {
                Ok([block.of(table)?, out.slice(own, 0)?.slice(block.0[1].clone(), 1)?])
            });
        }
        // The rows of each block lie together, so that they are one stretch of its tile.
        let (count, columns) = (out.shape()[0], out.shape()[1]);
        let partials = self.part("partials", |builder| {
            builder.variable(out.element_type(), &[grid.bands, count * columns])
        })?;
        let mut edges: Vec<usize> =
            grid.blocks.iter().flat_map(|(_, _, block)| [block.0[1].start, block.0[1].end]).collect();
        edges.sort_unstable();
        edges.dedup();
        let are_strips = grid.blocks.iter().all(|(_, _, block)| {
            edges[edges.partition_point(|&edge| edge <= block.0[1].start)] == block.0[1].end
        });
        if !are_strips {
            edges = vec![0, columns];
        }
        let strip = |all: &Tensor, columns: Range<usize>| {
            all.slice(columns.start * count..columns.end * count, 0)?.reshape(&[count, columns.len()])
        };
        let replica = self.replica.clone();
        self.add_indexing(kind, indices, grid, |band, block, tile, (_, own)| {
            let (all, own_columns) = (partials.index(band)?, block.0[1].clone());
            let rows = if are_strips {
                strip(&all, own_columns)?
            } else {
                strip(&all, 0..columns)?.slice(own_columns, 1)?
            }
            .slice(own, 0)?;
            replica.set_tile_mapping(&rows, tile)?;
            Ok([block.of(table)?, rows])
        })?;
        let combined = self
            .part("combine", |builder| builder.reduce(&partials, &[0], ReduceOp::Max, out.element_type()))?;
        let strips =
            edges.windows(2).map(|pair| strip(&combined, pair[0]..pair[1])).collect::<Result<Vec<_>>>()?;
        self.steps.add(Program::copy_by(CopyMethod::Strided, &concat(&strips, 1)?, out)?)
    }
}
