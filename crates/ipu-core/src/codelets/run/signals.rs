//! Getting out of a vertex that crashes or never ends, without slowing down the vertices that behave.
//!
//! While a thread runs vertices, a timer sends it a signal every few milliseconds of its own time. If that lands on
//! one of the codelet's own instructions, no lock of the C library is held, so the worker can safely be paused there.
//! The first signal that finds no vertex running stops the timer.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, sigaction, siginfo_t};
use memmap2::MmapMut;

use super::{Pause, Running};
use crate::support::fork::generation;
use crate::support::threads::lock;

/// Hardly any program uses it, and it is ignored by default.
const TICK: c_int = libc::SIGURG;
const TICK_NANOSECONDS: libc::c_long = 5_000_000;
const SIGNALS: [c_int; 7] = [TICK, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP];
/// The stack for the handler of a crash, which may be an overflow of the worker's own.
const HANDLER_STACK_BYTES: usize = 128 << 10;

/// The handler that each of ours has replaced.
static EARLIER: [AtomicPtr<sigaction>; SIGNALS.len()] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; SIGNALS.len()];

thread_local! {
    /// The thread's timer, with the generation of the process that made it. A forked child inherits no timers.
    static TIMER: Cell<Option<(u32, libc::timer_t)>> = const { Cell::new(None) };
    static IS_TICKING: Cell<bool> = const { Cell::new(false) };
    static IS_PASSING_ON: Cell<bool> = const { Cell::new(false) };
    static RESOURCES: OnceCell<ThreadResources> = const { OnceCell::new() };
}

pub(super) fn name(signal: c_int) -> &'static str {
    match signal {
        SIGSEGV => "Segmentation fault",
        SIGBUS => "Bus error",
        SIGFPE => "Arithmetic exception, such as an integer division by zero",
        SIGABRT => "Aborted",
        _ => "Illegal instruction or trap",
    }
}

/// Installs our handlers, or does so again if a library has replaced them since.
pub(in crate::codelets) fn install_signal_handlers() {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _alone = lock(&INSTALLING);
    for (&signal, earlier) in SIGNALS.iter().zip(&EARLIER) {
        // SAFETY: zeroes are a valid action, and the handler has the type that `SA_SIGINFO` asks for.
        unsafe {
            let [mut ours, mut current]: [sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = handle as *const () as usize;
            // A handler may never return, so it must not block its signal. That of a tick stays on the worker's stack.
            ours.sa_flags = libc::SA_SIGINFO
                | libc::SA_NODEFER
                | if signal == TICK { libc::SA_RESTART } else { libc::SA_ONSTACK };
            sigaction(signal, std::ptr::null(), &mut current);
            if current.sa_sigaction != ours.sa_sigaction {
                // A handler on another thread may still be reading the old one, so that is never freed.
                earlier.store(Box::into_raw(Box::new(current)), SeqCst);
                sigaction(signal, &ours, std::ptr::null_mut());
            }
        }
    }
}

/// Gives them back when the thread ends.
struct ThreadResources {
    _handler_stack: MmapMut,
}

impl Drop for ThreadResources {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: std::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: the timer is this thread's, and nothing runs on the handler's stack now.
        unsafe {
            if let Some((_, timer)) = TIMER.take().filter(|&(made_in, _)| made_in == generation()) {
                libc::timer_delete(timer);
            }
            libc::sigaltstack(&none, std::ptr::null_mut());
        }
    }
}

/// Gives the thread its timer, and a stack for handlers, unless it has them.
#[inline]
pub(super) fn prepare_thread() -> std::io::Result<()> {
    match TIMER.get() {
        Some((made_in, _)) if made_in == generation() => Ok(()),
        _ => set_up_thread(),
    }
}

