//! Under `review`, a reply is held until a person sends, edits or drops it.

use claw_agent::drafts::{self, Decision, DraftError, HeldDraft};
use claw_llm::Failure;
use claw_protocol::{Chat, Quote, Segment};
use claw_testkit::{Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{Probe, approvals, secs, steps_of, texts_to, with_policy};

async fn stage() -> Stage {
    let stage = with_policy(|policy| policy.review = true).await;
    stage.model.script(|_| "We refund 900.");
    stage
}

/// Returns the drafts that wait, once their timers have fired.
async fn waiting(stage: &Stage) -> Vec<HeldDraft> {
    stage.engine.drain().await;
    sleep(secs(3)).await;
    stage.engine.drain().await;
    drafts::list(&*stage.store, stage.clock.now()).await.unwrap()
}

async fn decide(stage: &Stage, draft: &HeldDraft, decision: Decision) -> Result<(), DraftError> {
    drafts::decide(&*stage.store, draft.id, decision, "the test", stage.clock.now()).await?;
    stage.engine.scan().await.unwrap();
    waiting(stage).await;
    Ok(())
}

/// Returns what the model is shown in the next turn of the chat.
async fn next_request(stage: &Stage) -> String {
    stage.model.script(|_| "NO_REPLY");
    stage.outcome(stage.private("mei", "thanks").await).await;
    stage.model.last().text()
}

#[tokio::test(start_paused = true)]
async fn a_draft_shows_nothing_and_goes_once_after_a_crash_and_past_max_age() {
    let mut stage = stage().await;
    stage.platform.set_previews(true);
    stage.model.script(|_| Reply::from("We refund 900.").after(30));
    let id = stage.private("mei", "what do I get?").await;
    assert_eq!(stage.outcome(id.clone()).await, "pending (review)");
    stage.crash(secs(7200)).await;
    let [draft] = &waiting(&stage).await[..] else { panic!() };
    assert_eq!((draft.asked.as_str(), draft.text.as_str()), ("what do I get?", "We refund 900."));
    assert_eq!(
        (texts_to(&stage, "mei").len(), stage.platform.previewed().len(), stage.platform.typed()),
        (0, 0, 0)
    );

    decide(&stage, draft, Decision::Send).await.unwrap();
    assert_eq!(decide(&stage, draft, Decision::Send).await, Err(DraftError::NotWaiting(draft.id)));
    assert_eq!(texts_to(&stage, "mei"), ["We refund 900."]);
    assert_eq!(stage.outcome(id.clone()).await, "replied");
    assert!(steps_of(&stage, &id).await.contains("the test let the draft go"));
}

#[tokio::test(start_paused = true)]
async fn the_conversation_has_the_edited_words_in_place_of_all_that_the_turn_said() {
    let stage = stage().await;
    stage.model.script(|asked| match asked.follows_tool() {
        false => Reply::call("message", json!({"text": "Perhaps 900."})),
        true => "We refund 900.".into(),
    });
    let id = stage.private("mei", "what do I get?").await;
    let draft = waiting(&stage).await.remove(0);
    assert_eq!(draft.text, "Perhaps 900.\n\nWe refund 900.");
    assert_eq!(decide(&stage, &draft, Decision::Edit(" ".into())).await, Err(DraftError::Empty));
    decide(&stage, &draft, Decision::Edit("We refund 90 only.".into())).await.unwrap();

    assert_eq!(texts_to(&stage, "mei"), ["We refund 90 only."]);
    assert_eq!(stage.outcome(id).await, "replied");
    assert!(next_request(&stage).await.contains("We refund 90 only."));
    assert!(!format!("{:?}", stage.model.last().entries).contains("900."));
}

#[tokio::test(start_paused = true)]
async fn a_draft_that_is_dropped_or_expires_has_its_own_outcome_and_the_agent_knows() {
    for (is_dropped, outcome) in [(true, "cancelled (dropped)"), (false, "expired (unreviewed)")] {
        let stage = stage().await;
        let id = stage.private("mei", "what do I get?").await;
        let draft = waiting(&stage).await.remove(0);
        if is_dropped {
            decide(&stage, &draft, Decision::Drop).await.unwrap();
        } else {
            sleep(secs(86_400)).await;
        }
        assert_eq!(waiting(&stage).await, []);
        assert_eq!(stage.outcome(id).await, outcome);
        assert_eq!(texts_to(&stage, "mei"), [""; 0]);
        let request = next_request(&stage).await;
        assert!(request.contains("never sent") && !request.contains("900"), "{request}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_admin_decides_in_private_and_nobody_else_can() {
    let stage = stage().await;
    stage.private("mei", "what do I get?").await;
    let draft = waiting(&stage).await.remove(0);
    let notice = stage.platform.said("We refund 900.").await;
    assert_eq!(notice.chat, Chat::private("admin"));

    stage.private("bo", "/drafts").await;
    stage.private("bo", &format!("/send {}", draft.id)).await;
    stage.group("g", "admin", "@bot /drafts").await;
    assert_eq!(waiting(&stage).await.len(), 1);
    assert_eq!(stage.platform.texts().concat().matches("900.").count(), 1);

    stage.outcome(stage.private("admin", "/drafts").await).await;
    assert!(texts_to(&stage, "admin")[1].contains(&draft.id.to_string()));
    let mut reply = stage.platform.message(vec![Segment::text("/send We refund 90.\nSorry.")]);
    reply.quote = Some(Quote::new(notice.id));
    stage.deliver(Chat::private("admin"), "admin", reply).await;
    assert_eq!(waiting(&stage).await, []);
    assert_eq!(texts_to(&stage, "mei"), ["We refund 90.\nSorry."]);
}

#[tokio::test(start_paused = true)]
async fn approvals_and_the_gateway_s_notices_are_not_held() {
    let probe = Probe::new();
    let stage = Stage::start(|config| {
        probe.offer(config);
        config.accounts[0].policy.review = true;
    })
    .await;
    stage.model.call_on("do it", "probe", json!({"reach": "escalated"}));
    stage.outcome(stage.group("g", "admin", "@bot do it").await).await;
    assert_eq!(approvals(&stage), 1);

    stage.model.script(|_| Reply::error(Failure::Auth, "bad key"));
    assert_eq!(stage.outcome(stage.private("mei", "hello").await).await, "failed (model_error)");
    assert_eq!(stage.outcome(stage.private("mei", "/help").await).await, "replied");
    assert_eq!(texts_to(&stage, "mei").len(), 2);
    assert_eq!(waiting(&stage).await, []);
}

#[tokio::test(start_paused = true)]
async fn forget_erases_a_draft_and_what_the_admins_were_told_of_it() {
    let stage = stage().await;
    stage.model.script(|_| "a walnut, then");
    let id = stage.private("mei", "my secret is walnut").await;
    assert_eq!(waiting(&stage).await.len(), 1);
    stage.private("mei", "/forget").await;
    assert_eq!(waiting(&stage).await, []);
    assert_eq!(stage.outcome(id).await, "cancelled");
    let journal =
        claw_store::Store::journal(&*stage.store, &Default::default(), 100).await.unwrap();
    assert!(!format!("{journal:?}").contains("walnut"), "{journal:#?}");
}
