//! The system prompt, tools and conversation from which a request to the model is made.

use claw_protocol::{
    tool::ToolSpec,
    transcript::{Answer, Entry, Image, Input},
};

use super::{UNANSWERED, window::Window};
use crate::withheld::{MARK, Piece, Withheld};

const IMAGES_REFUSED: &str = "\n[You cannot see the images in this message.]";
const TOOL_IMAGES: &str = "[These are the pictures that your last tool calls returned.]";

/// The turn's own copy of what the model is shown. Changing it changes nothing in the log.
#[derive(Clone)]
pub(super) struct ModelInput<'a> {
    pub(super) system: String,
    /// The part of `system` that comes from the agent's notebooks.
    pub(super) notebooks: String,
    pub(super) tools: Vec<&'a ToolSpec>,
    pub(super) window: Window,
    /// The pictures that the last round of calls returned. They are never stored.
    pub(super) tool_images: Vec<Image>,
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
            tool_images: Vec::new(),
            room: usize::MAX,
        }
    }

    /// Returns a message with the tools' pictures, if there are any. Most APIs take no picture in a tool's result.
    pub(super) fn tool_images_entry(&self) -> Option<Entry> {
        if self.tool_images.is_empty() {
            return None;
        }
        let mut input = Input::default();
        input.text = TOOL_IMAGES.into();
        input.images.clone_from(&self.tool_images);
        Some(Entry::User(input))
    }

    /// Takes out each withheld piece, and leaves a mark that tells the model so.
    pub(super) fn withhold(&mut self, withheld: &Withheld) {
        if withheld.is_empty() {
            return;
        }
        self.system = withheld.mask(&self.system).into_owned();
        self.tools.retain(|tool| !withheld.has(Piece::Tool(&tool.name)));
        if !self.tool_images.is_empty() && withheld.has(Piece::Images(self.window.request())) {
            self.tool_images.clear();
            self.window.remark(IMAGES_REFUSED);
        }
        // The mark is followed by an answer, because some chat templates refuse two user messages in a row.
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
