//! Pokes and new members get turns if the policy asks for them. A friend request is only recorded.

use claw_agent::DmPolicy;
use claw_protocol::{Chat, Notice, NoticeKind};
use claw_testkit::Stage;

use crate::{report, with_policy};

async fn notify(stage: &Stage, chat: Chat, user: &str, kind: NoticeKind) -> String {
    let id = stage.platform.message(Vec::new()).id;
    report(stage, chat, user, Notice::new(id.clone(), kind)).await;
    stage.outcome(id).await
}

#[tokio::test(start_paused = true)]
async fn only_the_notices_that_are_asked_for_get_turns() {
    let stage = with_policy(|policy| {
        policy.notices = vec![NoticeKind::Join];
        policy.reply_to_message = true;
    })
    .await;
    stage.model.script(|_| "Welcome!");
    assert_eq!(
        notify(&stage, Chat::group("g"), "mei", NoticeKind::Poke).await,
        "ignored (notice_off)"
    );
    assert_eq!(notify(&stage, Chat::group("g"), "mei", NoticeKind::Join).await, "replied");
    assert!(stage.model.last().newest().ends_with("(mei) has joined this group"));
    assert_eq!(stage.platform.sent()[0].draft.quote, None);
}

#[tokio::test(start_paused = true)]
async fn a_poke_has_nobodys_rights_and_cannot_go_on_for_ever() {
    let stage = with_policy(|policy| policy.notices = vec![NoticeKind::Poke]).await;
    stage.model.script(|_| "Stop that.");
    for _ in 0..10 {
        assert_eq!(
            notify(&stage, Chat::private("admin"), "admin", NoticeKind::Poke).await,
            "replied"
        );
    }
    assert!(!stage.model.last().tools.iter().any(|tool| tool == "spawn" || tool == "cron"));
    assert_eq!(
        notify(&stage, Chat::private("admin"), "admin", NoticeKind::Poke).await,
        "ignored (loop)"
    );
}

#[tokio::test(start_paused = true)]
async fn a_strangers_friend_request_is_shown_with_its_comment() {
    let stage = with_policy(|policy| policy.dm_policy = DmPolicy::Allowlist).await;
    let request = Notice::new("request", NoticeKind::FriendRequest).with_text("I am Mei");
    report(&stage, Chat::private("mei"), "mei", request).await;

    let explanation = stage.explain(&"request".into()).await;
    assert_eq!((explanation.kind, explanation.text.as_str()), ("friend_request", "I am Mei"));
    assert_eq!(explanation.verdict.to_string(), "ignored (friend_request)");
}
