//! The C ABI under the C++ headers in `sdk/include`, which give existing Poplar programs the API that they expect.
//!
//! It only converts: behaviour lives in `ipu-core`. `abi` has the types that cross the boundary, `host` has the calls
//! of namespace `poplar`, and `poplibs` has those of the libraries.
//!
//! The entry points are safe functions, because Rust code cannot make the values that they take. What a C caller has
//! to promise is stated on each of those types.

mod abi;
mod host;
mod poplibs;
