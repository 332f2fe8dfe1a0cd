//! Images and files that come with a message. Each is fetched once, and kept under the workspace's `files/`.

use std::{
    io::{self, ErrorKind},
    path::PathBuf,
    sync::Arc,
};

use claw_protocol::{Media, MediaKind, Message, Segment, transcript::Image};
use claw_store::{Change, Job};
use tokio::sync::Semaphore;

use crate::{
    dispatch::{Call, Dispatch},
    journal::{Journal, Subscriber},
    setup::{Account, Agent, CurrentSetup},
    workers::Supervisor,
    workspace::{chat_file, read_file},
};

/// The most attachments that are fetched for one message, including those of the message that it quotes.
const MAX_PER_MESSAGE: usize = 10;
/// The most bytes in an image that a model is shown. Its base64 form then fits the 5 MB that providers allow.
const MAX_IMAGE_BYTES: usize = 3_750_000;
/// The most attachments that are fetched at once.
const MAX_DOWNLOADS: usize = 8;

pub(crate) struct Attachments {
    setup: Arc<CurrentSetup>,
    supervisor: Arc<Supervisor>,
    journal: Arc<Journal>,
    dispatch: Arc<dyn Dispatch>,
    downloads: Semaphore,
}

/// One attachment, ready for the model.
pub(crate) struct Saved {
    /// Where it is, relative to `files/`.
    pub(crate) path: PathBuf,
    pub(crate) image: Option<Image>,
}

impl Attachments {
    pub(crate) fn new(
        setup: Arc<CurrentSetup>,
        supervisor: Arc<Supervisor>,
        journal: Arc<Journal>,
        dispatch: Arc<dyn Dispatch>,
    ) -> Self {
        Self { setup, supervisor, journal, dispatch, downloads: Semaphore::new(MAX_DOWNLOADS) }
    }

    /// Returns the job's attachment number `index`. It is downloaded unless the workspace has it already.
    pub(crate) async fn fetch(
        &self,
        account: &Account,
        agent: &Agent,
        job: &Job,
        index: usize,
        media: &Media,
    ) -> io::Result<Saved> {
        if index >= MAX_PER_MESSAGE {
            let why = format!("only {MAX_PER_MESSAGE} attachments of a message are fetched");
            return Err(io::Error::other(why));
        }
        let _download = self.downloads.acquire().await;
        let address = &job.event.address;
        let path = chat_file(address, &format!("{}-{index}", job.id), &media.name);
        let read = || read_file(agent.workspace.files(), path.clone());
        let bytes = match read().await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let call = Call::Download(agent.config.id.clone(), media.clone(), path.clone());
                if let Some(error) = self.dispatch.call(account, &address.chat, call).await.error {
                    return Err(io::Error::other(error));
                }
                read().await.map_err(|error| match error.kind() {
                    ErrorKind::NotFound => io::Error::other(
                        "another node saved it, but not on a volume that this one shares",
                    ),
                    _ => error,
                })?
            }
            bytes => bytes?,
        };
        let image = if media.kind == MediaKind::Image { as_image(bytes) } else { None };
        Ok(Saved { path, image })
    }

    async fn prefetch(&self, job: &Job) {
        let setup = self.setup.get();
        if let Some(message) = job.event.message()
            && let Some(account) = setup.accounts.get(&job.event.address.account)
            && let Some(agent) = job.agent.as_ref().and_then(|id| setup.agents.get(id))
        {
            for (index, media) in of(message).enumerate() {
                // The turn tries again, and reports what still fails.
                let Ok(saved) = self.fetch(account, agent, job, index, media).await else {
                    continue;
                };
                // `/forget` may have erased the chat's files while this one was on its way.
                if self.is_withdrawn(job).await {
                    if let Err(error) = agent.workspace.remove(saved.path).await {
                        tracing::warn!(request = %job.id, %error, "the file of a stopped message could not be deleted");
                    }
                    return;
                }
            }
        }
    }

    /// Returns whether `job` has been stopped, or its words erased.
    async fn is_withdrawn(&self, job: &Job) -> bool {
        let Ok(Some(record)) = self.journal.read(|store| store.record(job.id)).await else {
            return false;
        };
        let is_erased =
            record.job.event.message().is_none_or(|message| of(message).next().is_none());
        record.job.stopped || is_erased
    }
}

/// Fetches the attachments of a message that must wait for its turn, since their links may not last that long.
///
/// It must hear of the job before the [`Dispatch`] does, which puts the job itself in the lane.
impl Subscriber for Attachments {
    fn committed(self: Arc<Self>, change: &Change) {
        let Change::Accept(job, _) = change else { return };
        let Some(session) = job.session.as_ref().filter(|_| job.followup.is_none()) else { return };
        let has_media = job.event.message().is_some_and(|message| of(message).next().is_some());
        if has_media && !self.dispatch.starts_at_once(session) {
            let attachments = Arc::clone(&self);
            let job = job.clone();
            let busy = self.supervisor.busy();
            self.supervisor.spawn("a download", async move {
                let _busy = busy;
                attachments.prefetch(&job).await;
            });
        }
    }
}

/// Returns the attachments of `message`, and then those of the message that it quotes.
pub(crate) fn of(message: &Message) -> impl Iterator<Item = &Media> {
    let quoted = message.quote.iter().flat_map(|quote| &quote.segments);
    message.segments.iter().chain(quoted).filter_map(|segment| match segment {
        Segment::Media(media) => Some(media),
        _ => None,
    })
}

/// Returns `bytes` as an image, if they are one that a model can be shown.
pub(crate) fn as_image(bytes: impl AsRef<[u8]> + Into<Arc<[u8]>>) -> Option<Image> {
    let content = bytes.as_ref();
    let media_type = image_type(content).filter(|_| content.len() <= MAX_IMAGE_BYTES)?;
    Some(Image { media_type, bytes: bytes.into() })
}

/// Tells the type from the first bytes, since providers refuse an image whose declared type is wrong.
pub(crate) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
