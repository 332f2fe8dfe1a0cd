//! Why a channel refuses what a terminal asks.

use std::io;

use claw_protocol::adapter::Refused;
use claw_store::StoreError;

use super::{
    MAX_FILE_BYTES, MAX_FILES, MAX_MESSAGE_BYTES, MAX_TERMINALS, MAX_UNSETTLED, MAX_UPLOADS,
    folder::{MAX_FOLDER_BYTES, MAX_FOLDER_FILES},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum ChannelError {
    #[error("this terminal is not open")]
    NoTerminal,
    #[error("this message does not wait for a receipt")]
    NoMessage,
    #[error("{MAX_TERMINALS} terminals are open already")]
    TooManyTerminals,
    #[error("{MAX_UNSETTLED} messages of this terminal still wait for their outcome")]
    TooManyMessages,
    #[error("there is no such file; one that the agent has sent is kept for a day")]
    NoFile,
    #[error(
        "this terminal has no upload `{0:.40}`; an upload goes with the next message, or is discarded"
    )]
    NoUpload(String),
    #[error("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    #[error("the limit for one message is {MAX_FILES} files, and {} MiB in all", MAX_MESSAGE_BYTES >> 20)]
    TooManyFiles,
    #[error("{MAX_UPLOADS} files are being uploaded already")]
    TooManyUploads,
    #[error(
        "the files that wait for the agent have reached their limit of {MAX_FOLDER_FILES} files or {} MiB",
        MAX_FOLDER_BYTES >> 20
    )]
    FolderFull,
    #[error("cannot use the folder chat-files in the data folder: {0}")]
    Disk(#[from] io::Error),
    #[error("the gateway is not taking messages")]
    Stopped,
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error(transparent)]
    Store(#[from] StoreError),
}
