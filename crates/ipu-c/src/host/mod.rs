//! The calls behind namespace `poplar`, with one file for each header in `sdk/include/ipupy/host`.

mod device;
mod engine;
mod engine_options;
mod engine_streams;
mod graph;
mod program;
mod streams;
mod target;
mod tensor;
mod variables;
mod vertices;
