//! Functions of the host's that a program calls. Each argument and each result travels through a FIFO of its own.

use super::{DataStream, Graph, Program, Sequence, StreamOptions};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::support::text::counted;
use crate::tensor::Tensor;

/// A function that runs on the host, once [`Engine::connect_host_function`](crate::Engine::connect_host_function) has given it a body.
#[derive(Clone, Debug)]
pub struct HostFunction {
    handle: String,
    inputs: Vec<DataStream>,
    outputs: Vec<DataStream>,
    /// For a function that takes nothing, an empty transfer tells the host that it has been called.
    signal: Option<Program>,
}

impl HostFunction {
    /// The name by which an Engine knows it.
    pub fn handle(&self) -> &str {
        &self.handle
    }

    pub(crate) fn stream_handle(function: &str, part: &str, index: usize) -> String {
        format!("{function} ({part} {index})")
    }
}

impl Graph {
    /// Adds a host function, given the type and the number of elements of each input and each output.
    pub fn add_host_function(
        &self,
        handle: &str,
        inputs: &[(Type, usize)],
        outputs: &[(Type, usize)],
    ) -> Result<HostFunction> {
        let options = StreamOptions::default();
        let to_host = |part: &str, index: usize, (element_type, len): (Type, usize)| {
            let handle = HostFunction::stream_handle(handle, part, index);
            self.add_device_to_host_fifo(&handle, element_type, len, &options)
        };
        let from_host = |(index, &(element_type, len)): (usize, &(Type, usize))| {
            let handle = HostFunction::stream_handle(handle, "output", index);
            self.add_host_to_device_fifo(&handle, element_type, len, &options)
        };
        self.transaction(|| {
            let signal = || {
                let nothing = self.add_variable(Type::Int, &[0], handle)?;
                Program::copy_to_stream(&nothing, &to_host("call", 0, (Type::Int, 0))?)
            };
            Ok(HostFunction {
                handle: handle.to_owned(),
                signal: inputs.is_empty().then(signal).transpose()?,
                inputs: (0..inputs.len())
                    .map(|index| to_host("input", index, inputs[index]))
                    .collect::<Result<_>>()?,
                outputs: outputs.iter().enumerate().map(from_host).collect::<Result<_>>()?,
            })
        })
    }
}

impl Program {
    /// Sends `inputs` to a host function, waits for it, and copies its results to `outputs`.
    pub fn call_host_function(
        function: &HostFunction,
        inputs: &[Tensor],
        outputs: &[Tensor],
    ) -> Result<Program> {
        ensure!(
            (inputs.len(), outputs.len()) == (function.inputs.len(), function.outputs.len()),
            Value,
            "host function {:?} has {} and {}, not {} and {}",
            function.handle,
            counted(function.inputs.len(), "input"),
            counted(function.outputs.len(), "output"),
            inputs.len(),
            outputs.len()
        );
        let mut steps = Sequence::new();
        function.signal.iter().try_for_each(|signal| steps.add(signal))?;
        for (input, stream) in inputs.iter().zip(&function.inputs) {
            steps.add(Program::copy_to_stream(input, stream)?)?;
        }
        for (output, stream) in outputs.iter().zip(&function.outputs) {
            steps.add(Program::copy_from_stream(stream, output)?)?;
        }
        Ok(steps.into())
    }
}
