//! Sends the user's lines, and shows what comes back.

use std::io::{self, IsTerminal as _};

use anyhow::Result;
use claw_gateway::{
    Endpoint, starter,
    terminal::{Terminal, Update},
};
use claw_protocol::AgentId;
use claw_store::{Action, Id, Outcome, Verdict};

use super::keyboard::Keyboard;
use crate::output;

pub(super) struct Conversation {
    terminal: Terminal,
    agent: Option<AgentId>,
    /// Whether the gateway is in this process, and so logs its errors to the same stream.
    embedded: bool,
    /// Whether it is known yet if the starter model answers.
    knows_model: bool,
}

impl Conversation {
    pub(super) async fn open(
        endpoint: Endpoint,
        agent: Option<AgentId>,
        embedded: bool,
    ) -> Result<Self> {
        Ok(Self { terminal: Terminal::open(endpoint).await?, agent, embedded, knows_model: false })
    }

    /// Warns that the starter model is answering. The warning is not repeated.
    pub(super) fn warn_of_starter(&mut self) {
        self.knows_model = true;
        output::warn(format_args!("warning: {}", starter::WARNING));
    }

    /// Sends each line of standard input. Returns false if the lines came from a pipe and one of them got no reply.
    pub(super) async fn follow_input(&mut self) -> Result<bool> {
        let mut keyboard = Keyboard::open()?;
        let mut answered = true;
        loop {
            tokio::select! {
                line = keyboard.line() => match line? {
                    None => return Ok(answered || io::stdin().is_terminal()),
                    Some(line) if line.trim().is_empty() => {}
                    Some(line) => answered &= self.exchange(&line).await?,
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
    }

    /// Sends `text`, shows what arrives until it has an outcome, and returns whether that outcome is a reply.
    pub(super) async fn exchange(&mut self, text: &str) -> Result<bool> {
        let request = self.terminal.say(text, self.agent.as_ref()).await?.request_id;
        loop {
            match self.terminal.next().await? {
                Update::Message { message_id, request_id, text, .. } => {
                    if request_id.is_none_or(|id| id == request) {
                        output::print(text)?;
                    } else {
                        output::warn(label_as_earlier(request_id, &text));
                    }
                    self.terminal.confirm(&message_id).await?;
                }
                Update::Settled { request_id, verdict } if request_id == request => {
                    let replied = verdict.outcome == Outcome::Replied;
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
        if let Update::Message { message_id, request_id, text, .. } = update {
            keyboard.show(&label_as_earlier(request_id, &text))?;
            self.terminal.confirm(&message_id).await?;
        }
        Ok(())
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
