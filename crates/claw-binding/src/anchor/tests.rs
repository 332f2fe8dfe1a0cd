use claw_protocol::{Address, Event, Message, Quote, Reaction, Segment, Sender};
use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn chat(chat: &str) -> Address {
    format!("onebot:default:{chat}").parse().unwrap()
}

fn line(id: usize, second: i64, user: &str, text: &str) -> Line {
    let mut line = Line::new(Some(id.to_string().into()), user.into(), at(second)).with_text(text);
    line.name = user.into();
    line
}

/// Checks which of the lines, counted from 0, the last one is about.
#[track_caller]
fn check(lines: &[(i64, &str, &str)], expected: Result<usize, Unresolved>) {
    let mut recent = Recent::default();
    let mut found = None;
    for (id, &(second, user, text)) in lines.iter().enumerate() {
        let line = line(id, second, user, text);
        found =
            Some(recent.resolve(&line).map(|anchor| anchor.message_id.as_str().parse().unwrap()));
        recent.observe(&line);
    }
    assert_eq!(found, Some(expected));
}

#[test]
fn an_exchange_goes_on_for_five_minutes() {
    check(&[(0, "mei", "hi"), (1, "bob", "other"), (300, "mei", "more")], Ok(0));
    check(&[(0, "mei", "hi"), (301, "mei", "more")], Err(Unresolved::Lapsed));
    check(&[(0, "mei", "hi"), (1, "bob", "hello")], Err(Unresolved::Stranger));
    check(&[(0, "mei", "hi"), (1, "bob", "mei: a"), (2, "bob", "b"), (3, "mei", "ok")], Ok(2));
}

#[test]
fn what_the_addressee_said_to_someone_else_is_passed_over() {
    let talk = [(0, "mei", "a"), (0, "kim", "b"), (1, "bob", "mei: c"), (2, "bob", "kim: d")];
    check(&[&talk[..], &[(900, "mei", "bob: e")]].concat(), Ok(2));
    check(&[&talk[..], &[(3, "lee", "bob: e")]].concat(), Err(Unresolved::Stranger));
}

#[test]
fn a_name_addresses_as_the_first_or_last_word() {
    for (name, text) in [
        ("mei", "@Mei, look"),
        ("mei", "thanks mei!"),
        ("mei", "mei你看看"),
        ("Mei Lin", "mei lin: look"),
        ("小明", "小明你看看"),
        ("小明", "谢谢小明！"),
    ] {
        check(&[(0, name, "a"), (1, "bob", text)], Ok(0));
    }
    for (name, text) in [("mei", "meiosis"), ("mei", "ask mei now"), ("我", "我来了"), ("", "a")]
    {
        check(&[(0, name, "a"), (1, "bob", text)], Err(Unresolved::Stranger));
    }
    check(&[(0, "小明明", "a"), (0, "小明", "b"), (1, "bob", "小明明你好")], Ok(0));
}

#[test]
fn events_step_down_through_the_levels_and_are_counted() {
    let anchors = Anchors::default();
    let group = chat("group:300001");
    let say = |id: &str, user: &str, quote: Option<&str>| {
        let mut message = Message::new(id, vec![Segment::mention("10001"), Segment::text(" hi")]);
        message.quote = quote.map(Quote::new);
        let line = Line::of(&Event::new(group.clone(), Sender::new(user, ""), at(0), message));
        let anchor = anchors.resolve(&group, line.as_ref().unwrap(), &id).unwrap();
        anchors.observe(&group, &line.unwrap());
        format!("{} {}", anchor.level.as_str(), anchor.message_id)
    };
    assert_eq!(say("1", "200001", None), "fallback 1");
    anchors.observe(&group, &Line::reply("2".into(), "10001".into(), "200001".into(), at(0)));
    assert_eq!(say("3", "200002", None), "fallback 3");
    assert_eq!(say("4", "200002", Some("77")), "explicit 77");
    assert_eq!(say("5", "200001", None), "inferred 2");
    assert_eq!(anchors.counters(), Counters { explicit: 1, inferred: 1, fallback: 2, refused: 0 });
    let reaction = Event::new(group, Sender::new("200001", ""), at(0), Reaction::new("2", "✅"));
    assert_eq!(Line::of(&reaction), None);
}

#[test]
fn a_line_without_an_id_gets_a_fresh_uuid_unless_strict() {
    let group = chat("group:300001");
    let line = Line::new(None, "mei".into(), at(0));
    let id = || Anchors::default().resolve(&group, &line, &1).unwrap().message_id;
    assert_eq!(id().as_str().split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert_ne!(id(), id());
    let strict = Anchors::new(Options { strict: true, ..Options::default() });
    assert_eq!(strict.resolve(&group, &line, &1), None);
    assert_eq!(strict.counters(), Counters { refused: 1, ..Counters::default() });
}

#[test]
fn chats_and_threads_are_apart_and_the_least_used_is_forgotten() {
    let anchors = Anchors::new(Options { chats: 2, group_lines: 2, ..Options::default() });
    let [group, thread, private] = ["group:300001", "group:300001#t", "private:200001"].map(chat);
    let level = |chat| anchors.resolve(chat, &line(9, 0, "mei", ""), &1).unwrap().level;
    anchors.observe(&group, &line(0, 0, "mei", ""));
    assert_eq!(level(&thread), Level::Fallback);
    anchors.observe(&thread, &line(1, 0, "mei", ""));
    assert_eq!(level(&group), Level::Inferred);
    anchors.observe(&private, &line(2, 0, "mei", ""));
    assert_eq!(
        [&group, &thread, &private].map(level),
        [Level::Inferred, Level::Fallback, Level::Inferred]
    );
    (3..5).for_each(|id| anchors.observe(&group, &line(id, 0, "bob", "")));
    assert_eq!(level(&group), Level::Fallback);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default()
    })]

    #[test]
    fn repeats_and_storage_change_no_answer(
        talk in prop::collection::vec((0..200i64, "ab|abc|小明", "(ab|abc|小明|é| |!){0,60}"), 1..20),
    ) {
        let mut recent = Recent::default();
        let mut now = 0;
        for (id, (gap, user, text)) in talk.iter().enumerate() {
            now += gap;
            let line = line(id, now, user, text);
            let found = recent.resolve(&line);
            recent.observe(&line);
            let mut stored: Recent = serde_json::from_str(&serde_json::to_string(&recent)?)?;
            stored.observe(&line);
            prop_assert_eq!(&stored, &recent);
            prop_assert_eq!(stored.resolve(&line), found);
        }
    }
}
