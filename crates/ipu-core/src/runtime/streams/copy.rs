//! A running program's Copy to or from a stream.

use std::time::Duration;

use super::pipe::Pipe;
use super::runs::Runs;
use super::states::{Connection, Obstacle};
use super::wait::wait;
use super::{HostSide, Streams, is_broadcast};
use crate::compile::{Executable, HostCopy};
use crate::graph::DataStream;
use crate::runtime::{Crossing, Machine};
use crate::support::alloc::filled;
use crate::support::error::{Cause, Error, Result, ensure};
use crate::support::observer::Watch;
use crate::support::threads::lock;

/// The device's side of a Copy.
pub(in crate::runtime) struct DeviceSide<'a> {
    pub executable: &'a Executable,
    pub machine: &'a mut dyn Machine,
    pub step: usize,
    pub copy: &'a HostCopy,
    pub replicas: &'a [usize],
}

impl<'a> DeviceSide<'a> {
    fn crossing(&self) -> Crossing<'a> {
        Crossing { step: self.step, leg: 0, access: &self.copy.tensor }
    }

    pub(super) fn deliver(&mut self, replica: usize, bytes: &[u8]) -> Result<()> {
        let replicas = if is_broadcast(&self.copy.stream) { self.replicas } else { &[replica] };
        replicas
            .iter()
            .try_for_each(|&replica| self.machine.receive(self.executable, self.crossing(), replica, bytes))
    }

    pub(super) fn collect(&mut self, replica: usize, bytes: &mut [u8]) -> Result<()> {
        self.machine.send(self.executable, self.crossing(), replica, bytes)?;
        self.copy.stream.element_type().normalise(bytes);
        Ok(())
    }
}

/// The error of the user's code, which is the stream's `"source"` or its `"callback"`.
fn failed(code: &str, stream: &DataStream, cause: Cause) -> Error {
    Error::Callback { message: format!("the {code} of {} failed: {cause}", stream.describe()), cause }
}

/// Room for `len` bytes, aligned for any element.
fn words_for(len: usize) -> Result<Vec<u64>> {
    filled(0, len.div_ceil(8))
}

impl Streams {
    pub fn copy(&mut self, mut device: DeviceSide, watch: &Watch) -> Result<()> {
        let stream = &device.copy.stream;
        let side = &mut self.sides[stream.index()];
        if stream.remote_buffer().is_some() {
            return device.replicas.iter().try_for_each(|&replica| side.copy_rows(&mut device, replica));
        }
        let replicas = if is_broadcast(stream) { &[0] } else { device.replicas };
        let shares_callback =
            matches!(&side.links[0].connection, Connection::Callback { replicas, .. } if replicas.len() > 1);
        ensure!(
            device.replicas.len() == self.replicas.len() || !(is_broadcast(stream) || shares_callback),
            Program,
            "the replicas have branched differently, but a transfer of {} is for all of them at once",
            stream.describe()
        );
        ensure!(
            !shares_callback
                || replicas.iter().all(|&replica| side.holds_input(replica) == side.holds_input(0)),
            Stream,
            "{} still holds transfers for only some replicas, so one callback cannot serve all; connect one for each replica",
            stream.describe()
        );
        side.wait_for_rings(replicas, &self.runs, watch)?;
        if stream.is_input() {
            side.fetch(replicas)?;
            return replicas.iter().try_for_each(|&replica| side.deliver(&mut device, replica));
        }
        let mut outcome = Ok(());
        for &replica in replicas {
            outcome = outcome.and(side.hand_over(&mut device, replica));
        }
        outcome
    }
}

impl HostSide {
    fn pipe(&self, replica: usize) -> Option<&Pipe> {
        self.rings.as_ref()?.pipe(replica).map(|pipe| &**pipe)
    }

    /// Whether a transfer to a replica has been accepted already. It comes first, whatever is connected.
    fn holds_input(&self, replica: usize) -> bool {
        self.stream.is_input()
            && (self.links[replica].fetched.is_some() || self.pipe(replica).is_some_and(Pipe::has_data))
    }

