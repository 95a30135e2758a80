//! The fast machine, which carries out steps in a normal run. It keeps each variable in one stretch of host memory,
//! whatever its tiles, and vertices work on the data in place.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Machine;
use super::arena::Arena;
use super::pool::{Pace, Pool, Thread};
use super::strided::Side;
use crate::compile::{
    Access, Action, Dispatch, Executable, Group, PlannedShortcut, Task, Transfer, Transfers,
};
use crate::support::alloc::filled;
use crate::support::error::{Cause, Error, Result};
use crate::support::observer::{Unobserved, Watch};
use crate::vertex::generator::InitialState;
use crate::vertex::generator::{Executions, Generator};
use crate::vertex::kernel::{Call, Locals, ReplicaSpan};
use crate::vertex::record::Address;

/// What every call of a vertex needs.
struct Storage {
    /// The arena: each thread's scratch memory, then each replica's variables.
    owner: Arc<dyn Any + Send + Sync>,
    /// For each replica, the table that addresses go by. Slot 0 is the start of the arena.
    bases: Vec<Vec<usize>>,
    scratch_bytes: usize,
    replica_bytes: usize,
    locals: Locals,
    first_replica: usize,
    /// For each replica.
    generators: Vec<Generator>,
}

#[derive(Default)]
struct StepState {
    /// Its number. That of a shortcut does not matter, since none draws any noise.
    step: usize,
    /// One for each group of vertices, or one for a copy.
    paces: Vec<Pace>,
    /// For each replica.
    executions: Vec<Executions>,
    /// For each replica, the table that a built-in step's addresses go by. Any other step has none of its own.
    bases: Vec<Vec<usize>>,
    /// Whether each vertex is called once for all replicas.
    spans_replicas: bool,
}

impl StepState {
    fn of_vertices(dispatch: &Dispatch, storage: &Storage) -> StepState {
        let own_table = |bases: &Vec<usize>| {
            std::iter::once(bases[0])
                .chain(dispatch.slots.iter().map(|slot| slot.resolve(bases) as usize))
                .collect()
        };
        StepState {
            step: 0,
            paces: vec![Pace::default(); dispatch.groups.len()],
            executions: vec![Executions::default(); storage.bases.len()],
            bases: storage.bases.iter().filter(|_| !dispatch.slots.is_empty()).map(own_table).collect(),
            spans_replicas: false,
        }
    }

    fn of(action: &Action, storage: &Storage) -> StepState {
        match action {
            Action::Compute(dispatch) => StepState::of_vertices(dispatch, storage),
            Action::Copy { direct, .. } => StepState {
                paces: vec![Pace::of_copying(direct.bytes * storage.bases.len())],
                ..StepState::default()
            },
            Action::Nothing => StepState::default(),
        }
    }
}

pub(super) struct FastMachine {
    storage: Storage,
    pool: Pool,
    steps: Vec<StepState>,
    shortcuts: Vec<StepState>,
}

impl FastMachine {
    pub fn new(
        executable: &Executable,
        replicas: Range<usize>,
        threads: usize,
        initial: InitialState,
    ) -> Result<FastMachine> {
        let scratch_bytes = executable.dispatches().map(|dispatch| dispatch.scratch_bytes).max().unwrap_or(0);
        let variables_start = scratch_bytes.saturating_mul(threads);
        let replica_bytes = executable.storage.bytes;
        let arena = Arena::new(replica_bytes.saturating_mul(replicas.len()).saturating_add(variables_start))?;
        let table = |replica: usize| {
            let start = arena.address() + variables_start + replica * replica_bytes;
            let variables = executable.storage.offsets.iter().map(|offset| start + offset.unwrap_or(0));
            std::iter::once(arena.address()).chain(variables).collect()
        };
        let storage = Storage {
            bases: (0..replicas.len()).map(table).collect(),
            owner: Arc::new(arena),
            scratch_bytes,
            replica_bytes,
            locals: Locals::default(),
            first_replica: replicas.start,
            generators: Generator::for_replicas(initial, replicas.clone()),
        };
        let state = |shortcut: &PlannedShortcut| StepState {
            spans_replicas: shortcut.spans_replicas,
            ..StepState::of_vertices(&shortcut.dispatch, &storage)
        };
        let mut machine = FastMachine {
            pool: Pool::new(threads),
            steps: executable
                .actions
                .iter()
                .enumerate()
                .map(|(step, action)| StepState { step, ..StepState::of(action, &storage) })
                .collect(),
            shortcuts: executable.shortcuts.list.iter().map(state).collect(),
            storage,
        };
        machine.initialise(executable)?;
        Ok(machine)
    }

