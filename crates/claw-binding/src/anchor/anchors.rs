//! The resolver for many chats, with its log and counters.

use std::{
    fmt::Display,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use claw_protocol::{Address, MessageId, UserId};
use hashlink::LruCache;

use super::{Anchor, Level, Line, Recent, Unresolved};

/// Remembers the recent lines of every chat and thread, and resolves anchors from them.
#[derive(Debug)]
#[doc(alias = "Resolver")]
pub struct Anchors {
    options: Options,
    chats: Mutex<LruCache<Address, Recent>>,
    explicit: AtomicU64,
    inferred: AtomicU64,
    fallback: AtomicU64,
    refused: AtomicU64,
}

/// How [`Anchors`] behaves, and how much it remembers.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// Whether to give no anchor, and warn, in place of a fallback. The default is `false`.
    pub strict: bool,
    /// The most chats and threads remembered. The least recently used goes first. The default is 2048.
    pub chats: usize,
    /// The most lines remembered of a group or thread. The default is [`Recent::LINES`].
    pub group_lines: usize,
    /// The most lines remembered of a private chat, where each follows from the one before. The default is 2.
    pub private_lines: usize,
}

/// How many resolutions ended in each way.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Counters {
    /// Explicit anchors. The metric is `claw_context_resolve_explicit_success_total`.
    pub explicit: u64,
    /// Inferred anchors. The metric is `claw_context_resolve_inferred_total`.
    pub inferred: u64,
    /// Fallback anchors. The metric is `claw_context_resolve_fallback_total`.
    pub fallback: u64,
    /// Those to which strict mode gave no anchor.
    pub refused: u64,
}

impl Options {
    claw_protocol::setters! {
        set with_strict(strict: bool);
        set with_chats(chats: usize);
        set with_group_lines(group_lines: usize);
        set with_private_lines(private_lines: usize);
    }
}

impl Anchors {
    /// A resolver that has seen nothing yet.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            chats: Mutex::new(LruCache::new(options.chats)),
            explicit: AtomicU64::new(0),
            inferred: AtomicU64::new(0),
            fallback: AtomicU64::new(0),
            refused: AtomicU64::new(0),
        }
    }

    /// Remembers `line`. Pass it every message in order, the bot's own included.
    pub fn observe(&self, address: &Address, line: &Line) {
        let mut chats = self.chats();
        if let Some(recent) = chats.get_mut(address) {
            return recent.observe(line);
        }
        let Options { group_lines, private_lines, .. } = self.options;
        let mut recent =
            Recent::with_limit(if address.chat.is_private() { private_lines } else { group_lines });
        recent.observe(line);
        chats.insert(address.clone(), recent);
    }

    /// Returns what `line` is about, or `None` where strict mode forbids a fallback. It does not observe the line.
    ///
    /// Call it as the line arrives, before later ones are observed. Unless the anchor is explicit, it logs one
    /// line, which names `request`.
    pub fn resolve(&self, address: &Address, line: &Line, request: &dyn Display) -> Option<Anchor> {
        let found = self.chats().get(address).unwrap_or(&Recent::default()).resolve(line);
        self.count_and_log(found, line, request)
    }

    /// Like [`Self::resolve`], from lines that the caller keeps, as in a store that instances share.
    pub fn resolve_in(
        &self,
        recent: &Recent,
        line: &Line,
        request: &dyn Display,
    ) -> Option<Anchor> {
        self.count_and_log(recent.resolve(line), line, request)
    }

    /// Returns whom `line` is probably for, as [`Recent::addressee`] does. It neither counts nor logs.
    pub fn addressee(&self, address: &Address, line: &Line) -> Option<UserId> {
        self.chats().get(address).unwrap_or(&Recent::default()).addressee(line)
    }

    /// Returns the counts so far.
    pub fn counters(&self) -> Counters {
        Counters {
            explicit: self.explicit.load(Relaxed),
            inferred: self.inferred.load(Relaxed),
            fallback: self.fallback.load(Relaxed),
            refused: self.refused.load(Relaxed),
        }
    }

    fn count_and_log(
        &self,
        found: Result<Anchor, Unresolved>,
        line: &Line,
        request: &dyn Display,
    ) -> Option<Anchor> {
        let anchor = match found {
            Ok(anchor) => anchor,
            Err(unresolved) if self.options.strict => {
                self.refused.fetch_add(1, Relaxed);
                tracing::warn!(%request, "no anchor in strict mode: nothing is quoted; {unresolved}");
                return None;
            }
            Err(unresolved) => Anchor {
                level: Level::Fallback,
                message_id: line.id.clone().unwrap_or_else(uuid),
                reason: unresolved.as_str(),
            },
        };
        let Anchor { level, message_id, reason } = &anchor;
        let counter = match level {
            Level::Explicit => &self.explicit,
            Level::Inferred => &self.inferred,
            Level::Fallback => &self.fallback,
        };
        counter.fetch_add(1, Relaxed);
        if *level != Level::Explicit {
            let level = level.as_str();
            let anchor = message_id.as_str();
            tracing::debug!(%request, anchor, "{level} anchor: nothing is quoted; {reason}");
        }
        Some(anchor)
    }

    /// Locks the chats. No panic can leave one half changed, so a poisoned lock is safe to use.
    fn chats(&self) -> MutexGuard<'_, LruCache<Address, Recent>> {
        self.chats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Anchors {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { strict: false, chats: 2048, group_lines: Recent::LINES, private_lines: 2 }
    }
}

/// A [version 4 UUID](https://www.rfc-editor.org/rfc/rfc9562#section-5.4). It has to be unique, not secret.
fn uuid() -> MessageId {
    let random = |bits: u32| fastrand::u64(..1 << bits);
    format!(
        "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
        random(32),
        random(16),
        random(12),
        0x8000 | random(14),
        random(48)
    )
    .into()
}
