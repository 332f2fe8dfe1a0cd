//! Notices that are no part of a reply. Each has a record of its own, so its fate changes no other outcome.

use std::sync::Arc;

use claw_protocol::{Address, Chat, Event};
use claw_store::{Batch, Cause, Followup, Grant, Id, Outcome};

use super::Outbound;
use crate::{journal::placeholder_event, setup::Account};

/// Stands as the sender of a notice that follows from no message in its chat.
const GATEWAY: &str = "claw";

impl Outbound {
    /// Adds to `batch` a notice about the request `about`, in the chat of `event`.
    pub(crate) fn tell(&self, event: Arc<Event>, about: Id, text: &str, batch: &mut Batch) {
        let followup = Followup::new(about, Cause::Notice, "", Grant::default());
        let job = self.journal.new_job(event).with_followup(followup);
        let id = job.id;
        self.notify(&job, text, batch);
        batch.accept(job, Vec::new());
        batch.conclude(id, Outcome::Replied.into(), Vec::new());
    }

    /// Adds to `batch` a notice about the request `about`, in the private chat of each admin of `account`.
    ///
    /// The id of `about` is the message id of those records, so [`Store::records_of`](claw_store::Store::records_of)
    /// finds them.
    pub(crate) fn tell_admins(&self, account: &Account, about: Id, text: &str, batch: &mut Batch) {
        for admin in account.policy.admins.iter().filter(|_| !account.is_direct) {
            let address =
                Address { account: account.id.clone(), chat: Chat::private(admin.as_str()) };
            let event = placeholder_event(&GATEWAY.into(), address, about, self.journal.now());
            self.tell(event.into(), about, text, batch);
        }
    }
}
