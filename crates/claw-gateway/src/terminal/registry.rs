//! Which terminals are open, and what each waits for.

use std::{collections::BTreeMap, sync::Arc};

use claw_protocol::{
    MessageId,
    adapter::{Inbox, Link},
};
use claw_store::{Id, Verdict};
use tokio::sync::{mpsc, oneshot};

use super::{
    ChannelError, MAX_FILES, MAX_MESSAGE_BYTES, MAX_TERMINALS, MAX_UNREAD, MAX_UNSETTLED, Update,
    files::Upload,
};

#[derive(Default)]
pub(super) struct Registry {
    /// This is set while the adapter runs.
    inbox: Option<Arc<dyn Inbox>>,
    connections: BTreeMap<u64, Connection>,
    last_id: u64,
}

struct Connection {
    updates: mpsc::Sender<Update>,
    /// Its messages that have no outcome yet, with their request ids once those are known.
    unsettled: BTreeMap<MessageId, Option<Id>>,
    /// The message that it has yet to confirm. A chat's parts go one at a time, so there is at most one.
    awaited_receipt: Option<(MessageId, oneshot::Sender<()>)>,
    /// The files that wait for its next message, by their ids.
    uploads: BTreeMap<String, Upload>,
}

impl Registry {
    pub(super) fn start(&mut self, inbox: Arc<dyn Inbox>) {
        if !self.connections.is_empty() {
            inbox.link(Link::Up);
        }
        self.inbox = Some(inbox);
    }

    pub(super) fn stop(&mut self) {
        self.inbox = None;
        self.connections.clear();
    }

    pub(super) fn open(&mut self) -> Result<(u64, mpsc::Receiver<Update>), ChannelError> {
        if self.connections.len() >= MAX_TERMINALS {
            return Err(ChannelError::TooManyTerminals);
        }
        self.last_id += 1;
        let terminal = self.last_id;
        let (updates, unread) = mpsc::channel(MAX_UNREAD);
        self.connections.insert(
            terminal,
            Connection {
                updates,
                unsettled: BTreeMap::new(),
                awaited_receipt: None,
                uploads: BTreeMap::new(),
            },
        );
        self.send(terminal, Update::Opened { terminal });
        if let Some(inbox) = &self.inbox {
            inbox.link(Link::Up);
        }
        Ok((terminal, unread))
    }

    pub(super) fn close(&mut self, terminal: u64) {
        if self.connections.remove(&terminal).is_some()
            && self.connections.is_empty()
            && let Some(inbox) = &self.inbox
        {
            // It is no fault that the last terminal closed, so no reason is given.
            inbox.link(Link::Down(String::new()));
        }
    }

    /// Returns the uploads of `terminal`, if one more of `size` bytes would fit in a message with them.
    pub(super) fn uploads_with_room(
        &mut self,
        terminal: u64,
        size: u64,
    ) -> Result<&mut BTreeMap<String, Upload>, ChannelError> {
        let uploads =
            &mut self.connections.get_mut(&terminal).ok_or(ChannelError::NoTerminal)?.uploads;
        let bytes = uploads.values().map(|upload| upload.size).sum::<u64>() + size;
        if uploads.len() >= MAX_FILES || bytes > MAX_MESSAGE_BYTES {
            return Err(ChannelError::TooManyFiles);
        }
        Ok(uploads)
    }

    /// Notes that `terminal` is about to send `message`. Returns the inbox to submit it to, and the uploads with these
    /// `file_ids`. The terminal's other uploads are discarded.
    pub(super) fn begin_message(
        &mut self,
        terminal: u64,
        message: &MessageId,
        file_ids: &[String],
    ) -> Result<(Arc<dyn Inbox>, Vec<Upload>), ChannelError> {
        let inbox = self.inbox.clone().ok_or(ChannelError::Stopped)?;
        let Connection { unsettled, uploads, .. } =
            self.connections.get_mut(&terminal).ok_or(ChannelError::NoTerminal)?;
        if unsettled.len() >= MAX_UNSETTLED {
            return Err(ChannelError::TooManyMessages);
        }
        if let Some(unknown) = file_ids.iter().find(|id| !uploads.contains_key(*id)) {
            return Err(ChannelError::NoUpload(unknown.clone()));
        }
        let named = file_ids.iter().filter_map(|id| uploads.remove(id)).collect();
        uploads.clear();
        unsettled.insert(message.clone(), None);
        Ok((inbox, named))
    }

