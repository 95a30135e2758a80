//! Element types, and the numbers that they hold.

mod behaviour;
mod host;
mod mix;
mod number;
mod quarter;
mod rounding;
mod types;

pub use behaviour::FloatingPointBehaviour;
pub use host::{Bool, Element, EquivalentDeviceType, Values, equivalent_device_type};
pub(crate) use mix::mix;
pub use number::Number;
pub use quarter::{QuarterFormat, QuarterMetadata};
pub(crate) use rounding::FloatFormat;
pub use types::Type;
