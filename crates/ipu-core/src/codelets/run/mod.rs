//! Running a vertex's workers.
//!
//! Each worker is a coroutine with a stack of its own, so the simulator can leave its code at any instruction. It
//! leaves for a moment to give another worker a turn or to look for Ctrl-C, and for good when the vertex has failed or
//! crashed.

mod checks;
mod hooks;
mod object;
mod signals;

use std::cell::{Cell, RefCell};
use std::ops::Range;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use smallvec::SmallVec;

use self::checks::Checks;
pub(super) use self::hooks::{Bridge, HOST, Host};
pub(super) use self::object::VertexObject;
pub(super) use self::signals::install_signal_handlers;
use super::Chip;
use super::classes::Class;
use super::library::Library;
use crate::support::error::Cause;
use crate::support::ids::TileId;
use crate::vertex::kernel::{Call, Stopped};

/// As much as a main thread has, and far more than a tile.
const STACK_BYTES: usize = 8 << 20;

/// What to run, and how.
pub(super) struct Code<'a> {
    pub library: &'a Library,
    pub body: usize,
    pub class: &'a Class,
    pub chip: Chip,
    pub workers: usize,
    /// Whether the workers take turns, as they do on the chip, instead of running one after another.
    pub takes_turns: bool,
    pub counts: bool,
    /// Only a checked vertex is known to have harmed nothing before it crashed.
    pub survives_crashes: bool,
}

pub(super) struct Outcome {
    /// Those of the busiest worker, if the code counts them.
    pub turns: u64,
    pub warning: Option<String>,
}

/// Why a worker has left its code.
enum Pause {
    EndOfTurn,
    /// It has run for a while, and may have to stop.
    Tick,
    Failed(String),
    Crashed {
        signal: i32,
        address: usize,
    },
}

/// The call that is under way on a thread, as its hooks and the signal handlers see it.
struct Running<'a> {
    code: &'a Code<'a>,
    object: &'a VertexObject<'a>,
    tile: TileId,
    first_cycle: u64,
    random: Cell<u64>,
    worker: Cell<usize>,
    /// The way out of the worker that has its turn. It is null between turns.
    yielder: Cell<*const Yielder<(), Pause>>,
    /// The two ends of that worker's stack.
    stack: Cell<(usize, usize)>,
    most_turns: Cell<u64>,
    registers: RefCell<Vec<[u64; 32]>>,
    checks: Option<RefCell<Checks<'a>>>,
}

