//! All that a request to the model is made of.

use claw_protocol::{
    tool::ToolSpec,
    transcript::{Answer, Entry},
};

use super::{UNANSWERED, window::Window};
use crate::withheld::{MARK, Piece, Withheld};

const IMAGES_REFUSED: &str = "\n[You cannot see the images in this message.]";

/// The turn's own copy of what the model is shown. Changing it changes nothing in the log.
#[derive(Clone)]
pub(super) struct Context<'a> {
    pub(super) system: String,
    /// The part of `system` that comes from the agent's notebooks.
    pub(super) notebooks: String,
    pub(super) tools: Vec<&'a ToolSpec>,
    pub(super) window: Window,
    /// The most tokens of conversation that the model has not refused.
    pub(super) room: usize,
}

impl Context<'_> {
    /// A context with no prompt and no tools yet.
    pub(super) fn new(window: Window) -> Self {
        Self {
            system: String::new(),
            notebooks: String::new(),
            tools: Vec::new(),
            window,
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
        // The mark gets an answer, since some chat templates refuse two messages in a row from the user.
        let marks = [Entry::user(MARK), Entry::assistant(UNANSWERED)];
        self.window.replace_earlier(|request| withheld.has(Piece::Turn(request)), &marks);

        for (request, place, entry) in self.window.entries_mut() {
            match entry {
                Entry::User(input) => {
                    input.text = withheld.mask(&input.text).into_owned();
                    if !input.images.is_empty() && withheld.has(Piece::Images(request)) {
                        input.images.clear();
                        input.text.push_str(IMAGES_REFUSED);
                    }
                }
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