    fn initialise(&mut self, executable: &Executable) -> Result<()> {
        for replica in 0..self.storage.bases.len() {
            executable.for_each_initial_value(
                self.storage.first_replica + replica,
                |block, element_size, bytes| {
                    self.scatter(
                        &Transfers::to_buffer(std::slice::from_ref(block), element_size)?,
                        replica,
                        bytes,
                    )
                },
            )?;
        }
        Ok(())
    }

    fn gather(&mut self, transfers: &Transfers, replica: usize, bytes: &mut [u8]) -> Result<()> {
        assert_eq!(bytes.len(), transfers.bytes);
        let side = self.storage.side(replica, bytes.as_mut_ptr() as usize);
        // SAFETY: the buffer has the tensor's size, each piece fills its own part of it, and no vertex is running.
        copy_with_host(&mut self.pool, transfers, |piece| unsafe { piece.forwards(side, side) })
    }

    #[inline(never)]
    fn copy_through_buffer(
        &mut self,
        [sources, destinations]: &[Transfers; 2],
        replicas: &[usize],
    ) -> Result<()> {
        let mut buffer = filled(0, sources.bytes)?;
        for &replica in replicas {
            self.gather(sources, replica, &mut buffer)?;
            self.scatter(destinations, replica, &buffer)?;
        }
        Ok(())
    }

    fn scatter(&mut self, transfers: &Transfers, replica: usize, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), transfers.bytes);
        let side = self.storage.side(replica, bytes.as_ptr() as usize);
        // SAFETY: the buffer has the tensor's size and is only read. `check_writeable` keeps the pieces disjoint.
        copy_with_host(&mut self.pool, transfers, |piece| unsafe { piece.backwards(side) })
    }
}

impl Storage {
    fn side(&self, replica: usize, buffer: usize) -> Side<'_> {
        Side { bases: &self.bases[replica], buffer }
    }

    #[inline(always)]
    fn compute(
        &self,
        pool: &mut Pool,
        dispatch: &Dispatch,
        StepState { step, paces, executions, bases, spans_replicas }: &mut StepState,
        replicas: &[usize],
        watch: &Watch,
    ) -> Result<()> {
        let bases = if bases.is_empty() { &self.bases[..] } else { &bases[..] };
        let (replicas, span) = match spans_replicas {
            true => (&[0][..], ReplicaSpan { replicas: self.bases.len(), bytes_apart: self.replica_bytes }),
            false => (replicas, ReplicaSpan::ONE),
        };
        for (group, pace) in dispatch.groups.iter().zip(paces) {
            let (table, tasks) = (&*group.table, &group.table.tasks[..]);
            let count = tasks.len() * replicas.len();
            if let Some(bare) = &group.bare {
                pool.run(
                    count,
                    pace,
                    watch,
                    #[inline(always)]
                    move |index, _| {
                        let (replica, task) = replica_and_item(replicas, tasks, index);
                        // SAFETY: as in `Storage::call`.
                        let outcome = unsafe { bare.call_with(table.record(task), &bases[replica]) };
                        outcome.map_err(|cause| dispatch.failure(group, task, cause))
                    },
                )?;
            } else {
                pool.run_group(group, count, pace, watch, |index, thread| {
                    let (replica, task) = replica_and_item(replicas, tasks, index);
                    let outcome = self.call(
                        group,
                        task,
                        &bases[replica],
                        (replica, span),
                        (*step, executions[replica]),
                        thread,
                    );
                    outcome.map_err(|cause| dispatch.failure(group, task, cause))
                })?;
            }
        }
        self.count_execution(executions, replicas);
        Ok(())
    }

    /// A step without vertices has no counts.
    #[inline(always)]
    fn count_execution(&self, executions: &mut [Executions], replicas: &[usize]) {
        for &replica in replicas {
            if let Some(count) = executions.get_mut(replica) {
                count.add_one(&self.generators[replica]);
            }
        }
    }

    #[inline(always)]
    fn call(
        &self,
        group: &Group,
        task: &Task,
        bases: &[usize],
        (replica, span): (usize, ReplicaSpan),
        (step, executions): (usize, Executions),
        thread: Thread,
    ) -> Result<(), Cause> {
        let call = Call {
            record: group.table.record(task),
            bases,
            forms: &group.table.forms,
            tile: task.tile,
            number: task.number,
            step,
            locals: &self.locals,
            replica: self.first_replica + replica,
            span,
            generator: &self.generators[replica],
            execution: executions.count(&self.generators[replica]),
            owner: Some(&self.owner),
            tile_offsets: &[],
            is_stopped: thread.is_stopped,
        };
        // SAFETY: the compiler wrote the record for this entry, and its race check keeps other vertices
        // off these fields. Each replica has its own variables, and each thread its own scratch.
        unsafe {
            if group.table.stages(task) {
                call_staged(group, task, &call, thread.number * self.scratch_bytes)
            } else {
                group.entry.call(&call)
            }
        }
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
unsafe fn call_staged(group: &Group, task: &Task, call: &Call, scratch: usize) -> Result<(), Cause> {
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
        group.entry.call(&Call { record: &record, ..*call })?;
        for field in fields.iter().filter(|field| field.is_written) {
            field.transfers.pieces.iter().for_each(|piece| piece.backwards(side(field.offset)));
        }
    }
    Ok(())
}

