use claw_llm::Failure;
use claw_testkit::Reply;
use claw_world::{Activity, BeatOutcome};
use serde_json::json;

use crate::{Fixture, advance};

#[tokio::test(start_paused = true)]
async fn beats_keep_to_the_window_and_a_night_is_one_notice() {
    let mut fixture = Fixture::new().await;
    fixture.start_world().await;
    advance(86_400 - 10).await;
    assert_eq!(fixture.calls(), 240);
    assert_eq!(fixture.count(BeatOutcome::Idle), 240);
    assert_eq!(fixture.status().await.lived_s, 7200);
    advance(100).await;
    let told = fixture
        .stage
        .model
        .requests()
        .iter()
        .filter(|asked| asked.newest().contains("without you since 2027-01-04 12:00"))
        .count();
    assert_eq!(told, 1);
    assert_eq!(fixture.stage.platform.sent().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_slow_beat_skips_the_next_and_a_reload_cuts_it_off_before_it_can_act() {
    let mut fixture = Fixture::new().await;
    fixture
        .stage
        .model
        .script(|_| Reply::call("act", json!({"action": "stale", "seconds": 9})).after(100));
    fixture.start_world().await;
    advance(95).await;
    assert_eq!(fixture.calls(), 1);
    assert_eq!(fixture.count(BeatOutcome::SkippedOverlap), 3);
    fixture.settings.windows = vec!["20:00-21:00".parse().unwrap()];
    fixture.start_world().await;
    assert_eq!(fixture.stage.engine.pending(), 0);
    advance(600).await;
    assert_eq!(fixture.calls(), 1);
    assert!(!fixture.status().await.summary.contains("stale"));
    let log = claw_world::log(&*fixture.stage.store, &"main".into(), 9).await.unwrap();
    let log: Vec<_> = log.iter().map(|line| (line.outcome, line.count, line.calls)).collect();
    assert_eq!(log, [(BeatOutcome::SkippedOverlap, 3, 0), (BeatOutcome::Failed, 1, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_manual_pause_or_resume_overrides_the_window() {
    let mut fixture = Fixture::new().await;
    claw_world::pause(&*fixture.stage.store, &"main".into()).await.unwrap();
    fixture.start_world().await;
    advance(3 * 3600).await;
    assert_eq!(fixture.calls(), 0);
    assert_eq!(fixture.status().await.activity, Activity::Paused);
    claw_world::resume(
        &*fixture.stage.store,
        &fixture.stage.config.agents[0],
        &fixture.settings,
        fixture.stage.clock.now(),
    )
    .await
    .unwrap();
    fixture.worlds.as_ref().unwrap().poke().await;
    advance(45).await;
    assert_eq!(fixture.calls(), 2);
    advance(86_400).await;
    assert!(matches!(fixture.status().await.activity, Activity::Closed { .. }));
}

#[tokio::test(start_paused = true)]
async fn a_wait_has_a_floor_survives_a_crash_and_is_ended_by_a_message() {
    let mut fixture = Fixture::new().await;
    fixture.stage.model.script(|asked| match asked.tools.iter().any(|tool| tool == "wait") {
        true => Reply::call("wait", json!({"seconds": 1})),
        false => "ok".into(),
    });
    fixture.start_world().await;
    advance(100).await;
    fixture.crash(1).await;
    advance(490).await;
    assert_eq!(fixture.calls(), 1);
    advance(60).await;
    assert_eq!(fixture.calls(), 2);
    fixture.stage.group("elsewhere", "lin", "hello").await;
    advance(60).await;
    assert_eq!(fixture.calls(), 2);
    fixture.stage.group("g", "lin", "@bot hello").await;
    advance(90).await;
    // One call answers the message, and one is the beat's.
    assert_eq!(fixture.calls(), 4);
    assert!(fixture.stage.model.last().newest().contains("woke you"));
}

#[tokio::test(start_paused = true)]
async fn an_unwritten_persona_starts_no_world_until_it_is_written() {
    let mut fixture = Fixture::new().await;
    fixture.write("profile.md", "She is kind.\n- TODO: her name");
    fixture.start_world().await;
    advance(100).await;
    assert!(
        matches!(fixture.status().await.activity, Activity::Unwritten { reason } if reason.ends_with("profile.md:2 is not written yet: - TODO: her name"))
    );
    assert_eq!(fixture.calls(), 0);
    fixture.write("profile.md", "");
    advance(30).await;
    assert_eq!(fixture.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_a_failed_beat_and_one_call() {
    let mut fixture = Fixture::new().await;
    fixture.stage.model.script(|_| Reply::error(Failure::RateLimited, "slow down"));
    fixture.start_world().await;
    advance(100).await;
    assert_eq!(fixture.calls(), 4);
    assert_eq!(fixture.count(BeatOutcome::Failed), 4);
    assert_eq!(fixture.count(BeatOutcome::Idle), 0);
}

#[tokio::test(start_paused = true)]
async fn twelve_idle_days_hold_the_cap_and_a_refused_key_pauses_only_the_beats() {
    let mut fixture = Fixture::new().await;
    fixture.settings.calls_per_day = 30;
    fixture.settings.beat_s = 120;
    fixture.start_world().await;
    for day in 1..=12 {
        advance(3000).await;
        fixture.crash(10).await;
        advance(86_400 - 3011).await;
        assert!(
            (day * 28..=day * 30).contains(&fixture.calls()),
            "{} calls after {day} days",
            fixture.calls()
        );
        advance(1).await;
    }
    advance(1).await;
    fixture.stage.model.script(|asked| {
        if asked.newest().starts_with("[beat]") {
            Reply::error(Failure::Auth, "bad key")
        } else {
            "ok".into()
        }
    });
    let before = fixture.calls();
    advance(3600).await;
    assert_eq!(fixture.calls() - before, 3);
    assert!(
        matches!(fixture.status().await.activity, Activity::Halted { reason, .. } if reason.contains("bad key"))
    );
    assert_eq!(fixture.stage.outcome(fixture.stage.private("mei", "hello").await).await, "replied");
}
