//! The conformance suite for an [`Adapter`], which runs against a stand-in for its platform.

mod cards;
mod voice_and_names;
mod windows;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use claw_protocol::{
    Chat, Choice, Draft, Media, MediaKind, MediaSource, MessageId, Segment, UserId,
    adapter::{Adapter, CallError, LastSeen, Link, Refused, SendError},
    readable,
    reply::{ReplyRules, shape},
};

use crate::Recorder;

/// A GIF of one pixel.
const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
/// A WebP of one pixel.
const WEBP: &[u8] =
    b"RIFF\x1a\0\0\0WEBPVP8L\x0d\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0";
/// How long a check may take before it counts as hung. Nothing waits this long when all is well.
const CHECK_TIMEOUT: Duration = Duration::from_secs(60);
/// A valid PNG of one pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0:~\x9bU\0\0\0\nIDATx\x9cc`\0\0\0\x02\0\x01H\xaf\xa4q\0\0\0\0IEND\xaeB`\x82";

/// The platform's side of a test: a stand-in server with one bot, one person, a private chat and a group.
#[doc(alias = "StandIn")]
#[async_trait]
pub trait Counterpart: Send + Sync {
    /// Opens the adapter under test. With `is_wrong` its secret is `wrong-secret`, which the stand-in refuses.
    async fn open(&self, is_wrong: bool) -> Arc<dyn Adapter>;

    /// Returns the ids of the bot, the person and their chats.
    fn cast(&self) -> Cast;

    /// Sends a message from the person once the adapter is connected, and returns the id that the adapter must report.
    async fn say(&self, saying: Saying) -> MessageId;

    /// Returns whether the adapter has acknowledged the message, or `None` on a platform without acknowledgements.
    fn is_acknowledged(&self, message: &MessageId) -> Option<bool> {
        _ = message;
        None
    }

    /// Waits until the adapter has acknowledged the message. On a platform without acknowledgements it returns at once.
    async fn acknowledged(&self, message: &MessageId) {
        _ = message;
    }

    /// Delivers a message again, as the platform does when it has missed the acknowledgement.
    async fn redeliver(&self, message: &MessageId);

    /// Sends something that breaks the platform's format.
    async fn send_garbage(&self);

    /// Drops the connection without warning, and waits until the adapter has reconnected.
    async fn hang_up(&self);

    /// Makes the next send fail in this way, in all the forms in which the adapter may try it.
    fn fail_next_send(&self, fault: Fault);

    /// Returns all that the bot has posted, in order.
    fn posted(&self) -> Vec<Posted>;

    /// Has the person pick the choice at `index` of the last question, by its button or by a reaction. Returns `false`
    /// where the platform has neither.
    async fn choose(&self, index: usize) -> bool {
        _ = index;
        false
    }

    /// Returns how many buttons the bot's last post has now, or `None` on a platform without buttons.
    ///
    /// Where there are buttons, [`choose`](Self::choose) must press one.
    fn buttons_on_last_post(&self) -> Option<usize> {
        None
    }

    /// Returns whether the platform has an answer that means [`Fault::RateLimit`].
    fn has_rate_limit(&self) -> bool {
        true
    }

    /// Puts a message from the person in the private chat's history, while no adapter runs, and returns its id.
    ///
    /// Returns `None` where the adapter does not fetch missed messages from history.
    fn say_while_away(&self, text: &str) -> Option<MessageId> {
        _ = text;
        None
    }

    /// Returns the name of the group, or `None` where the adapter cannot learn it.
    fn group_name(&self) -> Option<&str> {
        None
    }

    /// Returns the name of the person, or `None` where the adapter cannot learn it.
    fn person_name(&self) -> Option<&str> {
        None
    }

    /// Returns whether the bot's last post is a voice message, as opposed to a file.
    fn last_post_is_voice(&self) -> bool {
        false
    }
}

