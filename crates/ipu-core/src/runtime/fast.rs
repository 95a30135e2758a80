//! The fast machine. A variable is one stretch of host memory, and vertices work on it where it lies.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Machine;
use super::arena::Arena;
use super::pool::{Pace, Pool};
use super::strided::Side;
use crate::compile::{Access, Action, Dispatch, Executable, Group, Step, Task, Transfer, Transfers};
use crate::error::{Cause, Result};
use crate::limits::filled;
use crate::observer::{Unobserved, Watch};
use crate::vertex::kernel::{Address, Call, Locals};

/// The arena: each thread's scratch memory, then each replica's variables.
struct Storage {
    owner: Arc<dyn Any + Send + Sync>,
    /// For each replica, the table that addresses go by. Slot 0 is the start of the arena.
    bases: Vec<Vec<usize>>,
    scratch_bytes: usize,
}

impl Storage {
    fn side(&self, replica: usize, buffer: usize) -> Side<'_> {
        Side { bases: &self.bases[replica], buffer }
    }
}

#[derive(Default)]
struct StepState {
    /// One for each group of vertices, or one for a copy.
    paces: Vec<Pace>,
    /// For each replica.
    executions: Vec<u64>,
}

pub(super) struct FastMachine {
    storage: Storage,
    pool: Pool,
    locals: Locals,
    steps: Vec<StepState>,
    first_replica: usize,
    seed: u64,
}

impl FastMachine {
    pub fn new(
        executable: &Executable,
        replicas: Range<usize>,
        threads: usize,
        seed: u64,
    ) -> Result<FastMachine> {
        let steps = &executable.code.steps;
        let scratch = |step: &Step| {
            if let Action::Compute(dispatch) = &step.action { dispatch.scratch_bytes } else { 0 }
        };
        let scratch_bytes = steps.iter().map(scratch).max().unwrap_or(0);
        let (variables_start, replica_bytes) =
            (scratch_bytes.saturating_mul(threads), executable.storage.bytes);
        let arena = Arena::new(replica_bytes.saturating_mul(replicas.len()).saturating_add(variables_start))?;
        let table = |replica: usize| {
            let start = arena.address() + variables_start + replica * replica_bytes;
            let variables = executable.storage.offsets.iter().map(|offset| start + offset.unwrap_or(0));
            std::iter::once(arena.address()).chain(variables).collect()
        };
        let bases = (0..replicas.len()).map(table).collect();
        let state = |step: &Step| match &step.action {
            Action::Compute(dispatch) => StepState {
                paces: vec![Pace::default(); dispatch.groups.len()],
                executions: vec![0; replicas.len()],
            },
            Action::Copy(transfers) => StepState {
                paces: vec![Pace::of_copying(transfers.bytes * replicas.len())],
                executions: Vec::new(),
            },
            _ => StepState::default(),
        };
        let storage = Storage { owner: Arc::new(arena), bases, scratch_bytes };
        let steps = steps.iter().map(state).collect();
        let mut machine = FastMachine {
            storage,
            pool: Pool::new(threads),
            locals: Locals::default(),
            steps,
            first_replica: replicas.start,
            seed,
        };
        machine.initialise(executable)?;
        Ok(machine)
    }

    fn initialise(&mut self, executable: &Executable) -> Result<()> {
        for replica in 0..self.storage.bases.len() {
            executable.for_each_initial_value(
                self.first_replica + replica,
                |region, element_size, bytes| {
                    self.scatter(&Transfers::to_buffer(region, element_size)?, replica, bytes)
                },
            )?;
        }
        Ok(())
    }

    fn scatter(&mut self, transfers: &Transfers, replica: usize, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), transfers.bytes);
        let side = self.storage.side(replica, bytes.as_ptr() as usize);
        // SAFETY: the buffer has the tensor's size and is only read. `check_writeable` keeps the pieces disjoint.
        copy_with_host(&mut self.pool, transfers, |piece| unsafe { piece.backwards(side) })
    }

    fn compute(&mut self, dispatch: &Dispatch, step: usize, replicas: &[usize], watch: &Watch) -> Result<()> {
        let StepState { paces, executions } = &mut self.steps[step];
        let (storage, first_replica, seed) = (&self.storage, self.first_replica, self.seed);
        for (group, pace) in dispatch.groups.iter().zip(paces) {
            let tasks = &group.table.tasks;
            self.pool.run_group(
                group,
                tasks.len() * replicas.len(),
                pace,
                watch,
                #[inline(always)]
                |index: usize, thread: usize| {
                    let (replica, task) = replica_and_item(replicas, tasks, index);
                    let call = Call {
                        record: group.table.record(task),
                        bases: &storage.bases[replica],
                        forms: &group.table.forms,
                        tile: task.tile,
                        number: task.number,
                        locals: &self.locals,
                        replica: first_replica + replica,
                        seed,
                        execution: executions[replica],
                        owner: Some(&storage.owner),
                    };
                    // SAFETY: the compiler wrote the record for this entry, and its race check keeps other vertices
                    // off these fields. Each replica has its own variables, and each thread its own scratch.
                    let outcome = unsafe {
                        if group.table.staged(task).is_empty() {
                            group.entry.call(&call)
                        } else {
                            call_staged(group, task, call, thread * storage.scratch_bytes)
                        }
                    };
                    outcome.map_err(|cause| dispatch.failure(group, task, cause))
                },
            )?;
        }
        replicas.iter().for_each(|&replica| executions[replica] += 1);
        Ok(())
    }
}

