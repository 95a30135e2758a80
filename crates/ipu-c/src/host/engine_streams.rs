//! An Engine's data: host reads and writes, streams, remote buffers and host functions.

use std::ffi::c_void;

use ipu_core::dynamic::Values;
use ipu_core::{Cause, HostArgument, Type};

use crate::abi::{Callback, ErrorClass, Handle, Result, Text, refuse};

/// The user's memory, which they keep alive for as long as it is in use. If `end` is null, its size is not known,
/// and it is taken to have room for one transfer.
#[repr(C)]
pub struct Buffer {
    begin: *mut u8,
    end: *mut u8,
}

// SAFETY: as in Poplar, the user leaves a connected buffer alone while any thread runs the Engine.
unsafe impl Send for Buffer {}

impl Buffer {
    /// How many transfers of `size` bytes it has room for, which is at least one.
    fn transfers(&self, size: usize, user: &str) -> Result<usize> {
        if size == 0 {
            return Ok(1);
        }
        if self.begin.is_null() {
            refuse!(General, "the buffer for {user:?} is null");
        }
        let len = if self.end.is_null() { size } else { self.end.addr().saturating_sub(self.begin.addr()) };
        if len < size {
            refuse!(General, "{user:?} needs a buffer of {size} bytes, but this one has {len}");
        }
        Ok(len / size)
    }

    /// `index` has to be less than [`Buffer::transfers`] of this size.
    fn transfer(&mut self, index: usize, size: usize) -> &mut [u8] {
        if size == 0 {
            return &mut [];
        }
        // SAFETY: the user keeps the buffer alive, and `transfers` has checked that it is long enough.
        unsafe { std::slice::from_raw_parts_mut(self.begin.add(index * size), size) }
    }

    fn first(&mut self, size: usize, user: &str) -> Result<&mut [u8]> {
        self.transfers(size, user)?;
        Ok(self.transfer(0, size))
    }
}

/// One replica, or all if it is negative.
#[repr(transparent)]
pub struct Replica(i64);

impl Replica {
    fn get(&self) -> Option<usize> {
        self.0.try_into().ok()
    }
}

/// Writes the tensor of a host write, for one replica after another.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_write(engine: Handle, handle: Text, mut data: Buffer) {
    ErrorClass::Runtime.guard(|| {
        let (mut engine, handle) = (engine.engine()?, handle.text());
        let element_type = engine.host_write_type(&handle)?;
        let shape = engine.host_write_shapes(&handle)?.pop().unwrap_or_default();
        let bytes = data.first(shape.iter().product::<usize>() * element_type.size(), &handle)?;
        Ok(engine.write_values(&handle, Values { element_type, bytes }, &shape)?)
    })
}

/// Reads the tensor of a host read, for one replica after another.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_read(engine: Handle, handle: Text, mut data: Buffer) {
    ErrorClass::Runtime.guard(|| {
        let (mut engine, handle) = (engine.engine()?, handle.text());
        let (element_type, shape) = engine.host_read_format(&handle)?;
        let bytes = data.first(shape.iter().product::<usize>() * element_type.size(), &handle)?;
        Ok(engine.read_bytes(&handle, bytes)?)
    })
}

/// Gives the quarters of a host write this metadata, in every replica.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_write_metadata(engine: Handle, handle: Text, byte: u8) {
    ErrorClass::Runtime.guard(|| {
        let (mut engine, handle) = (engine.engine()?, format!("{}/metadata", handle.text()));
        let shape = engine.host_write_shapes(&handle)?.pop().unwrap_or_default();
        let bytes = &vec![byte; shape.iter().product()];
        Ok(engine.write_values(&handle, Values { element_type: Type::UnsignedChar, bytes }, &shape)?)
    })
}

