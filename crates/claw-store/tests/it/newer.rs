//! This release can read and rewrite the rows of a newer one, and leaves alone the work that it cannot do.

use std::sync::Arc;

use claw_binding::{Ballot, Question};
use claw_memory::{Archive as _, Memory};
use claw_protocol::{Address, Draft, Event, Message, Segment, Sender, transcript::Entry};
use claw_store::{
    Audience, Batch, Cause, Document, Explanation, Fate, Filter, Followup, Grant, Id, Inquiry, Job,
    Outcome, Part, PartKey, SqlStore, Store as _, Timer,
};
use jiff::{Timestamp, civil::Date};
use serde_json::{Value, json};

/// Runs a statement as another process would, and returns the first value of its first row.
type Sql<'a> = &'a dyn Fn(&str) -> String;

const TABLES: &str = "events chats parts sessions log questions timers documents counters memories \
                      memory_erasures memory_vectors";

fn chat() -> Address {
    "test:default:group:1".parse().unwrap()
}

fn id(number: i64) -> Id {
    Id::at(Timestamp::from_second(1_800_000_000 + number).unwrap())
}

fn key(number: i64) -> PartKey {
    PartKey { id: id(number + 100), request: id(number) }
}

fn job(number: i64) -> Job {
    let message = Message::new(format!("m{number}"), vec![Segment::text("words")]);
    let mut job = Job::new(
        id(number),
        Event::new(chat(), Sender::new("mei", ""), id(number).time(), message),
    );
    job.session = Some("main".into());
    job
}

fn question(number: i64) -> Inquiry {
    let ballot = Ballot::new(Question::new([("✅", "yes")]).unwrap());
    Inquiry::new(key(number), "main".into(), job(number).event, ballot)
}

async fn commit(store: &SqlStore, fill: impl FnOnce(&mut Batch)) {
    let mut batch = Batch::default();
    fill(&mut batch);
    store.commit(Arc::new(batch)).await.unwrap();
}

async fn explained(store: &SqlStore, number: i64) -> Value {
    json!(Explanation::from(store.record(id(number)).await.unwrap().unwrap()))
}

