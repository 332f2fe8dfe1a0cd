//! The downloader against a stand-in hub, and the embedder and the chat against tiny generated models.

#[cfg(test)]
mod chat;
#[cfg(test)]
mod download;
#[cfg(test)]
mod embedder;
#[cfg(test)]
mod hub;
#[cfg(test)]
mod tiny;
