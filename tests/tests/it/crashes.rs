//! `kill -9` loses nothing and repeats nothing.

use claw_onebot::stand_in::Fate;

use crate::stage::*;

#[tokio::test]
async fn turns_that_were_cut_off_are_answered_once_and_in_order() {
    for mode in MODES {
        let stage = Stage::in_mode(mode).await;
        stage.model.hold();
        let gateway = stage.start().await;
        for (user, text) in [(ALICE, "say a1"), (BOB, "say b1"), (ALICE, "say a2")] {
            stage.qq.private(user, text);
        }
        soon(stage.model.received(2)).await;
        gateway.kill().await;
        stage.model.release();

        let gateway = stage.start().await;
        settled(&gateway, 3).await;
        let mut replies = stage.replies(3).await;
        // Only the order within a chat is fixed, so this stable sort moves Bob's answer to the end.
        replies.sort_by_key(|text| text.contains('b'));
        assert_eq!(replies, ["re a1", "re a2", "re b1"]);
    }
}

#[tokio::test]
async fn a_reply_whose_receipt_was_lost_is_found_and_not_repeated() {
    let stage = Stage::new().await;
    stage.qq.next_sends([Fate::ReceiptWithheld]);
    let gateway = stage.start().await;
    let id = stage.qq.private(ALICE, "say once");
    stage.replies(1).await;
    gateway.kill().await;
    assert_eq!(stage.why(id).await["outcome"], "pending");

    let gateway = stage.start().await;
    assert!(settled(&gateway, 1).await.contains("outcome=replied"));
    assert_eq!(stage.replies(1).await, ["re once"]);
    assert_eq!(stage.model.requests().len(), 1);
}

#[tokio::test]
async fn what_was_said_while_it_was_dead_is_fetched_and_answered() {
    for mode in MODES {
        let stage = Stage::in_mode(mode).await;
        let gateway = stage.start().await;
        let first = stage.qq.private(ALICE, "say before");
        settled(&gateway, 1).await;
        gateway.kill().await;
        soon(stage.qq.connections(0)).await;
        stage.qq.private(ALICE, "say during");

        let _gateway = stage.start().await;
        stage.qq.redeliver(first);
        stage.qq.private(ALICE, "say after");
        assert_eq!(stage.replies(3).await, ["re before", "re during", "re after"]);
    }
}
