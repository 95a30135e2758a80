//! Running a routine over runs of elements.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::loops::{as_register, count_from, load, store};
use super::rounding::Rounder;
use super::simd::round_to_half;
use super::{CHUNK, Instruction, Routine};
use crate::numeric::{Type, mix};
use crate::support::bytes::{LINE_BYTES, Line, WORTH_STREAMING, streaming};
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::kernel::Call;
use crate::vertex::view::RunMut;
use crate::vertex::walk::SourceRun;

/// It holds a chunk of any class.
type Register = [Line; CHUNK * size_of::<u64>() / LINE_BYTES];

thread_local! {
    /// The registers of evaluators that have ended, so that the next ones need not allocate.
    static SPARE_REGISTERS: RefCell<Vec<Vec<Register>>> = const { RefCell::new(Vec::new()) };
}

/// How results reach an output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Writing {
    Cached,
    /// The output is too large to stay in the host's caches, and is not also an input.
    Streamed,
}

impl Writing {
    /// For a result of this size that is not also an input.
    pub fn apart(bytes: usize) -> Writing {
        if bytes >= WORTH_STREAMING { Writing::Streamed } else { Writing::Cached }
    }
}

/// A routine with its registers, for one call of a vertex.
pub(crate) struct Evaluator<'a> {
    routine: &'a Routine,
    registers: Vec<Register>,
    /// What this call's random numbers are drawn from.
    key: u64,
    rounder: Rounder,
    /// How many elements of each constant's register hold it so far.
    filled: usize,
}

impl Drop for Evaluator<'_> {
    fn drop(&mut self) {
        SPARE_REGISTERS.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.registers)));
    }
}

