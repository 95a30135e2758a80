//! Element types, and the numbers that they hold.

mod host;
mod mix;
mod types;

pub use host::{Bool, Element, EquivalentDeviceType, Values, equivalent_device_type};
pub(crate) use mix::mix;
pub use types::Type;
