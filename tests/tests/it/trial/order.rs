//! The everyday load whose functions `cargo xtask order` lists.

use std::{env, ffi::OsString, time::Duration};

use claw_llm::stand_in::Reply;
use serde_json::json;
use tokio::{process::Command, time::sleep};

use super::platform::{self, Platform};
use crate::stage::*;

/// Enough messages for notes to be taken, the window to move, and what has left it to be recalled.
const MESSAGES: u32 = 30;

#[tokio::test]
#[ignore = "`cargo xtask order` runs this"]
async fn an_everyday_load() {
    for mode in MODES {
        let mut stage = Stage::in_mode(mode).await;
        stage.add_telegram();
        stage.config["channels"]["onebot"]["names"] = json!(["claw"]);
        // People write YAML, which takes other paths through the parser than JSON does.
        let sections = stage.config.as_object().unwrap().iter();
        let yaml: String =
            sections.map(|(key, value)| format!("# A comment.\n{key}:\n  {value}\n")).collect();
        stage.write(&yaml.replace("\"open\"", " open").replace("\"data\"", " 'data'"));
        stage.model.answer_with(|request| match request.tools().contains(&"save_notes") {
            true => Reply::call(
                "save_notes",
                json!({ "history": "Tea.", "memory": "Tea.", "summary": "Tea." }),
            ),
            false => Reply::text("**Green** tea is best.\n\n绿茶最好。"),
        });

        let gateway = start_traced(&stage).await;
        let chats = [ALICE, GROUP, Platform::Telegram.private_chats(1).next().unwrap()];
        for number in 0..MESSAGES {
            for chat in chats {
                platform::say(
                    &stage,
                    chat,
                    number,
                    &format!("claw, which tea is best for day {number}? 喝什么茶？"),
                );
            }
            settled(&gateway, chats.len() * (number as usize + 1)).await;
        }
        // This gives the timers of an idle gateway their turn.
        sleep(Duration::from_secs(6)).await;
        gateway.signal("TERM").await;
        gateway.end().await.expect(0, &[]);
    }
}

async fn start_traced(stage: &Stage) -> Process {
    let mut trace = OsString::from("--callgrind-out-file=");
    trace.push(env::var_os("CLAW_TRIAL_TRACES").expect("run this as `cargo xtask order`"));
    trace.push("/%p");
    let claw = stage.command(&["gateway"]);
    let claw = claw.as_std();
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"])
        .arg(trace);
    valgrind.arg(claw.get_program()).args(claw.get_args());
    valgrind.env_clear().envs(claw.get_envs().filter_map(|(name, value)| Some((name, value?))));
    valgrind.envs(env::var_os("PATH").map(|path| ("PATH", path)));
    let gateway = Process::spawn(valgrind);
    gateway.err.says("connected account=onebot:default").await;
    soon(stage.qq.connections(1)).await;
    gateway
}