/// The users and chats of a [`Counterpart`].
#[doc(alias = "participants")]
#[derive(Clone, Debug)]
pub struct Cast {
    /// The bot.
    pub bot: UserId,
    /// The person.
    pub person: UserId,
    /// Their private chat.
    pub private: Chat,
    /// A group that both are in. On a platform without groups, it is the private chat again.
    pub group: Chat,
}

/// A message from the person. In a group it mentions the bot.
#[derive(Clone, Debug)]
#[doc(alias = "IncomingMessage")]
#[non_exhaustive]
pub struct Saying {
    /// The chat that it is sent in.
    pub chat: Chat,
    /// The text, as the person sees it. It is empty if there is an attachment.
    pub text: String,
    /// The id and text of an earlier message from the person that it replies to.
    pub quote: Option<(MessageId, String)>,
    /// An image or a file, and its bytes.
    pub attachment: Option<(MediaKind, Vec<u8>)>,
}

/// A message from the bot, as the people in its chat get it.
#[derive(Clone, Debug, Default)]
pub struct Posted {
    /// The id of its chat.
    pub chat: String,
    /// What they read, with the platform's markup and escapes resolved.
    pub text: String,
    /// Whether it notifies anyone.
    pub pings: bool,
    /// The bytes of what is attached.
    pub attachments: Vec<Vec<u8>>,
}

/// A way in which a platform rejects a message.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fault {
    /// The rejection is permanent, as when the bot has been removed from the chat.
    Refusal,
    /// The bot is sending too fast.
    RateLimit,
}

/// A connected adapter and its stand-in, for one check.
struct Fixture<C> {
    platform: C,
    adapter: Arc<dyn Adapter>,
    inbox: Recorder,
    cast: Cast,
    /// The handle and the key of each send so far, in a chat that has a window.
    slots: Mutex<Vec<(String, String)>>,
}

/// Checks an [`Adapter`]. `new` is called for a fresh stand-in before each check.
pub async fn adapter<C: Counterpart>(new: impl AsyncFn() -> C) {
    macro_rules! check {
        ($($name:ident),*) => {$(
            let check = async {
                let run = Fixture::start(new().await).await;
                run.$name().await;
                run.inbox.stop().await;
            };
            assert!(tokio::time::timeout(CHECK_TIMEOUT, Box::pin(check)).await.is_ok(), "{} hangs", stringify!($name));
        )*};
    }
    check!(
        messages_arrive_as_written_and_are_acknowledged_once_stored,
        a_message_outlasts_a_store_that_is_down,
        a_quote_brings_its_words,
        attachments_arrive_within_their_limit,
        garbage_and_a_lost_connection_cost_no_other_message,
        text_stays_text_and_pings_nobody,
        a_long_answer_arrives_whole,
        attachments_go_out,
        speech_goes_out_as_a_voice_message_or_as_a_file,
        the_platform_the_group_and_the_person_have_their_names,
        a_failed_send_says_what_to_do_next,
        a_window_takes_its_sends_and_then_says_that_it_is_shut,
        a_choice_names_its_question,
        each_choice_of_an_approval_is_a_button_whose_press_says_so,
        a_closed_question_keeps_its_text_and_shows_its_result,
        a_question_of_the_greatest_length_loses_its_buttons_and_no_text
    );

    let catch_up = Fixture::start(new().await).await.a_crash_during_a_catch_up_loses_nothing();
    assert!(
        tokio::time::timeout(CHECK_TIMEOUT, Box::pin(catch_up)).await.is_ok(),
        "a missed message never arrives"
    );

    let platform = new().await;
    let inbox = Recorder::run(platform.open(true).await);
    let names_secret =
        |reason: &str| ["secret", "token", "credential"].iter().any(|word| reason.contains(word));
    let refused = inbox.link(|link| matches!(link, Link::Down(reason) if names_secret(reason)));
    let link = tokio::time::timeout(CHECK_TIMEOUT, refused)
        .await
        .expect("a wrong secret is never named as the cause");
    assert!(!format!("{link:?}").contains("wrong-secret"), "{link:?}");
    inbox.stop().await;
}