/// Nothing interrupts such a copy, so a transfer is never half done.
fn copy_with_host(pool: &mut Pool, transfers: &Transfers, copy: impl Fn(&Transfer) + Sync) -> Result<()> {
    let pace = &mut Pace::of_copying(transfers.bytes);
    let watch = &Watch::new(&Unobserved, "copying");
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
        match &executable.actions[step] {
            Action::Compute(dispatch) => {
                self.storage.compute(&mut self.pool, dispatch, &mut self.steps[step], replicas, watch)
            }
            Action::Copy { direct: transfers, through_buffer } => {
                self.pool.run(
                    transfers.pieces.len() * replicas.len(),
                    &mut self.steps[step].paces[0],
                    watch,
                    |index, _| {
                        let (replica, piece) = replica_and_item(replicas, &transfers.pieces, index);
                        let side = self.storage.side(replica, 0);
                        // SAFETY: the lowering found each Copy's two sides disjoint, and no element twice in its destination.
                        // Only Copies that do not depend on each other are merged.
                        unsafe { piece.forwards(side, side) };
                        Ok(())
                    },
                )?;
                through_buffer.as_ref().map_or(Ok(()), |sides| self.copy_through_buffer(sides, replicas))
            }
            Action::Nothing => Ok(()),
        }
    }

    fn take_shortcut(
        &mut self,
        executable: &Executable,
        shortcut: usize,
        replicas: &[usize],
        watch: &Watch,
    ) -> Result<bool> {
        let PlannedShortcut { dispatch, sites, spans_replicas, only_moves, is_repeatable, .. } =
            &executable.shortcuts.list[shortcut];
        let rounds_otherwise = |&replica: &usize| self.storage.generators[replica].behaviour().is_unusual();
        if *spans_replicas && replicas.len() < executable.replicas()
            || !only_moves && replicas.iter().any(rounds_otherwise)
        {
            return Ok(false);
        }
        // Random numbers go by how often a step has run, so the shortcut counts as a run of each of its steps.
        let (state, steps) = (&mut self.shortcuts[shortcut], &executable.code.sites[sites.clone()]);
        let last = &self.steps[steps[steps.len() - 1].step];
        state.executions.iter_mut().zip(&last.executions).for_each(|(own, step)| *own = *step);
        match self.storage.compute(&mut self.pool, dispatch, state, replicas, watch) {
            Err(Error::Vertex { .. }) if *is_repeatable => return Ok(false),
            outcome => outcome?,
        }
        for site in steps {
            self.storage.count_execution(&mut self.steps[site.step].executions, replicas);
        }
        Ok(true)
    }

    fn locals(&self) -> &Locals {
        &self.storage.locals
    }

    fn can_copy_across(&self) -> bool {
        true
    }

    fn copy_across(&mut self, transfers: &Transfers, pairs: &[(usize, usize)], watch: &Watch) -> Result<()> {
        let pieces = &transfers.pieces;
        let pace = &mut Pace::of_copying(transfers.bytes * pairs.len());
        self.pool.run(pieces.len() * pairs.len(), pace, watch, |index, _| {
            let (from, to) = pairs[index / pieces.len()];
            // SAFETY: the lowering found the two sides disjoint, and no replica receives twice.
            unsafe {
                pieces[index % pieces.len()].forwards(self.storage.side(from, 0), self.storage.side(to, 0))
            };
            Ok(())
        })
    }

    fn read(&mut self, _: &Executable, access: &Access, replica: usize, bytes: &mut [u8]) -> Result<()> {
        self.gather(&access.transfers, replica, bytes)
    }

    fn write(&mut self, _: &Executable, access: &Access, replica: usize, bytes: &[u8]) -> Result<()> {
        self.scatter(&access.transfers, replica, bytes)
    }
}
