#![doc = include_str!("../README.md")]

pub mod adapter;
mod address;
mod draft;
mod emoji;
mod event;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
pub mod hook;
mod id;
mod notice;
pub mod reply;
mod secret;
mod segment;
mod setters;
pub mod tool;
pub mod transcript;
mod window;

pub use self::{
    address::{AccountId, Address, Chat, ChatKind, MessageRef, ParseIdError},
    draft::{Choice, Draft},
    emoji::Emoji,
    event::{Event, Message, Payload, Quote, Reaction, Sender},
    id::{AgentId, ChatId, MessageId, ThreadId, UserId},
    notice::{Notice, NoticeKind, Withdrawal},
    secret::{Masker, Secret},
    segment::{AudioFormat, Forwarded, Media, MediaKind, MediaSource, Segment, readable},
    window::{ReplySlot, SendWindow},
};
