//! The system prompt, tools and conversation from which a request to the model is made.

use claw_protocol::{
    tool::ToolSpec,
    transcript::{Answer, Entry},
};

use super::{UNANSWERED, pictures::Views, window::Window};
use crate::withheld::{MARK, Piece, Withheld};

/// The turn's own copy of what the model is shown. Changing it changes nothing in the log.
#[derive(Clone)]
pub(super) struct ModelInput<'a> {
    pub(super) system: String,
    /// The part of `system` that comes from the agent's notebooks.
    pub(super) notebooks: String,
    /// The lines of `system` that neither the operator nor the gateway wrote.
    pub(super) descriptions: String,
    pub(super) tools: Vec<&'a ToolSpec>,
    pub(super) window: Window,
    /// The paths of the pictures that the last round of calls returned.
    pub(super) tool_pictures: Vec<String>,
    /// How the pictures are shown. They are in memory only while the model is being asked.
    pub(super) views: Views,
    /// A limit on the tokens of the conversation, which is lowered when the model refuses a request as too long.
    pub(super) room: usize,
}

impl ModelInput<'_> {
    /// Returns an input with no prompt and no tools yet.
    pub(super) fn new(window: Window) -> Self {
        Self {
            system: String::new(),
            notebooks: String::new(),
            tools: Vec::new(),
            window,
            descriptions: String::new(),
            tool_pictures: Vec::new(),
            views: Views::default(),
            room: usize::MAX,
        }
    }

    /// Takes out each withheld piece, and leaves a mark that tells the model so.
    pub(super) fn withhold(&mut self, withheld: &Withheld) {
        if withheld.is_empty() {
            return;
        }
        self.system = withheld.mask(&self.system).into_owned();
        self.tools.retain(|tool| !withheld.has(Piece::Tool(&tool.name)));
        self.views.withhold(withheld);
        self.window.head.withhold(withheld);
        // The mark is followed by an answer, because some chat templates refuse two user messages in a row.
        let marks = [Entry::user(MARK), Entry::assistant(UNANSWERED)];
        self.window.replace_earlier(|request| withheld.has(Piece::Turn(request)), &marks);

        for (request, place, entry) in self.window.entries_mut() {
            match entry {
                Entry::User(input) => input.text = withheld.mask(&input.text).into_owned(),
                _ if !withheld.has(Piece::Entry(request, place)) => {}
                Entry::Assistant(answer) => blank(answer),
                Entry::Tool(result) => result.text = format!("{MARK} Do not make this call again."),
            }
        }
    }
}

/// Keeps only the names and ids of an answer's calls, which their results need.
fn blank(answer: &mut Answer) {
    answer.text.clear();
    answer.replay = None;
    for call in &mut answer.calls {
        call.arguments = "{}".into();
    }
}
