//! `poplar::program`. Every program is held as a Sequence, so that steps can be added to any.

use ipu_core::{DataStream, FloatFormat, PrintFormat, Program, Sequence, Tensor, cycle_count};

use crate::abi::{ErrorClass, Handle, Handles, Origin, Owned, Result, Sizes, Slice, Text, guard};

fn program(origin: Origin, make: impl FnOnce() -> Result<Program>) -> Owned {
    origin.guard(ErrorClass::ControlProgram, |_| Owned::program(make()?))
}

/// Appends a program.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_sequence_add(sequence: &mut Owned, added: Handle) {
    guard(|| match added.optional::<Sequence>()? {
        Some(added) => Ok(sequence.sequence()?.append(added)?),
        None => Ok(()),
    })
}

/// Whether a program has no steps.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_is_empty(program: Handle) -> bool {
    guard(|| Ok(program.optional()?.is_none_or(Sequence::is_empty)))
}

/// Runs a compute set.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_execute(compute_set: Handle, origin: Origin) -> Owned {
    program(origin, || Ok(Program::execute(compute_set.get()?)))
}

/// Copies one tensor to another.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_copy(source: Handle, destination: Handle, origin: Origin) -> Owned {
    program(origin, || Ok(Program::copy(source.tensor()?, destination.tensor()?)?))
}

/// Copies between a tensor and a stream. For a remote buffer's, `rows` may choose the rows.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_copy_stream(
    stream: Handle,
    tensor: Handle,
    is_to_tensor: bool,
    rows: Handle,
    origin: Origin,
) -> Owned {
    program(origin, || {
        let (stream, tensor, rows) =
            (stream.get::<DataStream>()?, tensor.tensor()?, rows.optional::<Tensor>()?);
        Ok(match (stream.remote_buffer(), is_to_tensor) {
            (Some(buffer), true) => Program::copy_from_remote_buffer(&buffer, tensor, rows)?,
            (Some(buffer), false) => Program::copy_to_remote_buffer(tensor, &buffer, rows)?,
            (None, true) => Program::copy_from_stream(stream, tensor)?,
            (None, false) => Program::copy_to_stream(tensor, stream)?,
        })
    })
}

/// Copies between replicas. In `pairs`, senders and receivers alternate.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_copy_across(
    source: Handle,
    destination: Handle,
    pairs: Sizes,
    origin: Origin,
) -> Owned {
    let pairs = pairs.chunks_exact(2).map(|pair| (pair[0], pair[1]));
    program(origin, || Ok(Program::cross_replica_copy(source.tensor()?, destination.tensor()?, pairs)?))
}

/// Runs `body` `count` times.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_repeat(count: u64, body: Handle, origin: Origin) -> Owned {
    program(origin, || Ok(Program::repeat(count, body.program()?)?))
}

/// Runs `condition`, stops unless the predicate's truth is `sense`, runs `body`, and repeats.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_while(
    condition: Handle,
    predicate: Handle,
    sense: bool,
    body: Handle,
    origin: Origin,
) -> Owned {
    let repeat = if sense { Program::repeat_while_true } else { Program::repeat_while_false };
    program(origin, || Ok(repeat(condition.program()?, predicate.tensor()?, body.program()?)?))
}

/// Runs one body if the predicate is not zero, and the other if it is.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_if(
    predicate: Handle,
    when_true: Handle,
    when_false: Handle,
    origin: Origin,
) -> Owned {
    program(origin, || {
        Ok(Program::if_else(predicate.tensor()?, when_true.program()?, when_false.program()?)?)
    })
}

/// Runs the body whose value `control` has, or else `otherwise`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_switch(
    control: Handle,
    values: Slice<i32>,
    bodies: Handles,
    otherwise: Handle,
    origin: Origin,
) -> Owned {
    program(origin, || {
        let bodies = bodies.iter().map(|body| body.program()).collect::<Result<Vec<_>>>()?;
        Ok(Program::switch(control.tensor()?, values.iter().copied().zip(bodies), otherwise.program()?)?)
    })
}

/// Makes a function of a program.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_function(graph: Handle, body: Handle) -> Owned {
    guard(|| Ok(Owned::new(graph.graph()?.add_function(body.program()?))))
}

/// Runs a function.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_call(function: Handle, origin: Origin) -> Owned {
    program(origin, || Ok(Program::call(function.get()?)?))
}

/// Runs a host function.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_call_host(
    function: Handle,
    inputs: Handles,
    outputs: Handles,
    origin: Origin,
) -> Owned {
    program(origin, || {
        Ok(Program::call_host_function(function.get()?, &inputs.tensors()?, &outputs.tensors()?)?)
    })
}

/// Runs `body`, whose steps the profile lists under the origin's name.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_block(body: Handle, origin: Origin) -> Owned {
    origin.guard(ErrorClass::ControlProgram, |name| Owned::program(Program::block(body.program()?, name)?))
}

/// Makes all tiles wait for each other.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_sync(origin: Origin) -> Owned {
    program(origin, || Ok(Program::sync()))
}

/// Discards the values of a tensor.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_write_undef(tensor: Handle, origin: Origin) -> Owned {
    program(origin, || Ok(Program::write_undef(tensor.tensor()?)))
}

/// Ends the run, unless there is a predicate and it is zero.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_abort(predicate: Handle, message: Text, origin: Origin) -> Owned {
    program(origin, || match predicate.optional()? {
        Some(predicate) => Ok(Program::abort_on_condition(predicate, &message.text())?),
        None => Ok(Program::abort(&message.text())),
    })
}

/// A `poplar::PrintTensorFmt`.
#[repr(C)]
pub struct PrintLayout {
    summarise_threshold: u32,
    edge_items: u32,
    max_line_width: u32,
    digits: u32,
    /// Its place in `PrintTensorFmt::FloatFormat`.
    float_format: u32,
    separator: u8,
    open_bracket: u8,
    close_bracket: u8,
}

/// Prints a tensor.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_program_print(
    title: Text,
    tensor: Handle,
    layout: PrintLayout,
    origin: Origin,
) -> Owned {
    let mut format = PrintFormat::default();
    format.summarise_threshold = layout.summarise_threshold as usize;
    format.edge_items = layout.edge_items as usize;
    format.max_line_width = layout.max_line_width as usize;
    format.digits = layout.digits.try_into().unwrap_or(format.digits);
    let notations = [FloatFormat::Auto, FloatFormat::Fixed, FloatFormat::Scientific];
    format.float_format = *notations.get(layout.float_format as usize).unwrap_or(&FloatFormat::Shortest);
    format.separator = layout.separator.into();
    format.brackets = [layout.open_bracket.into(), layout.close_bracket.into()];
    program(origin, || Ok(Program::print_tensor_with(&title.text(), tensor.tensor()?, format)))
}

/// Times all that a sequence holds so far, and gives the tensor of the count.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_cycle_count(
    graph: Handle,
    sequence: &mut Owned,
    tile: usize,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::General, |_| {
        Ok(Owned::new(cycle_count(graph.graph()?, sequence.sequence()?, tile)?))
    })
}