    /// Notes the request that `message` became, or forgets a message that was not stored.
    pub(super) fn stored(&mut self, terminal: u64, message: &MessageId, request: Option<Id>) {
        if let Some(connection) = self.connections.get_mut(&terminal) {
            match request {
                Some(_) => connection.unsettled.insert(message.clone(), request),
                None => connection.unsettled.remove(message),
            };
        }
    }

    /// Returns the requests whose outcomes terminals are waiting for.
    pub(super) fn waiting(&self) -> Vec<Id> {
        self.connections
            .values()
            .flat_map(|connection| connection.unsettled.values().flatten())
            .copied()
            .collect()
    }

    /// Tells the terminal that waits for this outcome, if one does, and only once. Returns whether one did.
    pub(super) fn settled(&mut self, request_id: Id, verdict: &Verdict) -> bool {
        let waiter = self.connections.iter_mut().find_map(|(terminal, connection)| {
            let mut settled = connection.unsettled.extract_if(.., |_, id| *id == Some(request_id));
            settled.next().map(|_| *terminal)
        });
        if let Some(terminal) = waiter {
            self.send(terminal, Update::Settled { request_id, verdict: verdict.clone() });
        }
        waiter.is_some()
    }

    /// Sends a message to the terminal that sent `cause`, or else to the oldest. Returns that terminal and its coming
    /// receipt.
    pub(super) fn show(
        &mut self,
        message_id: &MessageId,
        cause: Option<&MessageId>,
        message: Update,
    ) -> Option<(u64, oneshot::Receiver<()>)> {
        let (terminal, connection) = self.recipient(cause)?;
        let (confirm, receipt) = oneshot::channel();
        connection.awaited_receipt = Some((message_id.clone(), confirm));
        self.send(terminal, message).then_some((terminal, receipt))
    }

    /// Sends a preview, unless the terminal has fallen behind. A later update replaces the preview anyway.
    pub(super) fn preview(&mut self, cause: &MessageId, preview: Update) {
        if let Some((terminal, connection)) = self.recipient(Some(cause))
            && connection.updates.capacity() > MAX_UNREAD / 2
        {
            self.send(terminal, preview);
        }
    }

    /// Returns the terminal that sent `cause`, or else the oldest.
    fn recipient(&mut self, cause: Option<&MessageId>) -> Option<(u64, &mut Connection)> {
        let sent_cause =
            |connection: &Connection| cause.is_some_and(|id| connection.unsettled.contains_key(id));
        let (terminal, connection) =
            self.connections.iter_mut().min_by_key(|(_, connection)| !sent_cause(connection))?;
        Some((*terminal, connection))
    }

    pub(super) fn confirm(
        &mut self,
        terminal: u64,
        message: &MessageId,
    ) -> Result<(), ChannelError> {
        let awaited_receipt = &mut self
            .connections
            .get_mut(&terminal)
            .ok_or(ChannelError::NoTerminal)?
            .awaited_receipt;
        let (_, confirm) =
            awaited_receipt.take_if(|(id, _)| id == message).ok_or(ChannelError::NoMessage)?;
        confirm.send(()).map_err(|()| ChannelError::NoMessage)
    }

    /// Queues an update, and returns whether that worked. A terminal that has stopped reading is closed, so that it
    /// never misses one.
    fn send(&mut self, terminal: u64, update: Update) -> bool {
        let is_sent = self
            .connections
            .get(&terminal)
            .is_some_and(|connection| connection.updates.try_send(update).is_ok());
        if !is_sent {
            self.close(terminal);
        }
        is_sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_that_stops_reading_is_closed_and_the_next_one_is_used() {
        let mut registry = Registry::default();
        let (stalled, _unread) = registry.open().unwrap();
        let (other, _updates) = registry.open().unwrap();
        let update = || Update::Opened { terminal: 0 };
        let mut show = || registry.show(&"1".into(), None, update()).map(|(terminal, _)| terminal);
        assert!((1..MAX_UNREAD).all(|_| show() == Some(stalled)));
        assert_eq!([show(), show()], [None, Some(other)]);
    }
}
