use claw_llm::Failure;
use claw_testkit::Reply;
use claw_world::{Activity, BeatOutcome};
use serde_json::json;

use crate::{Home, pass};

#[tokio::test(start_paused = true)]
async fn beats_keep_to_the_window_and_a_night_is_one_notice() {
    let mut home = Home::new().await;
    home.live().await;
    pass(86_400 - 10).await;
    assert_eq!(
        (home.calls(), home.count(BeatOutcome::Idle), home.status().await.lived_s),
        (240, 240, 7200)
    );
    pass(100).await;
    let told = home
        .stage
        .model
        .requests()
        .iter()
        .filter(|asked| asked.newest().contains("without you since 2027-01-04 12:00"))
        .count();
    assert_eq!((told, home.stage.platform.sent().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_slow_beat_skips_the_next_and_a_reload_cuts_it_off_before_it_can_act() {
    let mut home = Home::new().await;
    home.stage
        .model
        .script(|_| Reply::call("act", json!({"action": "stale", "seconds": 9})).after(100));
    home.live().await;
    pass(95).await;
    assert_eq!((home.calls(), home.count(BeatOutcome::SkippedOverlap)), (1, 3));
    home.settings.windows = vec!["20:00-21:00".parse().unwrap()];
    home.live().await;
    assert_eq!(home.stage.engine.pending(), 0);
    pass(600).await;
    assert!(home.calls() == 1 && !home.status().await.summary.contains("stale"));
    let log = claw_world::log(&*home.stage.store, &"main".into(), 9).await.unwrap();
    let log: Vec<_> = log.iter().map(|line| (line.outcome, line.count, line.calls)).collect();
    assert_eq!(log, [(BeatOutcome::SkippedOverlap, 3, 0), (BeatOutcome::Failed, 1, 1)]);
}

#[tokio::test(start_paused = true)]
async fn the_operators_hand_wins_over_the_window() {
    let mut home = Home::new().await;
    claw_world::pause(&*home.stage.store, &"main".into()).await.unwrap();
    home.live().await;
    pass(3 * 3600).await;
    assert_eq!((home.calls(), home.status().await.activity), (0, Activity::Paused));
    claw_world::resume(
        &*home.stage.store,
        &home.stage.config.agents[0],
        &home.settings,
        home.stage.clock.now(),
    )
    .await
    .unwrap();
    home.worlds.as_ref().unwrap().poke().await;
    pass(45).await;
    assert_eq!(home.calls(), 2);
    pass(86_400).await;
    assert!(matches!(home.status().await.activity, Activity::Closed { .. }));
}

#[tokio::test(start_paused = true)]
async fn a_wait_has_a_floor_survives_a_crash_and_is_ended_by_a_message() {
    let mut home = Home::new().await;
    home.stage.model.script(|_| Reply::call("wait", json!({"seconds": 1})));
    home.live().await;
    pass(100).await;
    home.crash(1).await;
    pass(490).await;
    assert_eq!(home.calls(), 1);
    pass(60).await;
    assert_eq!(home.calls(), 2);
    home.stage.group("elsewhere", "lin", "hello").await;
    pass(60).await;
    assert_eq!(home.calls(), 2);
    home.stage.group("g", "lin", "hello").await;
    pass(90).await;
    assert!(home.calls() == 3 && home.stage.model.last().newest().contains("woke you"));
}

#[tokio::test(start_paused = true)]
async fn an_unwritten_persona_starts_no_world_until_it_is_written() {
    let mut home = Home::new().await;
    home.write("profile.md", "She is kind.\n- TODO: her name");
    home.live().await;
    pass(100).await;
    assert!(
        matches!(home.status().await.activity, Activity::Unwritten { reason } if reason.ends_with("profile.md:2 is not written yet: - TODO: her name"))
    );
    assert_eq!(home.calls(), 0);
    home.write("profile.md", "");
    pass(30).await;
    assert_eq!(home.calls(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_a_failed_beat_and_one_call() {
    let mut home = Home::new().await;
    home.stage.model.script(|_| Reply::error(Failure::RateLimited, "slow down"));
    home.live().await;
    pass(100).await;
    assert_eq!(
        (home.calls(), home.count(BeatOutcome::Failed), home.count(BeatOutcome::Idle)),
        (4, 4, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn twelve_idle_days_hold_the_cap_and_a_refused_key_pauses_only_the_beats() {
    let mut home = Home::new().await;
    (home.settings.calls_per_day, home.settings.beat_s) = (30, 120);
    home.live().await;
    for day in 1..=12 {
        pass(3000).await;
        home.crash(10).await;
        pass(86_400 - 3011).await;
        assert!(
            (day * 28..=day * 30).contains(&home.calls()),
            "{} calls after {day} days",
            home.calls()
        );
        pass(1).await;
    }
    pass(1).await;
    home.stage.model.script(|asked| {
        if asked.newest().starts_with("[beat]") {
            Reply::error(Failure::Auth, "bad key")
        } else {
            "ok".into()
        }
    });
    let before = home.calls();
    pass(3600).await;
    assert_eq!(home.calls() - before, 3);
    assert!(
        matches!(home.status().await.activity, Activity::Halted { reason, .. } if reason.contains("bad key"))
    );
    assert_eq!(home.stage.outcome(home.stage.private("mei", "hello").await).await, "replied");
}