#[cold]
fn set_up_thread() -> std::io::Result<()> {
    let checked = |status: c_int| if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) };
    if RESOURCES.with(|resources| resources.get().is_none()) {
        let mut memory = MmapMut::map_anon(HANDLER_STACK_BYTES)?;
        let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
        // SAFETY: the memory is kept until the stack is taken away again.
        checked(unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) })?;
        RESOURCES.with(|resources| _ = resources.set(ThreadResources { _handler_stack: memory }));
    }
    // SAFETY: zeroes are a valid event and a valid place for the timer's number.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, libc::timer_t) = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, TICK);
        event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
        checked(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer))?;
        TIMER.set(Some((generation(), timer)));
    }
    IS_TICKING.set(false);
    Ok(())
}

fn set_timer(nanoseconds: libc::c_long) {
    let Some((_, timer)) = TIMER.get() else { return };
    let time = libc::timespec { tv_sec: 0, tv_nsec: nanoseconds };
    IS_TICKING.set(nanoseconds > 0);
    // SAFETY: the timer is this thread's, and a signal handler may make this call.
    unsafe {
        libc::timer_settime(
            timer,
            0,
            &libc::itimerspec { it_interval: time, it_value: time },
            std::ptr::null_mut(),
        )
    };
}

#[inline]
pub(super) fn keep_ticking() {
    if !IS_TICKING.get() {
        set_timer(TICK_NANOSECONDS);
    }
}

/// The address of the instruction that a signal has interrupted, on the hosts where we know how to find it.
fn interrupted_at(context: &libc::ucontext_t) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    return Some(context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize);
    #[cfg(target_arch = "aarch64")]
    return Some(context.uc_mcontext.pc as usize);
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}

/// # Safety
/// Only the kernel, or a handler that has replaced this one, may call it.
unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel describes the signal and what it has interrupted.
    let (details, interrupted) = unsafe { (&*info, &*context.cast()) };
    if signal == TICK && details.si_code == libc::SI_TIMER {
        match (Running::current(), interrupted_at(interrupted)) {
            (Some(running), Some(address)) if running.code.library.code.contains(&address) => {
                running.pause(Pause::Tick)
            }
            _ if super::RUNNING.get().is_null() => set_timer(0),
            _ => {}
        }
        return;
    }
    // SAFETY: the pointer is only set while its call lives.
    if let Some(running) = unsafe { super::RUNNING.get().as_ref() }.filter(|_| signal != TICK) {
        if running.code.survives_crashes && Running::current().is_some() {
            // SAFETY: each of these signals has that field, or else other harmless bytes in its place.
            running.pause(Pause::Crashed { signal, address: unsafe { details.si_addr() }.addr() });
        }
        report_crash(running, signal);
    }
    // SAFETY: passed on from the caller.
    unsafe { pass_on(signal, info, context) };
}

/// The heap may be in ruins, so this allocates nothing.
fn report_crash(running: &Running, signal: c_int) {
    super::RUNNING.set(std::ptr::null());
    let mut text = std::io::Cursor::new([0; 1024]);
    let advice = if running.code.survives_crashes { "" } else { " Checked mode finds out why." };
    let (vertex, tile) = (&running.code.class.name, running.tile.index());
    let _ = writeln!(text, "ipupy: vertex \"{vertex}\" on tile {tile} crashed: {}.{advice}", name(signal));
    // SAFETY: so many bytes of the buffer have been written.
    unsafe { libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize) };
}

/// Does what would have happened without our handler.
///
/// # Safety
/// The arguments must be those of a handler.
unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|&known| known == signal).unwrap_or_default();
    // SAFETY: an action is never freed. Its handler has the type that its flags say.
    unsafe {
        let earlier = EARLIER[index].load(SeqCst).as_ref();
        // The earlier handler may itself have replaced ours once, and would then pass the signal back.
        match earlier.filter(|action| {
            ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) && !IS_PASSING_ON.replace(true)
        }) {
            Some(action) => {
                type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
                match action.sa_flags & libc::SA_SIGINFO {
                    0 => std::mem::transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal),
                    _ => std::mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context),
                }
                IS_PASSING_ON.set(false);
            }
            None if signal == TICK => {}
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}
