//! Tests of a command's own `/tmp` and `/dev/shm`, and of the `writable` setting.

use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn tmp_and_shm_are_the_commands_own() {
    if is_skipped("tmp_and_shm_are_the_commands_own", SandboxGap::Mounts) {
        return;
    }
    let home = home_outside_tmp();
    for folder in ["/tmp", "/dev/shm"] {
        let machines = tempfile::NamedTempFile::new_in(folder).unwrap();
        let path = machines.path().display();
        let command =
            format!("test ! -e {path} && echo mine > {path} && chmod +x {path} && cat {path}");
        // The second command does not find the file of the first.
        for _ in 0..2 {
            assert_eq!(run(&home, &command).await, format!("mine\n{SUCCESS}"));
        }
        assert_eq!(fs::read_to_string(machines.path()).unwrap(), "");
    }
}

#[tokio::test]
async fn granted_paths_keep_their_rights_wherever_they_lie() {
    for parent in ["/tmp", "/dev/shm", "/var/tmp"] {
        let home = Home::inside(parent.as_ref());
        let other = Home::inside(parent.as_ref());
        home.write("docs/readme", "open\n");
        other.write("out/old", "");
        symlink("out", other.path("alias")).unwrap();
        let settings = ExecSettings {
            readable: vec![home.path("")],
            writable: vec![other.path("alias")],
            ..settings()
        };
        let out = other.path("alias").display().to_string();
        let command = format!("cat ../../docs/readme > copy && cp copy {out} && rm {out}/old");
        assert_eq!(run_with(&settings, &home, &command).await, SUCCESS, "{parent}");
        assert_eq!(other.read("out/copy"), "open\n");
        for command in [
            "echo x > ../../docs/readme",
            "chmod 777 ../../docs/readme",
            "echo x > ../skills/new",
            "echo x > ../new",
            "cat ../../claw.yaml",
            "cat ../persona/base.md",
            &format!("cat {out}/../claw.yaml"),
        ] {
            let output = run_with(&settings, &home, command).await;
            assert!(output.ends_with("[exit status 1]"), "{parent}: {command}: {output}");
        }
    }
}

#[tokio::test]
async fn a_readable_tmp_is_the_machines() {
    let home = Home::inside("/tmp".as_ref());
    home.write("readme", "open\n");
    let settings = ExecSettings { readable: vec!["/tmp".into()], ..settings() };
    let command = "cp ../../readme $TMPDIR && cat $TMPDIR/readme; cat ../../claw.yaml";
    let output = run_with(&settings, &home, command).await;
    assert!(output.starts_with("open\n") && output.contains("Permission denied"), "{output}");
}

#[tokio::test]
async fn a_writable_path_that_would_expose_something_is_refused() {
    let home = Home::new();
    home.write("out/inner/a", "");
    for (writable, readable, problem) in [
        ("", None, "holds the gateway's config or data"),
        ("agent/skills", None, "part of the gateway's config or data"),
        ("missing", None, "No such file"),
        ("out", Some("out/inner"), "inside a folder that commands can write to"),
    ] {
        let settings = settings()
            .with_writable([home.path(writable)])
            .with_readable(readable.map(|path| home.path(path)));
        let output = run_with(&settings, &home, "true").await;
        assert!(output.starts_with("error") && output.contains(problem), "{output}");
    }

    let temporary = settings().with_writable([std::env::temp_dir()]);
    let output = run_with(&temporary, &Home::inside("/dev/shm".as_ref()), "true").await;
    assert!(output.contains("sandboxes are set up there"), "{output}");

    symlink("../claw.yaml", home.path("out/claw.yaml")).unwrap();
    let settings = settings().with_writable([home.path("out")]);
    let policy = Policy::new(&settings, &[home.path("out/claw.yaml")]);
    assert!(run_under(policy, &home, "true").await.contains("a link to the gateway's config"));
}

#[tokio::test]
async fn a_denial_is_put_down_to_the_sandbox() {
    let home = home_outside_tmp();
    assert!(run(&home, "cat ../../claw.yaml").await.contains("[the sandbox may be the cause"));
    assert!(!run(&home, "echo Permission denied").await.contains("sandbox"));
    assert!(!run(&home, "echo FilePermissions; false").await.contains("sandbox"));

    let command = "touch $TMPDIR/a && echo made && chmod +x $TMPDIR/a";
    let output = run_under(policy_with(Namespaces::None), &home, command).await;
    assert!(output.starts_with("made\n") && output.contains("denies mount namespaces"), "{output}");
}
