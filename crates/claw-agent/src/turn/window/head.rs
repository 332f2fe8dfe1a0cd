//! The lines at the head of a window that has lost turns, which say what came before.

use claw_store::Id;

use crate::withheld::{Piece, Withheld};

pub(in crate::turn) const EARLIER: &str = "[Earlier messages are not shown.]\n";

/// What is known of the turns that a window has lost, or may lose.
#[derive(Clone, Default)]
pub(in crate::turn) struct Head {
    /// The line with the note-taker's summary.
    pub(in crate::turn) summary: Option<String>,
    /// What stands in its place until the window loses another turn, so that the request begins as the last one did.
    pub(in crate::turn) earlier_summary: Option<Option<String>>,
    /// The request that began the current task, and its input.
    pub(in crate::turn) task: Option<(Id, String)>,
}

impl Head {
    /// Returns the lines. They leave out the task if `is_shown` says that the window still has its turn.
    pub(super) fn text(&self, is_shown: impl Fn(Id) -> bool) -> String {
        let mut text = EARLIER.to_owned();
        if let Some(summary) = self.shown_summary() {
            text = format!("{text}{summary}\n");
        }
        if let Some((_, input)) = self.task.as_ref().filter(|(request, _)| !is_shown(*request)) {
            text = format!(
                "{text}[The task that you are working on began with this:]\n{input}\n[The conversation goes on here.]\n"
            );
        }
        text
    }

    pub(in crate::turn) fn shown_summary(&self) -> Option<&str> {
        self.earlier_summary.as_ref().unwrap_or(&self.summary).as_deref()
    }

    /// Takes out what a provider has refused.
    pub(in crate::turn) fn withhold(&mut self, withheld: &Withheld) {
        for summary in self.earlier_summary.iter_mut().chain([&mut self.summary]) {
            summary.take_if(|summary| withheld.has(Piece::Line(summary)));
        }
        self.task.take_if(|(request, _)| withheld.has(Piece::Turn(*request)));
        if let Some((_, input)) = &mut self.task {
            *input = withheld.mask(input).into_owned();
        }
    }
}
