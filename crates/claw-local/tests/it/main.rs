//! The downloader against a stand-in hub, and the embedder against a tiny model with random weights.

#[cfg(test)]
mod download;
#[cfg(test)]
mod embedder;
#[cfg(test)]
mod hub;
#[cfg(test)]
mod tiny;
