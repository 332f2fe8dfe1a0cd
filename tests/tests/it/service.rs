//! `claw service`, with a script in place of the system's manager.

use std::{fs, os::unix::fs::PermissionsExt as _};

use crate::stage::*;

async fn service(stage: &Stage, words: &[&str]) -> Ended {
    let mut command = stage.command(&[&["service"], words].concat());
    command.env("HOME", stage.path("home")).env("PATH", stage.path("bin"));
    command.env("USERNAME", "mei").env("CLAW_CACHE", "/a b/100%/<&>").env("IN_SHELL", "test-key");
    Process::spawn(command).end().await
}

/// Makes a `launchctl` that records its calls, and exits with `code`.
fn write_launchctl(stage: &Stage, code: u8) {
    let path = stage.path("bin/launchctl");
    fs::create_dir_all(stage.path("bin")).unwrap();
    fs::write(&path, format!("#!/bin/sh\necho \"launchctl $1\"\nexit {code}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn printing_changes_nothing_and_escapes_for_each_manager() {
    let stage = Stage::new().await;
    for (manager, words) in [
        ("systemd", [r#"Environment="CLAW_CACHE=/a b/100%%/<&>""#, "enable --now claw"]),
        (
            "launchd",
            ["<string>--env=CLAW_CACHE=/a b/100%/&lt;&amp;&gt;</string>", "launchctl bootstrap"],
        ),
        ("windows", [r#""--env=CLAW_CACHE=/a b/100%/&lt;&amp;&gt;""#, "schtasks /Create"]),
    ] {
        service(&stage, &["install", "--print", "--manager", manager]).await.expect(0, &words);
    }
    assert!(!stage.path("home").exists() && !stage.path("data").exists());
}

#[tokio::test]
async fn a_service_is_installed_only_if_it_would_start() {
    let mut stage = Stage::new().await;
    let file = stage.path("home/Library/LaunchAgents/claw.gateway.plist");
    let (install, status, uninstall) = ("install", "status", "uninstall");
    write_launchctl(&stage, 1);
    service(&stage, &[install, "--manager=launchd"]).await.expect(1, &["has failed"]);
    service(&stage, &[status, "--manager=launchd"]).await.expect(1, &["not installed"]);

    write_launchctl(&stage, 0);
    stage.config["gateway"]["token"] = "${IN_SHELL}".into();
    stage.save();
    service(&stage, &[install, "--manager=launchd"])
        .await
        .expect(2, &["IN_SHELL", "not from this shell"]);
    assert!(!file.exists());
    stage.config["gateway"]["token"] = API_TOKEN.into();
    stage.save();
    service(&stage, &[install, "--manager=launchd"])
        .await
        .expect(0, &["launchctl bootstrap", "claw.log"]);
    service(&stage, &[status, "--manager=launchd"]).await.expect(1, &["no gateway is running"]);
    let _gateway = stage.start().await;
    service(&stage, &[status, "--manager=launchd"]).await.expect(0, &[]);
    service(&stage, &[uninstall, "--manager=launchd"]).await.expect(0, &["launchctl bootout"]);
    assert!(!file.exists());
}

#[tokio::test]
async fn the_supervisor_keeps_the_log_passes_a_stop_on_and_gives_up_on_a_wrong_config() {
    let stage = Stage::new().await;
    let log = stage.path("claw.log");
    let words = ["service", "run", "--log", log.to_str().unwrap()];
    fs::write(&log, vec![b'x'; 10 << 20]).unwrap();
    let supervisor = stage.spawn(&words);
    soon(stage.qq.connections(1)).await;
    stage.qq.private(ALICE, "say hi");
    stage.replies(1).await;
    supervisor.signal("TERM").await;
    supervisor.end().await.expect(0, &[]);
    assert!(fs::read_to_string(&log).unwrap().contains("outcome=replied"));
    assert_eq!(fs::metadata(stage.path("claw.log.1")).unwrap().len(), 10 << 20);

    stage.write("gatewy: {}");
    stage.run(&words).await.expect(2, &[]);
    assert!(fs::read_to_string(&log).unwrap().contains("gatewy"));
}
