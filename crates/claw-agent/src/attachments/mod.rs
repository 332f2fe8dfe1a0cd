//! The pictures, documents and recordings of a chat.
//!
//! Each has a path under the workspace's `files/received/`, which is known before its bytes are. It is fetched when it
//! is first needed, and what is made of it is kept beside it.

mod open;
mod paths;
mod prefetch;
mod voice;

use std::{io::ErrorKind, sync::Arc, time::Duration};

use claw_media::Reader;
use claw_protocol::{Media, MediaKind, Message, Segment};
use claw_store::Job;
use tokio::{sync::Semaphore, time::timeout};

pub(crate) use self::{
    open::Opened,
    paths::{Derived, all_of, is_in_chat, media_in, named_in, path_of},
    voice::Speech,
};
use crate::{
    context::TurnContext,
    dispatch::{Call, Dispatch},
    journal::Journal,
    setup::{Account, Agent, CurrentSetup},
    workers::Supervisor,
    workspace::MAX_FILE_BYTES,
};

/// The most attachments of one message that are opened unasked, including those of the message that it quotes.
pub(crate) const MAX_PER_MESSAGE: usize = 10;
/// The most attachments that are fetched at once.
const MAX_DOWNLOADS: usize = 8;
/// What a download of unknown size counts as. A few that hang must not take the whole budget of bytes in flight.
const ASSUMED_BYTES: u64 = 5 << 20;
/// How long a turn waits for a connection, and then for the adapter, to learn what a quote or a forward says.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);

/// Fetches and opens attachments. Its errors are clauses for the model, such as "it is protected by a password".
pub(crate) struct Attachments {
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    journal: Arc<Journal>,
    dispatch: Arc<dyn Dispatch>,
    downloads: Semaphore,
    reader: Reader,
}

impl Attachments {
    pub(crate) fn new(
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        journal: Arc<Journal>,
        dispatch: Arc<dyn Dispatch>,
    ) -> Self {
        let downloads = Semaphore::new(MAX_DOWNLOADS);
        Self { setup, supervisor, journal, dispatch, downloads, reader: Reader::new() }
    }

    /// Returns `message` with what the adapter can add to it, such as the text of a quote or a recording's transcript.
    pub(crate) async fn complete(&self, turn: TurnContext<'_>, message: &Message) -> Message {
        let is_words =
            |segment: &Segment| matches!(segment, Segment::Text(_) | Segment::Mention { .. });
        if message.quote.is_some() || !message.segments.iter().all(is_words) {
            // After a restart, the turn may get here before the connection is up.
            _ = timeout(LOOKUP_TIMEOUT, self.dispatch.connected(turn.account)).await;
        } else if self.dispatch.is_elsewhere(turn.account) {
            return message.clone();
        }
        let call = Call::Complete(message.clone());
        let call = self.dispatch.call(turn.account, &turn.address().chat, call);
        let Ok(result) = timeout(LOOKUP_TIMEOUT, call).await else {
            turn.warn("a quote, a forward or a transcript could not be fetched in time");
            return message.clone();
        };
        if let Some(error) = result.error {
            turn.warn(&format!("a quote, a forward or a transcript could not be fetched: {error}"));
        }
        result.message.unwrap_or_else(|| message.clone())
    }

    /// Fetches each attachment of the turn's chat whose path occurs in `text`, so that a tool finds its file.
    pub(crate) async fn fetch_named(&self, turn: TurnContext<'_>, text: &str) {
        for path in paths::named_in(text, turn.address()).take(MAX_PER_MESSAGE) {
            if turn.agent.workspace.size(path).await.is_ok() {
                continue;
            }
            let fetched = match self.find(turn, path).await {
                Ok(Some(media)) => {
                    self.fetch(turn.account, turn.agent, turn.job, path, &media).await
                }
                other => other.map(drop),
            };
            if let Err(why) = fetched {
                turn.warn(&format!("{path} is missing: {why}"));
            }
        }
    }

    /// Returns the attachment that has `path`, if the journal has its message and the agent may hear that.
    pub(crate) async fn find(
        &self,
        turn: TurnContext<'_>,
        path: &str,
    ) -> Result<Option<Media>, String> {
        let Some(request) = paths::request_of(path) else { return Ok(None) };
        let record = self.journal.read(|store| store.record(request)).await;
        let job = record.map_err(|error| error.to_string())?.map(|record| record.job);
        let Some(job) = job.filter(|job| job.audible || job.session.is_some()) else {
            return Ok(None);
        };
        let Some(message) = job.event.message() else { return Ok(None) };
        let find_in = |message: &Message| {
            all_of(&job, message).find(|(own, _)| own == path).map(|(_, media)| media.clone())
        };
        Ok(match find_in(message) {
            Some(media) if media.kind != MediaKind::Audio || media.transcript.is_some() => {
                Some(media)
            }
            // The platform may know a transcript, and a quote's attachments may be known only to it.
            _ if job.event.address.is_same_chat(turn.address()) => {
                find_in(&self.complete(turn, message).await)
            }
            _ => None,
        })
    }

    /// Downloads `media` to `path`, unless the workspace has it already. `job` is any job in its chat.
    async fn fetch(
        &self,
        account: &Account,
        agent: &Agent,
        job: &Job,
        path: &str,
        media: &Media,
    ) -> Result<(), String> {
        let is_missing = async || match agent.workspace.size(path).await {
            Ok(_) => Ok(false),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
            Err(error) => Err(error.to_string()),
        };
        if !is_missing().await? {
            return Ok(());
        }
        let setup = self.setup.get();
        // A platform may convert a recording, so its stated size says little.
        let size = media.size.filter(|_| media.kind != MediaKind::Audio).unwrap_or(ASSUMED_BYTES);
        if size > MAX_FILE_BYTES {
            return Err(format!("it is larger than the limit of {MAX_FILE_BYTES} bytes"));
        }
        let _download = self.downloads.acquire().await;
        let _room = setup.bytes_in_flight.reserve(size).await;
        let call = Call::Download(agent.config.id.clone(), media.clone(), path.into());
        if let Some(error) = self.dispatch.call(account, &job.event.address.chat, call).await.error
        {
            return Err(format!("it could not be fetched ({error})"));
        }
        match is_missing().await? {
            true => Err("another node saved it, but not on a volume that this one shares".into()),
            false => Ok(()),
        }
    }
}
