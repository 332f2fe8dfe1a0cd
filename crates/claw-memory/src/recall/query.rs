//! What a search is asked, and what it answers.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};

use crate::{Embedder, Hit, MemoryError, Scope};

/// One search.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Query<'a> {
    /// Where to look. No other scope is read.
    pub scopes: &'a [Scope],
    /// The words to search for. There is no query syntax.
    pub text: &'a str,
    /// What `yesterday` is counted from.
    pub now: Timestamp,
    /// Where days begin and end.
    pub zone: &'a TimeZone,
    /// The most hits to return: 10 unless set, and never over [`MAX_LIMIT`](Self::MAX_LIMIT).
    pub limit: usize,
    /// Leaves out the memories of this conversation from this time on.
    pub exclude: Option<(&'a str, Timestamp)>,
    /// Adds a search by meaning to the search by words.
    pub embedder: Option<&'a dyn Embedder>,
    /// How long to wait for the embedder: 2 seconds unless set.
    #[doc(alias = "timeout")]
    pub patience: Duration,
    /// Whether weak matches are left out, as they should be in a search that nobody asked for.
    ///
    /// Small talk then finds nothing. Without an embedder, a hit must also share a word with the text, or be in a
    /// stretch of talk that does, or be from a time that the text names. Two Chinese characters count as a word.
    pub has_floor: bool,
    /// Whether the memories are passages of documents. Each is then ranked by itself, and the text's dates and names
    /// are words like any other.
    pub is_for_documents: bool,
}

/// What a search found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias = "SearchResult")]
pub struct Found {
    /// The memories that were found, the best first.
    pub hits: Vec<Hit>,
    /// Why only words were searched, although the query has an embedder.
    pub embedder_error: Option<MemoryError>,
}

impl<'a> Query<'a> {
    /// The most hits that one search returns.
    pub const MAX_LIMIT: usize = 1000;
    /// How many characters of its text are read.
    pub const MAX_CHARS: usize = 2000;

    /// Asks for the ten memories in `scopes` whose words fit `text` best.
    pub fn new(scopes: &'a [Scope], text: &'a str, now: Timestamp, zone: &'a TimeZone) -> Self {
        let patience = Duration::from_secs(2);
        Self {
            scopes,
            text,
            now,
            zone,
            limit: 10,
            exclude: None,
            embedder: None,
            patience,
            has_floor: false,
            is_for_documents: false,
        }
    }

    claw_protocol::setters! {
        set with_limit(limit: usize);
        some with_exclude(exclude: (&'a str, Timestamp));
        some with_embedder(embedder: &'a dyn Embedder);
        set with_patience(patience: Duration);
        set with_has_floor(has_floor: bool);
        set with_is_for_documents(is_for_documents: bool);
    }
}
