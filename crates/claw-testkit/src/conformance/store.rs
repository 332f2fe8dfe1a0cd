//! What a [`Store`] must do.

mod amendments;
mod recovery;

use std::sync::Arc;

use claw_binding::{Ballot, Question};
use claw_protocol::{
    Address, Draft, Event, Message, Segment, Sender,
    transcript::{Entry, Image, Input},
};
use claw_store::{
    Action, Batch, Cause, Closure, Document, Fate, Filter, Followup, Id, Inquiry, Job, Outcome,
    Part, PartKey, SessionKey, Settled, Step, Store, StoreError, Timer, Verdict,
};
use futures::future::join_all;
use jiff::Timestamp;

/// Checks a [`Store`]. `empty` is called for a new, empty store before each check.
pub async fn store<S: Store>(empty: impl AsyncFn() -> S) {
    an_event_is_stored_once(&empty().await).await;
    a_batch_is_atomic_and_harms_no_other(&empty().await).await;
    an_event_settles_with_its_last_part(&empty().await).await;
    a_part_may_come_before_its_event(&empty().await).await;
    recovery::a_held_part_keeps_its_event_pending(&empty().await).await;
    a_session_is_read_from_its_window(&empty().await).await;
    a_log_keeps_no_images(&empty().await).await;
    a_log_takes_no_entry_that_would_leave_a_gap(&empty().await).await;
    an_event_keeps_its_time_when_its_id_is_ahead(&empty().await).await;
    overheard_talk_is_what_the_session_missed(&empty().await).await;
    only_old_settled_records_are_pruned(&empty().await).await;
    a_question_is_consumed_once(&empty().await).await;
    a_timer_is_taken_once(&empty().await).await;
    the_journal_is_paged_and_filtered(&empty().await).await;
    redaction_takes_one_chats_words_and_leaves_its_outcomes(&empty().await).await;
    documents_have_versions_and_counters_add_up(&empty().await).await;
    let store = empty().await;
    if store.can_amend() {
        amendments::one_message_changes_and_nothing_else(&store).await;
    }
    if store.can_suspend() {
        recovery::a_suspended_job_is_pending_but_not_open(&empty().await).await;
        recovery::a_stop_ends_a_wait_and_prevents_one(&empty().await).await;
        recovery::only_a_failed_job_is_retried(&empty().await).await;
    }
    if store.keeps_texts() {
        recovery::a_text_goes_with_its_message_its_chat_or_its_time(&empty().await).await;
    }
}

const GROUP: &str = "test:default:group:1";

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn id(second: i64) -> Id {
    Id::at(time(second))
}

fn address(text: &str) -> Address {
    text.parse().unwrap()
}

fn job(second: i64, place: &str, message: &str) -> Job {
    let message = Message::new(message, vec![Segment::text("nul \0 and 汉字")]);
    let mut job = Job::new(
        id(second),
        Event::new(address(place), Sender::new("mei", "Mei"), time(second), message),
    );
    job.agent = Some("main".into());
    job.session = Some("main".into());
    job.audible = true;
    job
}

fn part(request: i64, second: i64) -> Part {
    Part::new(
        PartKey { request: id(request), id: id(second) },
        address(GROUP),
        Draft::plain("hello"),
    )
}

async fn commit(
    store: &dyn Store,
    fill: impl FnOnce(&mut Batch),
) -> Result<Vec<Settled>, StoreError> {
    let mut batch = Batch::default();
    fill(&mut batch);
    store.commit(batch.into()).await
}

async fn accept(store: &dyn Store, job: Job) {
    commit(store, |batch| batch.accept(job, Vec::new())).await.unwrap();
}

