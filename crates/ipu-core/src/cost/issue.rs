//! Estimating how many turns a worker takes for a branch-free run of code, from the instructions that the host's
//! compiler made of it.

use super::ops::{DIVIDE, EXPONENTIAL, INTEGER_DIVIDE, LOGARITHM, POWER, ROOT, SERIES, TRIGONOMETRIC};
use crate::vertex::work::Rate;

/// The turns that a straight run needs of each of a worker's two pipelines.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Issue {
    /// Integers, loads, stores and branches.
    pub main: u64,
    /// Floating point.
    pub aux: u64,
}

impl Issue {
    pub const FREE: Issue = Issue { main: 0, aux: 0 };
    pub const MAIN: Issue = Issue { main: 1, aux: 0 };
    pub const AUX: Issue = Issue { main: 0, aux: 1 };
    /// Between an integer and a float. The pipelines have registers of their own, so it goes through memory.
    pub const CONVERT: Issue = Issue { main: 2, aux: 2 };
    pub const DIVIDE: Issue = Issue::floating(DIVIDE);
    pub const INTEGER_DIVIDE: Issue = Issue { main: Issue::floating(INTEGER_DIVIDE).aux, aux: 0 };

    const fn floating(rate: Rate) -> Issue {
        Issue {
            main: 0,
            aux: if let Rate::TurnsPerElement(turns) | Rate::Transcendental(turns, _) = rate {
                turns
            } else {
                1
            },
        }
    }

    /// What the chip does instead of calling a function of C's maths library, if `name` is one.
    pub fn of_function(name: &str) -> Option<Issue> {
        Some(Issue::floating(match name.strip_suffix('f').filter(|_| name != "erf").unwrap_or(name) {
            "fabs" | "fmin" | "fmax" | "minnum" | "maxnum" | "floor" | "ceil" | "trunc" | "rint"
            | "round" | "nearbyint" | "copysign" | "fma" | "fmuladd" => Rate::Vector,
            "exp" | "exp2" => EXPONENTIAL,
            "log" | "log2" => LOGARITHM,
            "sqrt" | "tanh" => ROOT,
            "erf" | "expm1" | "log1p" | "log10" => SERIES,
            "pow" | "cbrt" => POWER,
            "fmod" => INTEGER_DIVIDE,
            "sin" | "cos" | "tan" | "sincos" | "asin" | "acos" | "atan" | "atan2" => TRIGONOMETRIC,
            _ => return None,
        }))
    }

    pub fn times(self, count: u64) -> Issue {
        Issue { main: self.main * count, aux: self.aux * count }
    }

    /// A turn issues one instruction, or one for each pipeline. The chip's compiler pairs only neighbours, so a run
    /// takes between the larger count and the sum. We take the middle.
    pub fn turns(self) -> u64 {
        self.main.max(self.aux) + self.main.min(self.aux) / 2
    }
}

impl std::ops::Add for Issue {
    type Output = Issue;

    fn add(self, other: Issue) -> Issue {
        Issue { main: self.main + other.main, aux: self.aux + other.aux }
    }
}
