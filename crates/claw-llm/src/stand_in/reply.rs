//! What a stand-in is scripted to send.

/// One scripted reply. All but [`Self::raw`] take the form of the API that was asked.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) text: String,
    pub(super) reasoning: Option<String>,
    /// Names and arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) stop: Option<String>,
    /// A code and a message.
    pub(super) error: Option<(String, String)>,
    pub(super) raw: Option<Vec<Vec<u8>>>,
    pub(super) unstreamed: bool,
    pub(super) ending: Ending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Ending {
    #[default]
    Clean,
    Cut,
    Hang,
}

impl Reply {
    /// An answer in words. A stream sends them four characters at a time.
    pub fn text(text: impl Into<String>) -> Self {
        Self { status: 200, text: text.into(), ..Self::default() }
    }

    /// An answer that is one tool call. The arguments go as they are, JSON or not.
    pub fn call(name: impl Into<String>, arguments: impl ToString) -> Self {
        Self::text("").and_call(name, arguments)
    }

    /// An error with `code` as its type. With the status 200 it is sent inside the stream or the body.
    pub fn error(status: u16, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { status, error: Some((code.into(), message.into())), ..Self::default() }
    }

    /// A body of exactly these chunks.
    pub fn raw(status: u16, chunks: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self { status, raw: Some(chunks.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    /// Adds a tool call.
    pub fn and_call(mut self, name: impl Into<String>, arguments: impl ToString) -> Self {
        self.calls.push((name.into(), arguments.to_string()));
        self
    }

    /// Adds reasoning: `reasoning_content`, a signed thinking block, an encrypted item, or `thinking`.
    pub fn reasoning(self, reasoning: impl Into<String>) -> Self {
        Self { reasoning: Some(reasoning.into()), ..self }
    }

    /// Sets why the answer stopped, in the API's own word. On Responses it is why the answer is incomplete.
    pub fn stop(self, reason: impl Into<String>) -> Self {
        Self { stop: Some(reason.into()), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends one JSON document even if a stream was asked for.
    pub fn unstreamed(self) -> Self {
        Self { unstreamed: true, ..self }
    }

    /// Breaks the connection where a stream would say why it stopped, or after any other body.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Stops sending at the same place as [`Self::cut`], but leaves the connection open.
    pub fn hang(self) -> Self {
        Self { ending: Ending::Hang, ..self }
    }
}