async fn unknown_names_are_shown(store: &SqlStore, sql: Sql<'_>) {
    commit(store, |batch| {
        for number in 1..=4 {
            let mut job = job(number);
            if number == 2 {
                job.followup = Some(Followup::new(id(1), Cause::Task, "go", Grant::default()));
            }
            batch.accept(job, Vec::new());
        }
    })
    .await;
    sql(
        r#"UPDATE events SET steps = '{"at":"2027-02-01T00:00:00Z","step":"hooked","hook":"filter"}',
           verdict = '{"outcome":"escalated","reason":"urgent"}' WHERE message_id = 'm1'"#,
    );
    sql(r#"UPDATE events SET followup = replace(followup, '"task"', '{"fax":{"body":"words"}}')"#);
    sql(
        r#"UPDATE events SET event = replace(event, '"message":', '"poke":') WHERE message_id = 'm3'"#,
    );
    sql(
        r#"UPDATE events SET event = replace(event, '[{"text"', '[{"dice":6},{"text"') WHERE message_id = 'm4'"#,
    );
    sql(r#"UPDATE events SET event = replace(event, '"payload"', '"extra":1,"payload"')"#);

    assert_eq!(store.journal(&Filter::default(), 10).await.unwrap().records.len(), 4);
    let first = explained(store, 1).await;
    assert_eq!(first["outcome"], "unknown");
    assert_eq!(first["reason"], "escalated: urgent");
    assert_eq!(first["steps"][1]["step"], "unknown");
    assert_eq!(first["steps"][1]["name"], "hooked");
    assert_eq!(first["steps"][1]["detail"], r#"{"hook":"filter"}"#);
    for (number, name) in [(2, "fax"), (3, "poke")] {
        let record = explained(store, number).await;
        assert_eq!(record["kind"], "unknown");
        assert_eq!(record["unknown"], name);
        assert_eq!(record["message_id"], format!("m{number}"));
        assert!(record["steps"].to_string().contains("so it waits for one"), "{record}");
    }
    let last = explained(store, 4).await;
    assert_eq!(last["kind"], "message");
    assert_eq!(last["text"], "[dice: a kind of content that you cannot read]words");
}

async fn erasing_takes_the_words_and_keeps_the_names(store: &SqlStore, sql: Sql<'_>) {
    commit(store, |batch| {
        for number in 2..=4 {
            batch.conclude(id(number), Outcome::Silent.into(), Vec::new());
        }
        batch.redact(chat());
    })
    .await;
    let count = "SELECT CAST(count(*) AS TEXT) FROM events WHERE event || coalesce(followup, '') LIKE '%words%'";
    assert_eq!(sql(count), "0");
    assert_eq!(explained(store, 2).await["unknown"], "fax");
    assert_eq!(explained(store, 3).await["unknown"], "poke");
}

async fn unknown_parts_settle_as_their_writer_meant(store: &SqlStore, sql: Sql<'_>) {
    commit(store, |batch| {
        batch.post(Part::new(key(1), chat(), Draft::plain("one")));
        batch.post(Part::new(key(4), chat(), Draft::plain("two")));
    })
    .await;
    sql(r#"UPDATE parts SET draft = replace(draft, '"text":"one"', '"voice":"one"')"#);
    sql(r#"UPDATE parts SET fate = '{"fate":"in_review"}' WHERE draft LIKE '%two%'"#);
    assert_eq!(store.part(key(1)).await.unwrap().unwrap().unknown.as_deref(), Some("voice"));
    let held = explained(store, 4).await;
    assert_eq!(held["outcome"], "pending");
    assert!(held["steps"].to_string().contains("which knows `in_review`"), "{held}");

    sql("UPDATE parts SET open = 0 WHERE draft LIKE '%two%'");
    let closed = store.record(id(4)).await.unwrap().unwrap();
    assert_eq!(closed.outcome().to_string(), "unknown (in_review)");
    commit(store, |batch| batch.mark(key(1), Fate::Expired, Timestamp::now())).await;
    assert_eq!(sql("SELECT outcome FROM events WHERE message_id = 'm1'"), "escalated");
}

async fn a_question_keeps_what_is_unknown(store: &SqlStore, sql: Sql<'_>) {
    commit(store, |batch| batch.inquire(question(1))).await;
    sql("UPDATE questions SET body = '{}'");
    commit(store, |batch| batch.inquire(question(2))).await;
    sql(
        r#"UPDATE questions SET body = replace(body, '"anyone","call"', '"owners","quorum":3,"call"')"#,
    );

    let mut readable = store.inquiries(vec![chat()], Timestamp::UNIX_EPOCH).await.unwrap();
    assert_eq!(readable.len(), 1);
    let mut inquiry = readable.remove(0);
    assert_eq!(inquiry.audience, Audience::Unknown);
    inquiry.told.push("lin".into());
    commit(store, |batch| batch.inquire(inquiry)).await;
    let body: Value =
        serde_json::from_str(&sql("SELECT body FROM questions WHERE version = 2")).unwrap();
    assert_eq!(body["audience"], "owners");
    assert_eq!(body["quorum"], 3);
    assert_eq!(body["told"], json!(["lin"]));
}

async fn every_table_takes_a_new_column(store: &SqlStore, sql: Sql<'_>) {
    // The first round caches prepared statements, as a running gateway would have done.
    for number in [10, 11] {
        let name = format!("name{number}");
        commit(store, |batch| {
            batch.accept(job(number), Vec::new());
            batch.post(Part::new(key(number), chat(), Draft::plain("hi")));
            batch.log(name.as_str().into(), 0, id(number), Entry::user("hi"));
            batch.advance(name.as_str().into(), 0, id(number));
            batch.mark_noted(name.as_str().into(), 1);
            batch.inquire(question(number));
            batch.set_timer(Timer { key: name.clone(), due: Timestamp::now(), data: json!(1) });
            batch.put(Document::new(name.clone(), &1, 0).unwrap());
            batch.count(Date::ZERO, name.clone(), 1);
            batch.remember("main".into(), Memory::new(name.as_str(), "hi"));
        })
        .await;
        assert_eq!(explained(store, number).await["text"], "words");
        store.put_vectors(&"main".into(), "model", vec![(1, vec![1]), (2, vec![1])]).await.unwrap();
        commit(store, |batch| batch.forget("main".into(), None)).await;
        if number == 10 {
            store.copy_to(&SqlStore::in_memory().unwrap()).await.unwrap();
            for table in TABLES.split_whitespace() {
                sql(&format!("ALTER TABLE {table} ADD COLUMN later TEXT"));
            }
        }
    }
    let refusal = store.copy_to(&SqlStore::in_memory().unwrap()).await.unwrap_err();
    assert!(refusal.to_string().contains("a column that this release does not know"), "{refusal}");
}

async fn check_all(store: &SqlStore, sql: Sql<'_>) {
    unknown_names_are_shown(store, sql).await;
    erasing_takes_the_words_and_keeps_the_names(store, sql).await;
    unknown_parts_settle_as_their_writer_meant(store, sql).await;
    a_question_keeps_what_is_unknown(store, sql).await;
    every_table_takes_a_new_column(store, sql).await;
}

#[tokio::test]
async fn in_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("claw.db");
    let store = SqlStore::open(&path).unwrap();
    let other = rusqlite::Connection::open(&path).unwrap();
    let sql = |sql: &str| {
        let mut statement = other.prepare(sql).unwrap();
        let mut rows = statement.query([]).unwrap();
        rows.next().unwrap().map(|row| row.get(0).unwrap()).unwrap_or_default()
    };
    check_all(&store, &sql).await;
}

#[cfg(unix)]
#[tokio::test]
async fn in_postgres() {
    let Some(server) = claw_testkit::Postgres::start() else { return };
    let url = server.database();
    let store = SqlStore::connect(&url).await.unwrap();
    check_all(&store, &|sql| server.sql(&url, sql)).await;

    let node = SqlStore::join(&url, "older").await.unwrap();
    server.sql(&url, "ALTER TABLE receipts ADD COLUMN later TEXT");
    commit(&node, |batch| batch.accept(job(20), Vec::new())).await;
}
