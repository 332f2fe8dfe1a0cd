//! Puts pictures, or the words that stand for them, in a request.

use std::{borrow::Cow, fmt::Write as _, sync::Arc};

use claw_protocol::transcript::{Entry, Image, Input};
use claw_store::Id;

use super::paths_in;
use crate::{
    turn::estimate::{IMAGE_TOKENS, text_tokens},
    withheld::{Piece, Withheld},
};

pub(super) const CANNOT_SEE: &str = "You cannot see this picture.";
const NOT_IN_VIEW: &str = "This picture is not in view here.";
/// Most APIs take no picture in a tool's result, so those come in a message of their own.
const TOOL_PICTURES: &str = "[These are the pictures that your last tool calls returned.]";

/// How a picture is shown.
#[derive(Clone)]
pub(super) enum View {
    Image(Image),
    Words(String),
}

/// The pictures that a request shows: the path of each, the request in whose turn it came, and its view.
#[derive(Clone, Default)]
pub(in crate::turn) struct Views(Vec<(String, Id, View)>);

impl Views {
    /// Estimates the tokens that they add to a request.
    pub(in crate::turn) fn tokens(&self) -> usize {
        let tokens = |(path, _, view): &(String, Id, View)| match view {
            View::Image(_) => IMAGE_TOKENS,
            View::Words(words) => text_tokens(path) + text_tokens(words),
        };
        self.0.iter().map(tokens).sum()
    }

    /// Returns the requests whose pictures are shown as themselves, the oldest first.
    pub(in crate::turn) fn requests_with_images(&self) -> Vec<Id> {
        let images = self.0.iter().rev().filter(|(_, _, view)| matches!(view, View::Image(_)));
        let mut requests: Vec<Id> = images.map(|(_, request, _)| *request).collect();
        requests.dedup();
        requests
    }

    /// Returns the path of the picture that `image` shows.
    pub(in crate::turn) fn path_of(&self, image: &Image) -> Option<String> {
        let is_it =
            |view: &View| matches!(view, View::Image(own) if Arc::ptr_eq(&own.bytes, &image.bytes));
        self.0.iter().find(|(.., view)| is_it(view)).map(|(path, ..)| path.clone())
    }

    /// Takes out the images that a provider has refused.
    pub(in crate::turn) fn withhold(&mut self, withheld: &Withheld) {
        for (_, request, view) in &mut self.0 {
            if matches!(view, View::Image(_)) && withheld.has(Piece::Images(*request)) {
                *view = View::Words(CANNOT_SEE.into());
            }
        }
    }

    /// Shows each picture at its last place in `entries`. `unanswered` are those that the last calls returned.
    pub(in crate::turn) fn attach(&self, entries: &mut Cow<'_, [Entry]>, unanswered: &[String]) {
        if unanswered.is_empty() && entries.iter().all(|entry| paths_in(entry).is_empty()) {
            return;
        }
        let mut unused: Vec<_> = self.0.iter().collect();
        let mut show = |paths: &[String], input: &mut Input| {
            for path in paths {
                let place = unused.iter().position(|(own, ..)| own == path);
                // Writing to a string cannot fail.
                match place.map(|place| &unused.swap_remove(place).2) {
                    Some(View::Image(image)) => input.images.push(image.clone()),
                    Some(View::Words(words)) => _ = write!(input.text, "\n[{path}] {words}"),
                    None => _ = write!(input.text, "\n[{path}] {NOT_IN_VIEW}"),
                }
            }
        };
        let entries = entries.to_mut();
        for index in (0..=entries.len()).rev() {
            let follows_tool = matches!(entries.split_at(index).0.last(), Some(Entry::Tool(_)));
            let paths = entries.get(index).map_or(unanswered, paths_in).to_vec();
            if let Some(Entry::User(input)) = entries.get_mut(index) {
                show(&paths, input);
            } else if follows_tool && !paths.is_empty() {
                let mut input = Input::new(TOOL_PICTURES);
                show(&paths, &mut input);
                entries.insert(index, Entry::User(input));
            }
        }
    }
}

impl FromIterator<(String, Id, View)> for Views {
    fn from_iter<T: IntoIterator<Item = (String, Id, View)>>(views: T) -> Self {
        Self(views.into_iter().collect())
    }
}
