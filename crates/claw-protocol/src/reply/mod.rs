//! From a model's answer to chat messages.
//!
//! ```
//! use claw_protocol::{Segment, reply};
//!
//! let mut rules = reply::ReplyRules::default();
//! rules.quoted_lines = true;
//!
//! let text = reply::visible("<think>Keep it short.</think>\"Wait.\"\n\"Which branch?\"");
//! assert!(!reply::is_no_reply(&text));
//! let parts = reply::shape(&text, &rules, None, &|line| vec![Segment::text(line)]);
//! assert_eq!(parts, [[Segment::text("Wait.")], [Segment::text("Which branch?")]]);
//! ```

mod boundary;
mod cut;
mod fence;
mod forward;
mod lines;
mod markup;
mod rules;
mod shape;
#[cfg(test)]
mod tests;
mod visible;

pub use self::{
    fence::split_fences,
    forward::merged_forward,
    rules::{MixedLines, ReplyRules},
    shape::shape,
    visible::{has_written_call, is_no_reply, visible, visible_so_far},
};