impl Saying {
    /// Returns a message that has only text.
    pub fn new(chat: Chat, text: impl Into<String>) -> Self {
        Self { chat, text: text.into(), quote: None, attachment: None }
    }
}

impl<C: Counterpart> Fixture<C> {
    async fn start(platform: C) -> Self {
        let adapter = platform.open(false).await;
        let cast = platform.cast();
        let inbox = Recorder::run(Arc::clone(&adapter));
        inbox.link(|link| *link == Link::Up).await;
        Self { platform, adapter, inbox, cast, slots: Mutex::default() }
    }

    /// Returns a draft that answers a new message in `chat`.
    async fn answer(&self, chat: &Chat, segments: Vec<Segment>) -> Draft {
        let asked = self.platform.say(Saying::new(chat.clone(), "hello")).await;
        let mut draft = Draft::new(segments);
        draft.origin =
            Some(self.inbox.event(|event| *event.message_id() == asked).await.message_id().clone());
        draft.answers = Some(self.cast.person.clone());
        draft
    }

    /// Sends as the outbox does, waiting out the adapter's own pacing.
    async fn send(&self, chat: &Chat, draft: &Draft, key: &str) -> Option<MessageId> {
        loop {
            match self.try_send(chat, draft, key).await {
                Err(SendError::RateLimited { retry_after }) => {
                    tokio::time::sleep(retry_after).await
                }
                result => {
                    return result
                        .unwrap_or_else(|error| panic!("{draft:?} was not sent: {error}"));
                }
            }
        }
    }

    async fn messages_arrive_as_written_and_are_acknowledged_once_stored(&self) {
        const TEXT: &str = "is a[0] < b & \"c\"? 你好 👍";
        for chat in [&self.cast.private, &self.cast.group] {
            self.inbox.hold_acks(true);
            let id = self.platform.say(Saying::new(chat.clone(), TEXT)).await;
            let event = self.inbox.event(|event| *event.message_id() == id).await;
            let message = event.message().unwrap();
            assert_eq!(event.address.chat, *chat);
            assert_eq!(event.sender.id, self.cast.person);
            assert!(!event.sender.is_bot);
            assert_eq!(self.inbox.bot().as_ref(), Some(&self.cast.bot));
            assert_eq!(message.mentions().any(|user| *user == self.cast.bot), !chat.is_private());
            let texts =
                message.segments.iter().filter(|segment| matches!(segment, Segment::Text(_)));
            assert_eq!(readable(texts).trim(), TEXT);
            assert_ne!(
                self.platform.is_acknowledged(&id),
                Some(true),
                "it was acknowledged before it was stored"
            );
            self.inbox.hold_acks(false);
            self.platform.acknowledged(&id).await;

            self.platform.redeliver(&id).await;
            let after = self.platform.say(Saying::new(chat.clone(), "next")).await;
            self.inbox.event(|event| *event.message_id() == after).await;
            for copy in self.inbox.events().iter().filter(|other| *other.message_id() == id) {
                assert_eq!(copy.address, event.address, "a redelivery has another address");
                assert_eq!(copy.key, event.key, "a redelivery has another key");
            }
        }
    }

    async fn a_message_outlasts_a_store_that_is_down(&self) {
        self.inbox.refuse(Some(Refused::Store));
        let id = self.platform.say(Saying::new(self.cast.private.clone(), "hello")).await;
        self.inbox.event(|event| *event.message_id() == id).await;
        assert_ne!(
            self.platform.is_acknowledged(&id),
            Some(true),
            "it was acknowledged and not stored"
        );
        self.inbox.refuse(None);
        // An adapter may leave it to a platform with acknowledgements to deliver the message again.
        if self.platform.is_acknowledged(&id).is_some() {
            self.platform.redeliver(&id).await;
        }
        self.inbox.repeated(&id).await;
    }

