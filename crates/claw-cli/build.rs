//! Lays the binary out so that little of it has to be in memory. It works the same without this, wherever that is skipped.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

/// The functions that a gateway runs to start and to answer. `cargo xtask order` writes this file.
const ORDER_FILE: &str = "function-order.txt";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={ORDER_FILE}");
    let is_native = env::var("HOST") == env::var("TARGET");
    let is_glibc = env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu");
    if !is_native || !is_glibc {
        return;
    }
    // Unpacked, the relocations are over 2 MiB of idle memory. Only a recent C library can read packed ones.
    if glibc_minor().is_some_and(|minor| minor >= 36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // Linux maps code in pieces of 64 KiB or more, so functions that are scattered bring in most of the binary.
    if env::var("PROFILE").is_ok_and(|profile| profile == "release")
        && let Ok(folder) = env::var("CARGO_MANIFEST_DIR")
    {
        let file = Path::new(&folder).join(ORDER_FILE);
        let flag =
            format!("-Wl,--symbol-ordering-file={},--no-warn-symbol-ordering", file.display());
        if linker_takes(&flag) == Some(true) {
            println!("cargo::rustc-link-arg-bins={flag}");
        }
    }
}

fn glibc_minor() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc 2.")?.parse().ok()
}

/// Links an empty library with `flag`, as this build would. LLD, which is Rust's default, takes it, and others may not.
fn linker_takes(flag: &str) -> Option<bool> {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.args(["-", "--crate-type=cdylib", &format!("-Clink-arg={flag}"), "--out-dir"]);
    rustc.arg(env::var_os("OUT_DIR")?);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    Some(rustc.stdin(Stdio::null()).output().ok()?.status.success())
}
