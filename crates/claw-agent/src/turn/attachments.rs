//! Images and files that come with a message. Each is fetched once, and kept under the workspace's `files/`.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use claw_protocol::{
    Chat, Media, MediaKind, Message, Segment, adapter::CallError, transcript::Image,
};
use claw_store::Job;

use crate::{
    account::Account,
    agent::Agent,
    cluster::relay::{self, Call},
    core::Core,
    workspace::{self, blocking},
};

/// The most bytes in one attachment, in or out.
pub(crate) const MAX_BYTES: u64 = 20 << 20;
/// The most attachments fetched for one message, those of the message that it quotes included.
const MAX_COUNT: usize = 10;
/// The most bytes in an image that a model is shown. Its base64 form then fits the 5 MB that providers allow.
const MAX_IMAGE_BYTES: usize = 3_750_000;
/// The most attachments that are fetched at once.
pub(crate) const AT_ONCE: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(120);

/// One attachment, ready for the model.
pub(super) struct Saved {
    /// Relative to `files/`.
    pub(super) path: PathBuf,
    pub(super) image: Option<Image>,
}

pub(super) fn of(message: &Message) -> impl Iterator<Item = &Media> {
    let quoted = message.quote.iter().flat_map(|quote| &quote.segments);
    message.segments.iter().chain(quoted).filter_map(|segment| match segment {
        Segment::Media(media) => Some(media),
        _ => None,
    })
}

/// Fetches the attachments of a job that must wait in its lane, since their links may not last that long.
pub(crate) fn prefetch(core: &Arc<Core>, job: &Job) {
    if job.event.message().is_none_or(|message| of(message).next().is_none()) {
        return;
    }
    let (downloads, job, busy) = (Arc::clone(core), job.clone(), core.busy());
    core.spawn(async move {
        let (_busy, setup) = (busy, downloads.setup());
        if let Some(message) = job.event.message()
            && let Some(account) = setup.accounts.get(&job.event.address.account)
            && let Some(agent) = job.agent.as_ref().and_then(|id| setup.agents.get(id))
        {
            for (index, media) in of(message).enumerate() {
                // The turn tries again, and reports what still fails.
                _ = fetch(&downloads, account, agent, &job, index, media).await;
            }
        }
    });
}

/// Returns the job's attachment number `index`, from the workspace if it is there already.
pub(super) async fn fetch(
    core: &Arc<Core>,
    account: &Account,
    agent: &Agent,
    job: &Job,
    index: usize,
    media: &Media,
) -> io::Result<Saved> {
    if index >= MAX_COUNT {
        return Err(io::Error::other(format!(
            "only {MAX_COUNT} attachments of a message are fetched"
        )));
    }
    let _download = core.downloads.acquire().await;
    let path = workspace::received_from(&job.event.address).join(format!(
        "{}-{index}-{}",
        job.id,
        safe(&media.name)
    ));
    let read = || {
        let (root, file) = (agent.workspace.files(), path.clone());
        blocking(move || workspace::read(&workspace::open(&root)?, &file, MAX_BYTES))
    };
    let bytes = match read().await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let call = Call::Download(agent.config.id.clone(), media.clone(), path.clone());
            if let Some(error) =
                relay::call(core, account, &job.event.address.chat, call).await.error
            {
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
    let media_type = image_type(&bytes)
        .filter(|_| media.kind == MediaKind::Image && bytes.len() <= MAX_IMAGE_BYTES);
    Ok(Saved {
        path,
        image: media_type.map(|media_type| Image { media_type, bytes: bytes.into() }),
    })
}

/// Fetches `media` into the agent's `files/`, as `path`.
pub(crate) async fn download(
    core: &Core,
    account: &Account,
    agent: &Agent,
    chat: &Chat,
    media: &Media,
    path: PathBuf,
) -> Result<(), CallError> {
    let failed = |error: &dyn ToString| CallError::Failed(error.to_string());
    let bytes =
        tokio::time::timeout(TIMEOUT, account.adapter.download(chat, media, MAX_BYTES)).await;
    let bytes = bytes.map_err(|error| failed(&error))??;
    let (root, draft) = (agent.workspace.files(), core.next_id().to_string());
    blocking(move || save(&root, &path, &draft, &bytes)).await.map_err(|error| failed(&error))
}

/// Writes under another name first, so that a crash leaves no half file to be taken for the whole.
fn save(root: &Path, path: &Path, draft: &str, bytes: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(root)?;
    let (files, draft) = (workspace::open(root)?, path.with_file_name(draft));
    files.create_dir_all(path.parent().unwrap_or(path))?;
    files.write(&draft, bytes)?;
    files.rename(&draft, &files, path)
}

/// Keeps the end of a name that the sender chose, where its extension is, and nothing that could make it a path.
fn safe(name: &str) -> String {
    let kept = name.chars().skip(name.chars().count().saturating_sub(48));
    kept.map(|c| if c.is_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' }).collect()
}

/// Goes by the bytes, since providers refuse an image whose declared type is wrong.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