async fn an_event_is_stored_once(store: &dyn Store) {
    assert_eq!(store.newest_id().await, Ok(Id::default()));
    let first = job(1, GROUP, "7");
    accept(store, first.clone()).await;
    let again = commit(store, |batch| batch.accept(job(2, GROUP, "7"), Vec::new())).await;
    assert!(matches!(again, Err(StoreError::Conflict(_))), "{again:?}");

    let mut collision = job(3, GROUP, "7");
    Arc::make_mut(&mut collision.event).key = "later".into();
    let others =
        [collision, job(4, "test:default:group:2", "7"), job(5, "test:other:group:1", "7")];
    let events = [&first].into_iter().chain(&others).map(|job| Arc::clone(&job.event)).collect();
    assert_eq!(store.find_events(events).await, Ok(vec![Some(id(1)), None, None, None]));
    for job in others.clone() {
        accept(store, job).await;
    }
    assert_eq!(store.records_of(&"7".into()).await.unwrap().len(), 4);
    assert_eq!(
        store.received(&address(GROUP).message("7")).await.unwrap().as_ref(),
        others.first()
    );
    assert_eq!(store.newest_id().await, Ok(id(5)));

    let recent = store.recent_chats(&address(GROUP).account, time(0), 9).await.unwrap();
    let recent: Vec<_> = recent.iter().map(|seen| (seen.chat.id.as_str(), seen.at)).collect();
    assert_eq!(recent, [("2", time(4)), ("1", time(3))]);
    assert_eq!(store.recent_chats(&address(GROUP).account, time(4), 9).await.unwrap().len(), 1);

    let step = Step::new(time(6), Action::Redelivered);
    commit(store, |batch| batch.trace(id(1), vec![step.clone()])).await.unwrap();
    commit(store, |batch| batch.count_crashes(id(1), 2)).await.unwrap();
    commit(store, |batch| batch.stop("main".into(), id(1))).await.unwrap();
    assert_eq!(store.last_message(&address(GROUP)).await, Ok(Some("7".into())));
    let record = store.record(id(1)).await.unwrap().unwrap();
    assert!(record.job.stopped);
    assert_eq!(record.job.event, first.event);
    assert_eq!(record.job.crashes, 2);
    assert_eq!(record.steps, vec![step]);
}

async fn a_batch_is_atomic_and_harms_no_other(store: &dyn Store) {
    let results = join_all((0..20).map(|n| {
        commit(store, move |batch| {
            batch.accept(job(n, GROUP, &n.to_string()), Vec::new());
            batch.post(part(n, 100 + n));
            batch.log(
                (n / 2).to_string().as_str().into(),
                0,
                id(n),
                Entry::user("two batches want each position"),
            );
        })
    }))
    .await;
    let won: Vec<_> =
        (0..).zip(results).filter(|(_, result)| result.is_ok()).map(|(n, _)| id(n)).collect();
    assert_eq!(won.len(), 10);
    assert_eq!(store.open_jobs().await.unwrap().iter().map(|job| job.id).collect::<Vec<_>>(), won);
    assert_eq!(store.oldest_open_jobs(3).await.unwrap(), store.open_jobs().await.unwrap()[..3]);
    assert_eq!(
        store.open_parts().await.unwrap().iter().map(|(key, _)| key.request).collect::<Vec<_>>(),
        won
    );
}

async fn an_event_settles_with_its_last_part(store: &dyn Store) {
    let first = part(1, 2);
    let second = part(1, 3);
    let mark = async |part: &Part, fate| {
        commit(store, |batch| batch.mark(part.key, fate, time(9))).await.unwrap()
    };
    let settled = |outcome: Outcome| vec![Settled { id: id(1), verdict: outcome.into() }];
    accept(store, job(1, GROUP, "7")).await;
    commit(store, |batch| batch.post(first.clone())).await.unwrap();
    assert_eq!(store.part(first.key).await, Ok(Some(first.clone())));
    assert_eq!(
        mark(&first, Fate::Sent { message_id: Some("8".into()) }).await,
        [],
        "its turn has not ended"
    );
    let ended = commit(store, |batch| {
        batch.conclude(id(1), Outcome::Replied.into(), Vec::new());
        batch.post(second.clone());
    });
    assert_eq!((ended.await, store.open_jobs().await), (Ok(vec![]), Ok(vec![])));
    assert_eq!(
        mark(&second, Fate::Refused { reason: "no".into() }).await,
        settled(Outcome::Partial)
    );
    assert_eq!(store.open_parts().await, Ok(vec![]));

    assert_eq!(
        store.sent(&address(GROUP).message("8")).await.unwrap().map(|part| part.key),
        Some(first.key)
    );
    assert_eq!(store.sent(&address("test:default:group:2").message("8")).await, Ok(None));
    assert_eq!(store.parts_sent_as(&"8".into()).await.unwrap().len(), 1);

    assert_eq!(mark(&second, Fate::Queued).await, []);
    assert_eq!(store.prune(time(99), 9).await, Ok(0), "it is pending again");
    assert_eq!(mark(&second, Fate::Sent { message_id: None }).await, settled(Outcome::Replied));
}

