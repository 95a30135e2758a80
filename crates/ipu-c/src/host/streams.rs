//! A graph's ways to the host: FIFOs, remote buffers, host reads and writes, and host functions.

use ipu_core::{
    DataStream, DataStreamType, RemoteBuffer, RemoteBufferOptions, ReplicatedStreamMode, StreamOptions, Type,
};

use crate::abi::{ErrorClass, Handle, Options, Owned, Result, Slice, Text, Texts, TypeCode, guard, refuse};

/// This chooses among the host's buffers, which are not modelled.
const ACCEPTED_FIFO_OPTIONS: [&str; 1] = ["addressSpace"];
/// Poplar splits a larger transfer into parts.
const DEFAULT_SPLIT_LIMIT: usize = 50 << 20;

/// Adds a FIFO.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_fifo(
    graph: Handle,
    handle: Text,
    element_type: TypeCode,
    num_elements: usize,
    is_input: bool,
    is_broadcast: bool,
    flags: Texts,
) -> Owned {
    ErrorClass::ObjectCreation.guard(|| {
        let (mut flags, mut options) = (Options::new(&flags), StreamOptions::default());
        options.buffering_depth = flags.take("bufferingDepth")?.unwrap_or(options.buffering_depth);
        let split_limit = flags.take("splitLimit")?.unwrap_or(DEFAULT_SPLIT_LIMIT);
        // A limit of 0 turns splitting off.
        options.split_limit = (split_limit > 0).then_some(split_limit);
        flags.finish("a FIFO", &ACCEPTED_FIFO_OPTIONS)?;
        if is_broadcast {
            options.replicated_mode = ReplicatedStreamMode::Broadcast;
        }
        let add = if is_input {
            ipu_core::Graph::add_host_to_device_fifo
        } else {
            ipu_core::Graph::add_device_to_host_fifo
        };
        Ok(Owned::new(add(graph.graph()?, &handle.text(), element_type.get()?, num_elements, &options)?))
    })
}

/// What a stream is like. Its handle lasts as long as the stream.
#[repr(C)]
#[derive(Default)]
pub struct StreamFacts {
    handle: Text,
    element_type: TypeCode,
    num_elements: usize,
    replication_factor: usize,
    is_broadcast: bool,
    /// Its place in `poplar::DataStreamType`.
    stream_type: u8,
    /// These three are for the streams of a remote buffer.
    repeats: usize,
    is_rearranged_on_host: bool,
    is_optimised_for_memory: bool,
}

/// Describes a stream.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_stream_facts(stream: Handle) -> StreamFacts {
    guard(|| {
        let stream = stream.get::<DataStream>()?;
        let buffer = stream.remote_buffer();
        Ok(StreamFacts {
            handle: Text::of(stream.handle()),
            element_type: TypeCode::of(stream.element_type()),
            num_elements: stream.num_elements(),
            replication_factor: stream.replication_factor(),
            is_broadcast: stream.replicated_mode() == ReplicatedStreamMode::Broadcast,
            stream_type: match stream.stream_type() {
                DataStreamType::HostToDeviceFifo => 0,
                DataStreamType::DeviceToHostFifo => 1,
                DataStreamType::HostToDeviceBuffer => 2,
                _ => 3,
            },
            repeats: buffer.as_ref().map_or(0, RemoteBuffer::repeats),
            is_rearranged_on_host: buffer.as_ref().is_some_and(RemoteBuffer::is_rearrange_on_host),
            is_optimised_for_memory: buffer.as_ref().is_some_and(RemoteBuffer::is_optimised_for_memory),
        })
    })
}

/// Adds a remote buffer, and gives a list of its streams: the one to the device, and the one from it.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_remote_buffer(
    graph: Handle,
    handle: Text,
    element_type: TypeCode,
    num_elements: usize,
    repeats: usize,
    rearrange_on_host: bool,
    optimise_memory: bool,
) -> Owned {
    ErrorClass::ObjectCreation.guard(|| {
        let mut options = RemoteBufferOptions::default();
        (options.rearrange_on_host, options.optimise_memory) = (rearrange_on_host, optimise_memory);
        let buffer = graph.graph()?.add_remote_buffer(
            &handle.text(),
            element_type.get()?,
            num_elements,
            repeats,
            &options,
        )?;
        Ok(Owned::list([buffer.host_to_ipu_stream(), buffer.ipu_to_host_stream()]))
    })
}

/// Lets the host read or write a tensor between runs.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_host_access(graph: Handle, handle: Text, tensor: Handle, is_write: bool) {
    ErrorClass::ObjectCreation.guard(|| {
        let add =
            if is_write { ipu_core::Graph::create_host_write } else { ipu_core::Graph::create_host_read };
        let (graph, handle, tensor) = (graph.graph()?, handle.text(), tensor.tensor()?);
        add(graph, &handle, tensor)?;
        // `readTensor` and `writeTensor` may be given metadata too, which they move under this handle.
        match tensor.metadata() {
            Some(ipu_core::Metadata::Tensor(byte)) if !(is_write && byte.contains_constant()?) => {
                Ok(add(graph, &format!("{handle}/metadata"), &byte)?)
            }
            _ => Ok(()),
        }
    })
}

/// An input or an output of a host function.
#[repr(C)]
pub struct ArgumentFormat {
    element_type: TypeCode,
    num_elements: usize,
}

/// Adds a host function.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_host_function(
    graph: Handle,
    handle: Text,
    inputs: Slice<ArgumentFormat>,
    outputs: Slice<ArgumentFormat>,
) -> Owned {
    let converted = |arguments: &[ArgumentFormat]| -> Result<Vec<(Type, usize)>> {
        arguments.iter().map(|argument| Ok((argument.element_type.get()?, argument.num_elements))).collect()
    };
    ErrorClass::ObjectCreation.guard(|| {
        if handle.is_empty() {
            refuse!(General, "a host function needs a handle");
        }
        Ok(Owned::new(graph.graph()?.add_host_function(
            &handle.text(),
            &converted(&inputs)?,
            &converted(&outputs)?,
        )?))
    })
}
