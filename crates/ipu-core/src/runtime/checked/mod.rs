//! Checked mode, which simulates each tile and each message literally. It is slow, but simple enough to be trusted.
//!
//! Each tile holds its own share of each live variable. Every planned message and copy is carried out, and a vertex
//! gets only what lies on its tile. If this gives the same bits as the fast machine, then the plan that we have costed
//! really does move all the data that the program needs.

mod audit;
mod replica;
mod tile;
mod vertex;

use std::ops::Range;

pub use self::audit::Audit;
use self::audit::{WordCount, planner_fault};
use self::replica::{LifeEvents, Replica, for_each_place};
use self::tile::{Hole, Why};
use self::vertex::Vertex;
use super::arena::check_host_holds;
use super::pool::{Pace, Pool, Thread};
use super::{Crossing, Machine};
use crate::compile::{Access, Action, Area, Dispatch, Executable, Operation, Place, Round};
use crate::support::error::{Error, Result};
use crate::support::observer::Watch;
use crate::support::threads::lock;
use crate::tensor::Region;
use crate::vertex::generator::Generator;
use crate::vertex::generator::InitialState;
use crate::vertex::kernel::{Call, Locals, ReplicaSpan, Role};

pub(super) struct CheckedMachine {
    replicas: Vec<Replica>,
    life_events: LifeEvents,
    /// For each step, whether its plan has passed the audit.
    is_audited: Vec<bool>,
    pool: Pool,
    locals: Locals,
    first_replica: usize,
    /// For each replica.
    generators: Vec<Generator>,
    audit: Audit,
}

fn undefined_read(executable: &Executable, reader: &str, element: String, hole: &Hole) -> Error {
    let origin = executable.describe_place(hole.origin).filter(|origin| *origin != element);
    let copied = origin.map_or("It".to_owned(), |origin| format!("It is a copy of {origin}, which"));
    let why = match &hole.why {
        Why::NeverWritten => "has not been written since the Engine was loaded".to_owned(),
        Why::Discarded => "was discarded by a WriteUndef".to_owned(),
        Why::LeftUnwritten(output) => format!(
            "was left unwritten by Output {output}, or computed from that Output's own undefined values"
        ),
    };
    Error::Vertex {
        message: format!("{reader} reads {element}, which is undefined. {copied} {why}"),
        cause: None,
    }
}

/// One execution of a step on one replica.
#[derive(Clone, Copy)]
struct Execution<'a> {
    executable: &'a Executable,
    step: usize,
    replica: usize,
    watch: &'a Watch<'a>,
}

impl Execution<'_> {
    fn fail_on(&self, fault: Option<String>) -> Result<()> {
        fault.map_or(Ok(()), |fault| Err(planner_fault(&self.executable.code.steps[self.step].name, &fault)))
    }
}

impl CheckedMachine {
    pub fn new(
        executable: &Executable,
        replicas: Range<usize>,
        threads: usize,
        initial: InitialState,
    ) -> Result<CheckedMachine> {
        check_host_holds(executable.storage.bytes.saturating_mul(replicas.len()))?;
        let generators = Generator::for_replicas(initial, replicas.clone());
        let first_replica = replicas.start;
        let replicas = replicas.map(|index| Replica::load(executable, index)).collect::<Result<Vec<_>>>()?;
        let peak_bytes = replicas[0].tiles.iter().map(|tile| lock(tile).held_bytes()).collect();
        Ok(CheckedMachine {
            replicas,
            life_events: LifeEvents::of(executable),
            is_audited: vec![false; executable.code.steps.len()],
            pool: Pool::new(threads),
            locals: Locals::default(),
            first_replica,
            generators,
            audit: Audit { moved_bytes: 0, peak_bytes },
        })
    }

    fn count_moved(&mut self, replica: usize, bytes: usize) {
        if replica == 0 {
            self.audit.moved_bytes += bytes as u64;
        }
    }

