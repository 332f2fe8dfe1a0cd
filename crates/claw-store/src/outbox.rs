//! The outbox: messages to send, and what became of each.
//!
//! A reply is split into [`Part`]s, and each part has its own delivery status, a [`Fate`].

use std::fmt;

use claw_protocol::{Address, Draft, MessageId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Id;

/// One chat message of a reply.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// Which part this is.
    pub key: PartKey,
    /// Where it goes.
    pub address: Address,
    /// What it says.
    pub draft: Draft,
    /// Its place in its answer, from 1.
    pub number: u32,
    /// How many parts that answer has.
    pub of: u32,
    /// Whether it is sent however long it has waited.
    pub lasting: bool,
    /// Its delivery status.
    pub fate: Fate,
    /// When its fate last changed.
    pub since: Timestamp,
    /// The node that changed it, where there are several. The store fills this in.
    pub node: Option<String>,
    /// The name of a segment of its draft that only a newer release knows. Such a part must not be sent.
    pub unknown: Option<String>,
}

/// Identifies a [`Part`]. The parts for one chat are sent in the order of their `id`.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct PartKey {
    /// The part's own id, which is also its idempotency key.
    pub id: Id,
    /// The event that it answers.
    pub request: Id,
}

/// The delivery status of one outgoing [`Part`].
///
/// The statuses of all of a reply's parts decide the [`Outcome`](crate::Outcome) of the event that it answers.
#[doc(alias = "DeliveryStatus")]
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "fate")]
#[non_exhaustive]
pub enum Fate {
    /// It has not left the gateway.
    Queued,
    /// It may have left, and there is no receipt yet.
    Sending,
    /// The platform posted it.
    Sent {
        /// Its id, where the platform gives one.
        message_id: Option<MessageId>,
    },
    /// The platform would not post it.
    Refused {
        /// The platform's error message.
        reason: String,
    },
    /// It may have arrived, and there is no way to tell.
    Unconfirmed {
        /// Why its arrival could not be confirmed.
        reason: String,
    },
    /// It had waited too long.
    Expired,
    /// It was logged in place of being sent.
    DryRun,
    /// It is no longer to be sent. It was a notice that has stopped being true, or a draft that was dropped or edited.
    Withdrawn,
    /// It waits for a person's review. The outbox has no work to do on it, but its event stays pending.
    Held,
    /// A fate that only a newer release knows.
    #[non_exhaustive]
    Unknown {
        /// What that release calls it.
        name: String,
        /// Whether that release still has work to do on the part.
        is_open: bool,
    },
    /// It waits until someone writes, since its platform lets a bot speak only in reply. Its event stays pending.
    Waiting,
}

impl Part {
    /// Returns a queued part that is the only one of its answer. Its [`since`](Self::since) starts as the time in its id.
    pub fn new(key: PartKey, address: Address, draft: Draft) -> Self {
        Self {
            key,
            address,
            draft,
            number: 1,
            of: 1,
            lasting: false,
            fate: Fate::Queued,
            since: key.id.time(),
            node: None,
            unknown: None,
        }
    }

    claw_protocol::setters! {
        set with_number(number: u32);
        set with_of(of: u32);
        set with_lasting(lasting: bool);
        set with_fate(fate: Fate);
        set with_since(since: Timestamp);
        some_into with_node(node: String);
    }
}

impl Fate {
    /// Returns whether the part is not on its way, and the chat has not had it or may not have.
    pub fn is_undelivered(&self) -> bool {
        self.is_lost() || *self == Self::Held
    }

    /// Returns whether the outbox still has work to do on the part.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Queued | Self::Sending | Self::Unknown { is_open: true, .. })
    }

    /// Returns whether the part was given up without being known to have arrived.
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Unconfirmed { .. } | Self::Refused { .. } | Self::Expired)
    }

    /// Returns the id that the platform gave the part.
    pub fn message_id(&self) -> Option<&MessageId> {
        match self {
            Self::Sent { message_id } => message_id.as_ref(),
            _ => None,
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queued => f.write_str("waiting to be sent"),
            Self::Sending => f.write_str("waiting for a receipt"),
            Self::Sent { message_id: Some(id) } => write!(f, "sent as message {id}"),
            Self::Sent { message_id: None } => f.write_str("sent"),
            Self::Refused { reason } => write!(f, "refused ({reason})"),
            Self::Unconfirmed { reason } => write!(f, "unconfirmed ({reason})"),
            Self::Expired => f.write_str("expired unsent"),
            Self::DryRun => f.write_str("not sent (dry run)"),
            Self::Held => f.write_str("held for review"),
            Self::Waiting => f.write_str("waiting until someone writes"),
            Self::Withdrawn => f.write_str("withdrawn"),
            Self::Unknown { name, .. } => write!(f, "unknown ({name})"),
        }
    }
}
