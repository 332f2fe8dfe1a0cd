//! What a store must do with held parts, suspended and retried jobs, and shared texts.

use claw_protocol::Draft;
use claw_store::{
    Fate, Id, Outcome, Part, PartKey, SessionKey, SharedText, Store, StoreError, Wait, WaitFilter,
};

use super::{GROUP, address, commit, id, job, time};

const THREAD: &str = "test:default:group:1#7";
const OTHER: &str = "test:default:group:12";
const DAY: i64 = 86_400;

fn wait(second: i64, place: &str, cause: &str) -> Wait {
    Wait::new(id(second), SessionKey::from(place), address(place), cause, time(second))
}

async fn accept(store: &dyn Store, places: &[&str]) {
    let accepted = commit(store, |batch| {
        for (place, second) in places.iter().zip(0..) {
            batch
                .accept(job(second, place, &format!("m{second}")).with_session(*place), Vec::new());
        }
    });
    accepted.await.unwrap();
}

async fn open(store: &dyn Store) -> Vec<Id> {
    store.open_jobs().await.unwrap().iter().map(|job| job.id).collect()
}

async fn waiting(store: &dyn Store, filter: WaitFilter) -> Vec<Id> {
    store.waits(&filter, 10).await.unwrap().iter().map(|wait| wait.request).collect()
}

fn is_conflict<T>(result: Result<T, StoreError>) -> bool {
    matches!(result, Err(StoreError::Conflict(_)))
}

pub(super) async fn a_held_part_keeps_its_event_pending(store: &dyn Store) {
    accept(store, &[GROUP]).await;
    let key = PartKey { id: id(1), request: id(0) };
    let held = commit(store, |batch| {
        batch.post(Part::new(key, address(GROUP), Draft::plain("draft")).with_fate(Fate::Held));
        batch.conclude(id(0), Outcome::Replied.into(), Vec::new());
    });
    assert_eq!(held.await.unwrap(), []);
    assert_eq!(store.open_parts().await.unwrap(), []);
    assert_eq!(store.prune(time(DAY), 10).await.unwrap(), 0);
    commit(store, |batch| batch.mark(key, Fate::Queued, time(2))).await.unwrap();
    assert_eq!(store.open_parts().await.unwrap().len(), 1);
}

pub(super) async fn a_suspended_job_is_pending_but_not_open(store: &dyn Store) {
    accept(store, &[GROUP, THREAD, OTHER, GROUP]).await;
    let waits = [wait(0, GROUP, "a"), wait(1, THREAD, "a"), wait(2, OTHER, "b")];
    let suspended = commit(store, |batch| {
        waits.iter().for_each(|wait| batch.suspend(wait.clone(), Vec::new()))
    });
    assert_eq!(suspended.await.unwrap(), []);
    assert_eq!(open(store).await, [id(3)]);
    assert_eq!(store.record(id(0)).await.unwrap().unwrap().outcome(), Wait::verdict());
    assert_eq!(store.prune(time(DAY), 10).await.unwrap(), 0);
    assert_eq!(store.wait_counts().await.unwrap(), [("a".to_owned(), 2), ("b".to_owned(), 1)]);
    assert_eq!(store.waits(&WaitFilter::Cause("a".into()), 1).await.unwrap(), waits[..1]);
    assert_eq!(waiting(store, WaitFilter::Overdue("a".into(), time(1))).await, [id(0)]);
    assert_eq!(waiting(store, WaitFilter::Address(address(THREAD))).await, [id(1)]);
    assert_eq!(waiting(store, WaitFilter::Chat(address(THREAD))).await, [id(0), id(1)]);

    let ahead = async |wait: Wait| {
        store.wait_ahead(&wait).await.unwrap().map(|other| (other.request, other.is_resumed))
    };
    assert_eq!(ahead(wait(0, GROUP, "a")).await, None);
    assert_eq!(ahead(wait(3, GROUP, "b")).await, Some((id(2), false)));
    let resume = |second| commit(store, move |batch| batch.resume(GROUP.into(), id(second)));
    resume(0).await.unwrap();
    assert!(is_conflict(resume(0).await) && is_conflict(resume(3).await));
    assert_eq!(open(store).await, [id(0), id(3)]);
    assert_eq!(ahead(wait(3, GROUP, "a")).await, Some((id(1), false)));
    assert_eq!(ahead(wait(3, GROUP, "c")).await, Some((id(0), true)));

    let mut again = wait(0, GROUP, "c");
    again.since = time(100);
    commit(store, |batch| batch.suspend(again, Vec::new())).await.unwrap();
    assert_eq!(
        store.waits(&WaitFilter::Cause("c".into()), 1).await.unwrap(),
        [wait(0, GROUP, "c")]
    );

    // Another turn has answered it meanwhile.
    let merged = commit(store, |batch| batch.conclude(id(0), Outcome::Merged.into(), Vec::new()));
    assert_eq!(merged.await.unwrap().len(), 1);
    resume(0).await.unwrap();
    assert_eq!(open(store).await, [id(3)]);
    assert_eq!(ahead(wait(3, GROUP, "c")).await, None);
}