    fn carry_out(&mut self, execution: Execution, round: &Round) -> Result<()> {
        let Execution { executable, step, replica, watch } = execution;
        let mut count = (!self.is_audited[step]).then(WordCount::default);
        let mut moved = 0;
        let moves = &round.moves;
        for (list, are_messages) in [(&moves.packing, false), (&moves.messages, true), (&moves.copies, false)]
        {
            self.replicas[replica].carry(list, watch, |from, to, bytes| {
                moved += bytes;
                match &mut count {
                    Some(count) if are_messages => count.sent(&executable.target, from, to, bytes),
                    Some(count) => count.copied(from.tile, bytes),
                    None => {}
                }
            })?;
        }
        self.count_moved(replica, moved);
        execution.fail_on(count.and_then(|count| count.disagreement(&round.loads)))
    }

    fn audit_fields(
        &self,
        execution: Execution,
        dispatch: &Dispatch,
        is_chosen: fn(Role) -> bool,
    ) -> Result<()> {
        if self.is_audited[execution.step] {
            return Ok(());
        }
        execution.fail_on(self.replicas[execution.replica].find_stray_field(
            execution.executable,
            dispatch,
            is_chosen,
        )?)
    }

    fn call_vertices(&mut self, execution: Execution, dispatch: &Dispatch) -> Result<()> {
        let Execution { executable, step, replica: index, watch } = execution;
        let replica = &self.replicas[index];
        for group in &dispatch.groups {
            let run = |number: usize, thread: Thread| {
                let task = &group.table.tasks[number];
                let call = Call {
                    record: group.table.record(task),
                    bases: &[],
                    forms: &group.table.forms,
                    tile: task.tile,
                    number: task.number,
                    step,
                    locals: &self.locals,
                    replica: self.first_replica + index,
                    span: ReplicaSpan::ONE,
                    generator: &self.generators[index],
                    execution: replica.executions[step].count(&self.generators[index]),
                    owner: None,
                    tile_offsets: &[],
                    is_stopped: thread.is_stopped,
                };
                Vertex { executable, dispatch, group, task }.run(&mut replica.tile(task.tile), call)
            };
            self.pool.run_group(group, group.table.tasks.len(), &mut Pace::default(), watch, run)?;
        }
        self.replicas[index].executions[step].add_one(&self.generators[index]);
        let warnings = std::mem::take(&mut *lock(&self.locals.warnings));
        warnings.iter().try_for_each(|text| watch.observer.warn(text).map_err(Error::Interrupted))
    }

    /// What the sources or the destinations of a step's Copies hold, unless the step has passed the audit.
    fn side_of_copies(&self, execution: Execution, side: usize) -> Result<Vec<audit::Contents>> {
        let Execution { executable, step, replica, .. } = execution;
        let (Operation::Copies(copies), false) =
            (&executable.code.steps[step].operation, self.is_audited[step])
        else {
            return Ok(Vec::new());
        };
        let nests = copies.iter().flat_map(|copy| &copy.nests);
        nests
            .map(|nest| self.replicas[replica].contents_at_home(executable, &Region::of(nest.block(side))))
            .collect()
    }

    /// The tiles have room for the step's variables and buffers.
    fn execute(&mut self, execution: Execution) -> Result<()> {
        let Execution { executable, step, replica, .. } = execution;
        let plan = &executable.plans[step];
        let copied = self.side_of_copies(execution, 0)?;
        self.carry_out(execution, &plan.inbound)?;
        if let Action::Compute(dispatch) = &executable.actions[step] {
            self.audit_fields(execution, dispatch, Role::reads)?;
            self.call_vertices(execution, dispatch)?;
        }
        self.carry_out(execution, &plan.outbound)?;
        if let Action::Compute(dispatch) = &executable.actions[step] {
            self.audit_fields(execution, dispatch, Role::writes)?;
        }
        let is_wrong = self.side_of_copies(execution, 1)? != copied;
        execution
            .fail_on(is_wrong.then(|| "a Copy does not leave what it read in its destination".to_owned()))?;
        self.is_audited[step] = true;

        if let Operation::Discard(elements) = &executable.code.steps[step].operation {
            for_each_place(executable, elements, |place, bytes| {
                self.replicas[replica].tile(place.tile).discard(place, bytes.len());
                Ok(())
            })?;
        }
        Ok(())
    }

