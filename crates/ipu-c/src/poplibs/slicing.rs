//! The slices of `popops` whose places are known only at run time.

use ipu_core::ops::{self, Update, Windows};

use super::call::{LibraryCall, chosen, partials_type, signed};
use super::formats::with_own_metadata;
use crate::abi::{ErrorClass, Handle, Options, Origin, Owned, Result, Sizes, Texts, TypeCode};

/// These steer PopLibs' planner. Ours goes only by the shape of a table and the number of indices.
const PLANNER_OPTIONS: [&str; 12] = [
    "alwaysIncludeBaseRearrangementCost",
    "availableMemoryProportion",
    "indicesAreSorted",
    "indicesDistribution",
    "internal.useIndicesSortedByBase",
    "operationForUpdate",
    "planConstraints",
    "planMinimisationTarget",
    "usedForMultiSlice",
    "usedForSlice",
    "usedForUpdate",
    "validateIndices",
];

/// Where slices lie, and how large they are.
#[repr(C)]
pub struct SliceWindows<'a> {
    offsets: Handle<'a>,
    dims: Sizes,
    sizes: Sizes,
    is_grouped: bool,
    flags: Texts,
}

impl SliceWindows<'_> {
    fn get(&self) -> Result<Windows> {
        let (mut flags, mut windows) =
            (Options::new(&self.flags), Windows::new(self.offsets.tensor()?, &self.dims, &self.sizes));
        windows.is_grouped = self.is_grouped;
        windows.has_padding = flags.take("paddingIndexUsed")?.unwrap_or(false);
        windows.remaps_out_of_range = flags.take("remapOutOfBoundIndices")?.unwrap_or(false);
        windows.partials_type = partials_type(&mut flags, "partialType")?;
        flags.finish("a slice", &PLANNER_OPTIONS)?;
        Ok(windows)
    }

    /// The one window of a dynamic slice, in the form that a multi-slice takes, if it needs that form's options.
    fn as_list(&self) -> Result<Option<Windows>> {
        let mut windows = self.get()?;
        windows.offsets = windows.offsets.reshape(&[1, windows.offsets.num_elements()])?;
        Ok((windows.has_padding || windows.remaps_out_of_range).then_some(windows))
    }
}

/// One slice, into `out` or into a new tensor if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_dynamic_slice(
    call: LibraryCall,
    tensor: Handle,
    window: SliceWindows,
    out: Handle,
) -> Owned {
    call.add(|call| {
        let (tensor, out) = (tensor.tensor()?, out.optional::<ipu_core::Tensor>()?);
        Ok(Owned::new(match window.as_list()? {
            Some(windows) => call
                .slice_windows(tensor, &windows, out.map(|out| out.expand(&[0])).transpose()?.as_ref())?
                .index(0)?,
            None => call.dynamic_slice(
                tensor,
                window.offsets.tensor()?,
                &signed(&window.dims),
                &window.sizes,
                out,
            )?,
        }))
    })
}

/// Overwrites one slice.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_dynamic_update(
    call: LibraryCall,
    tensor: Handle,
    update: Handle,
    window: SliceWindows,
) {
    call.add(|call| {
        let (tensor, update) = (tensor.tensor()?, update.tensor()?);
        match window.as_list()? {
            Some(windows) => {
                call.update_windows(tensor, &update.expand(&[0])?, None, &windows, Update::Replace)?
            }
            None => call.dynamic_update(tensor, update, window.offsets.tensor()?, &signed(&window.dims))?,
        }
        Ok(())
    })
}

/// Many slices.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_multi_slice(
    call: LibraryCall,
    tensor: Handle,
    windows: SliceWindows,
) -> Owned {
    call.add(|call| Ok(Owned::new(call.slice_windows(tensor.tensor()?, &windows.get()?, None)?)))
}

/// Replaces, adds to, multiplies or raises many slices, for `how` 0 to 3. `scale` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_multi_update(
    call: LibraryCall,
    tensor: Handle,
    updates: Handle,
    scale: Handle,
    windows: SliceWindows,
    how: u32,
) {
    call.add(|call| {
        let how = chosen(&[Update::Replace, Update::Add, Update::Mul, Update::Max], how, "kind of update")?;
        Ok(call.update_windows(
            tensor.tensor()?,
            updates.tensor()?,
            scale.optional()?,
            &windows.get()?,
            how,
        )?)
    })
}

/// A variable that is laid out to be sliced along `dims`. `lookups` is the number of indices in its plan, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_sliceable(
    graph: Handle,
    element_type: TypeCode,
    shape: Sizes,
    dims: Sizes,
    lookups: usize,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::Library, |name| {
        let (graph, element_type) = (graph.graph()?, element_type.get()?);
        let variable = if lookups > 0 && *dims == [0] {
            ops::create_embedding_table(graph, element_type, &shape, lookups, name)?
        } else {
            ops::create_sliceable_tensor(graph, element_type, &shape, &dims, name)?
        };
        with_own_metadata(graph, variable, name).map(Owned::new)
    })
}
