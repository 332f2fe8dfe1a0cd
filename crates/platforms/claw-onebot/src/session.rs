//! The single task of a running account. It reads and writes every socket, and never blocks on a response.

use std::{future::poll_fn, task::Poll, time::Duration};

use claw_adapter::Intake;
use claw_protocol::{
    Event,
    adapter::{BadInput, Inbox, Link},
};
use claw_transport::ws::{Closed, Incoming, Socket};
use futures::future::{BoxFuture, join_all};
use tokio::time::{Instant, sleep_until};

use crate::{
    account::Account,
    connection::{Connector, Data, NewConnection, Role},
    limits::MAX_CONNECTIONS,
    uploads::{Form, Uploads},
    wire::{Frame, FrameKind, Happening, qq_number},
};

/// Asks the implementation which QQ account it is logged in as.
const LOGIN_INFO_REQUEST: &str = r#"{"action":"get_login_info","params":{},"echo":"login"}"#;
/// How many heartbeats may be missed before a connection counts as dead.
const MISSED_HEARTBEATS: u32 = 3;

pub(crate) struct Session<'a, 'h> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    connector: Connector<'a>,
    intake: &'a Intake<'h>,
    /// The open connections, oldest first.
    connections: Vec<Connection>,
    connections_opened: u64,
    /// Whether the implementation is logged in to QQ, as far as it has said.
    online: bool,
    /// The reason to report while there is no connection.
    down_reason: String,
    reported_link: Option<Link>,
    uploads: Uploads,
}

struct Connection {
    number: u64,
    socket: Socket,
    role: Role,
    /// Whether the connection is known to belong to this account. NapCat completes a handshake even with a wrong token.
    confirmed: bool,
    opened_at: Instant,
}

impl<'a, 'h> Session<'a, 'h> {
    pub(crate) fn new(account: &'a Account, intake: &'a Intake<'h>) -> Self {
        let (connector, down_reason) = Connector::start(account);
        Self {
            account,
            inbox: intake.inbox(),
            connector,
            intake,
            connections: Vec::new(),
            connections_opened: 0,
            online: true,
            down_reason,
            reported_link: None,
            uploads: Uploads::default(),
        }
    }

