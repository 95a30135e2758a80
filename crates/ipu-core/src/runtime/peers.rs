//! The other processes that hold some of the replicas.
//!
//! The processes exchange messages when they compile, at each step between replicas, and when a run ends. Each one says
//! which point it has reached, or that it has failed. All of them receive the same messages, so all draw the same
//! conclusion, and none is left waiting.

use std::ops::Range;
use std::sync::Arc;

use crate::support::error::{Cause, Error, Result, ensure, fail};
use crate::support::text::counted;

/// Carries bytes between the processes that share an Engine's replicas. MPI's all-to-all is one.
pub trait Transport: Send + Sync {
    /// This process's number, and how many there are.
    fn rank_and_size(&self) -> (usize, usize);

    /// Sends one message to each process, and returns one from each. All processes call it together.
    fn exchange(&self, messages: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Cause>;
}

/// Why processes meet.
#[derive(Clone, Copy)]
pub(super) enum MeetingReason {
    Compiled { fingerprint: u64 },
    Site(usize),
    Ended { program: usize },
    Failed,
}

impl MeetingReason {
    const BYTES: usize = 9;

    fn encode(self) -> impl Iterator<Item = u8> {
        let (kind, detail) = match self {
            MeetingReason::Compiled { fingerprint } => (0, fingerprint),
            MeetingReason::Site(site) => (1, site as u64),
            MeetingReason::Ended { program } => (2, program as u64),
            MeetingReason::Failed => (3, 0),
        };
        std::iter::once(kind).chain(detail.to_le_bytes())
    }
}

pub(super) struct Peers {
    transport: Arc<dyn Transport>,
    pub rank: usize,
    pub size: usize,
    /// Whether all know of the error that is ending this run.
    all_know: bool,
}

impl Peers {
    pub fn new(transport: Arc<dyn Transport>) -> Peers {
        let (rank, size) = transport.rank_and_size();
        Peers { transport, rank, size, all_know: false }
    }

    pub fn share(&self, replicas: usize) -> Result<Range<usize>> {
        let fits = self.rank < self.size && replicas.is_multiple_of(self.size);
        ensure!(
            fits,
            Value,
            "{} processes cannot have equal shares of {}",
            self.size,
            counted(replicas, "replica")
        );
        Ok(replicas / self.size * self.rank..replicas / self.size * (self.rank + 1))
    }

    /// Swaps one message with each process, if all have come for the same reason.
    pub fn meet(&mut self, reason: MeetingReason, mut messages: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        self.all_know = true;
        messages.iter_mut().for_each(|message| message.extend(reason.encode()));
        let mut received = self.transport.exchange(messages).map_err(|cause| Error::Transport { cause })?;
        let is_whole = received.len() == self.size
            && received.iter().all(|message| message.len() >= MeetingReason::BYTES);
        ensure!(is_whole, Program, "the transport did not return a whole message from each process");
        let reasons: Vec<Vec<u8>> = received
            .iter_mut()
            .map(|message| message.split_off(message.len() - MeetingReason::BYTES))
            .collect();
        let is = |theirs: &Vec<u8>, ours: MeetingReason| theirs.iter().copied().eq(ours.encode());
        if let Some(process) = reasons.iter().position(|theirs| is(theirs, MeetingReason::Failed)) {
            fail!(Program, "process {process} has failed: {}", String::from_utf8_lossy(&received[process]));
        }
        match (reasons.iter().position(|theirs| !is(theirs, reason)), reason) {
            (None, _) => self.all_know = false,
            (Some(process), MeetingReason::Compiled { .. }) => {
                fail!(
                    Program,
                    "process {process} has a different graph, program or seed from process {}; all must build the same",
                    self.rank
                )
            }
            (Some(process), _) => fail!(
                Program,
                "the replicas of process {process} have diverged from those of process {}; all must reach each step between replicas",
                self.rank
            ),
        }
        Ok(received)
    }

    /// Ends some work together: shares a summary of it, or else its error.
    pub fn conclude<T>(
        &mut self,
        outcome: Result<T>,
        summarise: impl FnOnce(&T) -> (MeetingReason, Vec<u8>),
    ) -> Result<(T, Vec<Vec<u8>>)> {
        let concluded = match outcome {
            Ok(value) => {
                let (reason, summary) = summarise(&value);
                self.meet(reason, vec![summary; self.size]).map(|summaries| (value, summaries))
            }
            Err(error) if self.all_know => Err(error),
            Err(error) => {
                // This meeting always fails, and our own error says more than its.
                let _ = self.meet(MeetingReason::Failed, vec![error.to_string().into_bytes(); self.size]);
                Err(error)
            }
        };
        self.all_know = false;
        concluded
    }
}
