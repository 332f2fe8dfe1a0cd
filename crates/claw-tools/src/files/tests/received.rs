//! Tests of the file tools for a caller that may see only its own chat's received files.

use serde_json::json;

use super::{call, read, search::search, write};
use crate::testing::Home;

#[tokio::test]
async fn the_chats_own_folder_works_even_before_it_exists() {
    let home = Home::with_another_chat();
    let list = async || call(&home, "list_directory", json!({ "path": "received" })).await;
    assert_eq!(list().await, "[empty folder]");
    assert!(read(&home, "received/ours/a").await.ends_with("no such file or folder"));
    assert_eq!(
        write(&home, "received/ours/a", "our words").await,
        "wrote 9 bytes to received/ours/a"
    );
    assert_eq!(list().await, "ours/");
    assert_eq!(read(&home, "received/ours/../ours/a").await, "our words");
    assert_eq!(search(&home, "words", "").await, "received/ours/a:1:our words");
    assert_eq!(search(&home, "words", "received/ours/a").await, "received/ours/a:1:our words");
    assert_eq!(read(&home, "skills/tea/SKILL.md").await, "steep");

    // Only the folder at the top of `files/` is special.
    write(&home, "project/received/theirs/a", "open").await;
    assert_eq!(read(&home, "project/received/theirs/a").await, "open");
}

#[cfg(unix)]
#[tokio::test]
async fn no_path_leads_to_another_chats_folder() {
    let home = Home::with_another_chat();
    home.write("agent/files/received/ours/a", "");
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, home.path("agent/files").join(name)).unwrap();
    };
    link("received/theirs/note", "file");
    link("received/theirs/new", "dangling");
    link("received", "all");
    link("../theirs", "received/ours/beside");
    let absolute = home.path("agent/files/received/theirs/note");
    for path in [
        "received/theirs",
        "received/theirs/note",
        "received/absent/note",
        "received/ours/../theirs/note",
        "received/ours/beside/note",
        "all/theirs/note",
        "file",
        "dangling",
        absolute.to_str().unwrap(),
    ] {
        let refusal = format!("error: {path}: only this chat's folder in received/ can be used");
        let edit = json!({ "path": path, "old_text": "their", "new_text": "x" });
        assert_eq!(read(&home, path).await, refusal);
        assert_eq!(write(&home, path, "x").await, refusal);
        assert_eq!(call(&home, "edit_file", edit).await, refusal);
        assert_eq!(call(&home, "list_directory", json!({ "path": path })).await, refusal);
        assert_eq!(search(&home, "words", path).await, refusal);
    }
    assert_eq!(call(&home, "list_directory", json!({ "path": "all" })).await, "ours/");
    assert!(search(&home, "words", "all").await.starts_with("[no matches]"));
    assert_eq!(home.read("agent/files/received/theirs/note"), "their words");

    link("..", "up");
    link("/", "root");
    for path in ["../persona/base.md", "up/persona/base.md", "root"] {
        assert!(read(&home, path).await.ends_with("is outside your folder"), "{path}");
    }
    link("loop", "loop");
    assert_eq!(read(&home, "loop").await, "error: loop: has more than 40 links");
    link("received/ours/a", "mine");
    write(&home, "mine", "through the link").await;
    assert_eq!(home.read("agent/files/received/ours/a"), "through the link");
}

#[tokio::test]
async fn a_folder_that_is_not_in_received_shows_nothing() {
    let mut home = Home::with_another_chat();
    for folder in ["", "received", "received/..", "received/a/b", "other/a"] {
        home.caller.only_received = Some(folder.into());
        assert!(read(&home, "received/theirs/note").await.contains("not a folder in received/"));
    }
}
