//! The pieces of a refused request that may have caused the refusal.

use claw_protocol::transcript::Entry;

use super::{estimate, model_input::ModelInput};
use crate::withheld::{MEMORY_LINES, Piece, TALK_LINES, Withheld};

/// A conversation of fewer tokens than this is not suspected of being too long.
const LONG_TOKENS: usize = 2000;

/// The kinds of suspect, in the order in which they are left out. The likeliest causes and the least important content come first.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Kind {
    Images,
    /// The total size of the conversation, rather than any one piece.
    Length,
    Results,
    Talk,
    Memories,
    History,
    /// What skills, tool servers and the chat's name add to the system prompt. The persona is never left out.
    Descriptions,
    Tools,
}

/// Suspects of one kind, by their fingerprints, the oldest first.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) kind: Kind,
    pub(super) pieces: Vec<u64>,
}

impl Group {
    /// Describes this group for the note in `claw why` that says what was left out.
    pub(super) fn describe(&self) -> String {
        let what = match self.kind {
            Kind::Images if self.pieces.len() == 1 => return "the message's images".into(),
            Kind::Images => "messages' images",
            Kind::Length => {
                return "the older part of the conversation (context_tokens may be too high)"
                    .into();
            }
            Kind::Results => "results of tools",
            Kind::Talk => "overheard lines, quoted lines or documents",
            Kind::Memories => "recalled or notebook lines",
            Kind::History => "earlier exchanges",
            Kind::Descriptions => "lines about skills, tool servers or the chat",
            Kind::Tools => "tools",
        };
        format!("{} of the {what}", self.pieces.len())
    }
}

/// Returns everything that can be left out of `input` and is not withheld already. Without all of it, only the new message remains.
pub(super) fn of(input: &ModelInput<'_>, withheld: &Withheld) -> Vec<Group> {
    let window = &input.window;
    let request = window.request();
    let added_lines = |starts: &'static [&'static str]| {
        let inputs = window.turn().iter().filter(|entry| matches!(entry, Entry::User(_)));
        let lines = inputs.flat_map(|entry| entry.text().split('\n'));
        lines
            .filter(move |line| starts.iter().any(|start| line.starts_with(start)))
            .map(Piece::Line)
    };
    let entries = |is_wanted: fn(&Entry) -> bool| {
        let wanted = window.turn().iter().enumerate().filter(move |(_, entry)| is_wanted(entry));
        wanted.map(move |(place, _)| Piece::Entry(request, place))
    };
    let own_calls = entries(|entry| matches!(entry, Entry::Assistant(_)));
    let summary = window.head.shown_summary().filter(|_| window.start() > 0).map(Piece::Line);
    let notebook_lines = system_lines(&input.system, &input.notebooks).chain(summary);

    let groups: [(Kind, Vec<Piece<'_>>); 8] = [
        (Kind::Images, input.views.requests_with_images().into_iter().map(Piece::Images).collect()),
        (Kind::Length, Vec::new()),
        (Kind::Results, entries(|entry| matches!(entry, Entry::Tool(_))).collect()),
        (Kind::Talk, added_lines(&TALK_LINES).collect()),
        (Kind::Memories, notebook_lines.chain(added_lines(&MEMORY_LINES)).collect()),
        (Kind::History, window.earlier_requests().map(Piece::Turn).chain(own_calls).collect()),
        (Kind::Descriptions, system_lines(&input.system, &input.descriptions).collect()),
        (Kind::Tools, input.tools.iter().map(|tool| Piece::Tool(&tool.name)).collect()),
    ];
    let is_long = estimate::tokens(window.entries()).min(input.room) >= LONG_TOKENS;
    let groups = groups.into_iter().map(|(kind, pieces)| {
        let pieces = pieces.into_iter().filter(|piece| !withheld.has(*piece));
        Group { kind, pieces: pieces.map(Piece::fingerprint).collect() }
    });
    groups
        .filter(|group| !group.pieces.is_empty() || (group.kind == Kind::Length && is_long))
        .collect()
}

/// Returns the lines of `part` that occur nowhere else in `system`. This keeps a copied line from withholding a line of the persona.
fn system_lines<'a>(system: &'a str, part: &'a str) -> impl Iterator<Item = Piece<'a>> {
    let count = |text: &str, line: &str| text.split('\n').filter(|other| *other == line).count();
    let lines = part.split('\n').filter(|line| !line.trim().is_empty());
    lines.filter(move |line| count(system, line) == count(part, line)).map(Piece::Line)
}
