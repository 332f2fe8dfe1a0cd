//! The clients against the stand-in, over real sockets.

#[cfg(test)]
mod adjustments;
#[cfg(test)]
mod answers;
#[cfg(test)]
mod audio;
#[cfg(test)]
mod dialects;
#[cfg(test)]
mod embeddings;
#[cfg(test)]
mod failures;
#[cfg(test)]
mod history;
#[cfg(test)]
mod ollama;
#[cfg(test)]
mod providers;
#[cfg(test)]
mod responses;
#[cfg(test)]
mod streams;
#[cfg(test)]
mod support;
