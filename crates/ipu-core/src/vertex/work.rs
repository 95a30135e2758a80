//! What a vertex of a built-in operation has to do on its tile. The cost pass turns that into cycles.
//!
//! It holds only amounts, such as numbers of elements. It does not say how the host cuts the data into regions, so that
//! cannot affect a prediction.

use std::sync::Arc;

use crate::numeric::Type;

/// How fast the chip applies an element-wise operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rate {
    /// One turn for a vector of floats, or for a single integer.
    Vector,
    TurnsPerElement(u64),
    /// Turns for one float, and for two halves.
    Transcendental(u64, u64),
}

/// What an element-wise expression does for each element.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Arithmetic {
    /// The type of each array that is loaded or stored.
    pub streamed: Vec<Type>,
    /// Each operator, with the type that it works in.
    pub operators: Vec<(Rate, Type)>,
}

/// One tile's part in a stage of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reduction {
    pub element_type: Type,
    pub inputs: usize,
    pub results: usize,
    /// Whether the terms of a result lie next to each other, so that each result is finished on its own.
    pub is_along_rows: bool,
    /// Whether each term takes an exponential and a logarithm.
    pub is_log_add: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    /// That of a shortcut's vertex, which lies on no tile and is never costed.
    OnHost,
    Elementwise {
        arithmetic: Arc<Arithmetic>,
        elements: usize,
    },
    Reduction(Reduction),
    /// Adding up the partial results of a product.
    PartialSums {
        element_type: Type,
        inputs: usize,
        results: usize,
    },
    /// Moving `elements` to or from the rows that some indices name.
    Indexing {
        element_type: Type,
        indices: usize,
        elements: usize,
        is_update: bool,
    },
    /// Putting rows in order. With `is_merge`, each row comes as two parts that are in order already.
    Sort {
        rows: usize,
        /// The length of a row, and how much of it is kept.
        len: usize,
        kept: usize,
        /// The keys, and each array that moves with them.
        arrays: usize,
        is_merge: bool,
    },
    Product(ProductWork),
    /// Combining the taps of some windows, in each of some channels.
    Pooling {
        element_type: Type,
        windows: usize,
        taps: usize,
        lanes: usize,
    },
}

/// One tile's block of a product or a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProductWork {
    pub inputs: Type,
    pub partials: Type,
    /// The groups, the rows, the inner dimension and the columns.
    pub sizes: [usize; 4],
    /// The length of the inner dimension in the whole product.
    pub whole_depth: usize,
    /// The inner dimension is these channels for each tap.
    pub channels: usize,
    /// Along the last axis of the field: the results, the taps and the stride.
    pub row_len: usize,
    pub taps_across: usize,
    pub stride_across: usize,
    /// One in so many taps meets an element of the input, and the others meet the zeros between those.
    pub spacing: usize,
}
