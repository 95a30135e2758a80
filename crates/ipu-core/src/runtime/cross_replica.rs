//! Carrying out copies between replicas, within this process and between processes.

use super::Crossing;
use super::interpreter::Interpreter;
use super::peers::MeetingReason;
use crate::compile::CrossCopy;
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure};

impl Interpreter<'_> {
    pub(super) fn copy_across(
        &mut self,
        site: usize,
        copies: &[CrossCopy],
        overlaps: bool,
        present: &[usize],
    ) -> Result<()> {
        let (executable, share) = (self.executable, self.tallies.len());
        if let Some(absent) = (0..share).find(|replica| present.binary_search(replica).is_err()) {
            let name = &executable.code.step_at(site).name;
            let first = self.first_replica;
            crate::support::error::fail!(
                Program,
                "the replicas have diverged: replica {} has reached {name:?} without replica {}",
                first + present[0],
                first + absent
            );
        }
        let (step, own) = (executable.code.sites[site].step, self.first_replica / share);
        let is_within = |&(from, to): &(usize, usize)| from / share == own && to / share == own;
        let is_direct = !overlaps && self.machine.can_copy_across();
        let pairs = || {
            (copies.iter().enumerate())
                .flat_map(|(leg, copy)| copy.pairs.iter().map(move |pair| (leg, copy, pair)))
                .filter(|(.., pair)| !(is_direct && is_within(pair)))
        };

        // Everything is read before anything is written.
        let mut messages = vec![Vec::new(); self.peers.as_ref().map_or(1, |peers| peers.size)];
        for (leg, copy, &(from, to)) in pairs().filter(|(.., pair)| pair.0 / share == own) {
            let (message, bytes) = (&mut messages[to / share], copy.transfers.bytes);
            let start = message.len();
            message.make_room(bytes)?;
            message.resize(start + bytes, 0);
            self.machine.send(
                executable,
                Crossing { step, leg, access: &copy.source },
                from % share,
                &mut message[start..],
            )?;
        }
        if let Some(peers) = &mut self.peers {
            messages = peers.meet(MeetingReason::Site(site), messages)?;
        }
        let mut unread: Vec<&[u8]> = messages.iter().map(Vec::as_slice).collect();
        for (leg, copy, &(from, to)) in pairs().filter(|(.., pair)| pair.1 / share == own) {
            let (message, bytes) = (&mut unread[from / share], copy.transfers.bytes);
            ensure!(message.len() >= bytes, Program, "a message from process {} was cut short", from / share);
            self.machine.receive(
                executable,
                Crossing { step, leg, access: &copy.destination },
                to % share,
                &message[..bytes],
            )?;
            *message = &message[bytes..];
        }
        for copy in copies.iter().filter(|_| is_direct) {
            let local: Vec<_> = copy
                .pairs
                .iter()
                .filter(|pair| is_within(pair))
                .map(|&(from, to)| (from % share, to % share))
                .collect();
            self.machine.copy_across(&copy.transfers, &local, self.watch)?;
        }
        Ok(())
    }
}
