//! The crate carries its C++ headers inside itself, so a change to one needs a new build.

fn main() {
    println!("cargo::rerun-if-changed=include");
}