    /// Waits until the rings of all these replicas are ready, or any one of them never will be.
    fn wait_for_rings(&self, replicas: &[usize], runs: &Runs, run: &Watch) -> Result<()> {
        let Some(rings) = &self.rings else { return Ok(()) };
        let awaited = || {
            let is_ring = |replica: &usize| matches!(self.links[*replica].connection, Connection::Ring);
            replicas.iter().copied().filter(is_ring).filter(|&replica| !self.holds_input(replica))
        };
        if awaited().next().is_none() {
            return Ok(());
        }
        let obstacle_of = |replica: usize| match runs.is_engine_gone() {
            true => Some(Obstacle::EngineGone),
            // A writer may have sent one more transfer just before it closed.
            false => rings.obstacle_to_copy(&self.stream, replica).filter(|_| !self.holds_input(replica)),
        };
        // A cause says more than a stream that is merely closed, and the earliest cause says most.
        let precedence = |obstacle: &Obstacle| match obstacle {
            Obstacle::SourceFailed(opening) => (0, lock(&opening.failure).as_ref().map(|(when, _)| *when)),
            _ => (if obstacle.is_final() { 1 } else { 2 }, None),
        };
        let obstacle = || awaited().filter_map(obstacle_of).min_by_key(precedence);
        let is_ready = |replica: usize, patience: Duration| {
            self.pipe(replica).is_some_and(|pipe| match self.stream.is_input() {
                true => pipe.wait_for_data(patience),
                false => obstacle_of(replica).is_none_or(|it| !it.is_final()) && pipe.wait_for_room(patience),
            })
        };
        let mut watch = Watch::new(run.observer, "waiting");
        watch.guard = run.guard;
        let all_ready = |patience| awaited().all(|replica| is_ready(replica, patience));
        let Some(obstacle) = wait(&watch, all_ready, obstacle, None)? else { return Ok(()) };
        if let Obstacle::SourceFailed(opening) = &obstacle
            && let Some(cause) = rings.take_failure(opening)
        {
            return Err(failed("source", &self.stream, cause));
        }
        Err(obstacle.error(&self.stream))
    }

    /// Calls the callbacks of replicas that need a transfer. If one fails, the others keep what they have got.
    fn fetch(&mut self, replicas: &[usize]) -> Result<()> {
        let len = self.stream.transfer_bytes();
        for &replica in replicas {
            if let Connection::Callback { callback, replicas: served } = &self.links[replica].connection
                && served.len() < self.links.len()
                && !self.holds_input(replica)
            {
                let mut words = words_for(len)?;
                lock(callback)(&mut bytemuck::cast_slice_mut(&mut words)[..len])
                    .map_err(|cause| failed("callback", &self.stream, cause))?;
                self.links[replica].fetched = Some(words);
            }
        }
        Ok(())
    }

    /// Moves a transfer to a replica.
    fn deliver(&mut self, device: &mut DeviceSide, replica: usize) -> Result<()> {
        let len = self.stream.transfer_bytes();
        if let Some(words) = &self.links[replica].fetched {
            device.deliver(replica, &bytemuck::cast_slice(words)[..len])?;
            self.links[replica].fetched = None;
            return Ok(());
        }
        match self.pipe(replica).filter(|pipe| pipe.has_data()) {
            Some(pipe) => pipe.take(len, |bytes| device.deliver(replica, bytes)),
            None => self.use_array_or_callback(device, replica),
        }
    }

    /// Moves a transfer from a replica.
    fn hand_over(&mut self, device: &mut DeviceSide, replica: usize) -> Result<()> {
        match (&self.links[replica].connection, self.pipe(replica)) {
            (Connection::Ring, Some(pipe)) => {
                pipe.give(self.stream.transfer_bytes(), |bytes| device.collect(replica, bytes))
            }
            _ => self.use_array_or_callback(device, replica),
        }
    }

    fn use_array_or_callback(&mut self, device: &mut DeviceSide, replica: usize) -> Result<()> {
        let (stream, num_replicas) = (&self.stream, self.links.len());
        let len = stream.transfer_bytes();
        match &mut self.links[replica].connection {
            Connection::Array { buffer, transfers, next } => {
                let start = (*next * num_replicas + replica) * len;
                // The whole array is measured, so that it fails for all replicas alike.
                let place = |size: usize| {
                    let needed = *transfers * num_replicas * len;
                    ensure!(size >= needed, Stream, "the array of {} has shrunk", stream.describe());
                    Ok(start..start + len)
                };
                match stream.is_input() {
                    true => lock(buffer)
                        .read(&mut |bytes| device.deliver(replica, &bytes[place(bytes.len())?]))?,
                    false => lock(buffer).write(&mut |bytes| {
                        let place = place(bytes.len())?;
                        device.collect(replica, &mut bytes[place])
                    })?,
                }
                *next = (*next + 1) % *transfers;
                Ok(())
            }
            Connection::Callback { callback, replicas } if replicas.start == replica => {
                let mut words = words_for(replicas.len() * len)?;
                let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..replicas.len() * len];
                let part = |each: usize| (each - replica) * len..(each - replica + 1) * len;
                if !stream.is_input() {
                    replicas.clone().try_for_each(|each| device.collect(each, &mut bytes[part(each)]))?;
                }
                lock(callback)(bytes).map_err(|cause| failed("callback", stream, cause))?;
                if stream.is_input() {
                    replicas.clone().try_for_each(|each| device.deliver(each, &bytes[part(each)]))?;
                }
                Ok(())
            }
            // The call for the first of a callback's replicas has served this one too.
            _ => Ok(()),
        }
    }
}