pub(super) async fn a_stop_ends_a_wait_and_prevents_one(store: &dyn Store) {
    accept(store, &[GROUP]).await;
    let suspend = || commit(store, |batch| batch.suspend(wait(0, GROUP, "a"), Vec::new()));
    suspend().await.unwrap();
    commit(store, |batch| batch.stop(GROUP.into(), id(0))).await.unwrap();
    assert!(store.open_jobs().await.unwrap()[0].stopped);
    assert!(is_conflict(suspend().await));
    assert_eq!(store.wait_counts().await.unwrap(), []);
}

pub(super) async fn only_a_failed_job_is_retried(store: &dyn Store) {
    accept(store, &[GROUP, GROUP]).await;
    let ended = commit(store, |batch| {
        batch.count_crashes(id(0), 4);
        batch.conclude(id(0), Outcome::Failed.into(), Vec::new());
        batch.conclude(id(1), Outcome::Silent.into(), Vec::new());
    });
    ended.await.unwrap();
    let retry = |second| commit(store, move |batch| batch.retry(id(second), Vec::new()));
    retry(0).await.unwrap();
    assert!(is_conflict(retry(0).await) && is_conflict(retry(1).await));
    assert_eq!(open(store).await, [id(0)]);
    assert_eq!(store.record(id(0)).await.unwrap().unwrap().job.crashes, 0);
    let settled = commit(store, |batch| batch.conclude(id(0), Outcome::Silent.into(), Vec::new()));
    assert_eq!(settled.await.unwrap().len(), 1);
}

pub(super) async fn a_text_goes_with_its_message_its_chat_or_its_time(store: &dyn Store) {
    let text =
        |key: i64, words: &str, day: i64| SharedText::new(key, words, id(key), time(day * DAY));
    let kept = commit(store, |batch| {
        batch.keep_text(text(0, "nul \0, id \"7\"", 0));
        batch.keep_text(text(1, "first", 0).with_chat(address(GROUP)));
        batch.keep_text(text(2, "a line, id \"7\"", 0).with_chat(address(THREAD)));
        batch.keep_text(text(3, "a line, id \"77\"", 0).with_chat(address(GROUP)));
        batch.keep_text(text(4, "a line, id \"7\"", 0).with_chat(address(OTHER)));
        batch.keep_text(text(0, "nul \0, id \"7\"", 5));
    });
    kept.await.unwrap();
    let keys = async || {
        let mut keys = Vec::new();
        for key in 0..5 {
            keys.extend(store.text(key).await.unwrap().map(|_| key));
        }
        keys
    };
    assert_eq!(store.text(0).await.unwrap().unwrap(), "nul \0, id \"7\"");
    commit(store, |batch| batch.erase_texts(address(GROUP), id(1), ", id \"7\"".into()))
        .await
        .unwrap();
    assert_eq!(keys().await, [0, 3, 4]);
    commit(store, |batch| batch.redact(address(GROUP))).await.unwrap();
    store.prune(time(DAY), 10).await.unwrap();
    assert_eq!(keys().await, [0, 4]);
    store.prune(time(2 * DAY), 10).await.unwrap();
    assert_eq!(keys().await, [0]);
}
