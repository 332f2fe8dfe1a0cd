//! Tests of the `toolchains` setting on stand-ins for the toolchains, and of bash and Git.

use std::os::unix::fs::PermissionsExt as _;

use super::*;
use crate::{GitIdentity, Toolchain, exec::host::Host};

/// Returns a policy for a gateway whose home folder is `home`.
fn policy(settings: &ExecSettings, home: &Home) -> Policy {
    let host = Host { home: Some(home.path("")), ..Host::default() };
    Policy { host, ..Policy::new(settings, &[]) }
}

/// Installs a program that prints `output`.
fn install(home: &Home, path: &str, output: &str) {
    home.write(path, format!("#!/bin/sh\necho {output}\n"));
    fs::set_permissions(home.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn toolchains_run_but_keep_their_credentials_and_cannot_be_changed() {
    let home = home_outside_tmp();
    home.write(".rustup/toolchains/stable/version", "stable\n");
    install(
        &home,
        ".cargo/bin/cargo",
        "$(cat $RUSTUP_HOME/toolchains/*/version) ${CARGO_HOME#$HOME}",
    );
    install(&home, ".pyenv/shims/python", "python");
    install(&home, ".nvm/versions/node/v22.1.0/bin/node", "node");
    let secrets =
        [".cargo/credentials.toml", ".npmrc", ".pypirc", ".nvm/versions/node/v22.1.0/etc/npmrc"];
    for path in secrets {
        home.write(path, "test-key");
    }
    let mut settings =
        settings().with_toolchains([Toolchain::Rustup, Toolchain::Pyenv, Toolchain::Nvm]);
    settings.env.insert("PATH".into(), "~/bin:/usr/bin:/bin".into());
    install(&home, "bin/mine", "mine");
    // The credentials stay closed even if the whole home folder is readable.
    for readable in ["bin", ""] {
        settings.readable = vec![home.path(readable)];
        let run = async |command: &str| run_under(policy(&settings, &home), &home, command).await;
        assert_eq!(
            run("cargo; python; node; mine").await,
            format!("stable /.cargo\npython\nnode\nmine\n{SUCCESS}")
        );
        for path in secrets {
            assert!(
                run(&format!("cat ../../{path}")).await.contains("Permission denied"),
                "{path}"
            );
        }
        assert!(run("echo x > ../../.cargo/bin/cargo").await.ends_with("[exit status 1]"));
    }
    settings.writable = vec![home.path(".rustup")];
    assert!(
        run_under(policy(&settings, &home), &home, "true").await.contains("change a toolchain")
    );
}

#[tokio::test]
async fn cargos_config_above_the_workspace_is_empty_unless_it_is_readable() {
    if is_skipped(
        "cargos_config_above_the_workspace_is_empty_unless_it_is_readable",
        SandboxGap::Mounts,
    ) {
        return;
    }
    let home = home_outside_tmp();
    home.write(".rustup/toolchains/stable/version", "");
    home.write(".cargo/bin/cargo", "");
    home.write(".cargo/config.toml", "mirror");
    let command =
        "cat ../../.cargo/config.toml && if [ -e /etc/gitconfig ]; then cat /etc/gitconfig; fi";
    let settings = settings().with_toolchains([Toolchain::Rustup]);
    assert_eq!(run_under(policy(&settings, &home), &home, command).await, SUCCESS);
    let settings = settings.with_readable([home.path(".cargo/config.toml")]);
    assert!(run_under(policy(&settings, &home), &home, command).await.starts_with("mirror"));
}

#[tokio::test]
async fn nvm_offers_its_default_version_or_says_what_is_missing() {
    let home = Home::new();
    let settings = settings().with_toolchains([Toolchain::Nvm]);
    let node = async || run_under(policy(&settings, &home), &home, "node").await;
    assert!(
        node().await.contains("`tools.exec.toolchains`: nvm is not installed: there is no folder")
    );
    for version in ["v9.0.0", "v20.9.0", "v20.10.0", "v22.1.0"] {
        install(&home, &format!(".nvm/versions/node/{version}/bin/node"), version);
    }
    assert!(node().await.starts_with("v22.1.0"));
    home.write(".nvm/alias/lts/iron", "v20.9.0\n");
    for (alias, expected) in
        [("20", "v20.10.0"), ("lts/iron", "v20.9.0"), ("18", "no version for `18`")]
    {
        home.write(".nvm/alias/default", alias);
        assert!(node().await.contains(expected), "{alias}");
    }
}

#[tokio::test]
async fn the_shell_is_bash() {
    if !Path::new("/bin/bash").exists() {
        return skip("the_shell_is_bash", "bash is not installed");
    }
    assert_eq!(run(&Home::new(), "cat <(echo {a,b})").await, format!("a b\n{SUCCESS}"));
}

#[tokio::test]
async fn git_commits_as_the_agent_unless_told_otherwise() {
    const TEST: &str = "git_commits_as_the_agent_unless_told_otherwise";
    if is_skipped(TEST, SandboxGap::Mounts) {
        return;
    } else if !run(&Home::new(), "command -v git").await.ends_with(SUCCESS) {
        return skip(TEST, "Git is not installed");
    }
    let author = async |settings: ExecSettings, setup: &str| {
        let command = format!(
            "git init -q && {setup} && git commit -qm a --allow-empty && git log --format='%an %ae'"
        );
        run_with(&settings, &Home::new(), &command).await.replace(SUCCESS, "")
    };
    assert_eq!(author(settings(), "true").await, "main main@claw.invalid\n");
    assert_eq!(author(settings().with_sandbox(false), "true").await, "main main@claw.invalid\n");
    assert_eq!(author(settings(), "git config user.name Mei").await, "Mei main@claw.invalid\n");
    let git = GitIdentity::default().with_name("小 \"#1\" 梅").with_email("mei@example.com");
    assert_eq!(author(settings().with_git(git), "true").await, "小 \"#1\" 梅 mei@example.com\n");
}
