//! `claw backup` and `claw restore`.

use std::{fs, path::Path};

use serde_json::json;

use crate::stage::*;

const PERSONA: &str = "data/workspaces/main/persona/base.md";

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Runs `claw` with another home than the stage's.
async fn run_in(stage: &Stage, home: &Path, words: &[&str]) -> Ended {
    let mut command = stage.command(words);
    command.env("CLAW_HOME", home);
    Process::spawn(command).end().await
}

/// Returns the names of all files under `folder`, and all that they hold.
fn everything_in(folder: &Path) -> String {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let shown = |path: std::path::PathBuf| match fs::read(&path) {
        Ok(bytes) => format!("{}\n{}", path.display(), String::from_utf8_lossy(&bytes)),
        Err(_) => everything_in(&path),
    };
    entries.map(shown).collect()
}

#[tokio::test]
async fn a_running_home_is_backed_up_and_goes_on_elsewhere() {
    let mut stage = Stage::new().await;
    stage.config["gateway"]["data_dir"] = json!(stage.path("data"));
    stage.config["agents"]["list"] =
        json!([{ "id": "main" }, { "id": "other", "workspace": "theirs" }]);
    stage.save();
    write(&stage.path(PERSONA), "你是灯塔看守人。");
    write(&stage.path(&format!("theirs/files/{}.txt", "长".repeat(70))), "notes");
    write(&stage.path("hooks/check.sh"), "true");
    #[cfg(unix)]
    std::os::unix::fs::symlink(stage.path("claw.yaml"), stage.path("theirs/link")).unwrap();
    let gateway = stage.start().await;
    let message = stage.qq.private(ALICE, "say 乌龙茶");
    settled(&gateway, 1).await;

    let [earlier, file] =
        ["earlier.tar.gz", "home.tar.gz"].map(|name| stage.path(name).to_str().unwrap().to_owned());
    stage.run(&["backup", &earlier]).await.expect(0, &[]);
    stage.run(&["backup", &file, "--with-secrets"]).await.expect(0, &["It holds your secrets"]);
    stage.run(&["backup", &file]).await.expect(1, &["exists already"]);
    stage.run(&["restore", &file]).await.expect(1, &["a gateway is using"]);
    gateway.kill().await;
    stage.run(&["restore", &file]).await.expect(1, &["exists already"]);

    let elsewhere = tempfile::tempdir().unwrap();
    let home = elsewhere.path().join("new home");
    run_in(&stage, &home, &["restore", &file]).await.expect(0, &["Restored", "becomes"]);
    run_in(&stage, &home, &["why", &message.to_string(), "--request"])
        .await
        .expect(0, &["灯塔看守人", "乌龙茶"]);
    let restored = everything_in(&home);
    for name in ["hooks/check.sh", "长.txt\nnotes", PERSONA] {
        assert!(restored.contains(name), "{name}");
    }
    for name in ["earlier.tar.gz", "gateway.json", ".claw-backup-"] {
        assert!(!restored.contains(name), "{name}");
    }
    #[cfg(unix)]
    assert!(home.join("theirs/link").is_symlink());

    fs::remove_dir_all(stage.path("data")).unwrap();
    let mut command = stage.command(&["gateway"]);
    command.env("CLAW_HOME", &home);
    let gateway = Process::spawn(command);
    gateway.err.says("connected account=").await;
    stage.qq.private(ALICE, "say more");
    assert_eq!(stage.replies(2).await[1], "re more");
    assert!(stage.model.requests().last().unwrap().text().contains("re 乌龙茶"));
}

#[tokio::test]
async fn secrets_stay_out_unless_they_are_asked_for_and_a_mark_is_never_used_as_one() {
    let mut stage = Stage::new().await;
    stage.config["providers"]["spare"] =
        json!({ "api": "openai", "base_url": "http://127.0.0.1:1", "api_key": "${UNSET_HERE}" });
    stage.save();
    write(&stage.path("secrets.env"), "OTHER_KEY=test-file-key\n");
    fs::copy(stage.path("claw.yaml"), stage.path("claw.yaml.bak")).unwrap();
    let elsewhere = tempfile::tempdir().unwrap();
    let file = elsewhere.path().join("home.tar.gz");
    let file = file.to_str().unwrap();
    stage.run(&["backup", file]).await.expect(0, &["Secrets are left out"]);

    let home = elsewhere.path().join("home");
    run_in(&stage, &home, &["restore", file]).await.expect(0, &["It has no secrets"]);
    let restored = everything_in(&home);
    for secret in [QQ_TOKEN, API_TOKEN, "test-file-key", claw_llm::stand_in::KEY] {
        assert!(!restored.contains(secret), "{restored}");
    }
    run_in(&stage, &home, &["check"])
        .await
        .expect(2, &["gateway.token", "where a secret was left out"]);
}

#[tokio::test]
async fn a_config_that_is_there_decides_where_things_go_and_a_damaged_file_changes_nothing() {
    let stage = Stage::new().await;
    write(&stage.path(PERSONA), "terse");
    stage.run(&["world", "pause"]).await.expect(0, &[]);
    let elsewhere = tempfile::tempdir().unwrap();
    let file = elsewhere.path().join("home.tar.gz");
    stage.run(&["backup", file.to_str().unwrap()]).await.expect(0, &[]);
    let home = elsewhere.path().join("home");
    let config = "gateway: { data_dir: state }\nagents: { defaults: { workspace: desk } }\n";
    write(&home.join("claw.yaml"), config);

    let whole = fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    let damaged = elsewhere.path().join("damaged");
    for bytes in [&whole[..whole.len() / 2], &whole[..whole.len() - 4], &flipped, b"", b"hello"] {
        fs::write(&damaged, bytes).unwrap();
        run_in(&stage, &home, &["restore", damaged.to_str().unwrap()])
            .await
            .expect(1, &["is not from `claw backup`"]);
        assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
    }

    run_in(&stage, &home, &["restore", file.to_str().unwrap()])
        .await
        .expect(0, &["Kept", "claw.yaml.restored"]);
    assert_eq!(fs::read_to_string(home.join("claw.yaml")).unwrap(), config);
    assert_eq!(fs::read_to_string(home.join("desk/persona/base.md")).unwrap(), "terse");
    assert!(home.join("state/claw.db").exists());
}
