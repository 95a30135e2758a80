//! The one mechanism behind every element-wise operation: an expression, run a chunk at a time.
//!
//! Each instruction is one tight loop over a chunk that stays in the first-level cache. Values are held in five
//! classes of number. A narrower type is widened when it is loaded, and rounded or wrapped after each operation.

mod assemble;
pub(super) mod loops;
pub(super) mod simd;
mod table;

use std::cell::RefCell;

pub(super) use assemble::{Formula, Input, unsigned};
pub(super) use loops::{CHUNK, Class, Lane};
use smallvec::SmallVec;

use self::loops::Loop;
use crate::error::Cause;
use crate::types::Type;
use crate::util::{Line, mix};
use crate::vertex::kernel::RawArray;

const REGISTER_LINES: usize = CHUNK * size_of::<u64>() / size_of::<Line>();

/// Each instruction has a register of its own, and names its operands by their instruction's number.
enum Instruction {
    Load { input: usize, element_type: Type },
    Position { input: usize },
    Constant { bits: u64, class: Class },
    RandomKey(u64),
    Apply { code: Loop, operands: [usize; 3], failure: Option<String> },
}

/// An expression, ready to run. Its last instruction gives the result.
pub(super) struct Code {
    instructions: Vec<Instruction>,
    pub result_type: Type,
    saturates: bool,
}

thread_local! {
    static REGISTERS: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

/// The registers of one call of a vertex.
pub(super) struct Evaluator<'a> {
    code: &'a Code,
    registers: *mut Line,
    values: SmallVec<[*const u8; 16]>,
}

impl Code {
    /// `longest` is the most elements that will be evaluated at once, if fewer than a chunk.
    pub fn with_evaluator<T>(&self, longest: usize, key: u64, work: impl FnOnce(&mut Evaluator) -> T) -> T {
        let mut registers = REGISTERS.take();
        registers.resize(registers.len().max(self.instructions.len() * REGISTER_LINES), Line([0; 64]));
        for (instruction, register) in self.instructions.iter().zip(registers.chunks_mut(REGISTER_LINES)) {
            let longest = longest.min(CHUNK);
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
        let values = SmallVec::from_elem(std::ptr::null(), self.instructions.len());
        let outcome = work(&mut Evaluator { code: self, registers: registers.as_mut_ptr(), values });
        REGISTERS.set(registers);
        outcome
    }
}

impl Evaluator<'_> {
    /// Computes `count` results, at most a chunk, and returns where they are, in the result's class.
    ///
    /// # Safety
    /// Each input must hold `count` elements of its type. `direct`, if given, must have room for the results in
    /// their class, and overlap no input.
    #[inline]
    pub unsafe fn evaluate(
        &mut self,
        inputs: &[Lane],
        count: usize,
        direct: Option<*mut u8>,
    ) -> Result<*const u8, Cause> {
        let last = self.values.len() - 1;
        for (index, instruction) in self.code.instructions.iter().enumerate() {
            let register = self.registers.wrapping_add(index * REGISTER_LINES).cast::<u8>();
            // SAFETY: a register holds a chunk of any class, and only its own instruction writes it.
            self.values[index] = unsafe {
                match instruction {
                    Instruction::Constant { .. } | Instruction::RandomKey(_) => register,
                    Instruction::Load { input, element_type } => {
                        loops::load(*element_type, inputs[*input], count, register)
                    }
                    Instruction::Position { input } => loops::count_up(inputs[*input], count, register),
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

    /// Computes `count` results into `output`, which may be the very same elements as an input if `in_place`.
    ///
    /// # Safety
    /// As for [`Evaluator::evaluate`], and `output` must have room for `count` elements of the result's type.
    #[inline]
    pub unsafe fn evaluate_into(
        &mut self,
        inputs: &[Lane],
        count: usize,
        output: Lane,
        in_place: bool,
    ) -> Result<(), Cause> {
        let result_type = self.code.result_type;
        let direct = (!in_place && output.is_native(result_type)).then_some(output.data);
        // SAFETY: passed on from the caller.
        unsafe {
            let results = self.evaluate(inputs, count, direct)?;
            if results != output.data || !output.is_native(result_type) {
                loops::store(result_type, results, count, output, self.code.saturates);
            }
        }
        Ok(())
    }
}

/// Walks several arrays over one shape, in runs that are as long as their strides allow.
pub(super) struct Walk {
    /// Outermost first: a length, and each array's stride.
    dims: SmallVec<[(usize, SmallVec<[isize; 4]>); 3]>,
    starts: SmallVec<[*mut u8; 4]>,
}

impl Walk {
    /// An array has the rank of `shape`, and broadcasts wherever its length is 1.
    pub fn new(shape: &[usize], arrays: &[RawArray]) -> Walk {
        Walk::merging(shape, arrays, true)
    }

    /// Like [`Walk::new`], but no run is longer than a row.
    pub fn by_rows(shape: &[usize], arrays: &[RawArray]) -> Walk {
        Walk::merging(shape, arrays, false)
    }

    fn merging(shape: &[usize], arrays: &[RawArray], merges: bool) -> Walk {
        let mut dims = SmallVec::<[(usize, SmallVec<[isize; 4]>); 3]>::new();
        for (dim, &len) in shape.iter().enumerate().filter(|(_, len)| **len != 1) {
            let strides: SmallVec<_> = arrays
                .iter()
                .map(|array| if array.shape[dim] == 1 { 0 } else { array.strides[dim] })
                .collect();
            match dims.last_mut().filter(|_| merges) {
                Some(outer)
                    if outer.1.iter().zip(&strides).all(|(outer, inner)| *outer == inner * len as isize) =>
                {
                    *outer = (outer.0 * len, strides)
                }
                _ => dims.push((len, strides)),
            }
        }
        if dims.is_empty() {
            dims.push((1, SmallVec::from_elem(0, arrays.len())));
        }
        Walk { dims, starts: arrays.iter().map(|array| array.data).collect() }
    }

    pub fn run_length(&self) -> usize {
        self.dims[self.dims.len() - 1].0
    }

    /// Visits each chunk of each run, in row-major order.
    #[inline]
    pub fn for_each_chunk(
        &self,
        mut visit: impl FnMut(&[Lane], usize) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let (outer, (len, strides)) = (&self.dims[..self.dims.len() - 1], &self.dims[self.dims.len() - 1]);
        let mut lanes: SmallVec<[Lane; 4]> =
            self.starts.iter().zip(strides).map(|(&data, &stride)| Lane { data, stride }).collect();
        let shift = |lanes: &mut [Lane], strides: &[isize], by: isize| {
            lanes
                .iter_mut()
                .zip(strides)
                .for_each(|(lane, stride)| lane.data = lane.data.wrapping_offset(stride * by));
        };
        let mut index = SmallVec::<[usize; 3]>::from_elem(0, outer.len());
        'runs: loop {
            for done in (0..*len).step_by(CHUNK) {
                let count = CHUNK.min(len - done);
                visit(&lanes, count)?;
                shift(&mut lanes, strides, count as isize);
            }
            shift(&mut lanes, strides, -(*len as isize));
            for (index, (len, strides)) in index.iter_mut().zip(outer).rev() {
                *index = (*index + 1) % len;
                shift(&mut lanes, strides, if *index > 0 { 1 } else { 1 - *len as isize });
                if *index > 0 {
                    continue 'runs;
                }
            }
            return Ok(());
        }
    }
}
