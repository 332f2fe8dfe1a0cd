use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use claw_testkit::Reply;
use claw_world::BeatOutcome;
use jiff::{Timestamp, ToSpan as _, tz::TimeZone};
use serde_json::json;

use crate::{Fixture, advance, is_settling};

/// One model call: when it began, how long it took, and how long a wait it asked for.
struct Call {
    at: Timestamp,
    seconds: i64,
    wait: i64,
    bytes: usize,
}

#[tokio::test(start_paused = true)]
async fn thirty_days_with_restarts_stay_within_every_bound() {
    let mut fixture = Fixture::new().await;
    fixture.stage.config.agents[0].settings.timezone = "Australia/Sydney".into();
    fixture.stage.reload().await;
    fixture.settings.windows =
        ["14:00-15:00", "23:30-00:30"].map(|window| window.parse().unwrap()).into();
    fixture.settings.calls_per_day = 40;
    fixture.settings.beat_s = 60;

    let calls = Arc::new(Mutex::new(Vec::<Call>::new()));
    let clock = fixture.stage.clock;
    let record = Arc::clone(&calls);
    fixture.stage.model.script(move |asked| {
        let mut calls = record.lock().unwrap();
        let number = calls.len();
        let (reply, seconds, wait) = match number % 11 {
            _ if is_settling(asked) => {
                let thing = json!({"op": "add_thing", "id": format!("shell {number}"), "description": "x".repeat(60), "location": "room"});
                (Reply::call("change_world", json!({"outcome": "I found a shell.", "changes": [thing]})), 1, 0)
            }
            0 => (Reply::call("wait", json!({"seconds": 1})), 1, 600),
            1 | 2 => (Reply::call("act", json!({"action": "comb the beach", "seconds": 90})), 1, 0),
            3 => (Reply::call("note", json!({"action": "write", "text": "The tide. ".repeat(50)})), 1, 0),
            4 => (Reply::call("observe", "{}"), 1, 0),
            5 => ("A long thought. ".repeat(200).into(), 150, 0),
            _ => ("Nothing.".into(), 1, 0),
        };
        calls.push(Call { at: clock.now(), seconds, wait, bytes: asked.text().len() });
        reply.after(seconds as u64)
    });
    fixture.start_world().await;
    let mut crashes = Vec::new();
    for day in 0..30 {
        let until_crash = 3600 + day * 97;
        advance(until_crash).await;
        crashes.push(fixture.stage.clock.now());
        fixture.crash(400).await;
        advance(86_400 - until_crash - 400).await;
    }

    let calls = std::mem::take(&mut *calls.lock().unwrap());
    let zone = TimeZone::get("Australia/Sydney").unwrap();
    let mut by_day = BTreeMap::<_, usize>::new();
    for call in &calls {
        let time = zone.to_datetime(call.at);
        assert!(
            matches!((time.hour(), time.minute()), (14, _) | (23, 30..) | (0, ..30)),
            "a call at {time}"
        );
        assert!(call.bytes < 16_000, "a prompt of {} bytes at {time}", call.bytes);
        *by_day.entry(time.date()).or_default() += 1;
    }
    assert_eq!(by_day.len(), 31, "{by_day:?}");
    assert!(by_day.values().all(|count| *count <= 40), "{by_day:?}");
    assert!(calls.len() > 900, "{by_day:?}");
    for pair in calls.windows(2) {
        let ends = pair[0].at + pair[0].seconds.seconds();
        let was_cut = crashes.iter().any(|crash| (pair[0].at..=ends).contains(crash));
        assert!(
            was_cut || pair[1].at >= ends + pair[0].wait.seconds(),
            "a call at {} overlaps a beat or a wait",
            pair[1].at
        );
    }
    for outcome in [
        BeatOutcome::Acted,
        BeatOutcome::Idle,
        BeatOutcome::Waiting,
        BeatOutcome::SkippedOverlap,
        BeatOutcome::Budget,
    ] {
        assert!(fixture.count(outcome) > 0, "{outcome:?}");
    }
    assert_eq!(fixture.status().await.entities, 60);
    assert_eq!(fixture.stage.scribe.requests().len(), 0);
}
