//! The one mechanism behind every element-wise operation: an expression, run a chunk at a time.
//!
//! Each instruction is one tight loop over a chunk that stays in the first-level cache. Values are held in five
//! classes of number. A narrower type is widened when it is loaded, and rounded or wrapped after each operation.

mod assemble;
pub(super) mod loops;
pub(super) mod simd;
mod table;
mod walk;

use std::cell::Cell;
use std::ops::Range;

pub(crate) use assemble::{Formula, FormulaInput, unsigned};
pub(crate) use loops::{CHUNK, Class, Lane};
use smallvec::SmallVec;
pub(crate) use walk::Walk;

use self::loops::Loop;
use crate::numeric::Type;
use crate::numeric::mix;
use crate::support::bytes::{LINE_BYTES, Line, Streamer, WORTH_STREAMING};
use crate::support::error::Cause;
use crate::support::ranges::chunks;

const REGISTER_LINES: usize = CHUNK * size_of::<u64>() / LINE_BYTES;

/// Each instruction has a register of its own, and names its operands by their instruction's number.
enum Instruction {
    Load {
        input: usize,
        element_type: Type,
    },
    Position {
        input: usize,
    },
    Constant {
        bits: u64,
        class: Class,
    },
    RandomKey(u64),
    /// A later instruction does its work.
    Absorbed,
    Apply {
        code: Loop,
        operands: [usize; 3],
        failure: Option<String>,
    },
}

/// An expression, ready to run. Its last instruction gives the result.
pub(crate) struct Routine {
    instructions: Vec<Instruction>,
    pub result_type: Type,
    saturates: bool,
}

thread_local! {
    static REGISTERS: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

/// The registers of one call of a vertex.
pub(crate) struct Evaluator<'a> {
    code: &'a Routine,
    registers: *mut Line,
    values: SmallVec<[*const u8; 16]>,
    streamer: Streamer,
}

/// How results reach an output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writing {
    /// It overlaps no input.
    Apart,
    /// It may be the very same elements as an input.
    InPlace,
    /// It overlaps no input, and is too large to stay in the host's caches.
    Streamed,
}

impl Writing {
    /// For a result of this size that overlaps no input.
    pub fn apart(bytes: usize) -> Writing {
        if bytes >= WORTH_STREAMING { Writing::Streamed } else { Writing::Apart }
    }
}

impl Routine {
    /// `longest` is the most elements that will be evaluated at once, if fewer than a chunk.
    pub fn with_evaluator<T>(&self, longest: usize, key: u64, work: impl FnOnce(&mut Evaluator) -> T) -> T {
        let mut registers = REGISTERS.with(Cell::take);
        // One more holds narrowed results on their way out.
        let lines = (self.instructions.len() + 1) * REGISTER_LINES;
        registers.resize(registers.len().max(lines), Line([0; 64]));
        let longest = longest.min(CHUNK);
        for (instruction, register) in self.instructions.iter().zip(registers.chunks_mut(REGISTER_LINES)) {
            match *instruction {
                Instruction::Constant { bits, class } if class.size() == 4 => {
                    bytemuck::cast_slice_mut(register)[..longest].fill(bits as u32)
                }
                Instruction::Constant { bits, .. } => {
                    bytemuck::cast_slice_mut(register)[..longest].fill(bits)
                }
                Instruction::RandomKey(stream) => {
                    bytemuck::cast_slice_mut(register)[..longest].fill(mix(key ^ mix(stream)))
                }
                _ => {}
            }
        }
        let outcome = work(&mut Evaluator {
            code: self,
            registers: registers.as_mut_ptr(),
            values: SmallVec::from_elem(std::ptr::null(), self.instructions.len()),
            streamer: Streamer::default(),
        });
        REGISTERS.with(|kept| kept.set(registers));
        outcome
    }

    /// Whether only the last instruction does any work, on the inputs as they lie.
    fn is_one_loop(&self, inputs: &[Lane]) -> bool {
        let [loads @ .., Instruction::Apply { .. }] = &self.instructions[..] else { return false };
        loads.iter().all(|load| match *load {
            Instruction::Load { input, element_type } => inputs[input].is_native(element_type),
            _ => matches!(load, Instruction::Absorbed),
        })
    }

