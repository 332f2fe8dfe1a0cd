//! The files that a terminal sends and is sent, which wait in the data folder.
//!
//! An upload is a temporary file until a message names it. It is then kept under that message's id, before the message
//! is stored, so that a crash cannot part the two.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use claw_protocol::{
    Address, Media, MediaKind, MediaSource, MessageId, Segment, adapter::CallError,
};
use claw_store::{Outcome, Store, StoreError};
use tempfile::TempPath;

use super::{ChannelError, MAX_SENT_FILE_BYTES, SentFile, folder::Folder};
use crate::lock;

/// How long a file is kept that is not known to have been used.
const KEEP_FOR: Duration = Duration::from_secs(24 * 3600);
/// The ending of the empty file that marks a received one as fetched by the engine.
const FETCHED: &str = "-fetched";

/// The files of one channel.
#[derive(Default)]
pub(super) struct Files {
    root: OnceLock<PathBuf>,
    /// Held from the check for room until the file is written, so that two files cannot take the same room.
    write_lock: Arc<Mutex<()>>,
}

/// A file that waits for its message. Dropping it removes the file.
pub(super) struct Upload {
    pub(super) size: u64,
    name: String,
    kind: MediaKind,
    file: TempPath,
}

/// The two folders of a channel.
struct Folders {
    received: Folder,
    sent: Folder,
}

/// What has become of the message that a received file came with.
#[derive(Clone, Copy, Debug)]
enum Owner {
    /// There is none yet, or storing it failed.
    Missing,
    Pending,
    Settled,
    /// `/forget` has erased it.
    Erased,
}

/// Returns the id of a file of the part with this `key`. They count from zero.
pub(crate) fn sent_file_id(key: &str, index: usize) -> String {
    format!("{key}-{index}")
}

impl Files {
    /// Says where the files are. Only the first call counts, since a gateway keeps its data folder while it runs.
    pub(super) fn locate(&self, data_dir: &Path, channel: &str) {
        self.root.get_or_init(|| data_dir.join("chat-files").join(channel));
    }

