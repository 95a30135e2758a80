//! Plain numbers, which have no element type yet.

use super::Type;
use super::rounding::odd_double;
use crate::support::error::{Result, ensure, fail};

/// A plain number in an expression. It takes the type of whatever it meets, and is rounded only then.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    /// Alone, it is a `bool`.
    Bool(bool),
    /// Alone, it is an `int`. It has to fit the type that it meets.
    Integer(i128),
    /// Alone, it is a `float`. It cannot meet an integer type.
    Real(f64),
    /// The first times 2 to the power of the second, for what no `f64` holds, such as a `long double`. Otherwise it is
    /// like a `Real`. If even these bits are too few, use 100 or more of them, and set the lowest.
    Scaled(i128, i32),
}

impl Number {
    /// A double that rounds to the same `half` and the same `float` as this number does, in every direction.
    ///
    /// It need not be the nearest double, since rounding that again could miss the nearest `float`.
    pub fn to_f64_for_rounding(self) -> f64 {
        match self {
            Number::Bool(truth) => truth.into(),
            Number::Integer(integer) => odd_double(integer, 0),
            Number::Real(real) => real,
            Number::Scaled(significand, exponent) => odd_double(significand, exponent),
        }
    }

    /// This number as a value of a boolean or integer type, which has to hold it exactly.
    pub(crate) fn to_integer(self, element_type: Type) -> Result<i128> {
        let integer = match self {
            Number::Bool(truth) => truth.into(),
            Number::Integer(integer) => integer,
            Number::Scaled(_, 1..) => self.truncated(),
            Number::Real(_) | Number::Scaled(..) => fail!(
                Type,
                "the number {} is a float, and cannot meet {element_type}; types never promote, so cast",
                self.describe()
            ),
        };
        let fits = element_type.integer_range().contains(&integer);
        ensure!(fits, Value, "the number {} does not fit in {element_type}", self.describe());
        Ok(integer)
    }

    /// What a cast to a boolean or integer type gives. Floats truncate and saturate, and 64-bit integers wrap.
    pub(crate) fn cast_to_integer(self, element_type: Type) -> Result<i128> {
        let (least, greatest) = element_type.integer_range().into_inner();
        match self {
            _ if element_type == Type::Bool => Ok((self.to_f64_for_rounding() != 0.0).into()),
            Number::Integer(integer) if (i64::MIN.into()..=u64::MAX.into()).contains(&integer) => {
                Ok((integer - least).rem_euclid(greatest - least + 1) + least)
            }
            Number::Bool(_) | Number::Integer(_) => self.to_integer(element_type),
            Number::Real(_) | Number::Scaled(..) => Ok(self.truncated().clamp(least, greatest)),
        }
    }

    /// Rounds towards zero, and saturates. A NaN gives 0.
    fn truncated(self) -> i128 {
        match self {
            Number::Bool(truth) => truth.into(),
            Number::Integer(integer) => integer,
            Number::Real(real) => real as i128,
            Number::Scaled(significand, exponent @ 0..) => {
                significand.saturating_mul(2i128.saturating_pow(exponent.unsigned_abs()))
            }
            Number::Scaled(significand, exponent) => {
                significand.unsigned_abs().unbounded_shr(exponent.unsigned_abs()) as i128
                    * significand.signum()
            }
        }
    }

    /// For messages.
    pub(crate) fn describe(self) -> String {
        match self {
            Number::Bool(truth) => truth.to_string(),
            Number::Integer(integer) => integer.to_string(),
            Number::Real(real) => format!("{real:?}"),
            Number::Scaled(significand, exponent) => {
                format!("{:?}", libm::scalbn(significand as f64, exponent))
            }
        }
    }
}