    /// Whether the results are just the elements of `input` as they lie, so that they need no register.
    pub fn passes_through(&self, input: Lane) -> bool {
        matches!(self.instructions[..], [Instruction::Load { element_type, .. }] if input.is_native(element_type))
    }
}

impl Evaluator<'_> {
    fn register(&self, index: usize) -> *mut u8 {
        self.registers.wrapping_add(index * REGISTER_LINES).cast()
    }

    /// Computes some results, and returns where they are, in the result's class.
    ///
    /// # Safety
    /// Each input must hold those elements, of its type. They must be at most a chunk, unless they need no
    /// register. `direct`, if given, must have room for the results in their class, and overlap no input.
    #[inline]
    pub unsafe fn evaluate(
        &mut self,
        inputs: &[Lane],
        elements: Range<usize>,
        direct: Option<*mut u8>,
    ) -> Result<*const u8, Cause> {
        let (last, count) = (self.values.len() - 1, elements.len());
        for (index, instruction) in self.code.instructions.iter().enumerate() {
            let register = self.register(index);
            // SAFETY: a register holds a chunk of any class, and only its own instruction writes it.
            self.values[index] = unsafe {
                match instruction {
                    Instruction::Constant { .. } | Instruction::RandomKey(_) | Instruction::Absorbed => {
                        register
                    }
                    Instruction::Load { input, element_type } => {
                        loops::load(*element_type, inputs[*input].skip(elements.start), count, register)
                    }
                    Instruction::Position { input } => {
                        loops::count_up(inputs[*input].skip(elements.start), count, register)
                    }
                    Instruction::Apply { code, operands, failure } => {
                        let result = direct.filter(|_| index == last).unwrap_or(register);
                        if !code(result, operands.map(|operand| self.values[operand]), count) {
                            return Err(failure.clone().unwrap_or_default().into());
                        }
                        result
                    }
                }
            };
        }
        Ok(self.values[last])
    }

    /// Computes a run of any length into the last of `lanes`, from the others.
    ///
    /// # Safety
    /// Each lane must hold `len` elements of its type, and the last must be as `writing` says.
    #[inline]
    pub unsafe fn evaluate_run(&mut self, lanes: &[Lane], len: usize, writing: Writing) -> Result<(), Cause> {
        let Routine { result_type, saturates, .. } = *self.code;
        let output = lanes[lanes.len() - 1];
        if writing == Writing::Streamed && len >= CHUNK && output.stride == result_type.size() as isize {
            // SAFETY: passed on from the caller.
            return unsafe { self.stream_run(lanes, len, output) };
        }
        let is_native = output.is_native(result_type);
        let is_direct = is_native && writing != Writing::InPlace;
        let piece = if is_direct && len > CHUNK && self.code.is_one_loop(lanes) { len } else { CHUNK };
        for elements in chunks(0..len, piece) {
            let (to, count) = (output.skip(elements.start), elements.len());
            let direct = is_direct.then_some(to.data);
            // SAFETY: passed on from the caller, a chunk at a time.
            unsafe {
                let results = self.evaluate(lanes, elements, direct)?;
                if results != to.data || !is_native {
                    loops::store(result_type, results, count, to, saturates);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Evaluator::evaluate_run`], with a dense `output` of at least a chunk that overlaps no input.
    unsafe fn stream_run(&mut self, inputs: &[Lane], len: usize, output: Lane) -> Result<(), Cause> {
        let Routine { result_type, saturates, .. } = *self.code;
        let size = result_type.size();
        let narrowed = Lane { data: self.register(self.values.len()), ..output };
        // Only whole lines stream, so the chunks begin where lines do.
        let ragged = output.data.align_offset(LINE_BYTES) / size;
        for elements in chunks(0..ragged, CHUNK).chain(chunks(ragged..len, CHUNK)) {
            let (to, count) = (output.skip(elements.start), elements.len());
            // SAFETY: passed on from the caller, a chunk at a time. The streamer goes before the vertex returns.
            unsafe {
                let mut results = self.evaluate(inputs, elements, None)?;
                if !output.is_native(result_type) {
                    loops::store(result_type, results, count, narrowed, saturates);
                    results = narrowed.data;
                }
                self.streamer.copy(results, to.data, count * size);
            }
        }
        Ok(())
    }
}
