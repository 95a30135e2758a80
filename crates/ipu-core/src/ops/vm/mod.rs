//! The one mechanism behind every element-wise operation: an expression, run a chunk at a time.
//!
//! Each instruction is one tight loop over a chunk that stays in the first-level cache. Values are held in five
//! classes of number. A narrower type is widened when it is loaded, and rounded or wrapped after each operation.

mod assemble;
mod evaluate;
pub(super) mod loops;
pub(super) mod maths;
pub(super) mod rounding;
#[expect(unsafe_code, reason = "it chooses vector instructions")]
pub(super) mod simd;
mod table;

pub(crate) use assemble::{Formula, FormulaInput, unsigned};
pub(crate) use evaluate::{Evaluator, Writing};
pub(crate) use loops::{CHUNK, Class};

use self::loops::Loop;
use crate::numeric::Type;

/// Each instruction has a register of its own, and names its operands by their instruction's number.
enum Instruction {
    Load {
        input: usize,
    },
    /// Loads halves as the `unsigned short`s that have their bits.
    LoadBits {
        input: usize,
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
        /// Whether it takes and gives floats, so that it can be trapped.
        is_float: bool,
    },
    RoundToHalf(usize),
    /// Of a value and a byte of metadata.
    EncodeQuarter([usize; 2]),
}

/// An expression, ready to run. Its last instruction gives the result.
pub(crate) struct Routine {
    instructions: Vec<Instruction>,
    pub result_type: Type,
    saturates: bool,
    /// Whether it leaves its result for the store to round to `half`.
    ends_unrounded: bool,
}

impl Routine {
    pub fn can_fail(&self) -> bool {
        self.instructions
            .iter()
            .any(|instruction| matches!(instruction, Instruction::Apply { failure: Some(_), .. }))
    }
}
