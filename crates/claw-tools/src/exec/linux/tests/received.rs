//! Tests of commands whose caller may see only its own chat's received files.

use std::os::unix::fs::symlink;

use claw_protocol::tool::{Reach, Tool};

use super::*;

#[tokio::test]
async fn another_chats_folder_cannot_be_seen_or_moved() {
    if is_skipped("another_chats_folder_cannot_be_seen_or_moved", SandboxGap::Mounts) {
        return;
    }
    for mut home in [Home::new(), home_outside_tmp()] {
        home.write("agent/files/received/theirs/note", "their words");
        home.caller.only_received = Some("received/ours".into());
        symlink("received/theirs/note", home.path("agent/files/old-link")).unwrap();
        let own_work = "ls received && echo mine > received/ours/a && cp received/ours/a b";
        assert_eq!(run(&home, own_work).await, format!("ours\n{SUCCESS}"));
        assert_eq!(home.read("agent/files/received/ours/a"), "mine\n");
        for command in [
            "cat received/theirs/note",
            "cat received/ours/../theirs/note",
            "cat ../files/received/theirs/note",
            "cat old-link",
            "cat /proc/$PPID/cwd/received/theirs/note",
            "ln received/theirs/note hard",
            "mv received moved",
            "mv received/ours received/theirs",
            "mkdir received/theirs",
            "grep -r 'their words' . /tmp",
            "rm -r received",
        ] {
            let output = run(&home, command).await;
            assert!(
                output.contains("[exit status") && !output.ends_with(SUCCESS),
                "{command}: {output}"
            );
            assert!(!output.contains("their words"), "{command}: {output}");
        }
        assert_eq!(home.read("agent/files/received/theirs/note"), "their words");
    }
}

#[tokio::test]
async fn a_link_in_place_of_the_chats_folder_is_refused() {
    if is_skipped("a_link_in_place_of_the_chats_folder_is_refused", SandboxGap::Mounts) {
        return;
    }
    let home = Home::with_another_chat();
    symlink("theirs", home.path("agent/files/received/ours")).unwrap();
    let output = run(&home, "cat received/ours/note").await;
    assert!(output.starts_with("error") && output.ends_with("is a link or a file"), "{output}");
}

#[tokio::test]
async fn where_nothing_can_be_hidden_a_command_needs_approval() {
    let mut home = Home::with_another_chat();
    let output = run_under(policy_with(Namespaces::None), &home, "touch ran").await;
    assert!(output.starts_with("error") && output.contains("cannot hide other chats' files"));
    assert!(!home.path("agent/files/ran").exists());

    let tool = crate::exec::ExecuteTool::new(policy_with(Namespaces::None));
    let reach = Tool::reach(&tool, &serde_json::json!({ "command": "true" }), &home.caller);
    assert_eq!(reach, Reach::Unconfined);

    home.caller.is_approved = true;
    let output = run_under(policy_with(Namespaces::None), &home, "touch ran").await;
    assert!(output.contains("cannot hide other chats' files") && output.ends_with(SUCCESS));
}
