//! The crates that a program can use without building an HTTP client, a database or the parsers of files.

use anyhow::Result;

use crate::cargo::Cargo;

/// These are checked with their default features.
const LIGHT: &[&str] = &["claw-agent"];
const HEAVY: &[&str] =
    &["hyper", "image", "office_oxide", "reqwest", "rusqlite", "rustls", "unpdf"];

/// Returns each heavy crate that a light one brings with it, directly or not.
pub(super) fn check(cargo: &Cargo) -> Result<Vec<String>> {
    let mut violations = Vec::new();
    for name in LIGHT {
        let dependencies = cargo.dependencies_of(name)?;
        for heavy in HEAVY.iter().filter(|heavy| dependencies.iter().any(|used| used == *heavy)) {
            violations.push(format!(
                "{name} may not bring {heavy} by default; `cargo tree -p {name} -e normal -i {heavy}` shows how it does"
            ));
        }
    }
    Ok(violations)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::plant;

    /// Checks a real workspace in which the engine uses `claw-llm` as `options` says.
    fn violations(options: &str) -> Vec<String> {
        let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
        let agent =
            format!("[dependencies]\nclaw-llm = {{ path = 'llm', {options} }}\n[workspace]");
        let llm = "[features]\ndefault = ['dep:reqwest']\n[dependencies]\nreqwest = { path = '../http', optional = true }";
        let root = plant(&[
            ("Cargo.toml", &(package("claw-agent") + &agent)),
            ("llm/Cargo.toml", &(package("claw-llm") + llm)),
            ("http/Cargo.toml", &package("reqwest")),
            ("src/lib.rs", ""),
            ("llm/src/lib.rs", ""),
            ("http/src/lib.rs", ""),
        ]);
        check(&Cargo::new(root.path())).unwrap()
    }

    #[test]
    fn an_http_client_that_comes_through_a_default_feature_is_caught() {
        assert_eq!(violations("default-features = false"), [""; 0]);
        let found = violations("default-features = true");
        assert!(matches!(&found[..], [one] if one.contains("may not bring reqwest")), "{found:?}");
    }
}
