//! Updating the rows of a table that some indices name.
//!
//! If there are many indices, sums are made apart for each share of them, in a zeroed copy of the table, and the copies
//! are then added up. The host's shortcut visits only the rows that are named, and adds in that same order.

use bytemuck::cast_slice_mut;

use super::kernel::local_rows;
use super::plan::LookupPlan;
use super::shortcuts::{in_strips, is_one_array};
use super::{Grid, Update, as_matrix};
use crate::graph::{Port, Shortcut};
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::draft::{Draft, FieldValue};
use crate::ops::partition::Cuboid;
use crate::ops::reduce::MOST_TERMS_IN_A_STAGE;
use crate::ops::vm::{Formula, Routine, Writing, unsigned};
use crate::ops::{Expr, ReduceOp};
use crate::support::alloc::{Grow, filled};
use crate::support::error::{Cause, Result};
use crate::support::ranges::chunks;
use crate::support::threads::host_cores;
use crate::tensor::{Tensor, concat};
use crate::vertex::VertexKind;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::{Run, RunMut};
use crate::vertex::walk::{Source, SourceRun};

/// An element that gets nothing keeps its bits, even if it is -0, or an infinity that a sum would saturate.
fn plus_total(old: Expr, total: Expr) -> Expr {
    old.clone().select(old + total.clone(), total.eq(0))
}

impl Builder<'_> {
    pub(super) fn scatter(
        &mut self,
        table: &Tensor,
        updates: &Tensor,
        indices: &Tensor,
        how: Update,
    ) -> Result<()> {
        let count = indices.num_elements();
        if count == 0 || table.num_elements() == 0 {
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
        let updates = as_matrix(&updates, count, table)?.reinterpret(element_type)?;
        let [update, old] = [(); 2].map(|()| Expr::from(Tensor::placeholder(element_type)));
        let updated = how.operator().map_or(update.clone(), |op| Expr::binary(op, update, old));
        let kind = self.indexing_kind(element_type, Some(updated.clone()))?;
        let mut plan = self.lookup_plan(&matrix, count)?;
        // Only sums can be made apart and then combined. Other updates meet a row in the order of their indices.
        if how != Update::Add {
            plan = LookupPlan { bands: (plan.bands * plan.shares).min(plan.shape[0]), shares: 1, ..plan };
        }
        let (grid, operands) = (self.grid(&matrix, plan, count)?, [&matrix, indices, &updates]);
        self.with_shortcut(|builder| {
            match grid.shares {
                1 => builder.add_indexing(&kind, indices, &grid, |_, block, _, (_, own)| {
                    Ok([block.of(&matrix)?, updates.slice(own, 0)?.slice(block.0[1].clone(), 1)?])
                })?,
                _ => builder.add_in_shares(&kind, operands, &plan, &grid)?,
            }
            builder.scatter_on_host(&updated, operands, &plan, grid.shares)
        })
    }

    fn add_in_shares(
        &mut self,
        kind: &VertexKind,
        [table, indices, updates]: [&Tensor; 3],
        plan: &LookupPlan,
        grid: &Grid,
    ) -> Result<()> {
        let (rows, element_type) = (table.shape()[0], table.element_type());
        let sums = self
            .part("sums", |builder| builder.variable(element_type, &[grid.shares, table.num_elements()]))?;
        let strip = |all: &Tensor, columns: std::ops::Range<usize>| {
            all.slice(columns.start * rows..columns.end * rows, 0)?.reshape(&[rows, columns.len()])
        };
        let sums_of = |block: &Cuboid, share| {
            strip(&sums.index(share)?, block.0[1].clone())?.slice(block.0[0].clone(), 0)
        };
        for (_, first, block) in &grid.blocks {
            (0..grid.shares).try_for_each(|share| {
                self.replica.set_tile_mapping(&sums_of(block, share)?, first.index() + share)
            })?;
        }
        self.part("sums", |builder| builder.map_into(&0.into(), &sums))?;
        self.add_indexing(kind, indices, grid, |_, block, _, (share, own)| {
            Ok([sums_of(block, share)?, updates.slice(own, 0)?.slice(block.0[1].clone(), 1)?])
        })?;
        let total =
            self.part("combine", |builder| builder.reduce(&sums, &[0], ReduceOp::Add, element_type))?;
        let strips =
            (0..plan.strips).map(|number| strip(&total, plan.columns(number))).collect::<Result<Vec<_>>>()?;
        self.part("add", |builder| {
            builder.map_into(&plus_total(table.into(), concat(&strips, 1)?.into()), table)
        })
    }

    /// A shortcut with a vertex for each core, which has a band of whole rows.
    fn scatter_on_host(
        &self,
        updated: &Expr,
        [table, indices, updates]: [&Tensor; 3],
        plan: &LookupPlan,
        shares: usize,
    ) -> Result<Option<Shortcut>> {
        let (element_type, [rows, columns]) = (table.element_type(), plan.shape);
        let width = if is_one_array(table)? { columns } else { plan.even_width().unwrap_or(columns) };
        let (table, updates) = (in_strips(table, width)?, in_strips(updates, width)?);
        // More shares than one stage takes are not added up one after another.
        if shares > MOST_TERMS_IN_A_STAGE || !(is_one_array(&table)? && is_one_array(&updates)?) {
            return Ok(None);
        }
        let code = |expr: &Expr, hint| {
            Result::Ok(Formula::assemble(expr, Some(hint), self.target().accurate_half())?.code)
        };
        let field = |name, role, element_type| Field::new(name, role, element_type, Layout::Strided);
        let fields = vec![
            field("table", Role::InOut, element_type),
            field("indices", Role::Input, Type::UnsignedInt),
            field("rows", Role::Input, element_type),
            Field::words("first"),
        ];
        let (name, update) = (format!("ops::UpdateRows<{element_type}>"), code(updated, element_type)?);
        let kind = if shares == 1 {
            builtin(name, fields, UpdateRows { update })
        } else {
            let wide = if element_type.is_float() { Type::Float } else { element_type };
            let [own, total] = [element_type, wide].map(|each| Expr::from(Tensor::placeholder(each)));
            let add_share = code(&(own.clone().cast(wide) + total.clone()), wide)?;
            let finish = code(&plus_total(own, total.cast(element_type)), element_type)?;
            builtin(
                name,
                fields,
                AddRowsInShares { shares, types: [element_type, wide], update, add_share, finish },
            )
        };
        let mut draft = Draft::new(&kind);
        for band in chunks(0..rows, rows.div_ceil(host_cores())) {
            let ports = [Port::of(&table.slice(band.clone(), 0)?)?, Port::of(indices)?, Port::of(&updates)?];
            draft.add_on_host(
                ports.map(FieldValue::Tensor).into_iter().chain([FieldValue::Words(vec![band.start as u64])]),
            )?;
        }
        self.shortcut(&kind, draft).map(Some)
    }
}

