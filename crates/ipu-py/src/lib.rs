//! The native half of the Python package. It converts arguments, results and errors; the logic is in `ipu-core`.

mod arguments;
mod codelets;
mod device;
mod engine;
mod error;
mod gcl;
mod graph;
mod host;
mod host_function;
mod kept;
mod layers;
mod lengths;
mod mpi;
mod number;
mod observer;
mod ops;
mod profile;
mod program;
mod random;
mod streams;
mod target;
mod tensor;
mod vertex;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        codelets::{cache_directory, describe_codelets},
        device::{Device, DeviceManager},
        engine::{Engine, PendingRun},
        gcl::CollectiveCall,
        graph::{ComputeSet, FieldRef, Graph, VertexRef},
        host_function::HostFunction,
        layers::{LayerCall, create_conv_inputs, create_embedding_table, describe_quarters, encode_quarters},
        number::doubles_for_rounding,
        observer::begin_exit,
        ops::{Formula, OperationCall, create_matmul_inputs, operators, pad},
        profile::{
            Finding, MemoryReport, Profile, StepGroup, StepProfile, compare_reports, comparison_rows,
            describe_graph, die_positions, load_report, write_atomically,
        },
        program::{
            Abort, AbortOnCondition, Block, Call, Copy, CrossReplicaCopy, Execute, Function, If, PrintTensor,
            Program, Repeat, RepeatWhileFalse, RepeatWhileTrue, Sequence, Switch, Sync, WriteUndef,
            cycle_count,
        },
        random::RandomCall,
        streams::{DataStream, RemoteBuffer, StreamReader, StreamWriter},
        target::{IpuModel, Target},
        tensor::{Tensor, concat, stack},
        vertex::VertexKind,
    };

    #[pymodule_export]
    const OFFSET_BITS: u32 = ipu_core::dynamic::OFFSET_BITS;

    #[pymodule_export]
    const MAX_STREAM_BYTES: usize = ipu_core::limits::MAX_STREAM_BYTES;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
