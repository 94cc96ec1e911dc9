//! Sets `has_shared` if the real data is in `../shared`, so that the tests which need it show as skipped otherwise.
//! `integration-tests` uses this script too.

use std::path::Path;

/// From the crate's folder.
const WORKLOADS: &str = "../../shared/workloads";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_shared)");
    if Path::new(WORKLOADS).is_dir() {
        println!("cargo::rustc-cfg=has_shared");
        println!("cargo::rerun-if-changed={WORKLOADS}");
    } else {
        // Watching a missing path would rebuild the crate every time. Touch this file once the data has come.
        println!("cargo::rerun-if-changed=../cli/build.rs");
    }
}