    /// Writes an upload, unless the folder is full.
    pub(super) async fn receive(
        &self,
        name: String,
        bytes: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Upload, ChannelError> {
        let size = bytes.as_ref().len() as u64;
        let write_lock = Arc::clone(&self.write_lock);
        let written = self.blocking(move |Folders { received, .. }| {
            let _guard = lock(&write_lock);
            let has_room = received.in_the_way(size)?.is_empty();
            has_room.then(|| received.write(bytes.as_ref())).transpose()
        });
        let file = written.await?.ok_or(ChannelError::FolderFull)?;
        Ok(Upload { size, kind: kind_of(&name), name, file })
    }

    /// Keeps `uploads` for `message`, and returns them as its attachments.
    pub(super) async fn attach(
        &self,
        message: &MessageId,
        uploads: Vec<Upload>,
    ) -> io::Result<Vec<Segment>> {
        if uploads.is_empty() {
            return Ok(Vec::new());
        }
        let message = message.clone();
        let attached = self.blocking(move |Folders { received, .. }| {
            let mut segments = Vec::new();
            for (index, Upload { size, name, kind, file }) in uploads.into_iter().enumerate() {
                let handle = format!("{message}-{index}");
                received.keep(file, &handle)?;
                let media = Media::new(kind, name, MediaSource::Handle(handle));
                segments.push(Segment::Media(media.with_size(size)));
            }
            Ok(segments)
        });
        attached.await
    }

    /// Gives a received file to the engine. The file stays until its message has an outcome, in case of a crash.
    pub(super) async fn fetch(&self, media: &Media, limit: u64) -> Result<Vec<u8>, CallError> {
        let MediaSource::Handle(handle) = media.source.clone() else {
            return Err(CallError::Failed("the attachment did not come from a terminal".into()));
        };
        let read = self.blocking(move |Folders { received, .. }| {
            let bytes = received.read(&handle, limit)?;
            // Without its mark, a file is only kept for longer.
            _ = bytes.as_ref().map(|_| received.touch(&format!("{handle}{FETCHED}")));
            Ok(bytes)
        });
        match read.await {
            Ok(bytes) => bytes.ok_or(CallError::TooLarge { limit }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(CallError::Failed(
                "the file has expired, or is in the data folder of another node; attach it again"
                    .into(),
            )),
            Err(error) => Err(CallError::Failed(format!("the file cannot be read: {error}"))),
        }
    }

    /// Keeps the attachments of the part `key` for download. The oldest files make room for them.
    pub(super) async fn offer(&self, key: &str, segments: &[Segment]) -> io::Result<Vec<SentFile>> {
        let mut offered = Vec::new();
        for segment in segments {
            let Segment::Media(Media { kind, name, source: MediaSource::Bytes(bytes), .. }) =
                segment
            else {
                continue;
            };
            let size = bytes.len() as u64;
            if size > MAX_SENT_FILE_BYTES {
                return Err(io::Error::other(format!(
                    "it is over the limit of {} MiB",
                    MAX_SENT_FILE_BYTES >> 20
                )));
            }
            let file_id = sent_file_id(key, offered.len());
            offered.push(SentFile {
                file_id: file_id.clone(),
                name: name.clone(),
                kind: *kind,
                size,
            });
            let bytes = Arc::clone(bytes);
            let written = self.blocking(move |Folders { sent, .. }| {
                for name in sent.in_the_way(size)? {
                    sent.remove(&name)?;
                }
                sent.keep(sent.write(&bytes)?, &file_id)
            });
            written.await?;
        }
        Ok(offered)
    }

    /// Reads a file that the agent has sent.
    pub(super) async fn sent(&self, file_id: String) -> Result<Vec<u8>, ChannelError> {
        match self
            .blocking(move |Folders { sent, .. }| sent.read(&file_id, MAX_SENT_FILE_BYTES))
            .await
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ChannelError::NoFile),
            read => read?.ok_or(ChannelError::NoFile),
        }
    }

    /// Removes the files that have served their purpose or are too old.
    pub(super) async fn sweep(
        &self,
        store: &dyn Store,
        chat: &Address,
    ) -> Result<(), ChannelError> {
        let listed = self.blocking(|Folders { received, sent }| {
            for entry in sent.list()?.iter().filter(|entry| entry.age >= KEEP_FOR) {
                sent.remove(&entry.name)?;
            }
            received.list()
        });
        let entries = listed.await?;
        let exists = |name: &str| entries.iter().any(|entry| entry.name == name);
        let mut unwanted = Vec::new();
        for entry in &entries {
            let name = &entry.name;
            if let Some(marked) = name.strip_suffix(FETCHED) {
                unwanted.extend((!exists(marked)).then(|| name.clone()));
                continue;
            }
            let mark = format!("{name}{FETCHED}");
            if !is_wanted(owner(store, chat, name).await?, exists(&mark), entry.age) {
                unwanted.extend([name.clone(), mark]);
            }
        }
        if !unwanted.is_empty() {
            self.blocking(move |Folders { received, .. }| {
                unwanted.iter().try_for_each(|name| received.remove(name))
            })
            .await?;
        }
        Ok(())
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Folders) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let root =
            self.root.get().ok_or_else(|| io::Error::other("this channel is not running"))?;
        let folders =
            Folders { received: Folder(root.join("received")), sent: Folder(root.join("sent")) };
        tokio::task::spawn_blocking(move || work(folders)).await?
    }
}

/// Looks up the message of the received file `name`.
async fn owner(store: &dyn Store, chat: &Address, name: &str) -> Result<Owner, StoreError> {
    let message = name.rsplit_once('-').map_or(name, |(message, _)| message);
    let Some(job) = store.received(&chat.message(MessageId::from(message))).await? else {
        return Ok(Owner::Missing);
    };
    let segments = job.event.message().map_or(&[][..], |message| &message.segments);
    if !segments.iter().any(|segment| matches!(segment, Segment::Media(_))) {
        return Ok(Owner::Erased);
    }
    Ok(match store.record(job.id).await? {
        Some(record) if record.outcome().outcome == Outcome::Pending => Owner::Pending,
        _ => Owner::Settled,
    })
}