async fn a_part_may_come_before_its_event(store: &dyn Store) {
    let settled = commit(store, |batch| {
        batch.post(part(1, 2));
        batch.accept(job(1, GROUP, "7"), Vec::new());
        batch.conclude(id(1), Outcome::Replied.into(), Vec::new());
    });
    assert_eq!(settled.await, Ok(vec![]));
    assert_eq!(store.record(id(1)).await.unwrap().unwrap().parts, [part(1, 2)]);
}

async fn a_log_keeps_no_images(store: &dyn Store) {
    let image = Image { media_type: "image/png", bytes: b"png".as_slice().into() };
    let entry = Entry::User(Input::new("a picture").with_images([image]));
    commit(store, |batch| batch.log("main".into(), 0, id(1), entry)).await.unwrap();
    let log = store.log(&"main".into(), 0, 9).await.unwrap();
    assert_eq!(log[0].entry, Entry::user("a picture"));
}

async fn a_session_is_read_from_its_window(store: &dyn Store) {
    let key = SessionKey::from("main");
    assert_eq!(store.session(&key).await, Ok(Default::default()));
    commit(store, |batch| {
        for position in 0..5 {
            batch.log(key.clone(), position, id(1), Entry::user(position.to_string()));
        }
        batch.log("other".into(), 0, id(1), Entry::user("not ours"));
        batch.advance(key.clone(), 3, id(7));
        batch.advance(key.clone(), 1, id(2));
    })
    .await
    .unwrap();
    let session = store.session(&key).await.unwrap();
    assert_eq!(session.start, 3);
    assert_eq!(session.end(), 5);
    assert_eq!(session.heard, id(7));
    assert_eq!(
        session.window.iter().map(|logged| logged.entry.text()).collect::<Vec<_>>(),
        ["3", "4"]
    );
    commit(store, |batch| batch.mark_noted(key.clone(), 2)).await.unwrap();
    assert_eq!(store.session(&key).await.map(|session| (session.start, session.noted)), Ok((3, 2)));
    let log = store.log(&key, 1, 2).await.unwrap();
    let texts: Vec<_> = log.iter().map(|logged| logged.entry.text()).collect();
    assert_eq!(texts, ["1", "2"]);
    assert_eq!(store.sessions("ma").await, Ok(vec![key.clone()]));
    commit(store, |batch| batch.erase_session(key.clone())).await.unwrap();
    assert_eq!(store.session(&key).await, Ok(Default::default()));
    assert_eq!(store.session(&"other".into()).await.unwrap().end(), 1);
}

async fn a_log_takes_no_entry_that_would_leave_a_gap(store: &dyn Store) {
    let key = SessionKey::from("main");
    let write = async |positions: &[u64]| {
        let fill = |batch: &mut Batch| {
            for position in positions {
                batch.log(key.clone(), *position, id(1), Entry::user("words"));
            }
        };
        commit(store, fill).await
    };
    assert!(matches!(write(&[1]).await, Err(StoreError::Conflict(_))));
    assert!(matches!(write(&[0, 2]).await, Err(StoreError::Conflict(_))));
    write(&[0, 1]).await.unwrap();
    write(&[2]).await.unwrap();
    commit(store, |batch| batch.erase_session(key.clone())).await.unwrap();
    assert!(matches!(write(&[3]).await, Err(StoreError::Conflict(_))));
    assert_eq!(store.session(&key).await, Ok(Default::default()));
}

async fn an_event_keeps_its_time_when_its_id_is_ahead(store: &dyn Store) {
    accept(store, job(7200, GROUP, "from the future")).await;
    let mut late = job(0, GROUP, "on time").with_received_at(time(0));
    late.id = id(7201);
    accept(store, late).await;
    assert_eq!(store.record(id(7201)).await.unwrap().unwrap().job.received_at(), time(0));
    assert_eq!(store.last_message(&address(GROUP)).await, Ok(Some("on time".into())));
}

async fn overheard_talk_is_what_the_session_missed(store: &dyn Store) {
    for n in 1..=9 {
        let mut job =
            job(n, if n == 5 { "test:default:group:1#thread" } else { GROUP }, &n.to_string());
        job.session = [None, Some("other".into()), Some("main".into())][n as usize % 3].clone();
        job.audible = n != 4;
        accept(store, job).await;
    }
    for (limit, expected) in [(9, &[3, 6, 7][..]), (2, &[6, 7])] {
        let heard =
            store.overheard(&address(GROUP), &"main".into(), (id(1), id(9)), limit).await.unwrap();
        assert!(heard.iter().map(|job| job.id).eq(expected.iter().map(|n| id(*n))), "{heard:?}");
    }
}