    async fn a_crash_during_a_catch_up_loses_nothing(self) {
        let seen = self.platform.say(Saying::new(self.cast.private.clone(), "seen")).await;
        let at = self.inbox.event(|event| *event.message_id() == seen).await.at;
        self.inbox.stop().await;
        let Some(missed) = self.platform.say_while_away("missed") else { return };
        let recent = vec![LastSeen::new(self.cast.private, seen, at)];
        let inbox =
            Recorder::resume(self.platform.open(false).await, recent, serde_json::Value::Null);
        inbox.hold_acks(true);
        inbox.event(|event| *event.message_id() == missed).await;
        let inbox = inbox.crash(self.platform.open(false).await).await;
        inbox.event(|event| *event.message_id() == missed).await;
        inbox.stop().await;
    }

    async fn a_quote_brings_its_words(&self) {
        let first =
            self.platform.say(Saying::new(self.cast.group.clone(), "the total is 9120")).await;
        let mut reply = Saying::new(self.cast.group.clone(), "sure?");
        reply.quote = Some((first, "the total is 9120".into()));
        let id = self.platform.say(reply).await;
        let event = self.inbox.event(|event| *event.message_id() == id).await;
        let mut message = event.message().unwrap().clone();
        self.adapter.complete(&event.address.chat, &mut message).await.unwrap();
        assert!(
            readable(&message.quote.expect("there is no quote").segments)
                .contains("the total is 9120")
        );
    }

    async fn attachments_arrive_within_their_limit(&self) {
        for (kind, bytes) in [
            (MediaKind::Image, PNG),
            (MediaKind::File, b"forty-two bytes, more or less, of any text"),
        ] {
            let mut saying = Saying::new(self.cast.private.clone(), "");
            saying.attachment = Some((kind, bytes.into()));
            let id = self.platform.say(saying).await;
            let event = self.inbox.event(|event| *event.message_id() == id).await;
            // The engine downloads from the event as the journal stores it, perhaps after a restart.
            let event: claw_protocol::Event =
                serde_json::from_value(serde_json::to_value(event).unwrap()).unwrap();
            let media =
                event.message().unwrap().segments.iter().find_map(|segment| match segment {
                    Segment::Media(media) if media.kind == kind => Some(media),
                    _ => None,
                });
            let download = async |limit| {
                self.adapter
                    .download(&event.address.chat, media.expect("it has no attachment"), limit)
                    .await
            };
            assert_eq!(download(1 << 20).await.as_deref(), Ok(bytes));
            assert!(matches!(download(8).await, Err(CallError::TooLarge { .. })));
        }
    }

    async fn garbage_and_a_lost_connection_cost_no_other_message(&self) {
        self.platform.send_garbage().await;
        self.inbox.bad_input().await;
        for text in ["after the garbage", "after the hang-up"] {
            let id = self.platform.say(Saying::new(self.cast.private.clone(), text)).await;
            self.inbox.event(|event| *event.message_id() == id).await;
            self.platform.acknowledged(&id).await;
            self.platform.hang_up().await;
            self.inbox.link(|link| *link == Link::Up).await;
        }
    }

    async fn text_stays_text_and_pings_nobody(&self) {
        let hostile = [
            "@everyone @here @all @所有人 end",
            "<!channel> <!here|here> <@U0000000001> <@&1> end",
            "<at user_id=\"all\">all</at> <at id=all></at> [CQ:at,qq=all] end",
            "<b>open <a href=\"x\">a & b &amp; </i> **open [link]( `tick \\ end",
            "**bold <at id=all></at>** [<!channel>](https://example.com/?a=<b>&c=\"d\") `<at id=all>` end",
        ];
        for (text, key) in hostile.into_iter().zip(["k1", "k2", "k3", "k4", "k5"]) {
            let draft = self.answer(&self.cast.group, self.adapter.compose(text, &|_| None)).await;
            self.send(&self.cast.group, &draft, key).await;
            let posted = self.platform.posted().pop().unwrap();
            assert_eq!(posted.chat, self.cast.group.id.as_str(), "{text} became {posted:?}");
            assert!(!posted.pings, "{text} became {posted:?}");
            assert!(posted.text.contains("end"), "{text} became {posted:?}");
        }
        assert_eq!(self.platform.posted().len(), hostile.len());
    }

