//! From a model's answer to chat messages.

mod rules;

pub use self::rules::{MixedLines, ReplyRules};
