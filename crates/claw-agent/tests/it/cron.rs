//! Scheduled jobs and the `cron` tool.

use claw_agent::cron::{self, CronJob, When};
use claw_protocol::Sender;
use claw_testkit::{Reply, Stage};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{Probe, secs};

/// Makes the model call `cron` with `arguments` in a private chat with `user`, and returns the result.
async fn call(stage: &Stage, user: &str, arguments: Value) -> String {
    stage.model.script(move |asked| match asked.newest() {
        text if text.starts_with("[reminder]") => "Stretch!".into(),
        _ if asked.follows_tool() => "NO_REPLY".into(),
        _ => Reply::call("cron", &arguments),
    });
    stage.outcome(stage.private(user, &stage.model.requests().len().to_string()).await).await;
    stage.model.last().newest()
}

#[tokio::test(start_paused = true)]
async fn a_daily_job_fires_in_its_zone_and_missed_days_fire_once() {
    let mut stage = Stage::start(|_| ()).await;
    call(&stage, "admin", json!({"action": "add", "expr": "30 8 * * *", "prompt": "say stretch"}))
        .await;
    let first = stage.platform.said("Stretch!").await;
    assert_eq!(first.at.strftime("%FT%R").to_string(), "2027-01-05T00:30");
    assert_eq!(first.chat.id.as_str(), "admin");
    assert!(!stage.model.last().tools.contains(&"cron".into()));
    stage.engine.drain().await;
    stage.crash(secs(3 * 86_400 + 3600)).await;
    sleep(secs(3600)).await;
    assert_eq!(stage.platform.sent().len(), 2);
    assert!(stage.model.last().newest().contains("It was due at 2027-01-06"));

    let listed = call(&stage, "admin", json!({"action": "list"})).await;
    assert!(listed.contains("at 2027-01-09 08:30:00 Asia/Shanghai"), "{listed}");
    call(&stage, "admin", json!({"action": "remove", "id": listed.split(' ').next()})).await;
    assert_eq!(cron::list(&*stage.store).await, Ok(vec![]));
}

#[tokio::test(start_paused = true)]
async fn an_occurrence_starts_its_command_once_through_three_crashes() {
    let probe = Probe::new();
    let mut stage = Stage::start(|config| probe.offer(config)).await;
    call(&stage, "admin", json!({"action": "add", "in_s": 10, "prompt": "back up"})).await;
    stage.model.script(|asked| {
        if asked.follows_tool() {
            Reply::from("done").after(60)
        } else {
            Reply::call("probe", json!({"seconds": 60}))
        }
    });
    for _ in 0..3 {
        sleep(secs(20)).await;
        stage.crash(secs(1)).await;
    }
    stage.engine.drain().await;
    assert_eq!(probe.runs(), 1);
    assert_eq!(stage.platform.texts(), ["done"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_with_the_rights_that_its_maker_has_then() {
    let stage = Stage::start(|_| ()).await;
    for (maker, may_spawn) in [("admin", true), ("mei", false)] {
        let address = format!("test:default:private:{maker}").parse().unwrap();
        let when = When::At("2027-01-04T11:00".into());
        let job = CronJob::new(
            "main".into(),
            address,
            Sender::new(maker, ""),
            maker,
            &when,
            "Asia/Shanghai",
            stage.clock.now(),
        );
        cron::add(&*stage.store, job.unwrap()).await.unwrap();
        stage.engine.scan().await.unwrap();
        sleep(secs(1)).await;
        assert!(may_spawn || cron::list(&*stage.store).await.unwrap().len() == 2);
    }
    sleep(secs(3600)).await;
    let requests = stage.model.requests();
    assert_eq!(requests.len(), 2);
    for asked in requests {
        let is_admins_job = asked.newest().ends_with("admin");
        assert_eq!(asked.tools.contains(&"spawn".into()), is_admins_job);
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_that_cannot_work_is_refused_with_the_reason() {
    let stage = Stage::start(|_| ()).await;
    for (arguments, reason) in [
        (json!({"action": "add", "prompt": "x"}), "exactly one"),
        (json!({"action": "add", "in_s": 5}), "the prompt"),
        (
            json!({"action": "add", "prompt": "x", "at": "2020-01-01T08:00"}),
            "it is now 2027-01-04T10:00",
        ),
        (json!({"action": "add", "prompt": "x", "in_s": 5, "timezone": "Mars"}), "IANA"),
        (json!({"action": "remove", "id": "1"}), "no job"),
    ] {
        assert!(call(&stage, "admin", arguments).await.contains(reason), "{reason}");
    }
    for count in 1..=21 {
        let result =
            call(&stage, "admin", json!({"action": "add", "prompt": "x", "in_s": 9999})).await;
        assert_eq!(result.contains("at most 20"), count > 20);
    }
}

#[tokio::test(start_paused = true)]
async fn members_may_set_a_few_reminders_of_their_own_where_that_is_allowed() {
    let stage = crate::with_policy(|policy| policy.reminders_per_member = 2).await;
    let cron = async |arguments| {
        crate::result_of(&stage, claw_protocol::Chat::group("g"), "cron", arguments).await
    };
    let too_often = cron(json!({"action": "add", "prompt": "nag", "expr": "*/5 * * * *"})).await;
    assert!(too_often.contains("at most once a day"), "{too_often}");
    assert!(
        cron(json!({"action": "add", "prompt": "pills", "expr": "0 8 * * *"}))
            .await
            .starts_with("Added")
    );
    assert!(cron(json!({"action": "add", "prompt": "tea", "in_s": 60})).await.starts_with("Added"));
    let too_many = cron(json!({"action": "add", "prompt": "more", "in_s": 60})).await;
    assert!(too_many.contains("at most 2"), "{too_many}");

    stage.model.call_on("mine?", "cron", json!({"action": "list"}));
    stage.outcome(stage.group("g", "bo", "@bot mine?").await).await;
    assert!(!stage.model.last().newest().contains("pills"));
    tokio::time::sleep(crate::secs(61)).await;
    assert!(stage.model.last().newest().ends_with("Do this now: tea"));
}

#[tokio::test(start_paused = true)]
async fn a_text_is_posted_at_its_interval_without_a_model_and_keeps_step_across_a_crash() {
    let mut stage = Stage::start(|_| ()).await;
    let add = |seconds| json!({"action": "add", "text": "Stand up!", "every_s": seconds});
    for (seconds, result) in [(59, "at least 60"), (5400, "then every 5400 s: posts")] {
        stage.model.call_on("nag", "cron", add(seconds));
        stage.outcome(stage.private("admin", "nag").await).await;
        assert!(stage.model.last().newest().contains(result), "{}", stage.model.last().newest());
    }
    let began = stage.clock.now();
    let calls = stage.model.requests().len();
    sleep(secs(6000)).await;
    stage.crash(secs(12_000)).await;
    sleep(secs(11 * 5400)).await;
    let mut posts = stage.platform.sent();
    posts.retain(|sent| sent.draft.text() == "Stand up!");
    let times: Vec<_> = posts.iter().map(|sent| sent.at.duration_since(began).as_secs()).collect();
    assert_eq!(times[..4], [5400, 18_000, 21_600, 27_000]);
    assert_eq!(stage.model.requests().len(), calls);
    // Notes are taken once, of the two turns in which the job was made.
    assert_eq!(stage.scribe.requests().len(), 1);
}
