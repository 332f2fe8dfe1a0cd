//! Work that only a newer release can do.

use claw_agent::cron::{self, CronJob, When};
use claw_protocol::{Chat, Draft, Segment, Sender};
use claw_store::{Batch, Followup, Grant, Id, Job, Part, PartKey, SessionKey, Store, Timer};
use claw_testkit::Stage;
use jiff::Timestamp;
use serde_json::{from_value, json};
use tokio::time::sleep;

use crate::secs;

/// Stores a job, a part and a timer for Mei's chat, each of a kind that this release does not know, and returns the job.
async fn store_unknown_work(stage: &Stage, store: &dyn Store, now: Timestamp) -> Job {
    let message = stage.platform.message(vec![Segment::text("from a fax")]);
    let event = stage.platform.event(Chat::private("mei"), "mei", message);
    let id = Id::at(now);
    let mut job = Job::new(id, event);
    let cause = from_value(json!({"unknown": {"name": "fax"}})).unwrap();
    job.followup = Some(Followup::new(id, cause, "go", Grant::default()));
    job.session = Some(SessionKey::new(&"main".into(), &job.event.address));
    job.agent = Some("main".into());
    let key = PartKey { id: Id::at(now - secs(1)), request: id };
    let mut part = Part::new(key, job.event.address.clone(), Draft::plain("not yet"));
    part.fate = from_value(json!({"fate": "unknown", "name": "review", "is_open": true})).unwrap();

    let mut batch = Batch::default();
    batch.accept(job.clone(), Vec::new());
    batch.post(part);
    batch.set_timer(Timer { key: "job:new".into(), due: now, data: json!({"debounce": 1}) });
    store.commit(batch.into()).await.unwrap();
    job
}

#[tokio::test(start_paused = true)]
async fn a_lone_node_leaves_it_untouched_and_goes_on() {
    let mut stage = Stage::start(|_| ()).await;
    let job = store_unknown_work(&stage, &*stage.store, stage.clock.now()).await;
    let record = stage.store.record(job.id).await.unwrap();
    let timers = stage.store.timers("job:", 9).await.unwrap();
    for _ in 0..5 {
        stage.crash(secs(3600)).await;
        assert_eq!(stage.outcome(stage.private("mei", "hi").await).await, "replied");
        assert_eq!(stage.engine.health().left_for_newer, 2);
    }
    assert!(stage.engine.health().is_good());
    assert_eq!(stage.platform.texts(), ["ok"; 5]);

    let address = job.event.address.clone();
    let when = When::In(secs(60));
    let maker = Sender::new("mei", "");
    let reminder =
        CronJob::new("main".into(), address, maker, "go", &when, "UTC", stage.clock.now());
    cron::add(&*stage.store, reminder.unwrap()).await.unwrap();
    stage.engine.scan().await.unwrap();
    sleep(secs(120)).await;
    assert_eq!(stage.platform.texts().len(), 6, "a timer behind the unknown one fires");
    assert_eq!(stage.store.record(job.id).await.unwrap(), record);
    assert_eq!(stage.store.timers("job:", 9).await.unwrap(), timers);
}

#[tokio::test(start_paused = true)]
async fn a_repeating_job_keeps_a_field_that_is_unknown() {
    let stage = Stage::start(|_| ()).await;
    let address = "test:default:private:mei".parse().unwrap();
    let when = When::Expr("0 * * * *".into());
    let maker = Sender::new("mei", "");
    let job = CronJob::new("main".into(), address, maker, "go", &when, "UTC", stage.clock.now());
    let mut stored = json!(job.unwrap());
    stored["model"] = "test/other".into();
    cron::add(&*stage.store, from_value(stored).unwrap()).await.unwrap();
    stage.engine.scan().await.unwrap();
    stage.platform.said("ok").await;
    let timers = stage.store.timers("job:", 1).await.unwrap();
    assert_eq!(timers[0].data["job"]["model"], "test/other");
}

#[cfg(unix)]
#[tokio::test]
async fn an_older_node_frees_the_leases_that_a_newer_one_needs() {
    use std::sync::Arc;

    use claw_store::{Lease, SqlStore};

    let Some(server) = claw_testkit::Postgres::start() else { return };
    let url = server.database();
    let stage = Stage::start(|config| config.max_age = secs(100 * 365 * 86_400)).await;
    stage.engine.shutdown(secs(0)).await;
    let newer = SqlStore::join(&url, "newer").await.unwrap();
    let job = store_unknown_work(&stage, &newer, Timestamp::now() - secs(5)).await;
    let record = newer.record(job.id).await.unwrap();

    let older = Arc::new(SqlStore::join(&url, "older").await.unwrap());
    let engine = claw_agent::Engine::builder(older).start(stage.config.clone()).await.unwrap();
    stage.private("mei", "hi").await;
    stage.platform.said("ok").await;
    engine.drain().await;
    assert_eq!(engine.health().left_for_newer, 2);

    let node = newer.node().unwrap();
    for lease in [Lease::session(job.session.as_ref().unwrap()), Lease::chat(&job.event.address)] {
        while node.acquire(vec![lease.clone()], 1).await.unwrap().is_empty() {
            node.news().await;
        }
    }
    assert_eq!(newer.record(job.id).await.unwrap(), record);
}