async fn only_old_settled_records_are_pruned(store: &dyn Store) {
    for n in 1..=5 {
        accept(store, job(n, GROUP, &n.to_string())).await;
    }
    let settled = commit(store, |batch| {
        for second in 2..=5 {
            batch.conclude(id(second), Verdict::because(Outcome::Ignored, "test"), Vec::new());
        }
        let mut sent = part(2, 9);
        sent.fate = Fate::Sent { message_id: Some("9".into()) };
        batch.post(sent);
    });
    assert_eq!(settled.await.unwrap().len(), 4);
    assert_eq!(store.prune(time(5), 2).await, Ok(2));
    assert_eq!(store.prune(time(5), 2).await, Ok(1));
    for n in 1..=5 {
        assert_eq!(store.record(id(n)).await.unwrap().is_some(), n == 1 || n == 5, "{n}");
    }
    assert_eq!(store.parts_sent_as(&"9".into()).await, Ok(vec![]));
}

async fn a_question_is_consumed_once(store: &dyn Store) {
    let origin = job(1, GROUP, "7");
    let ballot = Ballot::new(Question::new([("✅", "yes")]).unwrap());
    commit(store, |batch| {
        batch.accept(origin.clone(), Vec::new());
        batch.conclude(id(1), Outcome::Silent.into(), Vec::new());
        batch.inquire(Inquiry::new(
            part(1, 2).key,
            "main".into(),
            Arc::clone(&origin.event),
            ballot,
        ));
    })
    .await
    .unwrap();
    assert_eq!(store.prune(time(99), 9).await, Ok(0), "its question is open");

    let mut inquiry = store.inquiry(id(2)).await.unwrap().unwrap();
    assert_eq!(store.open_inquiries(9).await.unwrap(), [inquiry.clone()]);
    inquiry.closed = Some((time(5), Closure::Answered));
    let results = join_all((3..5).map(|second| {
        let mut decision = origin.clone();
        decision.id = id(second);
        decision.followup = Some(Followup::new(id(1), Cause::Decision, "yes", Default::default()));
        commit(store, |batch| {
            batch.accept(decision, Vec::new());
            batch.inquire(inquiry.clone());
        })
    }))
    .await;
    assert_eq!(
        results.iter().filter(|result| matches!(result, Err(StoreError::Conflict(_)))).count(),
        1
    );
    let records = store.records_of(&"7".into()).await.unwrap();
    assert_eq!(
        records.iter().map(|record| record.job.followup.is_some()).collect::<Vec<_>>(),
        [false, true]
    );
    assert_eq!(store.received(&address(GROUP).message("7")).await, Ok(Some(origin)));
    for (chat, since, count) in [(GROUP, 4, 1), (GROUP, 5, 0), ("test:default:group:2", 0, 0)] {
        assert_eq!(store.inquiries(vec![address(chat)], time(since)).await.unwrap().len(), count);
    }
}

async fn a_timer_is_taken_once(store: &dyn Store) {
    let timer =
        |key: &str, second| Timer { key: key.into(), due: time(second), data: second.into() };
    let set = [timer("a:1", 9), timer("b:1", 2), timer("a:2", 3), timer("a:1", 4)];
    commit(store, |batch| set.iter().for_each(|timer| batch.set_timer(timer.clone())))
        .await
        .unwrap();
    assert_eq!(store.timers("", 1).await, Ok(vec![timer("b:1", 2)]));
    assert_eq!(store.timers("a:", 9).await, Ok(vec![timer("a:2", 3), timer("a:1", 4)]));
    commit(store, |batch| batch.take_timer("b:1".into())).await.unwrap();
    commit(store, |batch| batch.clear_timer("b:1".into())).await.unwrap();
    assert!(matches!(
        commit(store, |batch| batch.take_timer("b:1".into())).await,
        Err(StoreError::Conflict(_))
    ));
}

