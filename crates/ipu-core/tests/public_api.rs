//! Promises that a change to a private field could break without anyone noticing. They hold if this compiles.

use std::fmt::Debug;

use ipu_core::*;

const fn is_shareable<T: Debug + Send + Sync + 'static>() {}

const fn is_movable<T: Debug + Send + 'static>() {}

const _: () = {
    is_shareable::<(ComputeSet, DataStream, FieldRef, Function, Graph, RemoteBuffer, Tensor, VertexRef)>();
    is_shareable::<(Program, Programs, Sequence, VertexKind, Vertices, ops::Expr)>();
    is_shareable::<(Device, DeviceManager, IpuModel, Target)>();
    is_shareable::<(EngineOptions, Error, MemoryReport, Profile, StreamReader, StreamWriter, ring::Waker)>();
    is_movable::<(Engine, ring::Consumer, ring::Producer)>();
};
