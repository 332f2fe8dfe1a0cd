//! What differs on Windows. `cargo xtask windows` runs these on the Windows binary, under Wine.

use std::fs;

use claw_llm::stand_in::Reply;
use serde_json::json;

use crate::stage::*;

async fn stage_with_a_shell() -> Stage {
    let mut stage = Stage::new().await;
    stage.config["presets"] =
        json!({ "member": { "tools": ["execute", "write_file", "read_file"], "approve": [] } });
    stage.config["tools"] = json!({ "exec": { "sandbox": false } });
    stage.save();
    stage
}

/// Returns whether a process has `argument`. Wine's processes are Linux's too.
fn is_running(argument: &str) -> bool {
    let mut commands = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|it| fs::read_to_string(it.ok()?.path().join("cmdline")).ok());
    commands.any(|line| line.split('\0').any(|word| word == argument))
}

#[tokio::test]
#[ignore = "needs Wine"]
async fn it_answers_serves_the_console_keeps_its_folder_and_stops_at_ctrl_c() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    stage.qq.private(ALICE, "say 你好");
    assert_eq!(stage.replies(1).await, ["re 你好"]);
    assert!(stage.get("/", Some(API_TOKEN)).await.1.contains("<script"));
    assert_eq!(stage.get("/console/lib/api.js", Some(API_TOKEN)).await.0, 200);
    stage.run(&["console"]).await.expect(0, &["/login?code="]);
    stage.run(&["gateway"]).await.expect(1, &["another"]);
    stage.save();
    gateway.signal("INT").await;
    gateway.end().await.expect(0, &[]);
}

#[tokio::test]
#[ignore = "needs Wine"]
async fn files_are_replaced_and_output_in_gbk_is_read() {
    let stage = stage_with_a_shell().await;
    let files = stage.path("data/workspaces/main/files");
    fs::create_dir_all(&files).unwrap();
    fs::write(files.join("gbk.txt"), b"\xb5\xf7\xd0\xdd\xcd\xa8\xd6\xaa\r\n").unwrap();
    stage.model.script([
        Reply::call("write_file", json!({ "path": "笔记/a.txt", "content": "one" })),
        Reply::call("write_file", json!({ "path": "笔记\\a.txt", "content": "two" })),
        Reply::call("execute", json!({ "command": "type gbk.txt" })),
        Reply::text("done"),
    ]);
    let _gateway = stage.start().await;
    stage.qq.private(ALICE, "go");
    stage.replies(1).await;
    assert_eq!(fs::read_to_string(files.join("笔记/a.txt")).unwrap(), "two");
    let output = stage.model.requests().pop().unwrap().newest();
    assert!(output.contains("调休通知"), "{output}");
}

#[tokio::test]
#[ignore = "needs Wine"]
async fn a_command_s_whole_tree_ends_at_a_stop_and_with_the_gateway() {
    let stage = stage_with_a_shell().await;
    let mut gateway = Some(stage.start().await);
    for is_killed in [false, true] {
        let count = fastrand::u32(100_000..1_000_000).to_string();
        let command = format!("cmd /C ping -n {count} 127.0.0.1");
        stage.model.script([Reply::call("execute", json!({ "command": command }))]);
        stage.qq.private(ALICE, "go");
        eventually(async || is_running(&count).then_some(())).await;
        match gateway.take_if(|_| is_killed) {
            Some(gateway) => gateway.kill().await,
            None => _ = stage.qq.private(ALICE, "/stop"),
        }
        eventually(async || (!is_running(&count)).then_some(())).await;
    }
}

#[tokio::test]
#[ignore = "needs Wine"]
async fn a_server_is_found_as_a_cmd_file_on_the_path() {
    let mut stage = Stage::new().await;
    // Node installs a script for Unix beside `npx.cmd`, which must not be chosen.
    fs::write(stage.path("npx"), "#!/bin/sh\n").unwrap();
    fs::write(stage.path("npx.cmd"), "@echo asked for %1 1>&2\r\n").unwrap();
    let path = format!("Z:{}", stage.path("").display());
    let server = json!({ "command": "npx", "args": ["tea-server"], "env": { "PATH": path } });
    stage.config["tools"] = json!({ "mcp_servers": { "tea": server } });
    stage.save();
    stage.start().await.err.says("asked for tea-server").await;
}

#[tokio::test]
#[ignore = "needs Wine"]
async fn a_backup_is_restored_elsewhere_with_its_windows_paths_moved() {
    let mut stage = Stage::new().await;
    let data = format!("Z:{}", stage.path("data").display()).replace('/', "\\");
    stage.config["gateway"]["data_dir"] = data.into();
    stage.save();
    let gateway = stage.start().await;
    let message = stage.qq.private(ALICE, "say 乌龙茶");
    settled(&gateway, 1).await;
    let file = stage.path("home.tar.gz");
    stage.run(&["backup", file.to_str().unwrap(), "--with-secrets"]).await.expect(0, &[]);

    let home = tempfile::tempdir().unwrap();
    for (words, says) in [
        (["restore", file.to_str().unwrap()], "becomes"),
        (["why", &message.to_string()], "乌龙茶"),
    ] {
        let mut command = stage.command(&words);
        command.env("CLAW_HOME", home.path());
        Process::spawn(command).end().await.expect(0, &[says]);
    }
    assert!(home.path().join("data/claw.db").exists());
}
