//! Stores that earlier releases wrote. `fixtures/format-N.db` is never changed once its format is released.

use std::{fs, path::PathBuf};

use claw_llm::stand_in::Reply;
use serde_json::json;

use crate::stage::*;

const CHAT: &str = "onebot:default:private:200002";

fn fixture(format: u32) -> PathBuf {
    format!("{}/fixtures/format-{format}.db", env!("CARGO_MANIFEST_DIR")).into()
}

/// Returns the format that this release writes, which is SQLite's `user_version`.
async fn current_format() -> u32 {
    let stage = Stage::new().await;
    let copy = stage.path("copy.db");
    // This command creates the store.
    stage.run(&["world", "pause"]).await.expect(0, &[]);
    stage.run(&["store", "backup", copy.to_str().unwrap()]).await.expect(0, &[]);
    format_of(&fs::read(copy).unwrap())
}

/// See <https://www.sqlite.org/fileformat.html#user_version_number>.
fn format_of(store: &[u8]) -> u32 {
    u32::from_be_bytes(store[60..64].try_into().unwrap())
}

async fn stage() -> Stage {
    let mut stage = Stage::new().await;
    let onebot = &mut stage.config["channels"]["onebot"];
    onebot["dm_policy"] = "pairing".into();
    onebot["admins"] = json!([BOB]);
    stage.config["agents"]["defaults"]["world"] = json!({ "enabled": true });
    stage.save();
    stage
}

#[tokio::test]
async fn a_store_of_each_format_opens_with_all_its_data() {
    let current = current_format().await;
    for format in 1..=current {
        let stage = stage().await;
        fs::create_dir(stage.path("data")).unwrap();
        fs::copy(fixture(format), stage.path("data/claw.db")).expect("each format has a fixture");
        stage.run(&["pair"]).await.expect(0, &["paired: 1"]);
        let copy = fs::read(stage.path(&format!("data/claw.db.format-{format}")));
        assert_eq!(copy.ok().map(|bytes| format_of(&bytes)), (format < current).then_some(format));
        stage.run(&["cron", "list"]).await.expect(0, &["say morning"]);
        stage.run(&["world", "status"]).await.expect(0, &["paused", "gallery"]);
        stage
            .run(&["memory", "search", "--chat", CHAT, "乌龙茶"])
            .await
            .expect(0, &["我喜欢乌龙茶"]);

        if format >= 2 {
            stage.run(&["pause"]).await.expect(0, &["onebot:default:group:300009"]);
            stage
                .run(&["replay", "--limit", "9", "--dry-run"])
                .await
                .expect(0, &["turns for test/model"]);
        }

        stage.model.answer_with(|_| Reply::text("ok"));
        let gateway = stage.start().await;
        // A question was open, and its deadline has long passed.
        gateway.err.says("a question is consumed").await;
        let (_, journal) = stage.get("/api/messages", Some(API_TOKEN)).await;
        for stored in [
            "not_paired",
            "not_mentioned",
            "model_error",
            "re 我喜欢乌龙茶",
            "wants to run execute",
        ] {
            assert!(journal.contains(stored), "{stored}: {journal}");
        }
        let key = format!("/api/sessions/main:{CHAT}");
        assert!(stage.get(&key, Some(API_TOKEN)).await.1.contains("re 我喜欢乌龙茶"));
    }
}

#[tokio::test]
#[ignore = "writes the fixture of a new format"]
async fn write_the_fixture() {
    let stage = stage().await;
    let file = fixture(current_format().await);
    fs::create_dir_all(stage.path("data/workspaces/main/persona")).unwrap();
    fs::write(stage.path("data/workspaces/main/persona/world.md"), "A lighthouse.").unwrap();
    let changes = json!([
        { "op": "add_place", "id": "gallery", "description": "Windy." },
        { "op": "move", "id": "self", "location": "gallery" },
    ]);
    stage.model.script([Reply::call("change_world", json!({ "outcome": "", "changes": changes }))]);
    stage.run(&["world", "init"]).await.expect(0, &[]);
    stage.run(&["world", "pause"]).await.expect(0, &[]);
    stage
        .run(&["cron", "add", "--to", CHAT, "--at", "2999-01-01T08:00", "say morning"])
        .await
        .expect(0, &[]);

    let gateway = stage.start().await;
    stage.qq.private(ALICE, "hello");
    let invitation = stage.replies(1).await.remove(0);
    settled(&gateway, 1).await;
    stage.run(&["pair", invitation.rsplit(' ').next().unwrap()]).await.expect(0, &[]);
    stage.qq.private(ALICE, "say 我喜欢乌龙茶");
    stage.qq.group(GROUP, ALICE, "overheard");
    settled(&gateway, 3).await;
    stage.model.script([Reply::error(401, "invalid_api_key", "revoked")]);
    stage.qq.private(ALICE, "say more");
    settled(&gateway, 4).await;
    stage.model.script([
        Reply::call(
            "ask",
            json!({ "question": "Tea?", "options": { "✅": "yes", "❌": "no" }, "ttl_s": 20 }),
        )
        .and_call("execute", json!({ "command": "true" })),
        Reply::text("NO_REPLY"),
    ]);
    stage.qq.private(BOB, "run it");
    settled(&gateway, 5).await;
    stage.run(&["pause", "onebot:default:group:300009"]).await.expect(0, &[]);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    stage.run(&["store", "backup", file.to_str().unwrap()]).await.expect(0, &[]);
}
