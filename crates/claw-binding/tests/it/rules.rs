use std::time::Duration;

use claw_binding::{Ballot, Cast, Decision, Ignored, InvalidQuestion, Question};
use claw_protocol::Reaction;
use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn question() -> Question {
    Question::new([("👍", "ship_it"), ("👎", "hold_it")]).unwrap()
}

fn open(question: Question) -> Ballot {
    let mut ballot = Ballot::new(question);
    ballot.start(time(0));
    ballot
}

/// Casts `emoji`, or takes back `-emoji`. Checks that a refusal changes nothing, and that the ballot can be stored.
fn cast(ballot: &mut Ballot, user: &str, emoji: &str, second: i64) -> Result<Cast, Ignored> {
    let mut reaction = Reaction::new("1", emoji.trim_start_matches('-'));
    reaction.removed = emoji.starts_with('-');
    let before = ballot.clone();
    let result = ballot.cast(&user.into(), &reaction, time(second), time(second));
    assert_eq!(result.is_ok(), *ballot != before);
    assert_eq!(*ballot, serde_json::from_value(serde_json::to_value(&*ballot).unwrap()).unwrap());
    result
}

/// Casts `user emoji second, ...`, and expects what became of each and how the ballot closes.
#[track_caller]
fn check(question: Question, script: &str, expected: &str) {
    let mut ballot = open(question);
    let step = |step: &str| {
        let [user, emoji, second] = step.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        match cast(&mut ballot, user, emoji, second.parse().unwrap()) {
            Ok(Cast::Decided(_)) => "Decided".into(),
            Ok(cast) => format!("{cast:?}"),
            Err(reason) => reason.to_string(),
        }
    };
    let steps = script.split(", ").map(step).collect::<Vec<_>>().join(" ");
    assert_eq!(format!("{steps}; {}", ballot.close()), expected);
}

#[test]
fn the_first_valid_answer_decides() {
    let script = "bo 👍 1, mei 🎉 2, mei -👎 3, mei 👍🏽 4, mei 👎 5";
    let expected = "not_allowed not_a_choice removed Decided closed; ship_it by mei";
    check(question().only(["mei"]), script, expected);
}

#[test]
fn an_answer_counts_until_the_deadline() {
    check(question(), "mei 👍 299", "Decided; ship_it by mei");
    check(question(), "mei 👍 300", "expired; timed_out");
    assert_eq!(open(question().ttl(Duration::MAX)).deadline(), Some(Timestamp::MAX));
    assert!(cast(&mut Ballot::new(question()), "mei", "👍", 9999).is_ok());
}

#[test]
fn an_unknown_predicate_admits_nobody() {
    check(question().only_if("admin"), "mei 👍 1", "unknown_predicate; timed_out");
}

#[test]
fn only_the_same_answer_by_the_same_person_later_confirms() {
    let wait = "AwaitingConfirmation";
    let confirmed = || question().confirm();
    check(
        confirmed(),
        "mei 👍 1, mei 👍 1, bo 👍 2",
        &format!("{wait} repeated {wait}; timed_out"),
    );
    check(confirmed(), "mei 👍 1, mei 👎 2, mei 👍 3", &format!("{wait} {wait} {wait}; timed_out"));
    let expected = format!("{wait} removed Decided; ship_it by mei");
    check(confirmed(), "mei 👍 1, mei -👍 2, mei 👍 3", &expected);
}

#[test]
fn a_poll_counts_each_latest_vote() {
    let poll = || question().poll();
    check(poll(), "mei 👍 1, mei 👍 1, bo 👍 2", "Counted repeated Counted; ship_it=2 hold_it=0");
    check(poll(), "mei 👍 2, mei 👎 1", "Counted out_of_order; ship_it=1 hold_it=0");
    check(poll(), "mei 👍 1, mei 👎 1", "Counted Counted; ship_it=0 hold_it=1");
    check(
        poll(),
        "mei 👍 1, mei 👎 2, mei -👍 3",
        "Counted Counted Withdrawn; ship_it=0 hold_it=1",
    );
    check(
        poll(),
        "mei 👍 1, mei -👍 2, mei 👍 1",
        "Counted Withdrawn repeated; ship_it=0 hold_it=0",
    );
    check(
        poll(),
        "mei 👍 1, mei -👍 1, mei 👍 1",
        "Counted Withdrawn Counted; ship_it=1 hold_it=0",
    );
}

