//! Connecting a host function to its code. That code runs when the last of its inputs has arrived from the device.

use std::sync::{Arc, Mutex};

use super::{Engine, TransferFormat};
use crate::graph::HostFunction;
use crate::numeric::Values;
use crate::support::alloc::filled;
use crate::support::error::{Cause, Result, ensure};
use crate::support::threads::lock;

/// One input or output of a call of a host function.
#[derive(Debug)]
pub struct HostArgument {
    format: TransferFormat,
    /// Words keep the elements aligned.
    words: Vec<u64>,
}

impl HostArgument {
    /// The type and the shape of the elements.
    pub fn format(&self) -> &TransferFormat {
        &self.format
    }

    /// The elements, which are aligned for their type.
    pub fn values(&self) -> Values<'_> {
        let bytes = &bytemuck::cast_slice(&self.words)[..byte_len(&self.format)];
        Values { element_type: self.format.stream().element_type(), bytes }
    }

    /// The bytes of the elements, for the function to fill.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..byte_len(&self.format)]
    }
}

fn byte_len(format: &TransferFormat) -> usize {
    format.num_elements() * format.stream().element_type().size()
}

impl Engine {
    /// Has `body` carry out each call of a host function. It gets the inputs, and fills the outputs.
    ///
    /// Without a `replica`, each argument holds the data of all replicas.
    pub fn connect_host_function(
        &mut self,
        handle: &str,
        replica: Option<usize>,
        body: impl FnMut(&[HostArgument], &mut [HostArgument]) -> Result<(), Cause> + Send + 'static,
    ) -> Result<()> {
        let handles_of = |part: &str| -> Vec<String> {
            let handles = (0..).map(|index| HostFunction::stream_handle(handle, part, index));
            handles.take_while(|handle| self.find_fifo(handle).is_ok()).collect()
        };
        let (signal, inputs, outputs) = (handles_of("call"), handles_of("input"), handles_of("output"));
        ensure!(signal.len() + inputs.len() > 0, Key, "there is no host function {handle:?}");
        let argument = |handle: &String| {
            let format = self.format_of(handle, replica)?;
            Ok(HostArgument { words: filled(0, byte_len(&format).div_ceil(size_of::<u64>()))?, format })
        };
        let arguments = |handles: &[String]| handles.iter().map(argument).collect::<Result<Vec<_>>>();
        let call = Arc::new(Mutex::new((body, arguments(&inputs)?, arguments(&outputs)?)));

        for (index, stream) in signal.iter().chain(&inputs).enumerate() {
            let call = call.clone();
            let receive = move |bytes: &mut [u8]| {
                let (body, inputs, outputs) = &mut *lock(&call);
                if let Some(input) = inputs.get_mut(index) {
                    input.bytes_mut().copy_from_slice(bytes);
                }
                if index + 1 < inputs.len() { Ok(()) } else { body(inputs, outputs) }
            };
            self.connect_byte_callback(stream, replica, Box::new(receive))?;
        }
        for (index, stream) in outputs.iter().enumerate() {
            let call = call.clone();
            let send = move |bytes: &mut [u8]| {
                let (_, _, outputs) = &*lock(&call);
                bytes.copy_from_slice(outputs[index].values().bytes);
                Ok(())
            };
            self.connect_byte_callback(stream, replica, Box::new(send))?;
        }
        Ok(())
    }
}