/// The metadata of the quarters of a host read. The replicas have to agree on it.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_read_metadata(engine: Handle, handle: Text) -> u8 {
    ErrorClass::Runtime.guard(|| {
        let (mut engine, handle) = (engine.engine()?, format!("{}/metadata", handle.text()));
        let mut bytes = vec![0; engine.host_read_format(&handle)?.1.iter().product()];
        engine.read_bytes(&handle, &mut bytes)?;
        if bytes.iter().any(|&byte| byte != bytes[0]) {
            refuse!(
                Runtime,
                "the replicas differ in {handle:?}; read that handle itself for the byte of each"
            );
        }
        Ok(bytes[0])
    })
}

/// Writes or reads one row of a remote buffer.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_copy_remote(
    engine: Handle,
    handle: Text,
    mut data: Buffer,
    row: usize,
    replica: usize,
    is_write: bool,
) {
    ErrorClass::Runtime.guard(|| {
        let (mut engine, handle) = (engine.engine()?, handle.text());
        let stream = engine.remote_buffer_stream(&handle)?;
        let (element_type, len) = (stream.element_type(), stream.num_elements());
        let bytes = data.first(len * element_type.size(), &handle)?;
        match is_write {
            true => engine.write_remote_row(&handle, Values { element_type, bytes }, &[len], row, replica)?,
            false => engine.read_remote_row(&handle, bytes, row, replica)?,
        }
        Ok(())
    })
}

/// Connects a FIFO to a ring of transfers in the user's memory.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_connect_buffer(
    engine: Handle,
    handle: Text,
    replica: Replica,
    mut ring: Buffer,
) {
    ErrorClass::StreamConnection.guard(|| {
        let (mut engine, handle) = (engine.engine()?, handle.text());
        let format = engine.transfer_format(&handle, replica.get())?;
        let (size, is_input) =
            (format.num_elements() * format.stream().element_type().size(), format.stream().is_input());
        let (transfers, mut next) = (ring.transfers(size, &handle)?, 0);
        let copy = move |bytes: &mut [u8]| {
            let transfer = ring.transfer(next, size);
            if is_input {
                bytes.copy_from_slice(transfer)
            } else {
                transfer.copy_from_slice(bytes)
            }
            next = (next + 1) % transfers;
            Ok(())
        };
        Ok(engine.connect_callback(&handle, replica.get(), Box::new(copy))?)
    })
}

/// Has `callback` called for each transfer, with a pointer to its data and one to a bool that is true for an input.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_connect_callback(
    engine: Handle,
    handle: Text,
    replica: Replica,
    mut callback: Callback,
) {
    ErrorClass::StreamConnection.guard(|| {
        let (mut engine, handle) = (engine.engine()?, handle.text());
        let mut is_input = engine.stream(&handle)?.is_input();
        let call =
            move |bytes: &mut [u8]| callback.call(&[bytes.as_mut_ptr().cast(), (&raw mut is_input).cast()]);
        Ok(engine.connect_callback(&handle, replica.get(), Box::new(call))?)
    })
}

/// Has `callback` carry out a host function.
///
/// Its first pointer is to the number of inputs and that of outputs, as two `size_t`s. The inputs follow, and then the
/// outputs.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_engine_connect_function(
    engine: Handle,
    handle: Text,
    replica: Replica,
    mut callback: Callback,
) {
    let body = move |inputs: &[HostArgument], outputs: &mut [HostArgument]| -> Result<(), Cause> {
        let mut counts = [inputs.len(), outputs.len()];
        let mut pointers: Vec<*mut c_void> = vec![counts.as_mut_ptr().cast()];
        pointers.extend(inputs.iter().map(|input| input.values().bytes.as_ptr().cast_mut().cast::<c_void>()));
        pointers.extend(outputs.iter_mut().map(|output| output.bytes_mut().as_mut_ptr().cast::<c_void>()));
        callback.call(&pointers)
    };
    ErrorClass::StreamConnection
        .guard(|| Ok(engine.engine()?.connect_host_function(&handle.text(), replica.get(), body)?))
}
