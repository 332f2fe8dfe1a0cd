//! Sends the user's lines, and shows what comes back.

use std::{
    io::{self, IsTerminal as _},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use claw_gateway::{
    Endpoint, starter,
    terminal::{SentFile, Terminal, Update, Uploaded},
};
use claw_protocol::AgentId;
use claw_store::{Action, Id, Outcome, Verdict};

use super::{files, keyboard::Keyboard};
use crate::output;

pub(super) struct Conversation {
    terminal: Terminal,
    agent: Option<AgentId>,
    /// Whether the gateway is in this process, and so logs its errors to the same stream.
    embedded: bool,
    /// Whether it is known yet if the starter model answers.
    knows_model: bool,
    /// The files that go with the next message.
    attached: Vec<Uploaded>,
    /// Where the files that the agent sends are saved.
    downloads: PathBuf,
}

impl Conversation {
    pub(super) async fn open(
        endpoint: Endpoint,
        agent: Option<AgentId>,
        embedded: bool,
        downloads: PathBuf,
    ) -> Result<Self> {
        Ok(Self {
            terminal: Terminal::open(endpoint).await?,
            agent,
            embedded,
            knows_model: false,
            attached: Vec::new(),
            downloads,
        })
    }

    /// Warns that the starter model is answering. The warning is not repeated.
    pub(super) fn warn_of_starter(&mut self) {
        self.knows_model = true;
        output::warn(format_args!("warning: {}", starter::WARNING));
    }

    /// Uploads a file, which then goes with the next message.
    pub(super) async fn attach(&mut self, path: &Path) -> Result<()> {
        ensure!(!path.as_os_str().is_empty(), "name the file to attach, as in /attach report.pdf");
        let upload = async {
            let (name, bytes) = files::read(path)?;
            anyhow::Ok(self.terminal.upload(&name, bytes).await?)
        };
        let uploaded = upload.await.with_context(|| format!("cannot attach {}", path.display()))?;
        self.attached.push(uploaded);
        Ok(())
    }

    /// Sends each line of standard input. Returns false if the lines came from a pipe and one of them got no reply, or
    /// a file was not sent.
    pub(super) async fn follow_input(&mut self) -> Result<bool> {
        let mut keyboard = Keyboard::open()?;
        let mut answered = true;
        loop {
            tokio::select! {
                line = keyboard.line() => match line? {
                    None => break,
                    Some(line) if line.trim().is_empty() => {}
                    Some(line) => answered &= self.handle_line(&line).await?,
                },
                update = self.terminal.next() => {
                    let shown = match update {
                        Ok(update) => self.show_unprompted(update, &mut keyboard).await,
                        Err(error) => Err(error.into()),
                    };
                    if let Err(error) = shown {
                        keyboard.close().await;
                        return Err(error);
                    }
                }
            }
        }
        if !self.attached.is_empty() {
            output::warn(
                "warning: the attached files were not sent, since no message followed them",
            );
            answered = false;
        }
        Ok(answered || io::stdin().is_terminal())
    }

    /// Attaches a file or sends a message, and returns whether that went well.
    async fn handle_line(&mut self, line: &str) -> Result<bool> {
        let Some(path) = files::attach_command(line) else { return self.exchange(line).await };
        let attached = self.attach(&path).await;
        match &attached {
            Ok(()) => output::warn(format_args!("{} goes with your next message", path.display())),
            Err(error) => output::warn(format_args!("error: {error:#}")),
        }
        Ok(attached.is_ok())
    }

    /// Sends `text`, shows what arrives until it has an outcome, and returns whether that outcome is a reply.
    pub(super) async fn exchange(&mut self, text: &str) -> Result<bool> {
        let attached = std::mem::take(&mut self.attached);
        let accepted = self.terminal.say_with_files(text, self.agent.as_ref(), &attached).await?;
        let request = accepted.request_id;
        let mut has_message = false;
        loop {
            match self.terminal.next().await? {
                Update::Message { message_id, request_id, text, files, .. } => {
                    let text = self.save_files(text, &files).await?;
                    has_message |= request_id == Some(request);
                    if request_id.is_none_or(|id| id == request) {
                        output::print(text)?;
                    } else {
                        output::warn(label_as_earlier(request_id, &text));
                    }
                    self.terminal.confirm(&message_id).await?;
                }
                Update::Settled { request_id, verdict } if request_id == request => {
                    // A turn that has said everything through a tool ends as silent.
                    let replied = verdict.outcome == Outcome::Replied
                        || (verdict.outcome == Outcome::Silent && has_message);
                    if !replied {
                        self.explain(request, &verdict).await?;
                    } else if !self.knows_model {
                        self.detect_starter(request).await?;
                    }
                    return Ok(replied);
                }
                _ => {}
            }
        }
    }

    /// Shows a message that came while nothing was asked.
    async fn show_unprompted(&self, update: Update, keyboard: &mut Keyboard) -> Result<()> {
        if let Update::Message { message_id, request_id, text, files, .. } = update {
            let text = self.save_files(text, &files).await?;
            keyboard.show(&label_as_earlier(request_id, &text))?;
            self.terminal.confirm(&message_id).await?;
        }
        Ok(())
    }

    /// Saves the files of a message, and returns its `text` with a line for each that says where it is.
    async fn save_files(&self, mut text: String, sent: &[SentFile]) -> Result<String> {
        for file in sent {
            let bytes = self.terminal.download(file).await?;
            let path = files::save(&self.downloads, &file.name, &bytes).with_context(|| {
                format!(
                    "cannot save a file in {}; choose a folder with --save-to",
                    self.downloads.display()
                )
            })?;
            text += &format!("\nsaved as {}", path.display());
        }
        Ok(text)
    }

    /// Warns if the starter model answered `request`. Only a request's steps show for sure which model a running
    /// gateway used.
    async fn detect_starter(&mut self, request: Id) -> Result<()> {
        for step in self.terminal.steps(request).await? {
            match step.action {
                Action::Model { model, .. } if model == starter::NAME && !self.knows_model => {
                    self.warn_of_starter()
                }
                Action::Model { .. } => self.knows_model = true,
                _ => {}
            }
        }
        Ok(())
    }

    async fn explain(&self, request: Id, verdict: &Verdict) -> Result<()> {
        output::warn(format_args!("no reply: {verdict}; see `claw why {request}`"));
        if self.embedded && verdict.outcome == Outcome::Failed {
            // The log has just printed the detail.
            return Ok(());
        }
        for step in self.terminal.steps(request).await? {
            if let Action::Note { text } = step.action {
                output::warn(format_args!("  {}", output::one_line(text)));
            }
        }
        Ok(())
    }
}

/// Marks a message that does not answer what was just said.
fn label_as_earlier(request: Option<Id>, text: &str) -> String {
    request.map_or_else(|| text.to_owned(), |id| format!("[for the earlier request {id}] {text}"))
}
