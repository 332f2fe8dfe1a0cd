//! The terminal's API and its limits.

use claw_gateway::terminal::{
    MAX_REQUEST_BYTES, MAX_TERMINALS, MAX_UNSETTLED, Terminal, TerminalError, Update,
};

use crate::stage::*;

async fn open(stage: &Stage) -> Terminal {
    Terminal::open(stage.endpoint()).await.unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, TerminalError>, words: &str) {
    let error = result.err().unwrap();
    assert!(matches!(&error, TerminalError::Refused(reason) if reason.contains(words)), "{error}");
}

#[tokio::test]
async fn a_reply_goes_to_the_terminal_that_asked_and_is_not_sent_until_confirmed() {
    let stage = Stage::new().await;
    let gateway = stage.start().await;
    let mut older = open(&stage).await;
    let mut asker = open(&stage).await;
    let request = asker.say("say mine", None).await.unwrap().request_id;
    let Ok(Update::Message { message_id, text, .. }) = soon(asker.next()).await else {
        panic!("expected a message")
    };
    assert_eq!(text, "re mine");
    assert_refused(older.confirm(&message_id).await, "does not wait");
    drop(asker);
    assert!(settled(&gateway, 1).await.contains("outcome=unconfirmed"));

    stage.run(&["resend", &request.to_string()]).await.expect(0, &[]);
    let Ok(Update::Message { message_id, .. }) = soon(older.next()).await else {
        panic!("expected a message")
    };
    older.confirm(&message_id).await.unwrap();
    assert!(settled(&gateway, 2).await.contains("outcome=replied"));
}

#[tokio::test]
async fn a_terminal_hears_nothing_once_its_token_is_withdrawn() {
    let mut stage = Stage::new().await;
    stage.model.hold();
    let gateway = stage.start().await;
    let mut terminal = open(&stage).await;
    terminal.say("hello", None).await.unwrap();
    stage.config["gateway"]["token"] = "test-new-api-token".into();
    stage.save();
    gateway.err.says(" reloaded ").await;
    stage.model.release();
    assert!(matches!(soon(terminal.next()).await, Err(TerminalError::Closed)));
}

#[tokio::test]
async fn each_limit_refuses_at_once() {
    let stage = Stage::new().await;
    stage.model.hold();
    let _gateway = stage.start().await;
    let mut terminals = Vec::new();
    for _ in 0..MAX_TERMINALS {
        terminals.push(open(&stage).await);
    }
    assert_refused(Terminal::open(stage.endpoint()).await, "open already");
    for number in 0..MAX_UNSETTLED {
        terminals[0].say(&format!("say {number}"), None).await.unwrap();
    }
    assert_refused(terminals[0].say("one more", None).await, "still wait");
    assert_refused(terminals[1].say(" ", None).await, "empty");
    assert_refused(terminals[1].say(&"x".repeat(MAX_REQUEST_BYTES), None).await, "limit");
}
