//! A completion as a stream.

mod cursor;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use claw_protocol::transcript::ToolCall;
use futures::{FutureExt as _, Stream, future::BoxFuture, stream::FusedStream};

use self::cursor::Cursor;
use crate::{Attempt, Chain, Completion, Failure, ModelError, Partial, Request};

/// One piece of an answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Delta {
    /// More of the model's reasoning, where the provider sends it in a field of its own.
    #[non_exhaustive]
    Reasoning {
        /// What follows the reasoning that came before.
        text: String,
    },
    /// More of the answer's text. As in a [`Completion`], `<think>` tags are still in it.
    #[non_exhaustive]
    Text {
        /// What follows the text that came before.
        text: String,
    },
    /// A whole tool call. Calls come only once the answer has ended well, so each is safe to run.
    #[non_exhaustive]
    Call {
        /// The call.
        call: ToolCall,
    },
    /// The end of the answer.
    #[non_exhaustive]
    Done {
        /// All of it, with its usage and what must be sent back in the next request.
        completion: Completion,
    },
}

/// An answer as it arrives, from [`Chain::stream`]. Its last item is either [`Delta::Done`] or an error.
///
/// - **No text comes twice.** Until something has been yielded, a model that fails is tried again or replaced, and
///   that is logged. After that, a failure ends the stream with its error. To start over, ask for a new stream; a model
///   that is [cooling down](crate::Cooldowns) is then asked last.
/// - **No text is lost.** If the stream ends in `Done`, its pieces of text add up to the completion's, except for white
///   space that the provider changed at the end. If a model takes back words that were yielded, that is an error.
/// - **Nothing piles up.** There is no task and no channel: the model is read only while the stream is polled. It holds
///   one answer, and a slow reader gets fewer and longer pieces. The model's time limit runs meanwhile.
/// - **Dropping it cancels the call,** and closes the connection.
///
/// It must be polled inside a Tokio runtime that has timers.
#[must_use = "a stream does nothing unless it is polled"]
pub struct CompletionStream<'a> {
    /// The call to the chain, until it has ended.
    call: Option<BoxFuture<'a, Result<Completion, ModelError>>>,
    shared: Arc<Shared>,
    reasoning: Cursor,
    text: Cursor,
    /// What is yet to be yielded: at most one piece of reasoning, one of text, the answer's calls and the last item.
    ready: VecDeque<Result<Delta, ModelError>>,
}

/// What the stream and its call both use.
struct Shared {
    partial: Partial,
    has_yielded: AtomicBool,
}

impl<'a> CompletionStream<'a> {
    pub(crate) fn new(chain: Chain, request: Request<'a>) -> Self {
        let partial = Partial::with_reasoning();
        let shared = Arc::new(Shared { partial, has_yielded: AtomicBool::new(false) });
        Self {
            call: Some(call(chain, request, Arc::clone(&shared)).boxed()),
            shared,
            reasoning: Cursor::default(),
            text: Cursor::default(),
            ready: VecDeque::new(),
        }
    }

    /// Waits for the next piece, or returns `None` after the last. It is `StreamExt::next` without the import.
    ///
    /// If the future is dropped, no piece is lost.
    pub async fn next(&mut self) -> Option<Result<Delta, ModelError>> {
        poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }

    /// Queues what the model has written since the last look.
    fn queue_progress(&mut self) {
        let partial = &self.shared.partial;
        let reasoning = partial.reasoning().and_then(|so_far| self.reasoning.advance(&so_far));
        let text = self.text.advance(&partial.text());
        self.queue_pieces(reasoning, text);
    }

    /// Queues the rest of a whole answer, unless it contradicts what was yielded.
    fn queue_end(&mut self, completion: Completion) {
        let reasoning = self.shared.partial.reasoning().and_then(|all| self.reasoning.rest(&all));
        let text = self.text.rest(&completion.answer.text);
        if reasoning.is_none() || text.is_none() {
            let message = "the model took back words that it had already sent";
            self.ready.push_back(Err(ModelError::new(Failure::Unavailable, message)));
            return;
        }
        self.queue_pieces(reasoning, text);
        for call in &completion.answer.calls {
            self.ready.push_back(Ok(Delta::Call { call: call.clone() }));
        }
        self.ready.push_back(Ok(Delta::Done { completion }));
    }

    fn queue_pieces(&mut self, reasoning: Option<String>, text: Option<String>) {
        if let Some(text) = reasoning.filter(|text| !text.is_empty()) {
            self.ready.push_back(Ok(Delta::Reasoning { text }));
        }
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.ready.push_back(Ok(Delta::Text { text }));
        }
    }
}

impl Stream for CompletionStream<'_> {
    type Item = Result<Delta, ModelError>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        if this.ready.is_empty() {
            let Some(call) = &mut this.call else { return Poll::Ready(None) };
            match call.poll_unpin(context) {
                Poll::Pending => this.queue_progress(),
                Poll::Ready(Ok(completion)) => {
                    this.call = None;
                    this.queue_end(completion);
                }
                Poll::Ready(Err(error)) => {
                    this.call = None;
                    this.queue_progress();
                    this.ready.push_back(Err(error));
                }
            }
        }
        let Some(item) = this.ready.pop_front() else { return Poll::Pending };
        this.shared.has_yielded.store(true, Ordering::Relaxed);
        Poll::Ready(Some(item))
    }
}

impl FusedStream for CompletionStream<'_> {
    fn is_terminated(&self) -> bool {
        self.call.is_none() && self.ready.is_empty()
    }
}

impl fmt::Debug for CompletionStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompletionStream").field("has_ended", &self.is_terminated()).finish()
    }
}

/// Asks the chain, which may try again only while the stream has yielded nothing.
async fn call(
    chain: Chain,
    request: Request<'_>,
    shared: Arc<Shared>,
) -> Result<Completion, ModelError> {
    let request = Request { partial: Some(&shared.partial), ..request };
    let may_try_again = || !shared.has_yielded.load(Ordering::Relaxed);
    let mut observe = |attempt: Attempt<'_>| {
        if let Err(error) = attempt.result
            && may_try_again()
        {
            tracing::warn!(
                model = attempt.model,
                "a model failed before its stream began: {error}"
            );
            // What the failed try wrote must not be yielded while the next one is awaited.
            shared.partial.set(String::new());
            shared.partial.set_reasoning(String::new());
        }
    };
    chain.complete_while(&request, &mut observe, &may_try_again).await
}
