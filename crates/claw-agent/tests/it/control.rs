//! Chat commands, collected messages, pairing and token budgets.

use claw_agent::{DmPolicy, QueueMode, pairing};
use claw_testkit::{Reply, Stage};
use serde_json::json;
use tokio::time::sleep;

use crate::{Probe, echo, secs};

#[tokio::test(start_paused = true)]
async fn stop_skips_the_queue_and_spares_other_peoples_turns() {
    let stage = Stage::start(|config| Probe::new().offer(config)).await;
    stage.model.script(|asked| {
        if asked.newest().ends_with("slow") {
            Reply::call("probe", json!({"seconds": 600}))
        } else {
            echo(asked).into()
        }
    });
    let running = stage.group("g", "mei", "@bot slow").await;
    let waiting = stage.group("g", "mei", "@bot next").await;
    let other = stage.group("g", "lin", "@bot mine").await;
    sleep(secs(1)).await;
    let before = stage.clock.now();
    stage.group("g", "mei", "@bot /stop").await;
    assert_eq!(stage.outcome(running).await, "cancelled");
    assert_eq!(stage.outcome(waiting).await, "cancelled");
    assert_eq!(stage.outcome(other).await, "replied");
    assert_eq!(stage.clock.now(), before);
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_arrives_with_its_message_still_stops_it_and_holds_across_a_crash() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("late").after(60));
    let (slow, _) =
        tokio::join!(biased; stage.private("mei", "think"), stage.private("mei", "/STOP"));
    stage.crash(secs(1)).await;
    assert_eq!(stage.outcome(slow).await, "cancelled");
    assert_eq!(stage.platform.texts(), ["Stopped."]);
}

#[tokio::test(start_paused = true)]
async fn new_waits_its_turn_and_empties_the_conversation() {
    let stage = Stage::start(|_| ()).await;
    stage.model.script(|_| Reply::from("noted").after(5));
    for text in ["first", "/new", "/newer"] {
        stage.private("mei", text).await;
    }
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["noted", "This is a new conversation.", "noted"]);
    assert_eq!(stage.model.last().entries.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn status_why_and_help_need_no_model_and_keep_to_their_chat() {
    let stage = Stage::start(|_| ()).await;
    let elsewhere = stage.private("lin", "hello").await;
    let request = stage.explain(&elsewhere).await.request_id;
    stage.group("g", "mei", "lunch?").await;
    stage.group("g", "lin", "yes").await;
    for (command, words) in [
        ("/why".into(), "ignored (not_mentioned)"),
        (format!("/why {request}"), "no record"),
        ("/status".into(), "Agent main, on test/model, with the member preset."),
        ("/help".into(), "/stop"),
    ] {
        stage.engine.drain().await;
        assert_eq!(
            stage.outcome(stage.group("g", "mei", &format!("@bot {command}")).await).await,
            "replied"
        );
        assert!(stage.platform.texts().last().unwrap().contains(words), "{command}");
    }
    stage.outcome(stage.private("lin", "/why").await).await;
    assert!(stage.platform.texts().last().unwrap().contains(&format!("{request}: replied")));
    assert_eq!(stage.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn collect_makes_one_turn_of_a_senders_waiting_messages_even_across_a_crash() {
    let mut stage =
        Stage::start(|config| config.accounts[0].policy.queue = QueueMode::Collect).await;
    stage.model.script(|asked| Reply::from(echo(asked)).after(10));
    stage.group("g", "mei", "@bot one").await;
    sleep(secs(1)).await;
    let mut ids = Vec::new();
    for (user, text) in [("mei", "@bot two"), ("lin", "@bot other"), ("mei", "@bot three")] {
        ids.push(stage.group("g", user, text).await);
    }
    sleep(secs(15)).await;
    stage.crash(secs(1)).await;
    assert_eq!(stage.outcome(ids[2].clone()).await, "merged");
    assert_eq!(stage.platform.texts(), ["echo @you one", "echo @you three", "echo @you other"]);
    assert!(stage.model.requests()[2].newest().contains("@you two"));
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_resumes_before_its_account_connects_still_knows_the_bot() {
    let mut stage = Stage::start(|_| ()).await;
    stage.model.script(|asked| Reply::from(echo(asked)).after(10));
    stage.group("g", "mei", "@bot one").await;
    stage.platform.set_connected(false);
    stage.crash(secs(1)).await;
    sleep(secs(30)).await;
    stage.platform.set_connected(true);
    stage.engine.drain().await;
    assert_eq!(stage.platform.texts(), ["echo @you one"]);
}

#[tokio::test(start_paused = true)]
async fn a_stranger_gets_one_code_and_is_answered_once_it_is_approved() {
    let stage =
        Stage::start(|config| config.accounts[0].policy.dm_policy = DmPolicy::Pairing).await;
    let (first, _) = tokio::join!(stage.private("mei", "hello"), stage.private("mei", "anyone?"));
    assert_eq!(stage.outcome(first).await, "ignored (not_paired)");
    let [notice] = &stage.platform.texts()[..] else { panic!("not one notice") };
    let code = notice.rsplit(' ').next().unwrap().to_lowercase();
    assert_eq!(
        pairing::approve(&*stage.store, &code, stage.clock.now() + secs(3600)).await,
        Ok(None)
    );
    let request = pairing::approve(&*stage.store, &code, stage.clock.now()).await.unwrap().unwrap();
    assert_eq!(stage.outcome(stage.private("mei", "now?").await).await, "replied");
    assert_eq!(pairing::revoke(&*stage.store, &request.account, &request.user).await, Ok(true));
    assert_eq!(stage.outcome(stage.private("mei", "and now?").await).await, "ignored (not_paired)");

    for stranger in 1..50 {
        stage.private(&stranger.to_string(), "hi").await;
    }
    assert_eq!(stage.outcome(stage.private("late", "hi").await).await, "ignored (pairing_full)");
    sleep(secs(3600)).await;
    assert_eq!(stage.outcome(stage.private("late", "hi").await).await, "ignored (not_paired)");
}

#[tokio::test(start_paused = true)]
async fn a_budget_holds_across_a_crash_is_told_once_and_renews_at_the_agents_midnight() {
    for per_user in [false, true] {
        let mut stage = Stage::start(|config| {
            let budget = &mut config.agents[0].settings.budget;
            if per_user {
                budget.tokens_per_user_per_day = Some(10);
            } else {
                budget.tokens_per_day = Some(10);
            }
        })
        .await;
        // Notes would use the same budget.
        stage.scribe.script(|_| Reply::error(claw_llm::Failure::Auth, "no"));
        assert_eq!(stage.outcome(stage.private("mei", "one").await).await, "replied");
        for text in ["two", "three"] {
            stage.crash(secs(1)).await;
            assert_eq!(stage.outcome(stage.private("mei", text).await).await, "failed (budget)");
        }
        assert_eq!(stage.platform.sent().len(), 2);
        assert_eq!(stage.outcome(stage.private("lin", "mine").await).await == "replied", per_user);
        sleep(secs(14 * 3600)).await;
        assert_eq!(stage.outcome(stage.private("mei", "four").await).await, "replied");
    }
}

#[tokio::test(start_paused = true)]
async fn an_auto_responder_is_stopped_within_a_fixed_count() {
    let stage = Stage::start(|_| ()).await;
    let mut turns = 0;
    while stage.outcome(stage.private("away", "I am on leave.").await).await == "replied" {
        turns += 1;
        sleep(secs(8)).await;
    }
    assert_eq!(turns, 10);
    assert_eq!(stage.platform.sent().len(), 11, "ten answers and one notice");
}