async fn documents_have_versions_and_counters_add_up(store: &dyn Store) {
    let document =
        |key: &str, version| Document { key: key.into(), value: "value".into(), version };
    for (key, version, is_current) in [
        ("a:2", 0, true),
        ("a:2", 0, false),
        ("a:2", 1, true),
        ("a:2", 1, false),
        ("a:1", 0, true),
        ("b", 0, true),
    ] {
        assert_eq!(
            commit(store, |batch| batch.put(document(key, version))).await.is_ok(),
            is_current
        );
    }
    assert_eq!(store.documents("a:", 9).await, Ok(vec![document("a:1", 1), document("a:2", 2)]));
    commit(store, |batch| batch.delete("b".into())).await.unwrap();
    assert_eq!(store.document("b").await, Ok(None));

    let [day, next] = [1, 2].map(|day| jiff::civil::date(2027, 1, day));
    commit(store, |batch| {
        for (day, amount) in [(day, 2), (next, 7), (day, 3)] {
            batch.count(day, "a".into(), amount);
        }
    })
    .await
    .unwrap();
    assert_eq!(store.counts(day, vec!["a".into(), "b".into()]).await, Ok(vec![5, 0]));
}

async fn redaction_takes_one_chats_words_and_leaves_its_outcomes(store: &dyn Store) {
    let chats =
        [GROUP, "test:default:group:1#thread", "test:default:private:1", "test:default:group:10"];
    commit(store, |batch| {
        for (n, chat) in (1..).zip(chats) {
            let mut sent = part(n, 10 + n);
            let note = Step::new(time(n), Action::Note { text: "hello".into() });
            sent.address = address(chat);
            sent.fate = Fate::Sent { message_id: None };
            batch.accept(job(n, chat, &n.to_string()), vec![note]);
            batch.conclude(id(n), Outcome::Replied.into(), Vec::new());
            batch.post(sent);
        }
    })
    .await
    .unwrap();
    commit(store, |batch| batch.redact(address(GROUP))).await.unwrap();
    for n in 1..=4 {
        let record = store.record(id(n)).await.unwrap().unwrap();
        assert_eq!(
            ["汉字", "hello"].map(|word| format!("{record:?}").contains(word)),
            [n > 2; 2],
            "{record:?}"
        );
        assert_eq!(record.outcome(), Outcome::Replied.into());
    }
}

async fn the_journal_is_paged_and_filtered(store: &dyn Store) {
    for (second, place) in [(1, GROUP), (2, "test:default2:group:1"), (3, GROUP)] {
        accept(store, job(second, place, &format!("Message-{second}"))).await;
    }
    commit(store, |batch| batch.conclude(id(3), Outcome::Silent.into(), Vec::new())).await.unwrap();
    let page = async |limit, adjust: &dyn Fn(&mut Filter)| {
        let mut filter = Filter::default();
        adjust(&mut filter);
        let page = store.journal(&filter, limit).await.unwrap();
        (page.records.iter().map(|record| record.job.id).collect::<Vec<_>>(), page.next)
    };
    assert_eq!(page(2, &|_| ()).await, (vec![id(3), id(2)], Some(id(2))));
    assert_eq!(page(2, &|filter| filter.before = Some(id(2))).await, (vec![id(1)], None));
    assert_eq!(
        page(9, &|filter| filter.account = Some(address(GROUP).account)).await.0,
        [id(3), id(1)]
    );
    assert_eq!(page(9, &|filter| filter.chat = Some(address(GROUP))).await.0, [id(3), id(1)]);
    assert_eq!(page(9, &|filter| filter.agent = Some("other".into())).await.0, []);
    assert_eq!(page(9, &|filter| filter.outcome = Some(Outcome::Pending)).await.0, [id(2), id(1)]);
    assert_eq!(page(9, &|filter| filter.text = Some("mESSAGE-2".into())).await.0, [id(2)]);
    assert_eq!(page(9, &|filter| filter.text = Some("\0 and 汉".into())).await.0.len(), 3);
    assert_eq!(page(9, &|filter| filter.text = Some("%".into())).await.0, []);

    let elsewhere = async |slot| store.heard_elsewhere(slot, id(1), 9).await.unwrap().len();
    assert_eq!(elsewhere(0).await, 0);
    assert_eq!(elsewhere(1).await, 2);

    let day = jiff::civil::date(2027, 1, 4);
    let count = |batch: &mut Batch| ["b:2", "b:1", "c"].map(|key| batch.count(day, key.into(), 2));
    commit(store, |batch| _ = count(batch)).await.unwrap();
    assert_eq!(store.counters(day, "b:").await.unwrap(), [("b:1".into(), 2), ("b:2".into(), 2)]);
}
