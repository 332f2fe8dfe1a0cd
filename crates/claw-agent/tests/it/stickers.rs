//! Stickers are pictures in the workspace, which the agent sends by name.

use std::fs;

use claw_agent::check_workspace;
use claw_protocol::{Chat, Segment};
use claw_testkit::Stage;
use serde_json::json;

use crate::result_of;

fn add_files(stage: &Stage, names: &[&str]) {
    let folder = stage.workspace().join("stickers");
    fs::create_dir_all(&folder).unwrap();
    for name in names {
        fs::write(folder.join(name), "a picture").unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_sticker_is_listed_and_sent_by_its_name() {
    let stage = Stage::start(|_| {}).await;
    add_files(&stage, &["害羞.PNG", "so so.v2.gif"]);
    result_of(&stage, Chat::group("g"), "sticker", json!({"name": "害羞"})).await;
    assert!(stage.model.last().system.contains(r#"["so so.v2","害羞"]"#));
    let sent = stage.platform.sent();
    assert!(
        matches!(&sent[0].draft.segments[..], [Segment::Media(media)] if media.is_sticker && media.name == "害羞.PNG")
    );

    let result =
        result_of(&stage, Chat::group("g"), "sticker", json!({"name": "../persona/base"})).await;
    assert!(result.contains("there is no such sticker; you have"), "{result}");
}

#[tokio::test(start_paused = true)]
async fn files_that_are_no_stickers_are_named_and_offer_no_tool() {
    let stage = Stage::start(|_| {}).await;
    add_files(&stage, &["wave.heic", ".DS_Store", "Thumbs.db"]);
    fs::create_dir(stage.workspace().join("stickers/cats")).unwrap();
    stage.outcome(stage.private("mei", "hi").await).await;
    assert!(!stage.model.last().tools.iter().any(|tool| tool == "sticker"));

    add_files(&stage, &["ok.gif", "ok.png"]);
    let problems = check_workspace(&stage.workspace()).unwrap();
    let names: Vec<_> = problems.iter().map(|problem| problem.path.file_name().unwrap()).collect();
    assert_eq!(names, ["cats", "ok.png", "wave.heic"]);
}
