//! Which terminals are open, and what each waits for.

use std::{collections::BTreeMap, sync::Arc};

use claw_protocol::{
    MessageId,
    adapter::{Inbox, Link},
};
use claw_store::{Id, Verdict};
use tokio::sync::{mpsc, oneshot};

use super::{ChannelError, MAX_TERMINALS, MAX_UNREAD, MAX_UNSETTLED, Update};

#[derive(Default)]
pub(super) struct Registry {
    /// Present while the adapter runs.
    inbox: Option<Arc<dyn Inbox>>,
    connections: BTreeMap<u64, Connection>,
    opened: u64,
}

struct Connection {
    updates: mpsc::Sender<Update>,
    /// Its messages that have no outcome yet, with their request ids once those are known.
    asked: BTreeMap<MessageId, Option<Id>>,
    /// One chat's parts go one at a time, so at most one receipt is owed.
    owed: Option<(MessageId, oneshot::Sender<()>)>,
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
        self.opened += 1;
        let (terminal, (updates, unread)) = (self.opened, mpsc::channel(MAX_UNREAD));
        self.connections
            .insert(terminal, Connection { updates, asked: BTreeMap::new(), owed: None });
        self.tell(terminal, Update::Opened { terminal });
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
            // It is no fault, so it has no reason.
            inbox.link(Link::Down(String::new()));
        }
    }

    /// Notes that `terminal` is about to say `message`, and returns where to hand it in.
    pub(super) fn ask(
        &mut self,
        terminal: u64,
        message: &MessageId,
    ) -> Result<Arc<dyn Inbox>, ChannelError> {
        let inbox = self.inbox.clone().ok_or(ChannelError::Stopped)?;
        let asked = &mut self.connections.get_mut(&terminal).ok_or(ChannelError::NoTerminal)?.asked;
        if asked.len() >= MAX_UNSETTLED {
            return Err(ChannelError::TooManyMessages);
        }
        asked.insert(message.clone(), None);
        Ok(inbox)
    }

    /// Notes the request that `message` became, or forgets a message that was not stored.
    pub(super) fn stored(&mut self, terminal: u64, message: &MessageId, request: Option<Id>) {
        if let Some(connection) = self.connections.get_mut(&terminal) {
            match request {
                Some(_) => connection.asked.insert(message.clone(), request),
                None => connection.asked.remove(message),
            };
        }
    }

    pub(super) fn waiting(&self) -> Vec<Id> {
        self.connections.values().flat_map(|it| it.asked.values().flatten()).copied().collect()
    }

    /// Tells the terminal that waits for this outcome, if one does, and only once.
    pub(super) fn settled(&mut self, request_id: Id, verdict: &Verdict) {
        let waiter = self.connections.iter_mut().find_map(|(terminal, connection)| {
            let mut settled = connection.asked.extract_if(.., |_, id| *id == Some(request_id));
            settled.next().map(|_| *terminal)
        });
        if let Some(terminal) = waiter {
            self.tell(terminal, Update::Settled { request_id, verdict: verdict.clone() });
        }
    }

    /// Hands a message to the terminal that said `cause`, or else to the oldest. Returns it and its receipt.
    pub(super) fn show(
        &mut self,
        message_id: &MessageId,
        cause: Option<&MessageId>,
        message: Update,
    ) -> Option<(u64, oneshot::Receiver<()>)> {
        let (terminal, connection) = self.asker(cause)?;
        let (confirm, receipt) = oneshot::channel();
        connection.owed = Some((message_id.clone(), confirm));
        self.tell(terminal, message).then_some((terminal, receipt))
    }

    /// A terminal that is behind is spared a preview, since a later update says more.
    pub(super) fn preview(&mut self, cause: &MessageId, preview: Update) {
        if let Some((terminal, connection)) = self.asker(Some(cause))
            && connection.updates.capacity() > MAX_UNREAD / 2
        {
            self.tell(terminal, preview);
        }
    }

    fn asker(&mut self, cause: Option<&MessageId>) -> Option<(u64, &mut Connection)> {
        let asked = |it: &Connection| cause.is_some_and(|id| it.asked.contains_key(id));
        self.connections
            .iter_mut()
            .min_by_key(|(_, it)| !asked(it))
            .map(|(terminal, it)| (*terminal, it))
    }

    pub(super) fn confirm(
        &mut self,
        terminal: u64,
        message: &MessageId,
    ) -> Result<(), ChannelError> {
        let owed = &mut self.connections.get_mut(&terminal).ok_or(ChannelError::NoTerminal)?.owed;
        let (_, confirm) = owed.take_if(|(id, _)| id == message).ok_or(ChannelError::NoMessage)?;
        confirm.send(()).map_err(|()| ChannelError::NoMessage)
    }

    /// Closes a terminal that has stopped reading, rather than let it miss an update.
    fn tell(&mut self, terminal: u64, update: Update) -> bool {
        let told =
            self.connections.get(&terminal).is_some_and(|it| it.updates.try_send(update).is_ok());
        if !told {
            self.close(terminal);
        }
        told
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_that_stops_reading_is_closed_and_the_next_one_is_used() {
        let mut registry = Registry::default();
        let ((deaf, _unread), (other, _updates)) =
            (registry.open().unwrap(), registry.open().unwrap());
        let update = || Update::Opened { terminal: 0 };
        let mut show = || registry.show(&"1".into(), None, update()).map(|(terminal, _)| terminal);
        assert!((1..MAX_UNREAD).all(|_| show() == Some(deaf)));
        assert_eq!([show(), show()], [None, Some(other)]);
    }
}
