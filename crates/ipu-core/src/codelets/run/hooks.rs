//! The functions of the simulator that a compiled codelet calls. `ipupy/runtime.cpp` declares the same types in C++.

use std::ffi::{CStr, c_char};

use super::checks::Access;
use super::{Pause, Running};
use crate::numeric::mix;
use crate::support::text::grouped;

#[repr(C)]
pub(in crate::codelets) struct Host {
    fail: unsafe extern "C" fn(message: *const c_char, field: usize),
    tile_id: extern "C" fn() -> u32,
    worker_id: extern "C" fn() -> u32,
    random_bits: extern "C" fn() -> u64,
    cycle_count: extern "C" fn() -> u64,
    worker_registers: extern "C" fn() -> *mut u64,
    end_turn: extern "C" fn(),
    access: extern "C" fn(address: usize, len: usize, writes: bool, is_shared: bool),
    misaligned: unsafe extern "C" fn(address: usize, alignment: usize, type_name: *const c_char),
}

pub(in crate::codelets) static HOST: Host = Host {
    fail,
    tile_id,
    worker_id,
    random_bits,
    cycle_count,
    worker_registers,
    end_turn,
    access,
    misaligned,
};

/// What a library offers in return.
#[repr(C)]
pub(in crate::codelets) struct Bridge {
    /// Calls a body for one worker, and reports it if that fails.
    pub(super) call: unsafe extern "C" fn(body: usize, object: usize, worker: u32),
    /// What counted code adds to.
    pub(super) turns: *mut u64,
}

// SAFETY: only the holder of the library's lock uses the counter.
unsafe impl Send for Bridge {}
// SAFETY: the same.
unsafe impl Sync for Bridge {}

/// `field` is the address of the field object that the message is about, or 0.
unsafe extern "C" fn fail(message: *const c_char, field: usize) {
    let Some(running) = Running::current() else { return };
    // SAFETY: the library passes a C string.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    let member =
        running.code.class.fields.iter().find(|(_, offset)| running.object.address + offset == field);
    let place = member.map(|(field, _)| format!("field {:?}", field.name));
    let place = place.or_else(|| running.checks.as_ref()?.borrow().list_at(field));
    running.pause(Pause::Failed(
        place.map_or(message.to_string(), move |place| format!("in {place}, {message}")),
    ));
}

extern "C" fn tile_id() -> u32 {
    Running::current().map_or(0, |running| running.tile.index() as u32)
}

extern "C" fn worker_id() -> u32 {
    Running::current().map_or(0, |running| running.worker.get() as u32)
}

/// SplitMix64.
extern "C" fn random_bits() -> u64 {
    let Some(running) = Running::current() else { return 0 };
    mix(running.random.replace(running.random.get().wrapping_add(0x9E37_79B9_7F4A_7C15)))
}

/// A worker has one turn in each round of all the tile's workers.
extern "C" fn cycle_count() -> u64 {
    Running::current()
        .map_or(0, |running| running.first_cycle + running.turns() * running.code.chip.workers as u64)
}

extern "C" fn worker_registers() -> *mut u64 {
    let Some(running) = Running::current() else { return std::ptr::null_mut() };
    let mut registers = running.registers.borrow_mut();
    registers.resize(running.code.workers, [0; 32]);
    registers.as_mut_ptr().wrapping_add(running.worker.get()).cast()
}

extern "C" fn end_turn() {
    if let Some(running) = Running::current().filter(|running| running.code.takes_turns) {
        running.pause(Pause::EndOfTurn);
    }
}

/// Entering a function is an access of no bytes.
extern "C" fn access(address: usize, len: usize, writes: bool, is_shared: bool) {
    let Some(running @ Running { checks: Some(checks), .. }) = Running::current() else { return };
    let (limit, base) = running.stack.get();
    let depth = base.wrapping_sub((&raw const limit).addr());
    let verdict = match running.code.chip.bytes_per_tile {
        Some(tile_bytes) if depth > tile_bytes => Err(format!(
            "its stack has grown beyond the {} bytes of a whole tile, by recursion or by a large array",
            grouped(tile_bytes)
        )),
        _ if len == 0 => Ok(()),
        _ => checks.borrow_mut().access(
            Access { address, len, writes, is_shared },
            running.worker.get(),
            limit..base,
        ),
    };
    verdict.unwrap_or_else(|message| running.pause(Pause::Failed(message)));
}

unsafe extern "C" fn misaligned(address: usize, alignment: usize, type_name: *const c_char) {
    let Some(running @ Running { checks: Some(checks), .. }) = Running::current() else { return };
    // SAFETY: the compiler's description of a type ends in a C string.
    let verdict = checks.borrow().misaligned(
        address,
        alignment,
        &unsafe { CStr::from_ptr(type_name) }.to_string_lossy(),
    );
    verdict.unwrap_or_else(|message| running.pause(Pause::Failed(message)));
}
