//! `half` fields for kernels whose language has no such type.

use std::cell::RefCell;
use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;
use smallvec::SmallVec;

use super::kernel::{Call, Entry, Field, Role};
use super::record::Address;
use crate::numeric::Type;
use crate::support::alloc::Grow;
use crate::support::error::Cause;
use crate::tensor::row_major;

/// Shows each `half` field, which must be declared contiguous, to an entry as `float`, and rounds what it writes.
pub struct Widened {
    fields: Vec<Field>,
    inner: Arc<dyn Entry>,
}

impl Widened {
    /// Each of `fields` is one tensor or one value.
    pub fn new(fields: Vec<Field>, inner: Arc<dyn Entry>) -> Widened {
        Widened { fields, inner }
    }
}

thread_local! {
    static FLOATS: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

impl Entry for Widened {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        FLOATS.with_borrow_mut(|buffers| {
            buffers.resize_with(buffers.len().max(self.fields.len()), Vec::new);
            // The new record has a base of its own for each tensor.
            let mut record = SmallVec::<[u64; 32]>::new();
            let mut bases = SmallVec::<[usize; 8]>::new();
            let mut written = SmallVec::<[_; 4]>::new();
            let mut arguments = call.arguments();
            for (field, floats) in self.fields.iter().zip(buffers) {
                if field.role == Role::State {
                    let word: u64 = arguments.state();
                    let is_half = field.element_type == Type::Half;
                    record.push(if is_half {
                        f16::from_bits(word as u16).to_f32().to_bits().into()
                    } else {
                        word
                    });
                    continue;
                }
                let array = arguments.array();
                record.push(Address::new(bases.len(), 0).0);
                record.extend(array.shape.iter().map(|&len| len as u64));
                if field.element_type != Type::Half {
                    record.extend(array.strides.iter().map(|&stride| stride as u64));
                    bases.push(array.data as usize);
                    continue;
                }
                floats.make_room(array.count().saturating_sub(floats.len()))?;
                floats.resize(array.count(), 0.0);
                // SAFETY: the field is declared as contiguous halves.
                unsafe { array.as_slice::<f16>() }.convert_to_f32_slice(floats);
                record.extend(
                    row_major(array.shape).iter().map(|&stride| stride as u64 * size_of::<f32>() as u64),
                );
                bases.push(floats.as_mut_ptr() as usize);
                if field.role.writes() {
                    written.push((array, floats));
                }
            }
            // SAFETY: the record describes the caller's fields, and buffers that only this thread has.
            unsafe { self.inner.call(&Call { record: &record, bases: &bases, owner: None, ..*call }) }?;
            for (array, floats) in written {
                // SAFETY: the vertex writes this field, and nothing else borrows it now.
                unsafe { array.as_mut_slice::<f16>() }.convert_from_f32_slice(floats);
            }
            Ok(())
        })
    }
}