/// Decides whether a received file is still needed. The engine keeps its own copy of one that it has fetched.
fn is_wanted(owner: Owner, is_fetched: bool, age: Duration) -> bool {
    match owner {
        Owner::Pending => true,
        Owner::Settled => !is_fetched && age < KEEP_FOR,
        Owner::Missing => age < KEEP_FOR,
        Owner::Erased => false,
    }
}

/// Tells the kind of a file by the ending of its name.
fn kind_of(name: &str) -> MediaKind {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
    match ending.as_deref().unwrap_or_default() {
        "png" | "jpg" | "jpeg" | "gif" | "webp" | "bmp" => MediaKind::Image,
        "mp3" | "wav" | "ogg" | "oga" | "opus" | "m4a" | "aac" | "flac" | "amr" | "weba" => {
            MediaKind::Audio
        }
        "mp4" | "mov" | "mkv" | "webm" => MediaKind::Video,
        _ => MediaKind::File,
    }
}

#[cfg(test)]
mod tests {
    use std::{fs::File, time::SystemTime};

    use claw_protocol::{AccountId, Chat};
    use claw_store::SqlStore;

    use super::{super::folder::MAX_FOLDER_BYTES, *};

    #[test]
    fn a_file_is_kept_while_its_message_waits_and_for_a_day_if_it_is_unused() {
        let fresh = Duration::ZERO;
        for (owner, is_fetched, age, expected) in [
            (Owner::Pending, true, 30 * KEEP_FOR, true),
            (Owner::Settled, true, fresh, false),
            (Owner::Settled, false, fresh, true),
            (Owner::Settled, false, KEEP_FOR, false),
            (Owner::Missing, false, fresh, true),
            (Owner::Missing, false, KEEP_FOR, false),
            (Owner::Erased, false, fresh, false),
        ] {
            assert_eq!(
                is_wanted(owner, is_fetched, age),
                expected,
                "{owner:?} {is_fetched} {age:?}"
            );
        }
    }

    #[tokio::test]
    async fn a_full_folder_refuses_an_upload_until_old_files_are_swept() {
        let data = tempfile::tempdir().unwrap();
        let files = Files::default();
        files.locate(data.path(), "terminal");
        let upload = files.receive("a.txt".into(), b"a").await.unwrap();
        let [Segment::Media(media)] = &*files.attach(&"t1".into(), vec![upload]).await.unwrap()
        else {
            panic!("there must be one attachment")
        };
        let reply = Media::new(MediaKind::File, "b.txt", MediaSource::Bytes(b"b"[..].into()));
        files.offer("r1", &[Segment::Media(reply)]).await.unwrap();
        assert_eq!(files.sent("r1-0".into()).await.unwrap(), b"b");

        for name in ["received/t1-0", "sent/r1-0"] {
            let file = File::create(data.path().join("chat-files/terminal").join(name)).unwrap();
            file.set_len(MAX_FOLDER_BYTES).unwrap();
            file.set_modified(SystemTime::now() - KEEP_FOR).unwrap();
        }
        assert!(matches!(files.receive("c.txt".into(), b"c").await, Err(ChannelError::FolderFull)));

        let chat =
            Address { account: AccountId::new("terminal", "default"), chat: Chat::private("a") };
        files.sweep(&SqlStore::in_memory().unwrap(), &chat).await.unwrap();
        assert!(files.receive("c.txt".into(), b"c").await.is_ok());
        assert!(files.fetch(media, 9).await.unwrap_err().to_string().contains("expired"));
        assert!(matches!(files.sent("r1-0".into()).await, Err(ChannelError::NoFile)));
    }
}