    pub(crate) async fn run(mut self, mut stop: BoxFuture<'static, ()>) {
        if let Some(bot) = self.account.bot.get() {
            self.inbox.identify(bot.to_string().into());
        }
        self.update_link();
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                () = wait_for(self.uploads.deadline()) => {
                    self.release_upload();
                }
                new_connection = self.connector.next() => match new_connection {
                    Ok(new_connection) => self.attach(new_connection),
                    Err(reason) => {
                        self.down_reason = reason;
                        self.update_link();
                    }
                },
                (index, received) = receive_any(self.intake, &mut self.connections) => {
                    if let Err(reason) = self.handle(index, received) {
                        self.detach(index, &reason);
                    }
                }
            }
            // Many frames can come out of one read, so reading alone would starve the other tasks.
            tokio::task::coop::consume_budget().await;
        }
        while self.release_upload() {}
        self.finish().await;
    }

    async fn finish(self) {
        let Self { account, inbox, connector, connections, .. } = self;
        drop(connector);
        account.calls.route(None);
        inbox.link(Link::Down("the account was stopped".into()));
        let close = connections.into_iter().map(async |connection| {
            connection.socket.close().await;
            account.calls.fail_connection(connection.number);
        });
        join_all(close).await;
    }

    /// Adds a connection. If it is not known whose it is, the implementation is asked.
    fn attach(&mut self, NewConnection { socket, role, self_id }: NewConnection) {
        if self.connections.len() >= MAX_CONNECTIONS {
            self.detach(0, "too many newer connections are open");
        }
        if self_id.is_none() && role != Role::Event {
            // The queue of a new socket has room.
            _ = socket.sender().text(LOGIN_INFO_REQUEST.into());
        }
        self.connections_opened += 1;
        self.connections.push(Connection {
            number: self.connections_opened,
            socket,
            role,
            confirmed: false,
            opened_at: Instant::now(),
        });
        let index = self.connections.len() - 1;
        if let Err(reason) = self.confirm(index, self_id) {
            self.detach(index, &reason);
        }
    }

    /// Puts a connection to use once it has named its QQ account. It fails if that is another account.
    fn confirm(&mut self, index: usize, self_id: Option<i64>) -> Result<(), String> {
        let connection = &mut self.connections[index];
        let Some(self_id) = self_id.filter(|&id| id > 0 && !connection.confirmed) else {
            return Ok(());
        };
        let bot = *self.account.bot.get_or_init(|| self_id);
        if bot != self_id {
            return Err(format!(
                "the implementation is logged in as {self_id}, but this account's self_id is {bot}"
            ));
        }
        connection.confirmed = true;
        tracing::debug!(self_id, role = ?connection.role, "a connection named its account");
        self.inbox.identify(bot.to_string().into());
        if connection.role != Role::Api {
            self.online = true;
        }
        // A connection for events opens the gaps, and one for actions lets them be fetched.
        self.intake.catch_up();
        self.update_link();
        Ok(())
    }

    /// Removes a connection, dials again if the account dials, and fails the calls that were sent on it.
    fn detach(&mut self, index: usize, reason: &str) {
        let Connection { number, role, opened_at, .. } = self.connections.remove(index);
        tracing::warn!(?role, "a connection ended: {reason}");
        self.down_reason = format!("the connection to the OneBot implementation ended: {reason}");
        self.connector.redial(role, opened_at.elapsed());
        self.update_link();
        self.account.calls.fail_connection(number);
    }

    /// Handles what the connection at `index` received. An error ends that connection.
    fn handle(&mut self, index: usize, received: Result<Incoming, Closed>) -> Result<(), String> {
        match received {
            Ok(Incoming::Message(bytes)) => match Frame::parse(&bytes) {
                Ok(frame) => return self.handle_frame(index, &frame),
                Err(detail) => self.inbox.bad_input(BadInput::Malformed, &detail),
            },
            Ok(Incoming::Oversized(size)) => {
                self.inbox.bad_input(
                    BadInput::Oversized,
                    &format!("a frame of {size} bytes was dropped"),
                );
            }
            Err(closed) => {
                match &closed {
                    Closed::Oversized(_) => {
                        self.inbox.bad_input(BadInput::Oversized, &closed.to_string())
                    }
                    Closed::Malformed(detail) => self.inbox.bad_input(BadInput::Malformed, detail),
                    _ => {}
                }
                return Err(closed.to_string());
            }
        }
        Ok(())
    }

    fn handle_frame(&mut self, index: usize, frame: &Frame<'_>) -> Result<(), String> {
        self.confirm(index, frame.self_id.int())?;
        match frame.kind() {
            FrameKind::Response => return self.handle_response(index, frame),
            // With two dialled URLs, the one for actions may carry the events a second time.
            _ if self.connections[index].role == Role::Api => {}
            FrameKind::Message => {
                self.set_online(true);
                let chat = frame.chat().ok_or("chat");
                match chat.and_then(|chat| frame.event(self.account.address(chat))) {
                    Ok(event) => self.store(event, Form::Message),
                    Err(field) => self.inbox.bad_input(
                        BadInput::Malformed,
                        &format!("a message has no usable {field}"),
                    ),
                }
            }
            FrameKind::Upload => match frame.upload(&self.account.id) {
                // The bot's own uploads are reported too.
                Ok(event)
                    if event.sender.id.as_str().parse().ok().as_ref() == self.account.bot.get() => {
                }
                Ok(event) => self.store(event, Form::Notice),
                Err(field) => self.inbox.bad_input(
                    BadInput::Malformed,
                    &format!("the notice of a file has no usable {field}"),
                ),
            },
            FrameKind::Happening(what) => self.store_happening(what, frame),
            FrameKind::Reactions => {
                self.set_online(true);
                match frame.reactions(&self.account.id, &self.account.approval_emoji) {
                    Ok(events) => {
                        for event in events {
                            self.intake.push(event, || {});
                        }
                    }
                    Err(field) => self.inbox.bad_input(
                        BadInput::Malformed,
                        &format!("a reaction has no usable {field}"),
                    ),
                }
            }
            FrameKind::Presence { online, heartbeat } => {
                if let Some(interval) = heartbeat {
                    let limit =
                        interval.saturating_mul(MISSED_HEARTBEATS).max(Duration::from_secs(30));
                    self.connections[index].socket.expect_messages_within(limit);
                }
                self.set_online(online.unwrap_or(self.online));
            }
            FrameKind::Unused => {}
            FrameKind::Unknown(what) => self.inbox.bad_input(BadInput::Unknown, &what),
            FrameKind::Malformed => self
                .inbox
                .bad_input(BadInput::Malformed, "a frame is neither an event nor a response"),
        }
        Ok(())
    }

    /// Gives a message to the intake, unless it is the second report of a file or has to wait for one.
    fn store(&mut self, event: Event, form: Form) {
        self.uploads.add(event, form, Instant::now(), |event| _ = self.intake.push(event, || {}));
    }

    /// Gives a recall or a notice to the intake.
    fn store_happening(&self, what: Happening, frame: &Frame<'_>) {
        match frame.happening(what, &self.account.id, self.account.bot.get().copied()) {
            Ok(Some(event)) => {
                // A welcome is likely to name the newcomer.
                if what == Happening::Join
                    && let Some(group) = qq_number(event.address.chat.id.as_str())
                {
                    self.account.members.forget(group);
                }
                self.intake.push(event, || {});
            }
            Ok(None) => {}
            Err(field) => {
                tracing::warn!(?what, "a notice is skipped, since it has no usable {field}")
            }
        }
    }

    /// Stores the oldest notice of a file that waits for its message. Returns whether there was one.
    fn release_upload(&mut self) -> bool {
        let Some(event) = self.uploads.release() else { return false };
        self.intake.push(event, || {});
        true
    }

    /// Passes a response to its caller. The only one without a caller should be that to [`LOGIN_INFO_REQUEST`].
    fn handle_response(&mut self, index: usize, frame: &Frame<'_>) -> Result<(), String> {
        if self.account.calls.resolve(frame) {
            return Ok(());
        }
        if matches!(frame.retcode.int(), Some(1401 | 1403)) {
            return Err("the implementation refused access_token".into());
        }
        if frame.echo.text().as_deref() != Some("login") {
            self.inbox.bad_input(BadInput::Unknown, "a response belongs to no action");
            return Ok(());
        }
        if self.connections[index].confirmed {
            return Ok(());
        }
        let data = Data::of(frame).map_err(|error| format!("get_login_info failed: {error}"))?;
        let login = data.field().parse::<Frame<'_>>();
        let user_id = login.and_then(|login| login.user_id.int()).filter(|&id| id > 0);
        let user_id = user_id.ok_or("get_login_info named no account")?;
        self.confirm(index, Some(user_id))
    }

    fn set_online(&mut self, online: bool) {
        if self.online == online {
            return;
        }
        self.online = online;
        if online {
            self.intake.catch_up();
        }
        self.update_link();
    }

    /// Routes actions to the newest connection that takes them, and tells the inbox if the link's state has changed.
    fn update_link(&mut self) {
        let mut confirmed = self.connections.iter().filter(|connection| connection.confirmed);
        let route = confirmed.clone().rfind(|connection| connection.role != Role::Event);
        let link = match route {
            Some(_) if self.online => Link::Up,
            Some(_) => Link::Down(
                "the QQ account is offline; log it in again in the OneBot implementation".into(),
            ),
            None if confirmed.next().is_some() => Link::Down(
                "only events are connected; sending needs an API or Universal connection".into(),
            ),
            None => Link::Down(self.down_reason.clone()),
        };
        let route = route.filter(|_| self.online);
        self.account
            .calls
            .route(route.map(|connection| (connection.number, connection.socket.sender())));
        if self.reported_link.as_ref() != Some(&link) {
            self.inbox.link(link.clone());
            self.reported_link = Some(link);
        }
    }
}

/// Waits until `deadline`, or for ever if there is none.
async fn wait_for(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// Waits for room in `intake`, and then for any connection to receive something. Returns its index with what it received.
async fn receive_any(
    intake: &Intake<'_>,
    connections: &mut [Connection],
) -> (usize, Result<Incoming, Closed>) {
    intake.room().await;
    poll_fn(|cx| {
        for (index, connection) in connections.iter_mut().enumerate() {
            if let Poll::Ready(received) = connection.socket.poll_recv(cx) {
                return Poll::Ready((index, received));
            }
        }
        Poll::Pending
    })
    .await
}
