//! The public API of this crate, item by item. Nothing here runs: the API is intact if this compiles.
//!
//! An error here means that a change would break a user's code, so change the crate and not the line that fails.
//! Pin each new public item beside its neighbours:
//!
//! - A plain function or a constant is assigned to a constant of its type.
//! - A generic or `const` function is called from a function with the same signature. That still compiles if a
//!   bound is loosened, but not if one is tightened.
//! - Traits, fields and variants have the macros below.

#![allow(dead_code, reason = "the functions are only there to be compiled")]
#![allow(clippy::type_complexity, reason = "each signature is spelt out in full")]

/// Pins a type's traits. Generic parameters go first, in brackets: `implements!([T: Debug] Vec<T>: Debug)`.
macro_rules! implements {
    ([$($generics:tt)*] $type:ty: $($traits:tt)+) => {
        const _: () = {
            #[allow(clippy::implied_bounds_in_impls, reason = "each trait is pinned for itself")]
            fn check<$($generics)*>(value: $type) -> impl $($traits)+ {
                value
            }
        };
    };
    ($type:ty: $($traits:tt)+) => {
        implements!([] $type: $($traits)+);
    };
}

/// Pins the public fields of a struct. A raw pointer has the field's exact type, where a reference could be coerced.
macro_rules! fields {
    ($type:ty: $($field:tt: $field_type:ty),+ $(,)?) => {
        $(const _: fn(&mut $type) -> *mut $field_type = |value| &raw mut value.$field;)+
    };
}

/// Pins the variants of an enum that has no fields. `as` reveals their numbers, so a new variant goes last.
macro_rules! variants {
    ($type:ty: $($variant:ident = $number:literal),+ $(,)?) => {
        $(const _: () = assert!(<$type>::$variant as usize == $number);)+
    };
}

/// Pins a variant that has named fields.
macro_rules! variant_fields {
    ($type:ty, $variant:path: $($field:ident: $field_type:ty),+ $(,)?) => {
        const _: fn($type) = |value| {
            if let $variant { $($field,)+ .. } = value {
                $(let _: *const $field_type = &raw const $field;)+
            }
        };
    };
}

#[cfg(feature = "codelets")]
mod codelets;
mod dynamic_engine;
mod dynamic_ops;
mod dynamic_vertices;
mod engine;
mod gcl;
mod graph;
mod machine;
mod ops;
mod profile;
mod ring;
mod tensor;
mod training;
mod types;
mod vertex;
