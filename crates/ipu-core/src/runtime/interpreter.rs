//! Following a program's control flow.
//!
//! All replicas run each step together. If they take different branches, the branches run one after another, each with
//! only the replicas that took it.

use smallvec::SmallVec;

use super::Machine;
use super::peers::Peers;
use super::print::format_tensor;
use super::print_table::format_table;
use super::streams::{DeviceSide, Streams};
use crate::compile::{Access, Action, Executable, Node, Operation, SegmentId};
use crate::graph::PrintFormat;
use crate::profile::{CountedStep, Tally};
use crate::support::alloc::filled;
use crate::support::error::{Error, Result, fail};
use crate::support::ids::Cycles;
use crate::support::observer::Watch;
use crate::support::threads::lock;

type Replicas = SmallVec<[usize; 8]>;

pub(super) struct Interpreter<'a> {
    pub executable: &'a Executable,
    pub machine: &'a mut dyn Machine,
    pub streams: &'a mut Streams,
    pub peers: Option<&'a mut Peers>,
    pub watch: &'a Watch<'a>,
    pub first_replica: usize,
    pub tallies: &'a mut [Tally],
}

impl<'a> Interpreter<'a> {
    pub fn run(&mut self, node: &Node, replicas: &[usize]) -> Result<()> {
        match node {
            Node::Straight(segment) => self.segment(*segment, replicas),
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.run(node, replicas)),
            Node::Repeat { count, body } => {
                // Each step that does any work asks too, so this is for a body with none.
                (0..*count)
                    .try_for_each(|_| self.watch.check_now_and_then().and_then(|()| self.run(body, replicas)))
            }
            Node::While { condition, test, sense, body } => {
                self.repeat_while(condition, *test, *sense, body, replicas)
            }
            Node::Switch { test, values, branches } => self.switch(*test, values, branches, replicas),
            Node::Call { function, call_site } => {
                self.watch.check_now_and_then()?;
                replicas.iter().for_each(|&replica| self.tallies[replica].calls[*call_site] += 1);
                self.run(&self.executable.code.functions[*function].node, replicas)
            }
            Node::Timed { body, store } => self.time(body, *store, replicas),
        }
    }

    fn repeat_while(
        &mut self,
        condition: &Node,
        test: SegmentId,
        sense: bool,
        body: &Node,
        replicas: &[usize],
    ) -> Result<()> {
        let mut looping = Replicas::from_slice(replicas);
        loop {
            self.run(condition, &looping)?;
            let mut values = self.test(test, &looping)?.into_iter();
            looping.retain(|_| (values.next() != Some(0)) == sense);
            if looping.is_empty() {
                return Ok(());
            }
            self.run(body, &looping)?;
        }
    }

    fn switch(
        &mut self,
        test: SegmentId,
        values: &[i128],
        branches: &[Node],
        replicas: &[usize],
    ) -> Result<()> {
        let branch = |value: &i128| values.binary_search(value).unwrap_or(values.len());
        let mut choices: SmallVec<[_; 4]> =
            self.test(test, replicas)?.iter().map(branch).zip(replicas).collect();
        choices.sort_unstable();
        for same in choices.chunk_by(|a, b| a.0 == b.0) {
            self.run(&branches[same[0].0], &same.iter().map(|(_, replica)| **replica).collect::<Replicas>())?;
        }
        Ok(())
    }

    fn time(&mut self, body: &Node, store: SegmentId, replicas: &[usize]) -> Result<()> {
        let executable = self.executable;
        let counter = executable.code.lone_access(store);
        let ipu = executable.ipu_of(counter);
        let mut began = Vec::new();
        for &replica in replicas {
            // The IPUs that are timed meet at the start too.
            executable.costs.segments[store.0].apply(&mut self.tallies[replica].clocks);
            began.push(self.tallies[replica].clocks[ipu]);
        }
        self.run(body, replicas)?;
        self.segment(store, replicas)?;
        replicas.iter().zip(began).try_for_each(|(&replica, began)| {
            let Cycles(taken) = self.tallies[replica].clocks[ipu] - began;
            self.machine.write(
                self.executable,
                counter,
                replica,
                bytemuck::bytes_of(&[taken as u32, (taken >> 32) as u32]),
            )
        })
    }

    fn test(&mut self, test: SegmentId, replicas: &[usize]) -> Result<SmallVec<[i128; 2]>> {
        self.segment(test, replicas)?;
        let predicate = self.executable.code.lone_access(test);
        replicas.iter().map(|&replica| self.read_integer(predicate, replica)).collect()
    }

    fn read_integer(&mut self, access: &Access, replica: usize) -> Result<i128> {
        let element_type = access.tensor.element_type();
        let element = &mut [0; 8][..element_type.size()];
        self.machine.read(self.executable, access, replica, element)?;
        Ok(element_type.decode_integer(element))
    }

    fn segment(&mut self, id: SegmentId, replicas: &[usize]) -> Result<()> {
        let sites = &self.executable.code.segments[id.0];
        if self.executable.has_reported_times {
            return self.counted_segment(id, replicas);
        }
        let mut site = sites.start;
        while site < sites.end {
            site = self.advance(site, replicas).inspect_err(|_| self.book_until(id, site, replicas))?;
        }
        replicas.iter().for_each(|&replica| self.tallies[replica].book(self.executable, id));
        Ok(())
    }

    /// Books the steps of a segment that came before the one at `failed_site`.
    #[cold]
    fn book_until(&mut self, id: SegmentId, failed_site: usize, replicas: &[usize]) {
        for &replica in replicas {
            self.tallies[replica].book_unfinished(self.executable, id, failed_site, &[]);
        }
    }

    /// Like [`Interpreter::segment`], but hands the profile what vertices have counted.
    #[inline(never)]
    fn counted_segment(&mut self, id: SegmentId, replicas: &[usize]) -> Result<()> {
        let executable = self.executable;
        let sites = &executable.code.segments[id.0];
        let mut counted: Vec<Vec<CountedStep>> = replicas.iter().map(|_| Vec::new()).collect();
        let mut site = sites.start;
        while site < sites.end {
            let next = self.advance(site, replicas).inspect_err(|_| {
                for (steps, &replica) in counted.iter().zip(replicas) {
                    self.tallies[replica].book_unfinished(executable, id, site, steps);
                }
            })?;
            let turns = std::mem::take(&mut *lock(&self.machine.locals().turns));
            for (steps, replica) in counted.iter_mut().zip(replicas) {
                let turns = |number| turns.get(&(self.first_replica + replica, number)).copied();
                steps.extend(CountedStep::of(executable, site, turns));
            }
            site = next;
        }
        for (steps, &replica) in counted.iter().zip(replicas) {
            match steps[..] {
                [] => self.tallies[replica].book(self.executable, id),
                _ => self.tallies[replica].book_counted(executable, id, steps),
            }
        }
        Ok(())
    }

    /// Runs the step at a site, or the shortcut that begins there. Returns the next site.
    #[inline(always)]
    fn advance(&mut self, site: usize, replicas: &[usize]) -> Result<usize> {
        let executable = self.executable;
        let next = match executable.shortcuts.beginning_at[site].map(|shortcut| shortcut as usize) {
            Some(shortcut) if self.machine.take_shortcut(executable, shortcut, replicas, self.watch)? => {
                executable.shortcuts.list[shortcut].sites.end
            }
            _ => {
                self.machine.step(executable, site, replicas, self.watch)?;
                if matches!(executable.action_at(site), Action::Nothing) {
                    self.reach_beyond_tiles(site, replicas)?;
                }
                site + 1
            }
        };
        self.watch.advance((next - site) as u64);
        Ok(next)
    }

    /// Carries out the part of a step that involves the host or other replicas.
    #[inline(never)]
    fn reach_beyond_tiles(&mut self, site: usize, replicas: &[usize]) -> Result<()> {
        // For the other steps, the machine has asked.
        self.watch.check()?;
        match &self.executable.code.step_at(site).operation {
            Operation::CrossReplica { copies, overlaps } => {
                self.copy_across(site, copies, *overlaps, replicas)
            }
            Operation::HostCopy(copy) => {
                let step = self.executable.code.sites[site].step;
                let device =
                    DeviceSide { executable: self.executable, machine: self.machine, step, copy, replicas };
                self.streams.copy(device, self.watch)
            }
            Operation::Print { title, tensor, format } => {
                replicas.iter().try_for_each(|&replica| self.print(title, tensor, *format, replica))
            }
            Operation::Abort { predicate, message } => {
                replicas.iter().try_for_each(|&replica| self.abort(predicate.as_deref(), message, replica))
            }
            _ => Ok(()),
        }
    }

    /// Names the replica, if there are several.
    fn label(&self, replica: usize) -> String {
        if self.executable.replicas() > 1 {
            format!(" (replica {})", self.first_replica + replica)
        } else {
            String::new()
        }
    }

    fn print(
        &mut self,
        title: &str,
        access: &Access,
        format: Option<PrintFormat>,
        replica: usize,
    ) -> Result<()> {
        let mut bytes = filled(0, access.transfers.bytes)?;
        self.machine.read(self.executable, access, replica, &mut bytes)?;
        let (element_type, shape) = (access.tensor.element_type(), access.tensor.shape());
        let values = match format {
            Some(format) => format_table(&format, element_type, shape, &bytes),
            None => format_tensor(element_type, shape, &bytes),
        };
        self.watch
            .observer
            .print(&format!("{title}{}: {values}", self.label(replica)))
            .map_err(Error::Interrupted)
    }

    fn abort(&mut self, predicate: Option<&Access>, message: &str, replica: usize) -> Result<()> {
        if predicate.map_or(Ok(1), |predicate| self.read_integer(predicate, replica))? != 0 {
            fail!(Program, "the program aborted{}: {message}", self.label(replica));
        }
        Ok(())
    }
}