/// Its fields are a band of the table, all indices and updates, and the number of the band's first row.
struct UpdateRows {
    /// Of an update, and of what it meets.
    update: Routine,
}

impl HostKernel for UpdateRows {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (mut table, indices, updates) = (fields.output(), fields.input(), fields.input());
        let mut update = self.update.evaluator_for_nearest();
        for (position, row) in local_rows(indices, fields.words()[0], table.shape()[0]).enumerate() {
            let Some(row) = row else { continue };
            table.index(row).walk_in_bands(
                [Source::Array(updates.index(position)), Source::Output],
                |inputs, run, _| update.evaluate_run(inputs, run, Writing::Cached),
            )?;
        }
        Ok(())
    }
}

/// It has the fields of [`UpdateRows`].
struct AddRowsInShares {
    shares: usize,
    /// Those of a share's sum, and of the total of all shares.
    types: [Type; 2],
    /// Of an update and a share's sum.
    update: Routine,
    /// Of a share's sum and the total.
    add_share: Routine,
    /// Of a row and the total.
    finish: Routine,
}

impl HostKernel for AddRowsInShares {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (mut table, indices, updates) = (fields.output(), fields.input(), fields.input());
        let mut named = Vec::new();
        for (position, row) in local_rows(indices, fields.words()[0], table.shape()[0]).enumerate() {
            row.map_or(Ok(()), |row| named.try_push((row, position)))?;
        }
        named.sort_unstable();
        let (count, len, [own_type, wide]) =
            (updates.shape()[0], updates.shape()[1] * updates.shape()[2], self.types);
        let share_of = |position: usize| ((position + 1) * self.shares - 1) / count;
        let [mut update, mut add_share, mut finish] =
            [&self.update, &self.add_share, &self.finish].map(Routine::evaluator_for_nearest);
        let (mut words, mut gathered) = (filled(0u64, 2 * len)?, Vec::new());
        let (sum, total) = words.split_at_mut(len);
        let (sum, total): (&mut [u8], &mut [u8]) = (
            &mut cast_slice_mut(sum)[..len * own_type.size()],
            &mut cast_slice_mut(total)[..len * wide.size()],
        );
        for of_row in named.chunk_by(|a, b| a.0 == b.0) {
            total.fill(0);
            for of_share in of_row.chunk_by(|a, b| share_of(a.1) == share_of(b.1)) {
                sum.fill(0);
                for &(_, position) in of_share {
                    let inputs = [
                        SourceRun::Elements(Run::of_bytes(
                            own_type,
                            updates.index(position).in_order(&mut gathered)?,
                        )),
                        SourceRun::Output,
                    ];
                    update.evaluate_run(&inputs, RunMut::of_bytes(own_type, sum), Writing::Cached)?;
                }
                let inputs = [SourceRun::Elements(Run::of_bytes(own_type, sum)), SourceRun::Output];
                add_share.evaluate_run(&inputs, RunMut::of_bytes(wide, total), Writing::Cached)?;
            }
            let mut rest = Run::of_bytes(wide, total);
            table.index(of_row[0].0).walk_in_bands([Source::Output], |_, run, _| {
                let own = rest.slice(0..run.as_run().len());
                rest = rest.slice(own.len()..rest.len());
                finish.evaluate_run(&[SourceRun::Output, SourceRun::Elements(own)], run, Writing::Cached)
            })?;
        }
        Ok(())
    }
}
