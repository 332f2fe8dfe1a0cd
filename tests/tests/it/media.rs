//! Documents, knowledge and voice through the real binary, whose parsers run in child processes.

use std::fs;

use claw_llm::stand_in::{Reply, speech};
use claw_protocol::AudioFormat;
use serde_json::{Value, json};

use crate::stage::*;

#[tokio::test]
async fn show_needs_no_config_and_names_the_cause_of_a_refusal() {
    let stage = Stage::new().await;
    stage.write("not: [a config");
    let show = async |name: &str, bytes: &[u8]| {
        fs::write(stage.path(name), bytes).unwrap();
        stage.run(&["knowledge", "show", stage.path(name).to_str().unwrap()]).await
    };
    assert_eq!(
        show("a.html", b"<h1>Tea</h1><p>Green.").await.expect(0, &[]).out,
        "# Tea\n\nGreen."
    );
    show("a.pdf", b"%PDF-1.4 and no more").await.expect(1, &["a.pdf: it is damaged"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_document_that_inflates_past_the_limit_costs_only_itself() {
    let stage = Stage::new().await;
    // Its one page is 1,000 MiB of spaces, compressed twice.
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/inflates.pdf");
    let gateway = stage.start().await;
    stage.run(&["chat", "--file", file, "-m", "read this"]).await.expect(0, &[]);
    assert!(stage.model.received(1).await.newest().contains("ran out of memory"));
    stage.run(&["chat", "-m", "say more"]).await.expect(0, &["re more"]);
    settled(&gateway, 2).await;
}

#[tokio::test]
async fn a_folder_is_named_from_the_config_indexed_once_and_searched() {
    let mut stage = Stage::new().await;
    stage.config["agents"]["defaults"]["knowledge"] = json!(["handbook"]);
    stage.save();
    stage.run(&["check"]).await.expect(2, &["knowledge", "is not a folder"]);

    fs::create_dir(stage.path("handbook")).unwrap();
    fs::write(stage.path("handbook/deploy.html"), "<h1>回滚</h1>先冻结队列。").unwrap();
    fs::write(stage.path("handbook/photo.png"), claw_testkit::PNG).unwrap();
    stage.run(&["knowledge", "index"]).await.expect(0, &["2 were read", "not read: photo.png"]);
    stage
        .run(&["knowledge", "index"])
        .await
        .expect(0, &["1 files can be searched, and 0 were read"]);

    let mut search = stage.spawn(&["knowledge", "search", "--json", "--limit", "1"]);
    search.input("怎么回滚\nnothing\n").await;
    let out = search.end().await.expect(0, &[]).out;
    let lines: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let hit = json!({ "file": "deploy.html", "place": "回滚", "text": "# 回滚\n\n先冻结队列。", "score": 1.0 });
    assert_eq!(lines, [json!([hit]), json!([])]);
}

#[tokio::test]
async fn a_recording_is_answered_with_one_and_doctor_tries_the_models() {
    let mut stage = Stage::new().await;
    stage.config["agents"]["defaults"]["media"] = json!({ "vision_model": "test/eyes", "transcribe_model": "test/ears", "speech_model": "test/mouth" });
    stage.save();
    let timeout = ["doctor", "--timeout", "2"];
    stage.run(&timeout).await.expect(1, &["took a picture", "took a recording", "`voice`"]);

    stage.config["agents"]["defaults"]["media"]["voice"] = "calm".into();
    stage.save();
    stage.model.answer_with(|request| match request.newest().ends_with("good night") {
        true => Reply::call("message", json!({ "text": "晚安", "voice": true })),
        false => Reply::text("NO_REPLY"),
    });
    let recording = stage.path("a.ogg");
    let folder = stage.path("saved");
    fs::write(&recording, speech("good night", AudioFormat::Opus)).unwrap();
    let files = ["--file", recording.to_str().unwrap(), "--save-to", folder.to_str().unwrap()];
    stage.run(&[&["chat", "-m", "listen: "], &files[..]].concat()).await.expect(0, &[]);
    assert_eq!(fs::read(folder.join("voice.mp3")).unwrap(), speech("晚安", AudioFormat::Mp3));
}
