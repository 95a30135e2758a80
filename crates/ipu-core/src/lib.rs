//! A simulator of the Graphcore IPU. It runs a Poplar-style program on the host's cores, gives the right
//! values, and predicts the cycles and the memory of each tile.
//!
//! ```
//! use ipu_core::{Engine, Graph, Input, IpuModel, Output, Program, Type, VertexKind, Vertices};
//!
//! let scale = VertexKind::new("scale", ["x", "y", "alpha"], |x: Input<f32>, mut y: Output<f32>, alpha: f32| {
//!     y.iter_mut().zip(x.iter()).for_each(|(y, x)| *y = alpha * x);
//! });
//!
//! let device = IpuModel::default().create_device()?;
//! let graph = Graph::new(device.target());
//! let tiles = 0..graph.target().num_tiles();
//! let x = graph.add_variable(Type::Float, &[tiles.len(), 600], "x")?;
//! graph.map_rows(&x, tiles.clone())?;
//! let y = graph.clone_tensor(&x, "y")?;
//! let step = graph.add_compute_set("scale");
//! let vertices = Vertices::new(&scale, tiles).connect("x", &x).connect("y", &y).set("alpha", 2.0f32);
//! graph.add_vertices(&step, vertices.perf_estimate(100))?;
//! graph.create_host_write("x", &x)?;
//! graph.create_host_read("y", &y)?;
//!
//! let mut engine = Engine::new(&graph, Program::execute(&step))?;
//! engine.load(&device)?;
//! engine.write_tensor("x", &vec![1.5f32; x.num_elements()])?;
//! engine.run(0)?;
//! assert!(engine.read_tensor::<f32>("y")?.iter().all(|&y| y == 3.0));
//! assert_eq!(engine.profile()?.total_cycles().0, 600);
//! # Ok::<(), ipu_core::Error>(())
//! ```

#[cfg(feature = "codelets")]
pub mod codelets;
mod compile;
mod cost;
mod device;
pub mod dynamic;
#[deny(unsafe_code)]
pub mod gcl;
mod graph;
mod numeric;
#[deny(unsafe_code)]
pub mod ops;
mod profile;
pub mod ring;
mod runtime;
mod support;
mod target;
mod tensor;
mod vertex;

pub use compile::{ProgramRef, Programs};
pub use cost::{Activity, EstimateSource, StepKind};
pub use device::{AttributeId, Device, DeviceManager, DeviceOptions};
pub use graph::{
    ComputeSet, DataStream, DataStreamType, FieldRef, FloatFormat, Function, Graph, HostFunction,
    LinearMapping, PrintFormat, Program, RemoteBuffer, RemoteBufferOptions, ReplicatedStreamMode, Sequence,
    StreamOptions, VertexRef, Vertices, cycle_count,
};
pub use half::f16;
pub use numeric::{
    Bool, Element, EquivalentDeviceType, FloatingPointBehaviour, QuarterFormat, QuarterMetadata, Type,
    equivalent_device_type,
};
pub use profile::{Comparison, ComparisonRow, GroupBy, Profile, StepGroup, StepProfile};
pub use runtime::{Engine, EngineOptions, HostArgument, StreamReader, StreamWriter, Transport};
pub use support::error::{Cause, Error, Result};
pub use support::finding::{Finding, FindingKind};
pub use support::ids::{Cycles, TileId};
pub use support::limits;
pub use support::memory_report::{MemoryCategory, MemoryReport};
pub use support::observer::{Observer, Progress};
pub use target::{GlobalExchangeConstraint, IpuModel, IpuVersion, RelativeSyncDelayType, Target, TargetType};
pub use tensor::{Metadata, Tensor, concat, stack};
pub use vertex::{InOut, Input, Output, Rows, VertexFn, VertexKind};
