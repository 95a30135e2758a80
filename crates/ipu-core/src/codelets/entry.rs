//! Calling a C++ vertex: laying out its object, and giving it its own tile's statics.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::discover::Base;
use super::library::{Codelets, Variant};
use super::loaded::Library;
use crate::support::bytes::{LINE_BYTES, Line};
use crate::support::error::Cause;
use crate::support::threads::lock;
use crate::vertex::kernel::{Call, Entry, Form, Kernel, Mode, Role, Structure};
use crate::vertex::record::RawArray;

/// The twin of `Context` in `ipupy/runtime.hpp`.
#[repr(C)]
struct Context {
    tile: u32,
    workers: u32,
    random: u64,
    turns: u64,
    /// The address of the field that a failure is about, if any.
    culprit: usize,
    message: [u8; 256],
}

/// What every field that is not plain state looks like: a pointer and a count.
type Span = [usize; 2];

type Run = unsafe extern "C" fn(
    body: usize,
    vertex: *mut u8,
    context: *mut Context,
    lock_step: bool,
    guarded: bool,
) -> bool;

pub(super) struct CppKernel {
    pub codelets: Arc<Codelets>,
    pub class: usize,
}

struct CppEntry {
    kernel: Arc<CppKernel>,
    library: Arc<Library>,
    run: Run,
    body: usize,
    counted: bool,
    guarded: bool,
}

impl CppKernel {
    fn entry(self: Arc<Self>, mode: Mode, counted: bool) -> Result<Arc<dyn Entry>, Cause> {
        let (classes, guarded) = (&self.codelets.classes, mode == Mode::Checked);
        // Vertices that may share statics have to come from one build.
        let shares = classes[self.class].traits.has_statics
            && classes.iter().any(|class| class.traits.waits && class.traits.has_statics);
        // Bounds checks would change the counts.
        let library = self.codelets.library(Variant {
            checked: guarded && !counted,
            counted,
            lock_step: classes[self.class].traits.waits || shares,
        })?;
        // SAFETY: the runtime header defines this function with this type.
        let run = unsafe { std::mem::transmute::<usize, Run>(library.address("ipupy_run")?) };
        let body = library.address(&format!("ipupy_body_{}", self.class))?;
        Ok(Arc::new(CppEntry { kernel: self, library, run, body, counted, guarded }))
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

impl CppEntry {
    /// Runs `work` with the statics of the call's tile in place.
    fn with_statics(&self, call: &Call, work: impl FnOnce() -> bool) -> bool {
        let sections = lock(&self.library.statics);
        let mut tiles = lock(&call.locals.statics);
        let own = tiles
            .entry((Arc::as_ptr(&self.library) as usize, call.replica, call.tile))
            .or_insert_with(|| sections.clone());
        let mut swap = || {
            for (address, bytes) in &mut *own {
                let len = bytes.len();
                // SAFETY: the section is loaded there, and only the holder of the lock runs code that uses it.
                bytes.swap_with_slice(unsafe { std::slice::from_raw_parts_mut(*address as *mut u8, len) });
            }
        };
        swap();
        let succeeded = work();
        swap();
        succeeded
    }
}

impl Entry for CppEntry {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let codelets = &self.kernel.codelets;
        let mut arguments = call.arguments();
        let class = &codelets.classes[self.kernel.class];
        // Many codelets declare a constructor and never define it, so the object is only ever zeroed bytes.
        let mut lines = SmallVec::<[Line; 4]>::from_elem(Line([0; 64]), class.size.div_ceil(LINE_BYTES));
        let object: &mut [u8] = bytemuck::cast_slice_mut(&mut lines);
        let mut lists = Vec::<Vec<Span>>::new();
        let mut vectors = Vec::<Vec<u64>>::new();
        let span = |array: RawArray| [array.data as usize, array.count()];
        for (field, offset) in &class.fields {
            let span: Span = match (field.structure, field.role) {
                (Structure::Single, Role::State) => {
                    let size = field.element_type.size();
                    object[*offset..][..size]
                        .copy_from_slice(&arguments.state::<u64>().to_le_bytes()[..size]);
                    continue;
                }
                (Structure::Single, _) => span(arguments.array()),
                (Structure::List, _) => {
                    lists.push(arguments.list().map(span).collect());
                    lists.last_mut().map_or([0; 2], |rows| [rows.as_mut_ptr() as usize, rows.len()])
                }
                (Structure::Regions, _) => unreachable!("only built-in vertices take regions"),
                (Structure::Vector, _) => {
                    let (count, words) = arguments.vector(field.element_type.size());
                    vectors.push(words.to_vec());
                    [vectors.last_mut().map_or(0, |words| words.as_mut_ptr() as usize), count]
                }
            };
            object[*offset..][..size_of::<Span>()].copy_from_slice(bytemuck::bytes_of(&span));
        }

        let workers = if class.base == Base::MultiVertex { codelets.workers as u32 } else { 1 };
        let random = call.random_key([call.tile.index() as u64, call.number.into()]);
        let mut context = Context {
            tile: call.tile.index() as u32,
            workers,
            random,
            turns: 0,
            culprit: 0,
            message: [0; 256],
        };
        // SAFETY: the object has the class's layout, and its spans describe the caller's fields.
        let mut run = || unsafe {
            (self.run)(self.body, object.as_mut_ptr(), &mut context, class.traits.waits, self.guarded)
        };
        // The counter and the signal handlers belong to the whole process.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = (self.counted || self.guarded).then(|| lock(&ONE_AT_A_TIME));
        let succeeded = if class.traits.has_statics { self.with_statics(call, run) } else { run() };
        if class.prints {
            // SAFETY: with no stream given, it flushes them all.
            unsafe { libc::fflush(std::ptr::null_mut()) };
        }
        if self.counted {
            lock(&call.locals.turns).insert((call.replica, call.number), context.turns);
        }
        if succeeded {
            return Ok(());
        }
        let message = CStr::from_bytes_until_nul(&context.message)?.to_string_lossy();
        Err(
            match class.fields.iter().find(|(_, offset)| object.as_ptr().addr() + offset == context.culprit) {
                Some((field, _)) => format!("in field {:?}, {message}", field.name).into(),
                None => message.into(),
            },
        )
    }
}
