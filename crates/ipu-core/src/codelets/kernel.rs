//! A C++ vertex as the compiler and the runtime see it. Each call gets its own tile's statics, and its own state.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use smallvec::SmallVec;

use super::Chip;
use super::build::Variant;
use super::catalogue::Files;
use super::classes::Class;
use super::discover::Base;
use super::library::Library;
use super::link::Linked;
use super::run::{Code, Outcome, VertexObject, install_signal_handlers, run};
use super::source_file::SourceFile;
use crate::support::error::{Cause, Result, fail};
use crate::support::threads::lock;
use crate::vertex::kernel::{Call, Entry, Form, Kernel, Mode, Sections, Stopped};
use crate::vertex::native::{Demands, Native};

pub(super) struct CppKernel {
    pub files: Arc<Mutex<Files>>,
    pub file: Arc<SourceFile>,
    /// Of its class in the file.
    pub number: usize,
    pub chip: Chip,
    /// Whether the chip would run assembly instead.
    pub is_external: bool,
}

/// The code for one compute set of one Engine.
struct CppEntry {
    kernel: Arc<CppKernel>,
    library: Arc<Library>,
    body: usize,
    variant: Variant,
    mode: Mode,
    waits: bool,
    has_statics: bool,
    prints: bool,
    /// Whether any vertex has changed its own plain members.
    keeps_state: AtomicBool,
    has_warned: AtomicBool,
}

impl CppKernel {
    fn class(&self) -> &Class {
        &self.file.classes[self.number]
    }

    fn link(&self) -> Result<Arc<Linked>> {
        lock(&self.files).link(&self.file)
    }

    fn entry(self: Arc<Self>, mode: Mode, counted: bool) -> Result<Arc<dyn Entry>, Cause> {
        let linked = self.link()?;
        let behaviour = linked.behaviour(self.class());
        let variant = Variant {
            // The checks would change the counts.
            checked: mode == Mode::Checked && !counted,
            counted,
            lock_step: behaviour.waits || behaviour.has_statics && linked.statics_take_turns,
        };
        let library = linked.library(variant)?;
        install_signal_handlers();
        Ok(Arc::new(CppEntry {
            body: library.address(&self.class().body)?,
            kernel: self,
            library,
            variant,
            mode,
            waits: behaviour.waits,
            has_statics: behaviour.has_statics,
            prints: behaviour.prints,
            keeps_state: false.into(),
            has_warned: false.into(),
        }))
    }
}

impl Native for CppKernel {
    fn demands(&self, name: &str) -> Result<Demands> {
        let linked = self.link()?;
        let behaviour = linked.behaviour(self.class());
        if let Some(problem) = behaviour.problem() {
            fail!(Codelet, "vertex {name:?} {problem}");
        }
        Ok(Demands {
            stack_bytes: behaviour.stack_bytes,
            stacks: if self.class().base == Base::MultiVertex { self.chip.workers } else { 1 },
            data: behaviour.data.clone(),
            reads_cycle_counter: behaviour.reads_cycle_counter,
            stands_in_for_assembly: self.is_external,
        })
    }
}

impl Kernel for CppKernel {
    fn prepare(self: Arc<Self>, _: &[Form], mode: Mode) -> Result<Arc<dyn Entry>, Cause> {
        self.entry(mode, false)
    }

    fn prepare_counting(self: Arc<Self>, _: &[Form], mode: Mode) -> Option<Result<Arc<dyn Entry>, Cause>> {
        Some(self.entry(mode, true))
    }
}

/// Exchanges a tile's statics with those that are in the library.
fn swap(statics: &mut Sections) {
    for (address, bytes) in statics {
        let len = bytes.len();
        // SAFETY: the section is loaded there, and only the holder of the library's lock runs code that uses it.
        bytes.swap_with_slice(unsafe { std::slice::from_raw_parts_mut(*address as *mut u8, len) });
    }
}

impl CppEntry {
    /// Another Engine's vertex may hold the library for ever, so this wait can be interrupted.
    fn lock_library(&self, call: &Call) -> Result<MutexGuard<'_, Sections>, Cause> {
        loop {
            match self.library.statics.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) if (call.is_stopped)() => return Err(Stopped.into()),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_micros(50)),
            }
        }
    }

    fn compute(&self, call: &Call, object: &VertexObject, first_cycle: u64) -> Result<Outcome, Cause> {
        let (class, chip) = (self.kernel.class(), self.kernel.chip);
        let code = Code {
            library: &self.library,
            body: self.body,
            class,
            chip,
            workers: if class.base == Base::MultiVertex { chip.workers } else { 1 },
            takes_turns: self.waits,
            counts: self.variant.counted,
            survives_crashes: self.mode == Mode::Checked,
        };
        let outcome = run(&code, call, object, first_cycle);
        if self.prints {
            // SAFETY: with no stream given, it flushes them all.
            unsafe { libc::fflush(std::ptr::null_mut()) };
        }
        outcome
    }

    /// Computes with the tile's statics in place, and with its cycle counter.
    fn compute_alone(&self, call: &Call, object: &VertexObject) -> Result<Outcome, Cause> {
        let initial = self.lock_library(call)?;
        let mut tiles = lock(&call.locals.tiles);
        let tile = tiles.entry((call.replica, call.tile)).or_default();
        let mut statics = (self.has_statics).then(|| {
            tile.statics.entry(Arc::as_ptr(&self.library).addr()).or_insert_with(|| initial.clone())
        });
        statics.as_deref_mut().map(swap);
        let outcome = self.compute(call, object, tile.cycles);
        statics.map(swap);
        let outcome = outcome?;
        if self.variant.counted {
            let cycles = outcome.turns * self.kernel.chip.workers as u64;
            tile.cycles += cycles;
            call.report_time(if self.kernel.class().base == Base::Vertex { outcome.turns } else { cycles });
        }
        Ok(outcome)
    }
}

impl Entry for CppEntry {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        // SAFETY: the caller's record is for this class's fields.
        let mut object = unsafe { VertexObject::new(self.kernel.class(), call, self.variant.checked) }?;

        // On the chip a vertex's members are its state, and last from one execution to the next.
        let (place, vertex) = ((call.replica, call.tile), (std::ptr::from_ref(self).addr(), call.number));
        if self.keeps_state.load(Relaxed)
            && let Some(kept) =
                lock(&call.locals.tiles).get(&place).and_then(|tile| tile.vertices.get(&vertex))
        {
            object.set_state(kept);
        }
        let mut before = SmallVec::<[u8; 64]>::new();
        object.state().for_each(|piece| before.extend_from_slice(piece));

        let outcome = if self.is_serial() {
            self.compute_alone(call, &object)
        } else {
            self.compute(call, &object, 0)
        }?;

        if !object.has_state(&before) {
            self.keeps_state.store(true, Relaxed);
            let state = object.state().flatten().copied().collect();
            lock(&call.locals.tiles).entry(place).or_default().vertices.insert(vertex, state);
        }
        // SAFETY: the call is still under way.
        unsafe { object.write_back() };
        if let Some(warning) = outcome.warning.filter(|_| !self.has_warned.swap(true, Relaxed)) {
            lock(&call.locals.warnings).push(warning);
        }
        Ok(())
    }

    /// A library has one set of statics, and one counter of instructions.
    fn is_serial(&self) -> bool {
        self.has_statics || self.variant.counted
    }
}