    fn step_replica(
        &mut self,
        executable: &Executable,
        site: usize,
        index: usize,
        watch: &Watch,
    ) -> Result<()> {
        watch.check()?;
        let (step, replica) = (executable.code.sites[site].step, &mut self.replicas[index]);
        replica.go_to(executable, &self.life_events, site)?;
        for &(tile, bytes) in executable.plans[step].buffers.iter() {
            replica.allocate(tile, Area::BUFFERS, bytes, &Why::NeverWritten)?;
        }
        for (peak, tile) in self.audit.peak_bytes.iter_mut().zip(&replica.tiles) {
            *peak = lock(tile).held_bytes().max(*peak);
        }
        self.execute(Execution { executable, step, replica: index, watch })
    }

    /// Fills `bytes` from a place, unless some of them are undefined there.
    fn read_place(
        &self,
        executable: &Executable,
        reader: &str,
        replica: usize,
        place: Place,
        bytes: &mut [u8],
    ) -> Result<()> {
        let tile = self.replicas[replica].tile(place.tile);
        if let Some((offset, hole)) = tile.holes(place, bytes.len()).first() {
            let element = executable.describe_place(place.after(*offset)).unwrap_or_default();
            return Err(undefined_read(executable, reader, element, hole));
        }
        bytes.copy_from_slice(tile.bytes(place, bytes.len()));
        Ok(())
    }
}

impl Machine for CheckedMachine {
    fn step(
        &mut self,
        executable: &Executable,
        site: usize,
        replicas: &[usize],
        watch: &Watch,
    ) -> Result<()> {
        replicas.iter().try_for_each(|&replica| {
            let outcome = self.step_replica(executable, site, replica, watch);
            for &(tile, _) in executable.plans[executable.code.sites[site].step].buffers.iter() {
                self.replicas[replica].tile(tile).areas.remove(&Area::BUFFERS);
            }
            outcome
        })
    }

    fn read(
        &mut self,
        executable: &Executable,
        access: &Access,
        replica: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        for_each_place(executable, &access.tensor.region()?, |place, range| {
            self.read_place(executable, &access.user, replica, place, &mut bytes[range])
        })
    }

    fn write(
        &mut self,
        executable: &Executable,
        access: &Access,
        replica: usize,
        bytes: &[u8],
    ) -> Result<()> {
        self.replicas[replica].store(executable, &access.tensor.region()?, bytes)
    }

    fn send(
        &mut self,
        executable: &Executable,
        crossing: Crossing,
        replica: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        let mut sent = 0;
        for each in executable.plans[crossing.step]
            .outside
            .iter()
            .flat_map(|outside| &outside.departures[crossing.leg])
        {
            each.for_each_run(|from, to| {
                sent += each.run;
                self.read_place(
                    executable,
                    &crossing.access.user,
                    replica,
                    from,
                    &mut bytes[to.offset..][..each.run],
                )
            })?;
        }
        self.finish_crossing(executable, crossing, replica, sent)
    }

    fn receive(
        &mut self,
        executable: &Executable,
        crossing: Crossing,
        replica: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let mut received = 0;
        for each in
            executable.plans[crossing.step].outside.iter().flat_map(|outside| &outside.arrivals[crossing.leg])
        {
            each.for_each_run(|from, to| {
                received += each.run;
                self.replicas[replica].tile(to.tile).store(to, &bytes[from.offset..][..each.run], Vec::new());
                Ok(())
            })?;
        }
        self.finish_crossing(executable, crossing, replica, received)
    }

    fn locals(&self) -> &Locals {
        &self.locals
    }

    fn audit(&self) -> Option<&Audit> {
        Some(&self.audit)
    }
}

impl CheckedMachine {
    /// Checks and counts the bytes that have just left a replica, or entered it.
    fn finish_crossing(
        &mut self,
        executable: &Executable,
        crossing: Crossing,
        replica: usize,
        bytes: usize,
    ) -> Result<()> {
        let step = &executable.code.steps[crossing.step];
        let expected = crossing.access.transfers.bytes;
        if bytes != expected {
            return Err(planner_fault(
                &step.name,
                &format!("it moves {bytes} bytes of a tensor that has {expected}"),
            ));
        }
        match &step.operation {
            // A profile charges each leg once, however many replicas take part in it.
            Operation::CrossReplica { copies, .. } => {
                let leg = &copies[crossing.leg];
                if std::ptr::eq(crossing.access, &leg.destination)
                    && leg.pairs[0].1 == self.first_replica + replica
                {
                    self.count_moved(0, bytes);
                }
            }
            _ => self.count_moved(replica, bytes),
        }
        Ok(())
    }
}
