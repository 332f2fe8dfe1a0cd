//! One agent's world under one config, and access to its stored state.

use std::{io, sync::Arc, time::Duration};

use claw_agent::{AgentError, Handle};
use claw_protocol::{AgentId, MessageId};
use claw_store::{Batch, StoreError};
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    BeatOutcome, WorldError, WorldSettings,
    diary::Diary,
    meter::Meter,
    state::{State, WorldClock},
    stored,
    window::Schedule,
};

/// If the world has not run for more than this many seconds, the agent is told that time has passed.
const ABSENCE_S: u32 = 300;

/// A callback that is told the outcome of each beat.
pub(crate) type Observer = Arc<dyn Fn(&AgentId, BeatOutcome) + Send + Sync>;

/// One agent's world. A change of its settings replaces it with a new value.
pub(crate) struct World {
    pub(crate) engine: Handle,
    pub(crate) agent: AgentId,
    pub(crate) settings: WorldSettings,
    pub(crate) schedule: Schedule,
    pub(crate) observer: Observer,
    /// Makes the scheduler check again whether the world should run.
    pub(crate) poke: Notify,
    /// Cancelled when the world is stopped or replaced. From then on, [`World::change`] fails.
    pub(crate) end: CancellationToken,
}

impl World {
    pub(crate) fn now(&self) -> Timestamp {
        self.engine.clock().now()
    }

    pub(crate) async fn state(&self) -> Result<State, StoreError> {
        Ok(stored::read(self.engine.store(), &self.agent).await?.value)
    }

    pub(crate) async fn meter(&self) -> Result<Meter, StoreError> {
        Ok(stored::read(self.engine.store(), &self.agent).await?.value)
    }

    /// Applies `change` to the stored state and commits it. Every change that a running world makes to its state goes through here.
    pub(crate) async fn change<R>(
        &self,
        change: impl Fn(&mut State, &mut Batch) -> Result<R, WorldError>,
    ) -> Result<R, WorldError> {
        let unless_replaced = |state: &mut State, batch: &mut Batch| {
            if self.end.is_cancelled() {
                let error = AgentError::Unusable("this world has been replaced".into());
                return Err(WorldError::from(error));
            }
            let result = change(state, batch)?;
            Ok((result, state.clone()))
        };
        let (result, state) = stored::update(&self.engine, &self.agent, unless_replaced).await?;
        self.publish_summary(&state);
        Ok(result)
    }

    /// Returns whether the agent is in a `wait` that has neither ended nor been interrupted by a message to it.
    pub(crate) async fn is_waiting(&self, state: &State) -> Result<bool, StoreError> {
        let Some(wait) = state.wait.as_ref().filter(|wait| wait.until > self.now()) else {
            return Ok(false);
        };
        let last_messages = self.last_messages().await?;
        for (index, chat) in self.settings.speak_to.iter().enumerate() {
            let has_news = last_messages.get(index) != wait.heard.get(index);
            if has_news
                && (chat.chat.is_private()
                    || self.engine.was_addressed(&self.agent, chat, wait.since).await?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fails if `text` repeats words of the agent's diary, and those may not reach a chat. The error is for the model.
    pub(crate) async fn guard_diary(&self, text: &str) -> Result<(), String> {
        if self.settings.share_diary {
            return Ok(());
        }
        let agent = self.engine.agent(&self.agent).map_err(|error| error.to_string())?;
        let diary = Diary::new(&agent.workspace);
        let text = text.to_owned();
        let search = tokio::task::spawn_blocking(move || diary.is_quoted_in(&text));
        match search.await.map_err(io::Error::other).flatten() {
            Ok(false) => Ok(()),
            Ok(true) => {
                Err("your diary is yours alone, and this repeats its words; use other ones".into())
            }
            Err(error) => Err(format!("this could not be compared with your diary: {error}")),
        }
    }

    /// Returns the id of the last message in each `speak_to` chat.
    pub(crate) async fn last_messages(&self) -> Result<Vec<Option<MessageId>>, StoreError> {
        let store = self.engine.store();
        let reads = self.settings.speak_to.iter().map(|chat| store.last_message(chat));
        futures::future::try_join_all(reads).await
    }

    /// Gives the engine the summary of the agent's day that its turns in chats are shown.
    pub(crate) fn publish_summary(&self, state: &State) {
        let summary = state.summary_for_chats(&self.schedule.zone, self.settings.share_diary);
        self.engine.set_day(&self.agent, Some(summary));
        self.engine.share_diary(&self.agent, self.settings.share_diary);
    }

    /// Takes that back, when the world ends.
    pub(crate) fn withdraw_summary(&self) {
        self.engine.set_day(&self.agent, None);
        self.engine.share_diary(&self.agent, false);
    }

    /// Restarts the world's clock. After a long gap, it leaves one notice that tells the agent so.
    pub(crate) async fn record_start(&self, now: Timestamp) -> Result<(), WorldError> {
        let clock: WorldClock = stored::read(self.engine.store(), &self.agent).await?.value;
        if let Some(then) = clock.checkpoint.filter(|then| later(*then, ABSENCE_S) < now) {
            let notice = format!(
                "Time has passed without you since {}.",
                self.schedule.zone.to_datetime(then).strftime("%Y-%m-%d %H:%M")
            );
            let keep_first = |state: &mut State, _: &mut Batch| {
                state.notice.get_or_insert_with(|| notice.clone());
                Ok(())
            };
            self.change(keep_first).await?;
        }
        Ok(self.checkpoint(now, now).await?)
    }

    /// Adds the time from `since` to `now`, up to [`ABSENCE_S`], to the world's clock.
    pub(crate) async fn checkpoint(
        &self,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let elapsed = now.as_second().saturating_sub(since.as_second());
        let lived = elapsed.clamp(0, ABSENCE_S.into()).unsigned_abs();
        let advance = |clock: &mut WorldClock, _: &mut Batch| {
            *clock = WorldClock { lived_s: clock.lived_s + lived, checkpoint: Some(now) };
            Ok(())
        };
        stored::update(&self.engine, &self.agent, advance).await
    }
}

/// Returns the time `seconds` after `time`, or the greatest time if that overflows.
pub(crate) fn later(time: Timestamp, seconds: u32) -> Timestamp {
    time.checked_add(Duration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
}
