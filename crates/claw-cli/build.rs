//! Packs the binary's relocations where the C library can read them. Unpacked, they are over 2 MiB of its idle memory.

use std::{env, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_native = env::var("HOST") == env::var("TARGET");
    let is_glibc = env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu");
    if is_native && is_glibc && glibc_minor().is_some_and(|minor| minor >= 36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_minor() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc 2.")?.parse().ok()
}
