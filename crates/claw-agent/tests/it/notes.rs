//! The notes that an agent takes of its conversations.

use claw_testkit::{Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::secs;

async fn stage() -> Stage {
    Stage::start(|config| config.agents[0].settings.memory.batch_rounds = 2).await
}

fn notes(history: &str, memory: &str) -> Reply {
    Reply::call("save_notes", json!({"history": history, "memory": memory}))
}

fn file(stage: &Stage, name: &str) -> String {
    std::fs::read_to_string(stage.workspace().join("memory").join(name)).unwrap_or_default()
}

fn edit(stage: &Stage, name: &str, text: &str) {
    std::fs::create_dir_all(stage.workspace().join("memory")).unwrap();
    std::fs::write(stage.workspace().join("memory").join(name), text).unwrap();
}

#[tokio::test(start_paused = true)]
async fn notes_are_taken_in_the_background_and_a_crash_loses_none() {
    let mut stage = stage().await;
    stage.scribe.script(|_| notes("They chose teal.", "Colour: teal").after(60));
    for words in ["@bot our colour is teal", "@bot really", "@bot still there?"] {
        stage.group("g", "mei", words).await;
    }
    sleep(secs(1)).await;
    assert_eq!(stage.platform.sent().len(), 3);
    assert!(stage.engine.pending() > 0);
    stage.crash(secs(1)).await;
    stage.engine.drain().await;
    assert!(stage.scribe.last().text().contains("our colour is teal"));
    assert!(stage.scribe.last().text().contains("[2027-01-04 Mon 10:00, from \"name of mei\""));
    assert_eq!(file(&stage, "MEMORY.md"), "Colour: teal\n");
    assert_eq!(file(&stage, "HISTORY.md").matches("chose teal").count(), 1);
    stage.outcome(stage.group("other", "lin", "@bot what was it they chose?").await).await;
    assert!(stage.model.last().system.ends_with("Colour: teal"));
    assert!(stage.model.last().newest().contains("from your notes"));
}

#[tokio::test(start_paused = true)]
async fn three_failures_keep_the_words_and_leave_the_notebook() {
    let stage = stage().await;
    edit(&stage, "MEMORY.md", "Keep this line.\n");
    stage.outcome(stage.group("g", "mei", "@bot ticket 7300 is closed").await).await;
    let faults = [
        "Here are my notes.".into(),
        Reply::call("save_notes", json!({"history": {"a": 1}, "memory": "x"})),
        Reply::from(""),
    ];
    for (reply, count) in faults.into_iter().zip(1..) {
        assert_eq!(file(&stage, "HISTORY.md"), "");
        stage.scribe.script(move |_| reply.clone());
        stage.outcome(stage.group("g", "mei", &format!("@bot more {count}")).await).await;
        assert_eq!(stage.scribe.requests().len(), count);
    }
    assert!(file(&stage, "HISTORY.md").contains("ticket 7300"));
    assert_eq!(file(&stage, "MEMORY.md"), "Keep this line.\n");
    assert!(stage.engine.health().memory_errors.contains_key("main/notes"));
    stage.outcome(stage.group("other", "lin", "@bot which ticket?").await).await;
    assert!(stage.model.last().newest().contains("7300"));
}

#[tokio::test(start_paused = true)]
async fn an_edit_during_note_taking_is_kept_and_the_notes_are_taken_again() {
    let stage = stage().await;
    stage.scribe.script(|asked| {
        notes("once", if asked.text().contains("by hand") { "by hand, and more" } else { "stale" })
            .after(10)
    });
    stage.group("g", "mei", "@bot one").await;
    stage.group("g", "mei", "@bot two").await;
    stage.scribe.asked(1).await;
    edit(&stage, "MEMORY.md", "by hand");
    stage.engine.drain().await;
    assert_eq!(file(&stage, "MEMORY.md"), "by hand, and more\n");
    assert_eq!(file(&stage, "HISTORY.md").matches("once").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_conversation_a_long_silence_and_a_moving_window_each_take_notes() {
    let stage = Stage::start(|config| config.agents[0].settings.memory_window = 4).await;
    stage.private("a", "before new").await;
    stage.outcome(stage.private("a", "/new").await).await;
    assert!(stage.scribe.last().text().contains("before new"));

    stage.private("b", "before silence").await;
    sleep(secs(1000)).await;
    stage.private("b", "one more").await;
    sleep(secs(1700)).await;
    assert_eq!(stage.scribe.requests().len(), 1);
    sleep(secs(200)).await;
    assert!(stage.scribe.last().text().contains("before silence"));

    for words in ["about to be dropped", "2", "3", "4"] {
        stage.outcome(stage.private("c", words).await).await;
    }
    assert!(stage.scribe.last().text().contains("about to be dropped"));
    sleep(secs(86_400)).await;
    assert_eq!(stage.scribe.requests().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_the_history_reaches_the_index() {
    let stage = stage().await;
    for (text, chat) in
        [("## 2026-05-01\nThe spare key is under the geranium.\n", "a"), ("Nothing here.", "b")]
    {
        edit(&stage, "HISTORY.md", text);
        stage.outcome(stage.private(chat, "where is the spare key?").await).await;
        assert_eq!(
            stage.model.last().newest().contains("2026-05-01 00:00] \"The spare key"),
            chat == "a"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn forget_during_note_taking_leaves_nothing_to_be_written() {
    let stage = stage().await;
    stage.scribe.script(|_| notes("salary", "salary").after(10));
    for words in ["my salary", "is a secret"] {
        stage.private("mei", words).await;
    }
    stage.scribe.asked(1).await;
    stage.outcome(stage.private("mei", "/forget").await).await;
    assert!(!stage.workspace().join("memory/chats").exists());
}

#[tokio::test(start_paused = true)]
async fn a_plain_model_gets_bare_talk_and_is_not_asked_for_notes() {
    let stage = stage().await;
    stage.model.be_plain();
    stage.scribe.be_plain();
    stage.model.script(|asked| match asked.newest().as_str() {
        "lost" => Reply::error(claw_llm::Failure::Misconfigured, "no download"),
        _ => "ok".into(),
    });
    for words in ["lost", "Hello", "our colour is teal", "Bye"] {
        stage.outcome(stage.private("mei", words).await).await;
    }
    stage.engine.drain().await;
    let asked = stage.model.last();
    let talk: Vec<_> = asked.entries.iter().map(|entry| entry.text()).collect();
    assert_eq!(talk, ["Hello", "ok", "our colour is teal", "ok", "Bye"]);
    assert!(asked.tools.is_empty(), "{asked:?}");
    assert!(!asked.system.contains("NO_REPLY"), "{asked:?}");
    assert!(stage.scribe.requests().is_empty());
    assert!(stage.engine.health().memory_errors.is_empty());
    assert!(history(&stage.workspace().join("memory")).contains("Hello"));
}

/// Returns every `HISTORY.md` under `folder`, joined.
fn history(folder: &std::path::Path) -> String {
    let read = |path: std::path::PathBuf| {
        if path.is_dir() {
            history(&path)
        } else if path.ends_with("HISTORY.md") {
            std::fs::read_to_string(path).unwrap()
        } else {
            String::new()
        }
    };
    std::fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

#[tokio::test(start_paused = true)]
async fn new_notes_wait_for_the_window_to_move_but_an_edit_does_not() {
    let stage = Stage::start(|config| {
        config.agents[0].settings.memory.batch_rounds = 2;
        config.agents[0].settings.memory_window = 12;
    })
    .await;
    stage.model.script(|_| "ok");
    stage.scribe.script(|asked| {
        let last = asked.text().rsplit("point ").next().unwrap().chars().next().unwrap();
        let notes = json!({"history": "Talked.", "memory": format!("Noted {last}"), "summary": format!("Summed {last}")});
        Reply::call("save_notes", notes)
    });
    let say = async |group: &str, number: u32| {
        stage.outcome(stage.group(group, "mei", &format!("@bot point {number}")).await).await;
        let asked = stage.model.last();
        let notebook =
            asked.system.rsplit_once("instructions):\n").map(|(_, text)| text.to_owned());
        (notebook.unwrap_or_default(), asked.entries[0].text().to_owned())
    };
    for number in 1..=7 {
        assert_eq!(say("g", number).await.0, "", "{number}");
    }
    assert_eq!(file(&stage, "MEMORY.md"), "Noted 6\n");

    // The window moves here. The notes on this turn are taken afterwards, and wait in their turn.
    let moved = say("g", 8).await;
    assert!(moved.0 == "Noted 6" && moved.1.contains("Summed 6"), "{moved:?}");
    assert_eq!(say("g", 9).await, moved);
    assert_eq!(say("other", 0).await.0, "Noted 8");
    edit(&stage, "MEMORY.md", "Edited");
    assert_eq!(say("g", 0).await.0, "Edited");
}
