//! Lines from standard input, read on a thread of their own, since a read cannot be cancelled.

use std::{
    io::{self, IsTerminal as _},
    thread,
};

use anyhow::Result;
use rustyline::{DefaultEditor, ExternalPrinter, error::ReadlineError};
use tokio::sync::{mpsc, oneshot};

use crate::output;

/// The result of one read. `None` means the end of the input.
type Line = Result<Option<String>>;

pub(super) struct Keyboard {
    requests: mpsc::Sender<oneshot::Sender<Line>>,
    /// The read that is under way.
    reading: Option<oneshot::Receiver<Line>>,
    /// Prints above the line that is being edited. A pipe has none.
    printer: Option<Box<dyn ExternalPrinter>>,
}

impl Keyboard {
    pub(super) fn open() -> Result<Self> {
        if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
            return Ok(Self::spawn(None, || Ok(io::stdin().lines().next().transpose()?)));
        }
        let mut editor = DefaultEditor::new()?;
        // A terminal that cannot edit lines has no printer either, and then needs none.
        let printer = editor.create_external_printer().ok().map(|printer| Box::new(printer) as _);
        output::warn(
            "Type a message. Ctrl-D ends the chat. /attach PATH adds a file to your next message.",
        );
        Ok(Self::spawn(printer, move || match editor.readline("> ") {
            Ok(line) => Ok(editor.add_history_entry(&line).map(|_| Some(line))?),
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => Ok(None),
            Err(error) => Err(error.into()),
        }))
    }

    /// Prompts and waits for a line. If the future is dropped, the next call goes on with the same read.
    pub(super) async fn line(&mut self) -> Line {
        let reading = self.reading.get_or_insert_with(|| {
            let (request, line) = oneshot::channel();
            // If the thread is gone the request is dropped, which the wait below reports.
            _ = self.requests.try_send(request);
            line
        });
        let line = reading.await;
        self.reading = None;
        line?
    }

    /// Shows `text` without spoiling the line that is being typed.
    pub(super) fn show(&mut self, text: &str) -> Result<()> {
        match &mut self.printer {
            Some(printer) => printer.print(output::lines(text) + "\n")?,
            None => output::warn(text),
        }
        Ok(())
    }

    /// Lets the editor finish, since only then does it take the terminal out of raw mode.
    pub(super) async fn close(mut self) {
        let is_editing = self.printer.is_some() && self.reading.is_some();
        if is_editing && self.show("The chat has ended. Press Enter.").is_ok() {
            _ = self.line().await;
        }
    }

    fn spawn(
        printer: Option<Box<dyn ExternalPrinter>>,
        mut read: impl FnMut() -> Line + Send + 'static,
    ) -> Self {
        let (requests, mut waiting) = mpsc::channel::<oneshot::Sender<Line>>(1);
        thread::spawn(move || {
            while let Some(request) = waiting.blocking_recv() {
                _ = request.send(read());
            }
        });
        Self { requests, reading: None, printer }
    }
}
