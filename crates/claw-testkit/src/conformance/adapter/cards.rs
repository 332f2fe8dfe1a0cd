//! The checks of a question's buttons, and of closing the question.

use claw_protocol::{Choice, Draft, MessageId, Payload, Segment};

use super::{Counterpart, Fixture, Posted, Saying};

/// A result with a name that would be markup or a mention on one platform or another.
const RESULT: &str = "Approved by *Bo* <b>&amp; @everyone <!here> <@1> <at id=all></at> [a](b)";

impl<C: Counterpart> Fixture<C> {
    pub(super) async fn each_choice_of_an_approval_is_a_button_whose_press_says_so(&self) {
        let (_, id) = self.ask("Deploy?", true, "r0000000000001").await;
        let Some(buttons) = self.platform.buttons_on_last_post() else { return };
        assert_eq!(buttons, 3);
        assert!(self.platform.choose(2).await);
        let event = self.inbox.event(|event| event.reaction().is_some()).await;
        let reaction = event.reaction().unwrap();
        assert_eq!(Some(&reaction.message), id.as_ref());
        assert_eq!(reaction.emoji, "🔁".into());
        assert!(reaction.is_press, "{reaction:?}");
    }

    pub(super) async fn a_closed_question_keeps_its_text_and_shows_its_result(&self) {
        let group = &self.cast.group;
        let Some(cards) = self.adapter.cards(group) else { return };
        for (is_literal, key) in [(true, "r0000000000001"), (false, "r0000000000002")] {
            let (draft, id) = self.ask("Run **rm** `a_b` <c> & @all?", is_literal, key).await;
            let id = id.expect("a question that can be closed has an id");
            let question = self.last_post().text;
            let count = self.platform.posted().len();
            // The second call must change nothing.
            for _ in 0..2 {
                cards.close(group, &id, &draft, RESULT).await.unwrap();
                let closed = self.last_post();
                let added = closed.text.strip_prefix(question.trim_end());
                let added = added.unwrap_or_else(|| panic!("{question} became {closed:?}"));
                // Some stand-ins leave escapes in the text.
                assert_eq!(added.replace(['\\', '\u{200b}'], "").trim(), RESULT);
                assert!(!closed.pings, "{closed:?}");
                assert_eq!(self.platform.buttons_on_last_post().unwrap_or(0), 0);
                assert_eq!(self.platform.posted().len(), count);
            }
        }

        // Whatever the platform has reported about the edits comes before this message.
        let next = self.platform.say(Saying::new(group.clone(), "next")).await;
        self.inbox.event(|event| *event.message_id() == next).await;
        let events = self.inbox.events();
        let edit = events.iter().find(|event| matches!(event.payload, Payload::Edit(_)));
        assert!(edit.is_none(), "the bot's own edit was reported: {edit:?}");
    }

    pub(super) async fn a_question_of_the_greatest_length_loses_its_buttons_and_no_text(&self) {
        let group = &self.cast.group;
        let Some(cards) = self.adapter.cards(group) else { return };
        let Some(max_chars) = self.adapter.capabilities().max_chars else { return };
        let (draft, id) = self.ask(&"👍".repeat(max_chars), true, "r0000000000001").await;
        let id = id.expect("a question that can be closed has an id");
        let question = self.last_post().text;

        let result = format!("Approved by {}", "🙂".repeat(5000));
        let outcome = cards.close(group, &id, &draft, &result).await;
        let closed = self.last_post();
        assert!(closed.text.starts_with(question.trim_end()), "{closed:?}");
        assert_eq!(self.platform.buttons_on_last_post().unwrap_or(0), 0);
        // There may be no room for the result, but then that is an error.
        assert_eq!(outcome.is_ok(), closed.text.contains("Approved by"), "{outcome:?}");
    }

    /// Posts a question with an approval's three choices in the group.
    async fn ask(&self, text: &str, is_literal: bool, key: &str) -> (Draft, Option<MessageId>) {
        let mut draft = self.answer(&self.cast.group, vec![Segment::text(text)]).await;
        draft.is_literal = is_literal;
        draft.choices = vec![
            Choice::new("✅", "approve"),
            Choice::new("❌", "reject"),
            Choice::new("🔁", "approve for this task"),
        ];
        let id = self.send(&self.cast.group, &draft, key).await;
        (draft, id)
    }

    fn last_post(&self) -> Posted {
        self.platform.posted().pop().expect("nothing was posted")
    }
}