#[test]
fn a_quorum_ends_a_poll_and_without_it_there_is_no_result() {
    let poll = || question().quorum(2).poll();
    check(poll(), "mei 👍 1, mei 👎 2, bo 👎 3", "Counted Counted Decided; ship_it=0 hold_it=2");
    check(poll(), "mei 👍 1, mei -👍 2, bo 👎 3", "Counted Withdrawn Counted; timed_out");
}

#[test]
fn a_tie_has_no_winner() {
    let mut ballot = open(question().poll());
    assert_eq!(ballot.tally().winner(), None);
    cast(&mut ballot, "mei", "👍", 1).unwrap();
    assert_eq!(ballot.tally().winner().unwrap().value, "ship_it");
    cast(&mut ballot, "bo", "👎", 1).unwrap();
    assert_eq!(ballot.tally().winner(), None);
}

#[test]
fn voters_are_bounded_and_may_still_change_their_minds() {
    let mut ballot = open(question().poll());
    for user in 0..Ballot::MAX_VOTERS {
        ballot.cast(&user.to_string().into(), &Reaction::new("1", "👍"), time(1), time(1)).unwrap();
    }
    assert_eq!(cast(&mut ballot, "mei", "👍", 2), Err(Ignored::TooManyVoters));
    assert_eq!(cast(&mut ballot, "0", "👎", 2), Ok(Cast::Counted));
}

#[test]
fn a_stand_in_applies_only_where_the_emoji_is_not_on_offer() {
    let mut thumb = Reaction::new("1", "👍");
    thumb.stands_for = Some("✅".into());
    for (other, expected) in [("❌", "tick"), ("👍", "other")] {
        let mut ballot = open(Question::new([("✅", "tick"), (other, "other")]).unwrap());
        ballot.cast(&"mei".into(), &thumb, time(1), time(1)).unwrap();
        assert!(
            matches!(ballot.close(), Decision::Chosen { choice, .. } if choice.value == expected)
        );
    }
}

#[test]
fn typed_text_must_be_exactly_a_choice() {
    let question = Question::new([("👍", "Yes"), ("❤\u{fe0f}", "3"), ("🎉", "好")]).unwrap();
    let typed = |text| question.typed(text).map(|choice| choice.value.as_str());
    for text in ["1", " １\u{3000}", "yES", "👍🏿"] {
        assert_eq!(typed(text), Some("Yes"), "{text}");
    }
    assert_eq!(["2", "❤", "3", "好"].map(typed), ["3", "3", "3", "好"].map(Some));
    assert_eq!(["", "0", "4", "01", "+1", "1.", "yes please", "\u{fe0f}"].map(typed), [None; 8]);
}

#[test]
fn bad_choices_are_refused_even_from_storage() {
    let refusal = |choices: &[(&str, &str)]| Question::new(choices.iter().copied()).unwrap_err();
    assert_eq!(refusal(&[]), InvalidQuestion::Count);
    assert_eq!(refusal(&[("👍", "a"); 21]), InvalidQuestion::Count);
    assert_eq!(refusal(&[("👍", "a"), ("👍🏽", "b")]), InvalidQuestion::Duplicate(1, 2));
    assert_eq!(refusal(&[("👍", "a"), ("👎", " A")]), InvalidQuestion::Duplicate(1, 2));
    for emoji in ["", "\u{fe0f}", "a\nb", &"x".repeat(65)] {
        assert_eq!(refusal(&[(emoji, "a")]), InvalidQuestion::Emoji(1));
    }
    for value in [" ", "a\nb", &"好".repeat(201)] {
        assert_eq!(refusal(&[("👍", value)]), InvalidQuestion::Value(1));
    }
    let stored = serde_json::to_string(&question()).unwrap().replace("👎", "👍");
    assert!(serde_json::from_str::<Question>(&stored).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_tally_does_not_depend_on_order_or_redelivery(
        (made, arrived) in prop::collection::vec(prop::sample::select(&["👍", "👎", "-👍", "-👎"][..]), 1..7)
            .prop_flat_map(|made| {
                let twice: Vec<_> = (0..).zip(made.clone()).flat_map(|one| [one; 2]).collect();
                (Just(made), Just(twice).prop_shuffle())
            })
    ) {
        let vote = made.into_iter().fold(None, |vote, emoji| match emoji.strip_prefix('-') {
            Some(removed) => vote.filter(|vote| *vote != removed),
            None => Some(emoji),
        });
        let mut ballot = open(question().poll());
        for (second, emoji) in arrived {
            _ = cast(&mut ballot, "mei", emoji, second);
        }
        let tally = ballot.tally();
        prop_assert_eq!(tally.winner().map(|choice| choice.emoji.as_str()), vote);
    }
}
