//! The one task of a running account. It reads and writes every socket, and never waits for a response.

use std::{future::poll_fn, task::Poll, time::Duration};

use claw_protocol::adapter::{BadInput, Inbox, Link};
use claw_transport::ws::{Closed, Incoming, Socket};
use futures::future::{BoxFuture, join_all};
use tokio::time::Instant;

use crate::{
    account::Account,
    connection::{Arrival, Data, Role, Source},
    intake::Intake,
    limits::CONNECTIONS,
    wire::{Frame, Meaning},
};

const WHO_ARE_YOU: &str = r#"{"action":"get_login_info","params":{},"echo":"login"}"#;
const MISSED_HEARTBEATS: u32 = 3;

pub(crate) struct Session<'a> {
    account: &'a Account,
    inbox: &'a dyn Inbox,
    source: Source<'a>,
    intake: Intake<'a>,
    /// Oldest first.
    connections: Vec<Connection>,
    opened: u64,
    online: bool,
    /// Why there is no connection, while there is none.
    absence: String,
    reported: Option<Link>,
}

struct Connection {
    number: u64,
    socket: Socket,
    role: Role,
    /// Whether it is known to be this account's. NapCat completes a handshake even with a wrong token.
    confirmed: bool,
    since: Instant,
}

impl<'a> Session<'a> {
    pub(crate) fn new(account: &'a Account, inbox: &'a dyn Inbox) -> Self {
        let (source, absence) = Source::start(account);
        let intake = Intake::new(account, inbox);
        Self {
            account,
            inbox,
            source,
            intake,
            connections: Vec::new(),
            opened: 0,
            online: true,
            absence,
            reported: None,
        }
    }

