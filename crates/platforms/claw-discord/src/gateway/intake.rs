//! From Gateway events to the journal, in order. An error ends the connection, and the resume replays the rest.

use claw_protocol::{
    Address, Chat, Event, Reaction, Sender,
    adapter::{Ack, BadInput, Refused},
};
use claw_transport::{Backoff, http::Method};
use futures::{StreamExt as _, stream};
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{json, value::RawValue};
use tokio::{
    sync::mpsc,
    time::{Duration, sleep},
};

use super::Gateway;
use crate::{
    api::{Call, Failure, id},
    limits::{CATCH_UP_CHATS, MAX_WAITING},
    lock, message,
    wire::{self, Id},
};

/// How many button presses are answered at once.
const PARALLEL_ANSWERS: usize = 16;
/// How often a chat's history is asked for while Discord is failing.
const CATCH_UP_ATTEMPTS: u32 = 3;

pub(super) struct Dispatch {
    pub sequence: u64,
    pub name: String,
    pub data: Option<Box<RawValue>>,
}

/// An event, and the call that tells Discord that it was taken, if it needs one.
type Heard = (Event, Option<Call>);

impl Gateway<'_> {
    /// Returns `Ok` when `dispatches` has ended and all of it is stored.
    pub(super) async fn take_in(
        &self,
        bot: Id,
        mut dispatches: mpsc::Receiver<Dispatch>,
    ) -> Result<(), String> {
        let (submitted, mut storing) =
            mpsc::channel::<(u64, Option<Ack>, Option<Call>)>(MAX_WAITING);
        let (stored, mut to_answer) = mpsc::channel(PARALLEL_ANSWERS);
        let submit = async move {
            while let Some(dispatch) = dispatches.recv().await {
                if lock(&self.state).session.as_ref().is_some_and(|session| session.has_gap) {
                    self.catch_up(bot).await?;
                }
                let (ack, answer) = match self.hear(bot, &dispatch).await {
                    Ok(Some((event, answer))) => (Some(self.submit(event).await?), answer),
                    Ok(None) => (None, None),
                    Err(failure) => return Err(failure.to_string()),
                };
                _ = submitted.send((dispatch.sequence, ack, answer)).await;
            }
            Ok(())
        };
        let advance = async move {
            while let Some((sequence, ack, answer)) = storing.recv().await {
                if let Some(ack) = ack {
                    ack.await.map_err(not_stored)?;
                }
                if let Some(session) = &mut lock(&self.state).session {
                    session.taken = session.taken.max(sequence);
                }
                if let Some(answer) = answer {
                    _ = stored.send(answer).await;
                }
            }
            Ok(())
        };
        let answer = async {
            let presses = stream::poll_fn(|cx| to_answer.poll_recv(cx));
            presses.for_each_concurrent(PARALLEL_ANSWERS, |call| self.answer(call)).await;
            Ok(())
        };
        tokio::try_join!(submit, advance, answer).map(drop)
    }

    async fn answer(&self, call: Call) {
        if let Err(failure) = self.account.api.once::<IgnoredAny>(&call).await {
            tracing::warn!(account = %self.account.id, "a button press counts, but Discord shows it as failed: {failure}");
        }
    }

    async fn submit(&self, event: Event) -> Result<Ack, String> {
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));
        loop {
            match self.inbox.submit(event.clone()) {
                Err(Refused::Full) => sleep(backoff.next_wait()).await,
                result => return result.map_err(not_stored),
            }
        }
    }

    /// Fetches what recently active chats said before this session. It comes before the session's own events, which
    /// would move the journal's mark past the gap.
    async fn catch_up(&self, bot: Id) -> Result<(), String> {
        let account = self.account;
        let recent = self.inbox.recent_chats(CATCH_UP_CHATS + 1).await.map_err(not_stored)?;
        if recent.len() > CATCH_UP_CHATS {
            tracing::warn!(account = %account.id, "only the {CATCH_UP_CHATS} most recent chats are checked for missed messages");
        }
        for last in recent.into_iter().take(CATCH_UP_CHATS) {
            let (after, chat) =
                (id(last.message_id.as_str()).unwrap_or(Id::at(last.at)), &last.chat);
            let mut fetched = account.messages_after(chat, after).await;
            for attempt in 1..CATCH_UP_ATTEMPTS {
                if !matches!(fetched, Ok(_) | Err(Failure::Refused { .. })) {
                    sleep(Duration::from_secs(attempt.into())).await;
                    fetched = account.messages_after(chat, after).await;
                }
            }
            let (messages, is_all) = fetched.unwrap_or_else(|failure| {
                tracing::warn!(account = %account.id, %chat, "missed messages cannot be fetched: {failure}");
                (Vec::new(), true)
            });
            if !is_all {
                tracing::warn!(account = %account.id, %chat, "only the first {} missed messages were fetched", messages.len());
            }
            let mut acks = Vec::new();
            for message in messages.iter().filter(|message| message::is_conversation(message, bot))
            {
                acks.push(self.submit(self.message(chat.clone(), message, bot)).await?);
            }
            for ack in acks {
                ack.await.map_err(not_stored)?;
            }
        }
        if let Some(session) = &mut lock(&self.state).session {
            session.has_gap = false;
        }
        self.save().await;
        Ok(())
    }

    async fn hear(&self, bot: Id, dispatch: &Dispatch) -> Result<Option<Heard>, Failure> {
        let channels = &self.account.channels;
        match dispatch.name.as_str() {
            "MESSAGE_CREATE" => {
                if let Some(said) =
                    self.parse(dispatch).filter(|said| message::is_conversation(said, bot))
                {
                    let chat = self.chat(said.guild_id, said.channel_id, said.author.id).await?;
                    return Ok(Some((self.message(chat, &said, bot), None)));
                }
            }
            "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE" => {
                if let Some(reaction) =
                    self.parse::<wire::Reaction>(dispatch).filter(|it| it.user_id != bot)
                {
                    return Ok(Some((self.reaction(reaction, dispatch).await?, None)));
                }
            }
            "INTERACTION_CREATE" => {
                if let Some(interaction) = self.parse(dispatch) {
                    return self.press(interaction).await;
                }
            }
            "GUILD_CREATE" | "THREAD_LIST_SYNC" => {
                if let Some(wire::Guild { channels: plain, threads }) = self.parse(dispatch) {
                    plain.iter().chain(&threads).for_each(|channel| _ = channels.learn(channel));
                }
            }
            "CHANNEL_CREATE" | "THREAD_CREATE" => {
                _ = self.parse(dispatch).map(|channel| channels.learn(&channel))
            }
            // The intents bring many more, such as edits and changes to roles.
            _ => {}
        }
        Ok(None)
    }

    fn message(&self, chat: Chat, said: &wire::Message, bot: Id) -> Event {
        Event::new(
            self.address(chat),
            message::author(said),
            said.id.time(),
            message::read(said, bot),
        )
    }

    async fn reaction(&self, wire: wire::Reaction, dispatch: &Dispatch) -> Result<Event, Failure> {
        let chat = self.chat(wire.guild_id, wire.channel_id, wire.user_id).await?;
        let name = wire.emoji.name.unwrap_or_default();
        let emoji = wire.emoji.id.map_or_else(|| name.clone(), |id| format!("{name}:{id}"));
        let mut reaction = Reaction::new(wire.message_id.to_string(), emoji.as_str());
        reaction.removed = dispatch.name.ends_with("REMOVE");
        let sender = wire
            .member
            .and_then(|member| Some(message::sender(&member.user?, member.nick.as_deref())));
        let sender = sender.unwrap_or_else(|| Sender::new(wire.user_id.to_string(), ""));
        let mut event = Event::new(self.address(chat), sender, Timestamp::now(), reaction);
        // A reaction has neither an id nor a time, but a replay keeps its place in the session.
        let state = lock(&self.state);
        event.key = format!(
            "{}:{}",
            state.session.as_ref().map_or("", |session| &session.id),
            dispatch.sequence
        );
        Ok(event)
    }

    async fn press(&self, wire: wire::Interaction) -> Result<Option<Heard>, Failure> {
        let (nick, member) = wire.member.map_or((None, None), |member| (member.nick, member.user));
        let emoji = wire.data.and_then(|data| data.custom_id);
        let (Some(user), Some(channel), Some(message), Some(emoji)) =
            (member.or(wire.user), wire.channel_id, wire.message, emoji)
        else {
            self.inbox.bad_input(BadInput::Unknown, "an interaction that is not a button press");
            return Ok(None);
        };
        let address = self.address(self.chat(wire.guild_id, channel, user.id).await?);
        let reaction = Reaction::new(message.id.to_string(), emoji.as_str());
        let mut event =
            Event::new(address, message::sender(&user, nick.as_deref()), wire.id.time(), reaction);
        event.key = wire.id.to_string();
        // Type 6 takes the press and changes nothing.
        let call = Call::new(
            Method::POST,
            "press",
            format!("/interactions/{}/{}/callback", wire.id, wire.token),
        );
        Ok(Some((event, Some(call.limited_by(wire.id).json(&json!({ "type": 6 }))))))
    }

    async fn chat(&self, guild: Option<Id>, channel: Id, person: Id) -> Result<Chat, Failure> {
        match self.account.channels.chat(&self.account.api, guild, channel, person).await {
            // Asking again would not help, and would hold up every other chat.
            Err(Failure::Refused { why, .. }) => {
                tracing::warn!(account = %self.account.id, %channel, "taking a channel for no thread: {why}");
                Ok(Chat::group(channel.to_string()))
            }
            result => result,
        }
    }

    fn address(&self, chat: Chat) -> Address {
        Address { account: self.account.id.clone(), chat }
    }

    fn parse<T: DeserializeOwned>(&self, dispatch: &Dispatch) -> Option<T> {
        let parsed =
            serde_json::from_str(dispatch.data.as_deref().map_or("null", RawValue::get)).ok();
        if parsed.is_none() {
            self.inbox.bad_input(
                BadInput::Malformed,
                &format!("a {} event cannot be read", dispatch.name),
            );
        }
        parsed
    }
}

fn not_stored(refused: Refused) -> String {
    format!("an event was not stored, and Discord will replay it: {refused}")
}