    async fn a_long_answer_arrives_whole(&self) {
        let lines: Vec<_> =
            (0..300).map(|number| format!("if a{number} < b && 值 {{ 👍 }}")).collect();
        let text = format!("```\n{}\n```", lines.join("\n"));
        let mut rules = ReplyRules::default();
        rules.max_chars = usize::MAX;
        let parts =
            shape(&text, &rules, self.adapter.capabilities().max_chars_of(&text), &|text| {
                self.adapter.compose(text, &|_| None)
            });
        let mut draft = self.answer(&self.cast.private, Vec::new()).await;
        for (segments, number) in parts.into_iter().zip(0..) {
            draft.segments = segments;
            self.send(&self.cast.private, &draft, &format!("k{number}")).await;
        }
        let read: String =
            self.platform.posted().into_iter().map(|posted| posted.text + "\n").collect();
        assert!(
            read.lines()
                .filter(|line| line.starts_with("if a"))
                .eq(lines.iter().map(String::as_str)),
            "{read}"
        );
    }

    async fn attachments_go_out(&self) {
        for (kind, name, bytes) in [
            (MediaKind::Image, "dot.png", PNG),
            (MediaKind::File, "报告 \"1\".pdf", b"%PDF-1.4 a report"),
        ] {
            let media = Segment::Media(Media::new(kind, name, MediaSource::Bytes(bytes.into())));
            // The draft has no origin, like a message that the agent sends unasked.
            self.answer(&self.cast.private, Vec::new()).await;
            self.send(&self.cast.private, &Draft::new(vec![media]), kind.as_str()).await;
            assert_eq!(self.platform.posted().pop().unwrap().attachments, [bytes]);
        }
        // A sticker may go as a picture or as a file, but it must arrive.
        for (name, bytes) in [("wave.gif", GIF), ("wave.webp", WEBP)] {
            let sticker = Media::new(MediaKind::Image, name, MediaSource::Bytes(bytes.into()));
            let draft = Draft::new(vec![Segment::Media(sticker.with_is_sticker(true))]);
            self.send(&self.cast.private, &draft, name).await;
            assert_eq!(self.platform.posted().pop().unwrap().attachments, [bytes]);
        }
    }

    async fn a_failed_send_says_what_to_do_next(&self) {
        let chat = &self.cast.group;
        let draft = self.answer(&self.cast.group, vec![Segment::text("once")]).await;
        self.send(chat, &draft, "k1").await;
        if self.adapter.capabilities().idempotent_sends {
            self.send(chat, &draft, "k1").await;
        }
        self.platform.fail_next_send(Fault::Refusal);
        assert!(matches!(self.try_send(chat, &draft, "k2").await, Err(SendError::Refused(_))));
        if self.platform.has_rate_limit() {
            self.platform.fail_next_send(Fault::RateLimit);
            let sent = self.try_send(chat, &draft, "k3").await;
            assert!(matches!(sent, Err(SendError::RateLimited { .. })), "{sent:?}");
        }
        assert_eq!(self.platform.posted().len(), 1);
    }

    async fn a_choice_names_its_question(&self) {
        let mut draft = self
            .answer(&self.cast.group, vec![Segment::text("Deploy?\n\n1. ✅ ship\n2. ❌ hold")])
            .await;
        draft.choices =
            [("✅", "ship"), ("❌", "hold")].map(|(emoji, value)| Choice::new(emoji, value)).into();
        let id = self.send(&self.cast.group, &draft, "r0000000000001").await;
        assert!(self.platform.posted().iter().any(|posted| posted.text.contains("Deploy?")));
        if self.platform.choose(1).await {
            let event = self.inbox.event(|event| event.reaction().is_some()).await;
            let reaction = event.reaction().unwrap();
            assert_eq!(Some(&reaction.message), id.as_ref());
            assert_eq!(event.address.chat, self.cast.group);
            assert_eq!(event.sender.id, self.cast.person);
            assert!(
                reaction.emoji == "❌".into() || reaction.stands_for == Some("❌".into()),
                "{reaction:?}"
            );
        }
    }
}
