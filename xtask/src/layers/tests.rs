//! Plants cycles between modules.

use tempfile::TempDir;

use super::*;
use crate::files::plant;

const LIB: &str = "
mod high;
mod low;
pub use self::high::{Top, inner::Deep as Renamed};
fn helper() { high::run() }
fn lock() {}
";

/// Returns a crate in which `high` uses `low`, and `low/inner.rs` holds `code`.
fn plant_crate(code: &str) -> TempDir {
    plant(&[
        ("crates/demo/src/lib.rs", LIB),
        ("crates/demo/src/high.rs", "\nuse crate::low::Bottom;"),
        ("crates/demo/src/low/mod.rs", "mod inner;\n#[cfg(test)]\nmod tests;"),
        ("crates/demo/src/low/inner.rs", code),
    ])
}

fn violations(code: &str) -> Result<Vec<String>> {
    check_modules(plant_crate(code).path(), "demo")
}

#[test]
fn a_cycle_is_reported_with_a_file_and_line_for_each_edge() {
    let expected = "demo has a cycle between the modules high, low:
  high uses low at crates/demo/src/high.rs:2
  low uses high at crates/demo/src/low/inner.rs:3";
    assert_eq!(violations("use crate::{\n    lock,\n    high::Top,\n};").unwrap(), [expected]);
}

#[test]
fn every_way_to_name_a_module_counts() {
    for code in [
        "use crate::high;",
        "use crate::high::*;",
        "use crate::{high::{self as other}};",
        "use super::super::high::Top as Other;",
        "use crate::Top;",
        "use crate::Renamed;",
        "fn f() { crate::helper() }",
        "fn f() { use crate::high::run; }",
        "fn f() -> Vec<crate::high::Top> {}",
        "fn f() { println!(\"{}\", [crate::high::NAME]) }",
        "macro_rules! m { () => { $crate::high::run() } }",
        "macro_rules! m { () => { use crate::{high, lock}; } }",
        "mod nested { const N: u8 = super::super::super::high::N; }",
        "struct S { #[serde(with = \"crate::high\")] field: u8 }",
        "#[cfg(any(test, unix))] use crate::high;",
        "#[cfg(not(test))] use crate::high;",
    ] {
        assert_eq!(violations(code).unwrap().len(), 1, "{code}");
    }
}

#[test]
fn tests_docs_and_local_names_do_not_count() {
    for code in [
        "/// See [`crate::high::Top`].\npub(crate) fn f() { crate::lock() }",
        "#[cfg(test)] mod tests { use crate::high; }",
        "#[cfg(all(test, unix))] use crate::high;",
        "#![cfg(test)]\nuse crate::high;",
        "impl S { #[cfg(test)] fn f() -> crate::Top {} }",
        "struct S { #[cfg(test)] field: crate::Top }",
        "fn f() { #[cfg(test)] crate::high::run(); }",
        "fn f() { println!(\"crate::high\") }",
        "use super::{high, *};",
        "use other::high;",
    ] {
        assert_eq!(violations(code).unwrap(), [""; 0], "{code}");
    }
}

#[test]
fn an_import_that_would_hide_a_cycle_is_refused() {
    for code in ["use crate::*;", "use crate as root;", "use super::super::{self as root};"] {
        let error = violations(code).unwrap_err().to_string();
        assert!(error.starts_with("crates/demo/src/low/inner.rs:1: this import hides"), "{error}");
    }
}

#[test]
fn a_longer_cycle_names_only_its_own_modules() {
    let lib =
        "mod a { use crate::b; } mod b { use crate::{c, d}; } mod c { use crate::a; } mod d {}";
    let root = plant(&[("crates/demo/src/lib.rs", lib)]);
    let found = check_modules(root.path(), "demo").unwrap();
    assert_eq!(found.len(), 1);
    assert!(found[0].starts_with("demo has a cycle between the modules a, b, c:"), "{found:?}");
    assert!(!found[0].contains("uses d"), "{found:?}");
}

#[test]
fn the_order_lists_a_module_above_those_that_it_uses() {
    let graph = sources::read_graph(plant_crate("").path(), "demo").unwrap();
    assert_eq!(graph.order(), "   1  high           low\n   0  low\n");
}
