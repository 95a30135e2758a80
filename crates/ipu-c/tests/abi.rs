//! The C header is generated from the crate, and is committed so that the SDK builds without cbindgen.

use std::path::Path;

#[test]
fn the_c_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(folder.join("src/lib.rs")).generate();
    let mut generated = Vec::new();
    bindings.unwrap().write(&mut generated);

    let header = folder.join("sdk/include/ipupy/abi.h");
    if std::env::var_os("IPUPY_WRITE_ABI").is_some() {
        std::fs::write(&header, &generated).unwrap();
    }
    assert!(std::fs::read(&header).unwrap() == generated, "abi.h is stale; run `make abi`");
}
