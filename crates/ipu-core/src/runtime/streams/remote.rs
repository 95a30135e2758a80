//! Remote buffers. A row takes memory once it is written, and reads as zeros until then.

use rustc_hash::FxHashMap;

use super::connect::HandleKind;
use super::{DeviceSide, HostSide};
use crate::graph::DataStream;
use crate::numeric::{Element, EquivalentDeviceType, Values};
use crate::runtime::{Engine, TransferFormat};
use crate::support::alloc::{copied, filled, host_is_full};
use crate::support::error::{Error, Result};
use crate::support::text::grouped;

/// By replica and row.
#[derive(Default)]
pub(super) struct RemoteRows(FxHashMap<(usize, usize), Vec<u8>>);

impl RemoteRows {
    fn read(&self, replica: usize, row: usize, bytes: &mut [u8]) {
        match self.0.get(&(replica, row)) {
            Some(stored) => bytes.copy_from_slice(stored),
            None => bytes.fill(0),
        }
    }

    fn write(&mut self, replica: usize, row: usize, bytes: &[u8]) -> Result<()> {
        match self.0.get_mut(&(replica, row)) {
            Some(stored) => stored.copy_from_slice(bytes),
            None => {
                self.0.try_reserve(1).map_err(|_| host_is_full(bytes.len()))?;
                self.0.insert((replica, row), copied(bytes)?);
            }
        }
        Ok(())
    }
}

impl HostSide {
    fn row_format(&self) -> TransferFormat {
        TransferFormat { stream: self.stream.clone(), replica_axis: None }
    }

    fn row(&self, row: i128, kind: fn(String) -> Error) -> Result<usize> {
        let out_of_range = || {
            kind(format!(
                "{} has no row {row}: it has {}",
                self.stream.describe(),
                grouped(self.stream.depth())
            ))
        };
        usize::try_from(row).ok().filter(|&row| row < self.stream.depth()).ok_or_else(out_of_range)
    }

    pub(super) fn copy_rows(&mut self, device: &mut DeviceSide, replica: usize) -> Result<()> {
        let mut rows = vec![0];
        if let Some(numbers) = &device.copy.rows {
            let element_type = numbers.tensor.element_type();
            let mut bytes = filled(0, numbers.transfers.bytes)?;
            device.machine.read(device.executable, numbers, replica, &mut bytes)?;
            let row = |number| self.row(element_type.decode_integer(number), Error::Program);
            rows = bytes.chunks(element_type.size()).map(row).collect::<Result<_>>()?;
        }
        let mut bytes = filled(0, device.copy.tensor.transfers.bytes)?;
        let len = self.stream.transfer_bytes().max(1);
        if device.copy.stream.is_input() {
            rows.iter()
                .zip(bytes.chunks_mut(len))
                .for_each(|(&row, bytes)| self.rows.read(replica, row, bytes));
            device.deliver(replica, &bytes)
        } else {
            device.collect(replica, &mut bytes)?;
            rows.iter()
                .zip(bytes.chunks(len))
                .try_for_each(|(&row, bytes)| self.rows.write(replica, row, bytes))
        }
    }
}

impl Engine {
    /// Writes one row of a remote buffer.
    pub fn copy_to_remote_buffer<T: EquivalentDeviceType>(
        &mut self,
        handle: &str,
        values: &[T],
        row: usize,
        replica: usize,
    ) -> Result<()> {
        self.store_row(handle, Values::of(values), &[values.len()], row, replica)
    }

    pub(crate) fn store_row(
        &mut self,
        handle: &str,
        values: Values,
        shape: &[usize],
        row: usize,
        replica: usize,
    ) -> Result<()> {
        let (index, replicas) = self.streams.select(handle, HandleKind::RemoteBuffer, Some(replica))?;
        let side = &mut self.streams.sides[index];
        side.row_format().check(values, shape)?;
        side.rows.write(replicas.start, side.row(row as i128, Error::Index)?, values.bytes)
    }

    /// Reads one row of a remote buffer. One that nothing has written holds zeros.
    pub fn copy_from_remote_buffer<T: Element>(
        &mut self,
        handle: &str,
        row: usize,
        replica: usize,
    ) -> Result<Vec<T>> {
        let stream = self.find_remote_buffer(handle)?;
        let mut values = filled(T::zeroed(), stream.num_elements())?;
        Values::of(&values).check(stream.element_type(), values.len(), || stream.describe())?;
        self.fetch_row(handle, bytemuck::cast_slice_mut(&mut values), row, replica)?;
        Ok(values)
    }

    pub(crate) fn fetch_row(&self, handle: &str, bytes: &mut [u8], row: usize, replica: usize) -> Result<()> {
        let (index, replicas) = self.streams.select(handle, HandleKind::RemoteBuffer, Some(replica))?;
        let side = &self.streams.sides[index];
        side.row_format().check_buffer(bytes)?;
        side.rows.read(replicas.start, side.row(row as i128, Error::Index)?, bytes);
        Ok(())
    }

    /// The stream that reads a remote buffer.
    pub(crate) fn find_remote_buffer(&self, handle: &str) -> Result<&DataStream> {
        Ok(&self.streams.sides[self.streams.find(handle, HandleKind::RemoteBuffer)?].stream)
    }
}