    pub(crate) async fn run(mut self, mut stop: BoxFuture<'static, ()>) {
        if let Some(bot) = self.account.bot.get() {
            self.inbox.identify(bot.to_string().into());
        }
        self.report();
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                arrival = self.source.next() => match arrival {
                    Ok(arrival) => self.attach(arrival),
                    Err(reason) => {
                        self.absence = reason;
                        self.report();
                    }
                },
                () = self.intake.work() => {}
                (index, heard) = hear(&mut self.connections), if self.intake.has_room() => {
                    if let Err(reason) = self.handle(index, heard) {
                        self.detach(index, &reason);
                    }
                }
            }
            // Many frames can come out of one read, so reading alone would starve the other tasks.
            tokio::task::coop::consume_budget().await;
        }
        self.finish().await;
    }

    async fn finish(self) {
        let Self { account, inbox, source, intake, connections, .. } = self;
        drop(source);
        account.calls.route(None);
        inbox.link(Link::Down("the account was stopped".into()));
        let close = connections.into_iter().map(async |connection| {
            connection.socket.close().await;
            account.calls.abandon(connection.number);
        });
        tokio::join!(join_all(close), intake.finish());
    }

    fn attach(&mut self, Arrival { socket, role, self_id }: Arrival) {
        if self.connections.len() >= CONNECTIONS {
            self.detach(0, "too many newer connections are open");
        }
        if self_id.is_none() && role != Role::Event {
            // The queue of a new socket has room.
            _ = socket.sender().text(WHO_ARE_YOU.into());
        }
        self.opened += 1;
        self.connections.push(Connection {
            number: self.opened,
            socket,
            role,
            confirmed: false,
            since: Instant::now(),
        });
        let index = self.connections.len() - 1;
        if let Err(reason) = self.confirm(index, self_id) {
            self.detach(index, &reason);
        }
    }

    /// Puts a connection to use once it has said whose it is.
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
            self.intake.catch_up();
        }
        self.report();
        Ok(())
    }

    fn detach(&mut self, index: usize, reason: &str) {
        let Connection { number, role, since, .. } = self.connections.remove(index);
        tracing::warn!(?role, "a connection ended: {reason}");
        self.absence = format!("the connection to the OneBot implementation ended: {reason}");
        self.source.replace(role, since.elapsed());
        self.report();
        self.account.calls.abandon(number);
    }

    /// An error ends the connection.
    fn handle(&mut self, index: usize, heard: Result<Incoming, Closed>) -> Result<(), String> {
        match heard {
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
        match frame.meaning() {
            Meaning::Response => return self.handle_response(index, frame),
            // With two dialled URLs, the one for actions may carry the events a second time.
            _ if self.connections[index].role == Role::Api => {}
            Meaning::Message => {
                self.set_online(true);
                let chat = frame.chat().ok_or("chat");
                match chat.and_then(|chat| frame.event(self.account.address(chat))) {
                    Ok(event) => self.intake.live(event),
                    Err(field) => self.inbox.bad_input(
                        BadInput::Malformed,
                        &format!("a message has no usable {field}"),
                    ),
                }
            }
            Meaning::Reactions => {
                self.set_online(true);
                match frame.reactions(&self.account.id, &self.account.gestures) {
                    Ok(events) => events.into_iter().for_each(|event| self.intake.live(event)),
                    Err(field) => self.inbox.bad_input(
                        BadInput::Malformed,
                        &format!("a reaction has no usable {field}"),
                    ),
                }
            }
            Meaning::Presence { online, heartbeat } => {
                if let Some(interval) = heartbeat {
                    let limit =
                        interval.saturating_mul(MISSED_HEARTBEATS).max(Duration::from_secs(30));
                    self.connections[index].socket.expect_messages_within(limit);
                }
                self.set_online(online.unwrap_or(self.online));
            }
            Meaning::Unused => {}
            Meaning::Unknown(what) => self.inbox.bad_input(BadInput::Unknown, &what),
            Meaning::Malformed => self
                .inbox
                .bad_input(BadInput::Malformed, "a frame is neither an event nor a response"),
        }
        Ok(())
    }

    fn handle_response(&mut self, index: usize, frame: &Frame<'_>) -> Result<(), String> {
        if self.account.calls.settle(frame) {
            return Ok(());
        }
        match Data::of(frame) {
            _ if matches!(frame.retcode.int(), Some(1401 | 1403)) => {
                Err("the implementation refused access_token".into())
            }
            _ if frame.echo.text().as_deref() != Some("login") => {
                self.inbox.bad_input(BadInput::Unknown, "a response belongs to no action");
                Ok(())
            }
            _ if self.connections[index].confirmed => Ok(()),
            Ok(data) => {
                let user_id = data
                    .field()
                    .parse::<Frame<'_>>()
                    .and_then(|login| login.user_id.int())
                    .filter(|&id| id > 0);
                self.confirm(index, Some(user_id.ok_or("get_login_info named no account")?))
            }
            Err(failure) => Err(format!("get_login_info failed: {failure}")),
        }
    }

    fn set_online(&mut self, online: bool) {
        if std::mem::replace(&mut self.online, online) != online {
            if online {
                self.intake.catch_up();
            }
            self.report();
        }
    }

    /// Routes actions to the newest connection that takes them, and tells the inbox of any change.
    fn report(&mut self) {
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
            None => Link::Down(self.absence.clone()),
        };
        let route = route.filter(|_| self.online);
        self.account
            .calls
            .route(route.map(|connection| (connection.number, connection.socket.sender())));
        self.intake.set_connected(route.is_some());
        if self.reported.as_ref() != Some(&link) {
            self.inbox.link(link.clone());
            self.reported = Some(link);
        }
    }
}

/// Waits for any connection to receive something, and returns its index with what it received.
async fn hear(connections: &mut [Connection]) -> (usize, Result<Incoming, Closed>) {
    poll_fn(|cx| {
        let mut heard =
            connections.iter_mut().map(|connection| connection.socket.poll_recv(cx)).enumerate();
        heard
            .find(|(_, poll)| poll.is_ready())
            .map_or(Poll::Pending, |(index, poll)| poll.map(|it| (index, it)))
    })
    .await
}