thread_local! {
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(std::ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

impl Running<'_> {
    /// The call whose worker this thread is in, if it is in one. Static constructors run outside any.
    fn current<'a>() -> Option<&'a Running<'a>> {
        // SAFETY: `run` sets this only for as long as the call lives, and a worker never outlasts that.
        unsafe { RUNNING.get().cast::<Running>().as_ref() }.filter(|running| !running.yielder.get().is_null())
    }

    /// Leaves the current worker. It comes back only after [`Pause::EndOfTurn`] and [`Pause::Tick`].
    fn pause(&self, pause: Pause) {
        let yielder = self.yielder.replace(std::ptr::null());
        // SAFETY: it belongs to the coroutine that this thread is in, or that a signal has just interrupted.
        unsafe { &*yielder }.suspend(pause);
        self.yielder.set(yielder);
    }

    fn turns(&self) -> u64 {
        // SAFETY: the counter is the library's, and the caller of code that counts holds the library's lock.
        if self.code.counts { unsafe { self.code.library.bridge.turns.read() } } else { 0 }
    }

    fn set_turns(&self, turns: u64) {
        if self.code.counts {
            // SAFETY: as in `turns`.
            unsafe { self.code.library.bridge.turns.write(turns) };
        }
    }

    /// The body of a coroutine.
    fn work(&self, workers: Range<usize>, yielder: &Yielder<(), Pause>) {
        self.yielder.set(yielder);
        for worker in workers {
            self.worker.set(worker);
            self.set_turns(0);
            // SAFETY: the body is this library's, and the object has the layout of its class.
            unsafe { (self.code.library.bridge.call)(self.code.body, self.object.address, worker as u32) };
            self.most_turns.set(self.most_turns.get().max(self.turns()));
        }
        self.yielder.set(std::ptr::null());
    }

    fn describe_crash(&self, signal: i32, address: usize) -> String {
        let (limit, _) = self.stack.get();
        match signal == libc::SIGSEGV && address.abs_diff(limit) < 1 << 16 {
            true => "it overflowed its stack; does it recurse for ever?".to_owned(),
            false => format!("it crashed: {}", signals::name(signal)),
        }
    }

    /// Gives each coroutine a turn, until all have ended or one cannot go on.
    fn schedule(&self, coroutines: &mut [Worker], call: &Call) -> Result<(), Cause> {
        let mut left = coroutines.len();
        while left > 0 {
            for (number, own) in coroutines.iter_mut().enumerate().filter(|(_, own)| !own.coroutine.done()) {
                self.worker.set(own.worker);
                self.stack.set(own.stack);
                self.set_turns(own.turns);
                signals::keep_ticking();
                let result = own.coroutine.resume(());
                (own.worker, own.turns) = (self.worker.get(), self.turns());
                match result {
                    CoroutineResult::Return(()) => {
                        left -= 1;
                        self.checks.iter().for_each(|checks| checks.borrow_mut().worker_has_ended(number));
                    }
                    CoroutineResult::Yield(Pause::EndOfTurn) => {}
                    CoroutineResult::Yield(Pause::Tick) if !(call.is_stopped)() => {}
                    CoroutineResult::Yield(Pause::Tick) => return Err(Stopped.into()),
                    CoroutineResult::Yield(Pause::Failed(message)) => return Err(message.into()),
                    CoroutineResult::Yield(Pause::Crashed { signal, address }) => {
                        return Err(self.describe_crash(signal, address).into());
                    }
                }
            }
        }
        Ok(())
    }

    fn warning(&self) -> Option<String> {
        let checks = self.checks.as_ref()?.borrow();
        let (first, second, address) = checks.shared_word?;
        Some(format!(
            "workers {first} and {second} of vertex {:?} write parts of one 4-byte word, at {} on {}; on the chip, one \
             write can undo the other",
            self.code.class.name,
            checks.describe(address),
            self.tile
        ))
    }
}

/// A coroutine, with what is kept of it between its turns.
struct Worker {
    coroutine: Coroutine<(), Pause, (), DefaultStack>,
    stack: (usize, usize),
    worker: usize,
    turns: u64,
}

/// `first_cycle` is what the tile's counter shows at the start.
pub(super) fn run(
    code: &Code,
    call: &Call,
    object: &VertexObject,
    first_cycle: u64,
) -> Result<Outcome, Cause> {
    signals::prepare_thread()?;
    let (count, each) = if code.takes_turns { (code.workers, 1) } else { (1, code.workers) };
    let running = &Running {
        code,
        object,
        tile: call.tile,
        first_cycle,
        random: call.random_key([call.tile.index() as u64, call.number.into()]).into(),
        worker: 0.into(),
        yielder: std::ptr::null::<Yielder<(), Pause>>().into(),
        stack: (0, 0).into(),
        most_turns: 0.into(),
        registers: RefCell::default(),
        checks: (!object.zones.is_empty()).then(|| Checks::new(code.class, object, count).into()),
    };
    let take_stack =
        |_| SPARE_STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
    let stacks = (0..count).map(take_stack).collect::<Result<SmallVec<[_; 1]>, _>>()?;
    let start = |(worker, stack): (usize, DefaultStack)| Worker {
        stack: (stack.limit().get(), stack.base().get()),
        // SAFETY: each coroutine is ended below, while all that it borrows still lives.
        coroutine: unsafe {
            Coroutine::with_stack_unchecked(stack, move |yielder, ()| {
                running.work(worker..worker + each, yielder)
            })
        },
        worker,
        turns: 0,
    };
    let mut coroutines: SmallVec<[Worker; 1]> = stacks.into_iter().enumerate().map(start).collect();

    // Looking for Ctrl-C runs the user's signal handlers, which could run another vertex.
    let outer = RUNNING.replace(std::ptr::from_ref(running).cast());
    let outcome = running.schedule(&mut coroutines, call);
    RUNNING.set(outer);

    for Worker { mut coroutine, .. } in coroutines {
        // SAFETY: an unfinished worker has only the codelet's frames and a hook's, and nothing points into them.
        unsafe { coroutine.force_reset() };
        SPARE_STACKS.with_borrow_mut(|spare| spare.push(coroutine.into_stack()));
    }
    outcome.map(|()| Outcome { turns: running.most_turns.get(), warning: running.warning() })
}
