//! A model's attributes by name, for options and for language bindings.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use super::model::{GlobalExchangeConstraint, IpuVersion, RelativeSyncDelayType};
use crate::support::error::{Result, ensure, fail};
use crate::support::text::suggestion;

/// The value of any attribute of an [`IpuModel`](crate::IpuModel).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AttributeValue {
    /// A `bool`.
    Flag(bool),
    /// A count or a size. An attribute that is a real number takes one too.
    Integer(i128),
    /// A rate or a time.
    Real(f64),
    /// A variant of an enum, such as `"ipu2"` or `"NO_DELAY"`. It may be given in any case.
    Name(String),
    /// The value of `global_exchange_constraints`.
    Constraints(Vec<GlobalExchangeConstraint>),
}

pub(super) trait Attribute: Sized {
    /// What a value must be, to finish "x must be ...".
    const EXPECTED: &str;

    fn to_value(&self) -> AttributeValue;

    /// `None` if the value is of the wrong type.
    fn from_value(name: &str, value: AttributeValue) -> Result<Option<Self>>;

    fn parse(name: &str, value: AttributeValue) -> Result<Self> {
        match Self::from_value(name, value)? {
            Some(parsed) => Ok(parsed),
            None => fail!(Type, "{name} must be {}", Self::EXPECTED),
        }
    }
}

pub(super) fn check_range<T: PartialOrd + Debug>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    ensure!(
        range.contains(&value),
        Value,
        "{name} is {value:?}, but must be from {:?} to {:?}",
        range.start(),
        range.end()
    );
    Ok(())
}

impl Attribute for usize {
    const EXPECTED: &str = "an integer";

    fn to_value(&self) -> AttributeValue {
        AttributeValue::Integer(*self as i128)
    }

    fn from_value(name: &str, value: AttributeValue) -> Result<Option<Self>> {
        match value {
            AttributeValue::Integer(integer) => {
                ensure!(integer >= 0, Value, "{name} is {integer}, but cannot be negative");
                Ok(Some(integer.try_into().unwrap_or(usize::MAX)))
            }
            AttributeValue::Real(real) if real.is_nan() => {
                fail!(Value, "{name} is NaN, but must be an integer")
            }
            _ => Ok(None),
        }
    }
}

impl Attribute for f64 {
    const EXPECTED: &str = "a number";

    fn to_value(&self) -> AttributeValue {
        AttributeValue::Real(*self)
    }

    fn from_value(_: &str, value: AttributeValue) -> Result<Option<Self>> {
        Ok(match value {
            AttributeValue::Real(real) => Some(real),
            AttributeValue::Integer(integer) => Some(integer as f64),
            _ => None,
        })
    }
}

/// Implements [`Attribute`] for a type that one variant holds as it is.
macro_rules! held_by {
    ($type:ty, $variant:ident, $expected:literal) => {
        impl Attribute for $type {
            const EXPECTED: &str = $expected;

            fn to_value(&self) -> AttributeValue {
                AttributeValue::$variant(self.to_owned())
            }

            fn from_value(_: &str, value: AttributeValue) -> Result<Option<Self>> {
                Ok(if let AttributeValue::$variant(held) = value { Some(held) } else { None })
            }
        }
    };
}

held_by!(bool, Flag, "true or false");
held_by!(Vec<GlobalExchangeConstraint>, Constraints, "a list of GlobalExchangeConstraint");

/// Implements [`Attribute`] for an enum, whose variants go by name in any case.
macro_rules! chosen_by_name {
    ($type:ident { $($variant:ident = $name:literal),* }) => {
        impl Attribute for $type {
            const EXPECTED: &str = concat!("one of" $(, " ", stringify!($name))*);

            fn to_value(&self) -> AttributeValue {
                AttributeValue::Name(match self { $($type::$variant => $name),* }.to_owned())
            }

            fn from_value(name: &str, value: AttributeValue) -> Result<Option<Self>> {
                let AttributeValue::Name(text) = value else { return Ok(None) };
                $(if text.eq_ignore_ascii_case($name) {
                    return Ok(Some($type::$variant));
                })*
                fail!(Value, "{name} cannot be {text:?}{}", suggestion(&text, [$($name),*]))
            }
        }
    };
}

chosen_by_name!(IpuVersion { Ipu1 = "ipu1", Ipu2 = "ipu2", Ipu21 = "ipu21" });
chosen_by_name!(RelativeSyncDelayType { Auto = "AUTO", NoDelay = "NO_DELAY" });

impl std::fmt::Display for AttributeValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            AttributeValue::Flag(flag) => write!(f, "{flag}"),
            AttributeValue::Integer(integer) => write!(f, "{integer}"),
            AttributeValue::Real(real) => write!(f, "{real}"),
            AttributeValue::Name(name) => write!(f, "{name}"),
            AttributeValue::Constraints(constraints) => write!(f, "{constraints:?}"),
        }
    }
}
