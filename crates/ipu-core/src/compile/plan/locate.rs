//! Finding the elements of a strided block on their tiles, without visiting them one by one.

use smallvec::SmallVec;

use super::moves::{Area, Move, Place};
use crate::compile::transfers::PairedDim;
use crate::graph::{TileMap, Variable};
use crate::support::alloc::Grow;
use crate::support::error::{Error, Result};
use crate::support::ids::{TileId, VarId};
use crate::tensor::{Block, Nest, Region, Start};

/// Says who uses some elements, in case one of them has no tile.
pub(super) type User<'a> = &'a dyn Fn() -> String;

#[cold]
pub(super) fn unmapped(variable: &Variable, element: usize, user: &str) -> Error {
    Error::TileMapping(format!(
        "{} has no tile, but {user} uses it; map it with set_tile_mapping",
        variable.describe_element(element)
    ))
}

pub(in crate::compile) fn check_mapped(variables: &[Variable], elements: &Region, user: &str) -> Result<()> {
    let mut hint = 0;
    for block in elements.blocks().iter().filter(|block| !variables[block.var.index()].map.is_whole()) {
        let variable = &variables[block.var.index()];
        block.for_each_span(&mut |span| match variable
            .map
            .pieces(span, &mut hint)
            .find(|piece| piece.tile == TileId::NONE)
        {
            Some(piece) => Err(unmapped(variable, piece.elements.start, user)),
            None => Ok(()),
        })?;
    }
    Ok(())
}

pub(super) struct Locator<'a> {
    variables: &'a [Variable],
    /// Where the latest look-ups ended, by the low bits of the variable's number.
    hints: [usize; 16],
}

impl<'a> Locator<'a> {
    pub fn new(variables: &'a [Variable]) -> Self {
        Locator { variables, hints: [0; 16] }
    }

    /// The place of a block that is consecutive elements on one tile, as most fields are.
    #[inline]
    pub fn place_of_whole(&mut self, block: &Block, element_size: usize) -> Option<Place> {
        let hint = &mut self.hints[block.var.index() % 16];
        let piece = self.variables[block.var.index()].map.piece_from(block.offset, hint);
        let place = Place { tile: piece.tile, area: Area::of(block.var), offset: piece.local * element_size };
        (block.is_contiguous() && block.len() <= piece.elements.len() && piece.tile != TileId::NONE)
            .then_some(place)
    }

    /// Appends the moves that gather a region, in its order, into dense memory at `to`.
    pub fn gather(
        &mut self,
        region: &Region,
        mut to: Place,
        user: User,
        moves: &mut Vec<Move>,
    ) -> Result<()> {
        for block in region.blocks() {
            let start = Start { var: block.var, offset: block.offset };
            self.walk(start, to, PairedDim::to_dense(&block.dims), user, moves)?;
            to = to.after(block.len() * self.variables[block.var.index()].element_type.size());
        }
        Ok(())
    }

    /// Appends the moves from a nest's first array to its second, which begins at `to` and is regular there.
    pub fn fetch(&mut self, nest: &Nest, to: Place, user: User, moves: &mut Vec<Move>) -> Result<()> {
        self.walk(nest.starts[0], to, PairedDim::of_nest(nest), user, moves)
    }

    /// `dims` are in elements, and in any order.
    fn walk(
        &mut self,
        Start { var, offset: mut from }: Start,
        mut to: Place,
        mut dims: SmallVec<[PairedDim; 4]>,
        user: User,
        moves: &mut Vec<Move>,
    ) -> Result<()> {
        let variable = &self.variables[var.index()];
        let size = variable.element_type.size();
        for dim in dims.iter_mut().filter(|dim| dim.from < 0) {
            let last = dim.len as isize - 1;
            (from, to) = (from.wrapping_add_signed(dim.from * last), to.moved(dim.to * last * size as isize));
            (dim.from, dim.to) = (-dim.from, -dim.to);
        }
        let run =
            dims.iter().position(|dim| (dim.from, dim.to) == (1, 1)).map_or(1, |run| dims.remove(run).len);
        dims.retain(|dim| dim.len > 1);
        dims.sort_unstable_by_key(|dim| dim.from);
        let hint = &mut self.hints[var.index() % 16];
        Walk { var, variable, map: &variable.map, size, run, hint, user, moves }.descend(from, to, &dims)
    }
}

/// Goes through one block in the order in which its variable is stored.
struct Walk<'a> {
    var: VarId,
    variable: &'a Variable,
    map: &'a TileMap,
    size: usize,
    /// How many elements at a time are consecutive at both ends.
    run: usize,
    hint: &'a mut usize,
    user: User<'a>,
    moves: &'a mut Vec<Move>,
}

impl Walk<'_> {
    /// The place of an element, and how many elements from there on lie with it.
    #[inline(always)]
    fn find(&mut self, element: usize) -> Result<(Place, usize)> {
        let piece = self.map.piece_from(element, self.hint);
        if piece.tile == TileId::NONE {
            return Err(unmapped(self.variable, element, &(self.user)()));
        }
        Ok((
            Place { tile: piece.tile, area: Area::of(self.var), offset: piece.local * self.size },
            piece.elements.len(),
        ))
    }

    fn cut_run(&mut self, first: usize, to: Place) -> Result<()> {
        let mut done = 0;
        while done < self.run {
            let (from, together) = self.find(first + done)?;
            let len = together.min(self.run - done);
            self.moves.try_push(Move::contiguous(from, to.after(done * self.size), len * self.size))?;
            done += len;
        }
        Ok(())
    }

    /// Takes as many turns of the last of `dims` at once as lie together, and goes inside a turn that does not.
    fn descend(&mut self, first: usize, to: Place, dims: &[PairedDim]) -> Result<()> {
        let Some((&outer, inner)) = dims.split_last() else { return self.cut_run(first, to) };
        let stride = outer.from as usize;
        let extent = self.run + inner.iter().map(|dim| dim.from as usize * (dim.len - 1)).sum::<usize>();
        let (size, mut turn) = (self.size, 0);
        while turn < outer.len {
            let (element, to) = (first + turn * stride, to.moved(outer.to * (turn * size) as isize));
            let (from, together) = self.find(element)?;
            // A move has only two repeats.
            if together < extent || inner.len() > 1 {
                self.descend(element, to, inner)?;
                turn += 1;
                continue;
            }
            let left = outer.len - turn;
            let len = match together - extent {
                spare if spare < stride => 1,
                spare => spare.checked_div(stride).map_or(left, |more| left.min(more + 1)),
            };
            let mut found = Move::contiguous(from, to, self.run * size);
            if len > 1 || !inner.is_empty() {
                let repeats = [inner.first().copied().unwrap_or(PairedDim::ONCE), PairedDim { len, ..outer }];
                found = Move { repeats: repeats.map(|repeat| repeat.in_bytes(size)), ..found }.tidied();
            }
            self.moves.try_push(found)?;
            turn += len;
        }
        Ok(())
    }
}