/// Splits an index over all items of all replicas.
#[inline]
fn replica_and_item<'a, T>(replicas: &[usize], items: &'a [T], index: usize) -> (usize, &'a T) {
    match replicas {
        [only] => (*only, &items[index]),
        _ => (replicas[index / items.len()], &items[index % items.len()]),
    }
}

/// Gathers the irregular fields into scratch memory at `scratch`, calls the vertex, and scatters what it wrote.
///
/// # Safety
/// As for `Entry::call`; also, no other thread may use that scratch memory.
#[inline(never)]
unsafe fn call_staged(group: &Group, task: &Task, call: Call, scratch: usize) -> Result<(), Cause> {
    let fields = group.table.staged(task);
    let side = |offset: usize| Side { bases: call.bases, buffer: call.bases[0] + scratch + offset };
    let mut record = SmallVec::<[u64; 32]>::from_slice(call.record);
    // SAFETY: the scratch memory has room for all of these fields, and the vertex owns those that it writes.
    unsafe {
        // Outputs are gathered too, so that what a vertex leaves unwritten does not depend on the thread.
        for field in fields {
            record[field.word] = Address::in_buffer(scratch + field.offset).0;
            field
                .transfers
                .pieces
                .iter()
                .for_each(|piece| piece.forwards(side(field.offset), side(field.offset)));
        }
        group.entry.call(&Call { record: &record, ..call })?;
        for field in fields.iter().filter(|field| field.is_written) {
            field.transfers.pieces.iter().for_each(|piece| piece.backwards(side(field.offset)));
        }
    }
    Ok(())
}

/// Nothing interrupts such a copy, so a transfer is never half done.
fn copy_with_host(pool: &mut Pool, transfers: &Transfers, copy: impl Fn(&Transfer) + Sync) -> Result<()> {
    let (pace, watch) = (&mut Pace::of_copying(transfers.bytes), &Watch::new(&Unobserved, "copying"));
    pool.run(transfers.pieces.len(), pace, watch, |index, _| {
        copy(&transfers.pieces[index]);
        Ok(())
    })
}

impl Machine for FastMachine {
    #[inline]
    fn step(
        &mut self,
        executable: &Executable,
        site: usize,
        replicas: &[usize],
        watch: &Watch,
    ) -> Result<()> {
        let step = executable.code.sites[site].step;
        match &executable.code.steps[step].action {
            Action::Compute(dispatch) => self.compute(dispatch, step, replicas, watch),
            Action::Copy(transfers) => {
                self.pool.run(
                    transfers.pieces.len() * replicas.len(),
                    &mut self.steps[step].paces[0],
                    watch,
                    |index, _| {
                        let (replica, piece) = replica_and_item(replicas, &transfers.pieces, index);
                        let side = self.storage.side(replica, 0);
                        // SAFETY: `plan_copy` found the two sides disjoint, and no element twice in the destination.
                        unsafe { piece.forwards(side, side) };
                        Ok(())
                    },
                )
            }
            Action::CopyThroughBuffer { source, destination } => {
                let mut buffer = filled(0, source.transfers.bytes)?;
                replicas.iter().try_for_each(|&replica| {
                    self.read(executable, source, replica, &mut buffer)?;
                    self.write(executable, destination, replica, &buffer)
                })
            }
            _ => Ok(()),
        }
    }

    fn locals(&self) -> &Locals {
        &self.locals
    }

    fn can_copy_across(&self) -> bool {
        true
    }

    fn copy_across(&mut self, transfers: &Transfers, pairs: &[(usize, usize)], watch: &Watch) -> Result<()> {
        let (pieces, pace) = (&transfers.pieces, &mut Pace::of_copying(transfers.bytes * pairs.len()));
        self.pool.run(pieces.len() * pairs.len(), pace, watch, |index, _| {
            let (from, to) = pairs[index / pieces.len()];
            // SAFETY: `plan_cross_replica` found the two sides disjoint, and no replica receives twice.
            unsafe {
                pieces[index % pieces.len()].forwards(self.storage.side(from, 0), self.storage.side(to, 0))
            };
            Ok(())
        })
    }

    fn read(&mut self, _: &Executable, access: &Access, replica: usize, bytes: &mut [u8]) -> Result<()> {
        assert_eq!(bytes.len(), access.transfers.bytes);
        let side = self.storage.side(replica, bytes.as_mut_ptr() as usize);
        // SAFETY: the buffer has the tensor's size, each piece fills its own part of it, and no vertex is running.
        copy_with_host(&mut self.pool, &access.transfers, |piece| unsafe { piece.forwards(side, side) })
    }

    fn write(&mut self, _: &Executable, access: &Access, replica: usize, bytes: &[u8]) -> Result<()> {
        self.scatter(&access.transfers, replica, bytes)
    }
}
