//! The matrix products of `poplin`.

use ipu_core::ops::{self, MatMulOptions, MatMulPart};

use super::call::{LibraryCall, ScalarOperand, chosen, partials_type};
use super::formats::with_own_metadata;
use crate::abi::{ErrorClass, Handle, Options, Origin, Owned, Result, Sizes, Texts, TypeCode};

/// These steer PopLibs' planner towards choices that ours does not have.
pub(super) const PLANNER_OPTIONS: [&str; 12] = [
    "disableSRForAMPVertices",
    "enable128BitConvUnitLoad",
    "enableFastReduce",
    "enableMultiStageReduce",
    "enableSingleInputReduce",
    "fullyConnectedPass",
    "gatherOutput",
    "inputRHSIsPreArranged",
    "planConstraints",
    "remapOutputTensor",
    "use128BitConvUnitLoad",
    "useAggressiveRegrouping",
];

/// What all the calls for a product are told about it.
#[repr(C)]
pub struct ProductOptions {
    out_type: TypeCode,
    flags: Texts,
}

impl ProductOptions {
    fn get(&self) -> Result<MatMulOptions> {
        let (mut flags, mut options) = (Options::new(&self.flags), MatMulOptions::default());
        options.out_type = self.out_type.optional()?;
        options.partials_type = partials_type(&mut flags, "partialsType")?.unwrap_or(options.partials_type);
        if let Some(proportion) = flags.take("availableMemoryProportion")? {
            options.available_memory_proportion = proportion;
        }
        flags.finish("a matmul", &PLANNER_OPTIONS)?;
        Ok(options)
    }
}

/// Multiplies two matrices, or two groups of them, into `out` or into a new tensor if that is null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_matmul(
    call: LibraryCall,
    a: Handle,
    b: Handle,
    out: Handle,
    options: ProductOptions,
) -> Owned {
    call.add(|call| {
        Ok(Owned::new(call.matmul(a.tensor()?, b.tensor()?, &options.get()?, out.optional()?)?))
    })
}

/// Adds a multiple of a product to `sum`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_matmul_acc(
    call: LibraryCall,
    sum: Handle,
    scale: ScalarOperand,
    a: Handle,
    b: Handle,
    options: ProductOptions,
) {
    call.add(|call| {
        Ok(call.matmul_acc(sum.tensor()?, &scale.get()?, [a.tensor()?, b.tensor()?], &options.get()?)?)
    })
}

/// A variable that is laid out to be the left operand, the right operand or the output, for `part` 0, 1 or 2.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_matmul_tensor(
    graph: Handle,
    part: u32,
    in_type: TypeCode,
    a: Sizes,
    b: Sizes,
    options: ProductOptions,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::Library, |name| {
        let part =
            chosen(&[MatMulPart::Left, MatMulPart::Right, MatMulPart::Output], part, "part of a matmul")?;
        let graph = graph.graph()?;
        let variable =
            ops::create_matmul_tensor(graph, part, in_type.get()?, [&a, &b], name, &options.get()?)?;
        with_own_metadata(graph, variable, name).map(Owned::new)
    })
}

/// The plan of a product, as a string.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_matmul_plan(
    graph: Handle,
    in_type: TypeCode,
    a: Sizes,
    b: Sizes,
    options: ProductOptions,
) -> Owned {
    ErrorClass::Library.guard(|| {
        Ok(Owned::new(ops::describe_matmul_plan(graph.graph()?, in_type.get()?, [&a, &b], &options.get()?)?))
    })
}

/// Refuses options that a product would refuse.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_matmul_check_options(options: ProductOptions) {
    ErrorClass::Library.guard(|| options.get().map(drop))
}
