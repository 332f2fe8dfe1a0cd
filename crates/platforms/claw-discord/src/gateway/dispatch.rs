//! Handing Gateway events to the intake, and fetching those that no session will replay.

use async_trait::async_trait;
use claw_adapter::{CatchUp, Failure, Intake, retry};
use claw_protocol::{
    Event,
    adapter::{
        BadInput, Gap,
        json::{Lenient as _, parse},
    },
};
use claw_transport::http::Method;
use futures::{StreamExt as _, stream::poll_fn};
use serde::de::IgnoredAny;
use serde_json::{json, value::RawValue};
use tokio::sync::mpsc;

use super::Gateway;
use crate::{
    api::Call,
    limits::{CATCH_UP_CHATS, MAX_BULK_DELETIONS},
    lock,
    wire::Id,
};

/// How many button presses are answered at once.
const PARALLEL_CALLBACKS: usize = 16;

/// A Gateway event that has not been parsed yet.
pub(super) struct Dispatch {
    /// The id of the session that it came in.
    pub session: String,
    pub sequence: u64,
    pub name: String,
    pub data: Option<Box<RawValue>>,
}

impl Dispatch {
    pub(super) fn json(&self) -> &str {
        self.data.as_deref().map_or("null", RawValue::get)
    }

    /// Returns the call that answers this event, if it is a button press.
    fn callback(&self) -> Option<Call> {
        let wire = (self.name == "INTERACTION_CREATE").then(|| parse(self.json().as_bytes()))??;
        wire["data"]["custom_id"].as_str()?;
        let id = Id::read(&wire["id"])?;
        let path = format!("/interactions/{id}/{}/callback", wire["token"].as_str()?);
        // A callback of type 6 acknowledges the press and leaves the message unchanged.
        Some(Call::new(Method::POST, "press", path).limited_by(id).json(&json!({ "type": 6 })))
    }
}

impl Gateway<'_> {
    /// Gives `dispatch` to the intake, and records in the session when it is stored. Returns `false` if there is no room.
    pub(super) fn push<'s>(&'s self, intake: &Intake<'s>, bot: Id, dispatch: Dispatch) -> bool {
        if dispatch.name == "MESSAGE_DELETE_BULK" && !self.push_deletions(intake, &dispatch) {
            return false;
        }
        let sequence = dispatch.sequence;
        let session_id = dispatch.session.clone();
        let callback = dispatch.callback();
        let read = async move {
            retry("the channel of an event could not be looked up", || {
                self.read_dispatch(bot, &dispatch)
            })
            .await
        };
        intake.push_later(read, move || {
            if let Some(session) = lock(&self.state).session.as_mut().filter(|session| session.id == session_id) {
                session.stored(sequence);
            }
            if callback.is_some_and(|callback| self.presses.try_send(callback).is_err()) {
                tracing::warn!("a button press counts, but Discord shows it as failed: too many wait to be answered");
            }
        })
    }

    /// Gives the intake an event for each message of a bulk deletion. Returns `false` if there is no room for them all.
    fn push_deletions<'s>(&'s self, intake: &Intake<'s>, dispatch: &Dispatch) -> bool {
        let wire = parse(dispatch.json().as_bytes()).unwrap_or_default();
        let ids = wire["ids"].items();
        if ids.len() > MAX_BULK_DELETIONS {
            let detail = format!(
                "only the first {MAX_BULK_DELETIONS} messages of a bulk deletion were read"
            );
            self.inbox.bad_input(BadInput::Oversized, &detail);
        }
        ids.iter().take(MAX_BULK_DELETIONS).all(|id| {
            let one =
                json!({ "id": id, "channel_id": wire["channel_id"], "guild_id": wire["guild_id"] });
            let read = async move {
                retry("the channel of a deletion could not be looked up", || self.deletion(&one))
                    .await
            };
            intake.push_later(read, || {})
        })
    }

    /// Answers each button press once it is stored.
    pub(super) async fn answer_presses(&self, mut presses: mpsc::Receiver<Call>) {
        let answer = |call| async move {
            if let Err(failure) = self.account.api.call_once::<IgnoredAny>(&call).await {
                tracing::warn!("a button press counts, but Discord shows it as failed: {failure}");
            }
        };
        poll_fn(|cx| presses.poll_recv(cx)).for_each_concurrent(PARALLEL_CALLBACKS, answer).await;
    }
}

#[async_trait]
impl CatchUp for Gateway<'_> {
    fn chats(&self) -> usize {
        CATCH_UP_CHATS
    }

    async fn fetch_missed(&self, gap: &Gap, missed: &mut Vec<Event>) -> Result<(), Failure> {
        let bot = self.bot().await?;
        let last_stored = gap.after.as_ref().and_then(|id| Id::parse(id.as_str()));
        let after = last_stored.unwrap_or(Id(Id::at(gap.since).0.saturating_sub(1)));
        let (messages, is_complete) = self.account.messages_after(&gap.chat, after).await?;
        for message in &messages {
            missed.extend(self.read_missed(&gap.chat, message, bot).await);
        }
        if !is_complete {
            return Err(Failure::refused(format!(
                "only the first {} messages were fetched",
                messages.len()
            )));
        }
        Ok(())
    }
}