impl Routine {
    pub fn evaluator(&self, call: &Call) -> Evaluator<'_> {
        self.evaluator_with(call.random_key([]), Rounder::new(call, self.saturates))
    }

    /// For a routine that draws no random numbers, in a shortcut, which only runs while rounding is to nearest.
    pub fn evaluator_for_nearest(&self) -> Evaluator<'_> {
        self.evaluator_with(0, Rounder::default())
    }

    fn evaluator_with(&self, key: u64, rounder: Rounder) -> Evaluator<'_> {
        let mut registers = SPARE_REGISTERS.with_borrow_mut(Vec::pop).unwrap_or_default();
        if registers.len() < self.instructions.len() {
            registers.resize(self.instructions.len(), bytemuck::Zeroable::zeroed());
        }
        Evaluator { routine: self, registers, key, rounder, filled: 0 }
    }

    /// Some results of an instruction that only loads an input, if they need no register.
    #[inline]
    fn where_it_lies<'v>(
        &self,
        index: usize,
        inputs: &[SourceRun<'v>],
        elements: &Range<usize>,
    ) -> Option<&'v [u8]> {
        match self.instructions[index] {
            Instruction::Load { input } | Instruction::Position { input } => match inputs[input] {
                SourceRun::Elements(run) => as_register(run.slice(elements.clone())),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether the instructions before `end` need no register for a run of `len`, and so can take all of it at once.
    fn is_free_before(&self, end: usize, inputs: &[SourceRun], len: usize) -> bool {
        (0..end).all(|index| {
            matches!(self.instructions[index], Instruction::Absorbed)
                || self.where_it_lies(index, inputs, &(0..len)).is_some()
        })
    }
}

impl Evaluator<'_> {
    fn fill_constants(&mut self, count: usize) {
        for (instruction, register) in self.routine.instructions.iter().zip(&mut self.registers) {
            match *instruction {
                Instruction::Constant { bits, class } if class.size() == 4 => {
                    cast_slice_mut(register)[..count].fill(bits as u32)
                }
                Instruction::Constant { bits, .. } => cast_slice_mut(register)[..count].fill(bits),
                Instruction::RandomKey(stream) => {
                    cast_slice_mut(register)[..count].fill(mix(self.key ^ mix(stream)))
                }
                _ => {}
            }
        }
        self.filled = count;
    }

    /// Runs each instruction on some elements. If the last applies an operator, it writes to `direct` where given.
    #[inline]
    fn execute(
        &mut self,
        inputs: &[SourceRun],
        elements: &Range<usize>,
        mut direct: Option<&mut [u8]>,
    ) -> Result<(), Cause> {
        let (routine, count) = (self.routine, elements.len());
        if self.filled < count.min(CHUNK) {
            self.fill_constants(count.min(CHUNK));
        }
        for (index, instruction) in routine.instructions.iter().enumerate() {
            let (earlier, later) = self.registers.split_at_mut(index);
            let register: &mut [u8] = cast_slice_mut(&mut later[0]);
            match instruction {
                Instruction::Load { input } | Instruction::Position { input } => match inputs[*input] {
                    SourceRun::Elements(run) => {
                        let run = run.slice(elements.clone());
                        if as_register(run).is_none() {
                            load(run, register);
                        }
                    }
                    SourceRun::Counter { first, step } => {
                        let first = first.wrapping_add_signed((elements.start as isize * step) as i64);
                        count_from(first, step, &mut cast_slice_mut(register)[..count]);
                    }
                    // `load_output` has filled this register.
                    SourceRun::Output => {}
                },
                Instruction::LoadBits { input } => {
                    if let SourceRun::Elements(run) = inputs[*input] {
                        load(run.slice(elements.clone()).reinterpret(Type::UnsignedShort), register);
                    }
                }
                Instruction::Apply { code, operands, failure, is_float } => {
                    let value = |operand: usize| {
                        routine
                            .where_it_lies(operand, inputs, elements)
                            .unwrap_or_else(|| cast_slice(&earlier[operand]))
                    };
                    let results =
                        direct.take_if(|_| index + 1 == routine.instructions.len()).unwrap_or(register);
                    let values = [value(operands[0]), value(operands[1]), value(operands[2])];
                    if !code(results, values, count) {
                        return Err(failure.clone().unwrap_or_default().into());
                    }
                    if self.rounder.is_unusual && *is_float {
                        self.rounder.check(&cast_slice(results)[..count], values.map(cast_slice))?;
                    }
                }
                Instruction::RoundToHalf(operand) => {
                    let results = &mut cast_slice_mut(register)[..count];
                    results.copy_from_slice(&cast_slice(&earlier[*operand])[..count]);
                    match self.rounder.is_unusual {
                        true => self.rounder.round_halves(results, index)?,
                        false => round_to_half(results, routine.saturates),
                    }
                }
                Instruction::EncodeQuarter([value, metadata]) => {
                    let values = routine
                        .where_it_lies(*value, inputs, elements)
                        .unwrap_or_else(|| cast_slice(&earlier[*value]));
                    let bits = &mut cast_slice_mut(register)[..count];
                    self.rounder.encode_quarters(
                        bits,
                        cast_slice(values),
                        cast_slice(&earlier[*metadata]),
                        index,
                    )?;
                }
                Instruction::Constant { .. } | Instruction::RandomKey(_) | Instruction::Absorbed => {}
            }
        }
        if self.rounder.is_unusual {
            let end = routine.instructions.len();
            if routine.ends_unrounded {
                self.rounder.round_halves(&mut cast_slice_mut(&mut self.registers[end - 1])[..count], end)?;
            }
            self.rounder.position += count as u64;
        }
        Ok(())
    }

    /// Computes up to a chunk of results, and returns bytes that begin with them, in their class.
    #[inline]
    pub fn evaluate<'v>(
        &'v mut self,
        inputs: &[SourceRun<'v>],
        elements: Range<usize>,
    ) -> Result<&'v [u8], Cause> {
        self.execute(inputs, &elements, None)?;
        let last = self.routine.instructions.len() - 1;
        Ok(self
            .routine
            .where_it_lies(last, inputs, &elements)
            .unwrap_or_else(|| cast_slice(&self.registers[last])))
    }

    /// Copies what the output holds to the registers of the inputs that stand for it, so that it can be overwritten.
    #[inline]
    fn load_output(&mut self, inputs: &[SourceRun], output: &RunMut) {
        for (instruction, register) in self.routine.instructions.iter().zip(&mut self.registers) {
            let is_output = |input: usize| matches!(inputs[input], SourceRun::Output);
            match *instruction {
                Instruction::Load { input } if is_output(input) => {
                    load(output.as_run(), cast_slice_mut(register))
                }
                Instruction::LoadBits { input } if is_output(input) => {
                    load(output.as_run().reinterpret(Type::UnsignedShort), cast_slice_mut(register));
                }
                _ => {}
            }
        }
    }

    /// Computes a run of any length.
    #[inline]
    pub fn evaluate_run(
        &mut self,
        inputs: &[SourceRun],
        mut output: RunMut,
        writing: Writing,
    ) -> Result<(), Cause> {
        let (routine, len) = (self.routine, output.as_run().len());
        if writing == Writing::Streamed
            && len >= CHUNK
            && let Some(bytes) = output.as_mut_slice()
        {
            return self.stream_run(inputs, bytes);
        }
        let last = routine.instructions.len() - 1;
        let is_direct = as_register(output.as_run()).is_some()
            && matches!(routine.instructions[last], Instruction::Apply { .. });
        let piece =
            if is_direct && len > CHUNK && routine.is_free_before(last, inputs, len) { len } else { CHUNK };
        for elements in chunks(0..len, piece) {
            let mut to = output.slice(elements.clone());
            self.load_output(inputs, &to);
            if is_direct {
                self.execute(inputs, &elements, to.as_mut_slice())?;
            } else {
                store(
                    self.evaluate(inputs, elements)?,
                    to.reinterpret(routine.result_type),
                    routine.saturates,
                );
            }
        }
        Ok(())
    }

    /// `output` is at least a chunk long.
    fn stream_run(&mut self, inputs: &[SourceRun], mut output: &mut [u8]) -> Result<(), Cause> {
        let Routine { result_type, saturates, .. } = *self.routine;
        let size = result_type.size();
        let mut narrowed = [0u16; CHUNK];
        // Only whole lines stream, so the chunks begin where lines do.
        let (ragged, len) = (output.as_ptr().align_offset(LINE_BYTES) / size, output.len() / size);
        streaming(|streamer| {
            for elements in chunks(0..ragged, CHUNK).chain(chunks(ragged..len, CHUNK)) {
                let bytes = elements.len() * size;
                let mut results = self.evaluate(inputs, elements)?;
                if size < size_of::<u32>() {
                    store(
                        results,
                        RunMut::of_bytes(result_type, &mut cast_slice_mut(&mut narrowed)[..bytes]),
                        saturates,
                    );
                    results = cast_slice(&narrowed);
                }
                let to;
                (to, output) = std::mem::take(&mut output).split_at_mut(bytes);
                streamer.copy(&results[..bytes], to);
            }
            Ok(())
        })
    }
}
