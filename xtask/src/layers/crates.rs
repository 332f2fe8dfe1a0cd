//! Which crate may use which.

use std::path::Path;

use crate::cargo::Package;

/// Stands for any crate in `crates/platforms/`.
const PLATFORM: &str = "a platform";
const TESTKIT: &str = "claw-testkit";

/// The programs, which may use every crate.
const PROGRAMS: &[&str] = &["claw-cli", "claw-tests", "xtask"];
/// A library returns typed errors.
const MAY_USE_ANYHOW: &[&str] = &["claw-cli", "xtask"];

/// Each library, and the ones that it may use, all without their `claw-`.
const LAYERS: &[(&str, &str)] = &[
    ("transport", ""),
    ("protocol", ""),
    ("adapter", "transport protocol"),
    (PLATFORM, "transport protocol adapter"),
    ("binding", "protocol"),
    ("llm", "transport protocol"),
    ("media", "protocol"),
    ("tools", "transport protocol media"),
    ("local", "transport protocol llm memory"),
    ("memory", "transport protocol"),
    ("store", "protocol binding memory"),
    ("agent", "protocol binding llm media tools local memory store"),
    ("world", "protocol binding llm media tools local memory store agent"),
    ("gateway", "transport protocol binding llm media tools local memory store agent world"),
    (
        "testkit",
        "transport protocol adapter binding llm media tools local memory store agent world gateway",
    ),
];

/// Edges that only a feature may bring: memory needs the network for a remote backend alone.
const ONLY_OPTIONAL: &[(&str, &str)] = &[("claw-memory", "claw-transport")];

/// Edges that only tests may have. Memory is tested and measured on the real store, which implements its archive, and
/// a bot needs some platform to run on.
const ONLY_IN_TESTS: &[(&str, &str)] =
    &[("claw-memory", "claw-store"), ("claw-adapter", "claw-telegram")];

/// Returns each crate that has no layer, and each edge that its layer does not allow.
pub(super) fn check(packages: &[Package]) -> Vec<String> {
    let mut violations = Vec::new();
    for package in packages {
        let name = package.name.as_str();
        let is_program = PROGRAMS.contains(&name);
        let layer = layer(name, package.manifest_path.parent());
        let allowed = LAYERS.iter().find(|(own, _)| Some(*own) == layer).map(|(_, uses)| *uses);
        if allowed.is_none() && !is_program {
            violations
                .push(format!("{name} has no layer; give it one in xtask/src/layers/crates.rs"));
            continue;
        }
        for dependency in &package.dependencies {
            let used = dependency.name.as_str();
            let is_ours = dependency.path.is_some() || used.starts_with("claw-");
            let used_layer = self::layer(used, dependency.path.as_deref());
            let fits = is_program
                || allowed.is_some_and(|uses| uses.split(' ').any(|name| Some(name) == used_layer));
            let is_for_tests = used == TESTKIT || ONLY_IN_TESTS.contains(&(name, used));
            let fault = match used {
                "anyhow" if !MAY_USE_ANYHOW.contains(&name) => "; return typed errors",
                _ if is_for_tests && dependency.kind.as_deref() == Some("dev") => continue,
                _ if is_for_tests => " except as a dev-dependency",
                _ if ONLY_OPTIONAL.contains(&(name, used)) && !dependency.optional => {
                    " except behind a feature"
                }
                // A crate may name itself to turn on a feature for its tests.
                _ if is_ours && !fits && used != name => "",
                _ => continue,
            };
            violations.push(format!("{name} may not use {used}{fault}"));
        }
    }
    violations
}

/// Returns the name that a crate has in [`LAYERS`].
fn layer<'a>(name: &'a str, folder: Option<&Path>) -> Option<&'a str> {
    let is_platform =
        folder.and_then(Path::parent).is_some_and(|parent| parent.ends_with("crates/platforms"));
    if is_platform { Some(PLATFORM) } else { name.strip_prefix("claw-") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cargo::Cargo, files::plant};

    /// Checks a real workspace in which the crate in `folder` has these manifest lines.
    #[track_caller]
    fn expect(folder: &str, lines: &str, expected: &[&str]) {
        let name = folder.rsplit('/').next().unwrap();
        let manifest = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
        let mut workspace = format!(
            "[workspace]\nresolver = '3'\nmembers = ['crates/{folder}']\n\
             [workspace.dependencies]\nanyhow = '1'\n"
        );
        let mut files = vec![(folder, manifest(name) + lines)];
        for other in ["claw-protocol", "claw-transport", TESTKIT, "platforms/claw-chat"] {
            let name = other.rsplit('/').next().unwrap();
            workspace += &format!("{name} = {{ path = 'crates/{other}' }}\n");
            files.push((other, manifest(name)));
        }
        let files: Vec<_> = (files.iter())
            .flat_map(|(at, manifest)| {
                [("Cargo.toml", &**manifest), ("src/lib.rs", "")]
                    .map(|(file, text)| (format!("crates/{at}/{file}"), text))
            })
            .chain([("Cargo.toml".to_owned(), &*workspace)])
            .collect();
        let root = plant(&files.iter().map(|(path, text)| (&**path, *text)).collect::<Vec<_>>());
        assert_eq!(check(&Cargo::new(root.path()).packages().unwrap()), expected);
    }

    fn uses(name: &str) -> String {
        format!("[dependencies]\n{name}.workspace = true")
    }

    #[test]
    fn an_edge_outside_the_table_is_caught() {
        expect("claw-agent", &uses("claw-protocol"), &[]);
        expect("claw-agent", &uses("claw-transport"), &["claw-agent may not use claw-transport"]);
        expect("claw-gateway", &uses("claw-chat"), &["claw-gateway may not use claw-chat"]);
        expect("claw-cli", &uses("claw-chat"), &[]);
        let unconditional = "claw-memory may not use claw-transport except behind a feature";
        expect("claw-memory", &uses("claw-transport"), &[unconditional]);
    }

    #[test]
    fn any_platform_has_a_layer_and_no_other_new_crate_does() {
        expect("platforms/claw-new", &uses("claw-transport"), &[]);
        expect("platforms/claw-new", &uses("claw-chat"), &["claw-new may not use claw-chat"]);
        expect(
            "claw-new",
            "",
            &["claw-new has no layer; give it one in xtask/src/layers/crates.rs"],
        );
    }

    #[test]
    fn the_testkit_and_anyhow_stay_out_of_libraries() {
        expect("claw-llm", "[dev-dependencies]\nclaw-testkit.workspace = true", &[]);
        let shipped = "claw-cli may not use claw-testkit except as a dev-dependency";
        expect("claw-cli", &uses(TESTKIT), &[shipped]);
        expect("claw-llm", &uses("anyhow"), &["claw-llm may not use anyhow; return typed errors"]);
    }
}
