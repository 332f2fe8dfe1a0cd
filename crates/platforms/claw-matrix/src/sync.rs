//! Follows the homeserver's stream of events. See <https://spec.matrix.org/latest/client-server-api/#syncing>.
//!
//! The token of a sync is stored only after its events are. Where a sync leaves events out, they are read from the room's
//! history first, so nothing that was written while the gateway was down is missed.

use std::{convert::Infallible, sync::Arc};

use claw_adapter::{Cursor, Disconnect, Failure, Intake, Reconnect, lock, until};
use claw_protocol::{
    Address, Chat, Event, Notice, NoticeKind, Sender, UserId,
    adapter::{BadInput, Inbox, Link, json::Lenient as _},
};
use claw_transport::http::Method;
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    account::Account,
    events::TYPES,
    limits::{PAGE_EVENTS, SYNC_WAIT},
    rooms::server_of,
};

/// One run of syncs, until a call fails.
struct Follower<'a, 'work> {
    account: &'work Account,
    intake: &'a Intake<'work>,
    bot: UserId,
}

impl Account {
    pub(crate) async fn serve(&self, inbox: Arc<dyn Inbox>, stop: BoxFuture<'static, ()>) {
        let intake = Intake::new(Arc::clone(&inbox));
        let receive = async {
            let mut reconnect = Reconnect::default();
            loop {
                let Err(failure) = self.follow(&intake).await;
                let disconnect = match failure {
                    Failure::Transport(error) => {
                        Disconnect::new(format!("the homeserver cannot be reached: {error}"))
                    }
                    failure => failure.into(),
                };
                reconnect.wait(&*inbox, disconnect).await;
            }
        };
        intake.run(until(stop, receive)).await;
    }

    async fn follow<'a>(&'a self, intake: &Intake<'a>) -> Result<Infallible, Failure> {
        let inbox = intake.inbox();
        let bot = self.bot().await?;
        inbox.identify(bot.clone());
        let mut cursor = Cursor::load(inbox, bot.to_string()).await;
        let follower = Follower { account: self, intake, bot };
        // The first sync does not wait, so that the state of the link is known at once.
        let mut wait_ms = 0;
        loop {
            let since = cursor.place().as_str();
            let batch = follower.sync(since, wait_ms).await?;
            // What was said before the very first start is history, and gets no answer.
            if let Some(since) = since {
                inbox.link(Link::Up);
                follower.read_rooms(&batch["rooms"], since).await?;
            }
            follower.answer_invitations(&batch["rooms"]["invite"]).await?;
            let Some(next) = batch["next_batch"].as_str() else {
                return Err(Failure::refused("the homeserver's sync has no next_batch"));
            };
            cursor.save(next.into()).await;
            inbox.link(Link::Up);
            wait_ms = SYNC_WAIT.as_millis();
        }
    }
}

impl Follower<'_, '_> {
    async fn sync(&self, since: Option<&str>, wait_ms: u128) -> Result<Value, Failure> {
        let nothing = json!({ "not_types": ["*"] });
        let timeline =
            json!({ "types": TYPES, "limit": if since.is_some() { PAGE_EVENTS } else { 1 } });
        let room = json!({ "timeline": timeline, "state": nothing, "ephemeral": nothing, "account_data": nothing });
        let filter = json!({ "room": room, "presence": nothing, "account_data": nothing });
        let mut url = self.account.api.url("sync", &[]);
        url.query_pairs_mut()
            .append_pair("filter", &filter.to_string())
            .append_pair("timeout", &wait_ms.to_string())
            .extend_pairs(since.map(|token| ("since", token)));
        self.account.api.get(&url).await
    }

    async fn read_rooms(&self, rooms: &Value, since: &str) -> Result<(), Failure> {
        for room in rooms["leave"].as_object().into_iter().flat_map(|rooms| rooms.keys()) {
            lock(&self.account.known).forget_room(room);
        }
        for (room, news) in rooms["join"].as_object().into_iter().flatten() {
            let timeline = &news["timeline"];
            let events = timeline["events"].items();
            if let Some(start) = self.start_after_joining(events) {
                lock(&self.account.known).forget_room(room);
                self.store(room, events.get(start..).unwrap_or_default()).await?;
                continue;
            }
            if timeline["limited"] == true {
                self.read_gap(room, since, &timeline["prev_batch"].text()).await?;
            }
            self.store(room, events).await?;
        }
        Ok(())
    }

    /// If the bot has just joined, the timeline also has the room's past. This returns where that ends: at the invitation,
    /// since people write at once, or else at the join.
    fn start_after_joining(&self, events: &[Value]) -> Option<usize> {
        let becomes = |event: &Value, membership: &str| {
            event["type"] == "m.room.member"
                && event["state_key"] == self.bot.as_str()
                && event["content"]["membership"] == membership
                && event["unsigned"]["prev_content"]["membership"] != membership
        };
        let join = events.iter().rposition(|event| becomes(event, "join"))?;
        Some(events.iter().take(join).rposition(|event| becomes(event, "invite")).unwrap_or(join))
    }

    /// Stores the events between two tokens, oldest first and a page at a time.
    async fn read_gap(&self, room: &str, from: &str, to: &str) -> Result<(), Failure> {
        let mut from = from.to_owned();
        loop {
            let mut url = self.account.api.url("rooms/{}/messages", &[room]);
            let filter = json!({ "types": TYPES }).to_string();
            let query = [
                ("dir", "f"),
                ("from", &from),
                ("to", to),
                ("limit", &PAGE_EVENTS.to_string()),
                ("filter", &filter),
            ];
            url.query_pairs_mut()
                .extend_pairs(query.into_iter().filter(|(_, value)| !value.is_empty()));
            let page = match self.account.api.get(&url).await {
                Err(failure @ Failure::Refused { .. }) => {
                    let detail = format!("missed messages of {room} could not be read: {failure}");
                    self.intake.inbox().bad_input(BadInput::Malformed, &detail);
                    return Ok(());
                }
                page => page?,
            };
            self.store(room, page["chunk"].items()).await?;
            match page["end"].as_str().filter(|end| *end != from) {
                Some(end) => from = end.to_owned(),
                None => return Ok(()),
            }
        }
    }

    async fn store(&self, room: &str, events: &[Value]) -> Result<(), Failure> {
        events.iter().for_each(|event| lock(&self.account.known).update(room, event));
        let mut read = Vec::new();
        for event in events.iter().filter(|event| event["sender"] != self.bot.as_str()) {
            read.extend(self.account.read(room, event, &self.bot, self.intake.inbox()).await?);
        }
        self.intake.store(read).await;
        Ok(())
    }

    /// Joins the rooms of those who may invite the bot, and reports the other invitations.
    async fn answer_invitations(&self, invitations: &Value) -> Result<(), Failure> {
        let account = self.account;
        for (room, invitation) in invitations.as_object().into_iter().flatten() {
            let is_invitation = |event: &&Value| {
                event["type"] == "m.room.member" && event["state_key"] == self.bot.as_str()
            };
            let event = invitation["invite_state"]["events"].items().iter().rfind(is_invitation);
            let inviter = event.map(|event| event["sender"].text()).unwrap_or_default();
            if !self.may_invite(&inviter) {
                let address =
                    Address { account: account.id.clone(), chat: Chat::group(room.as_str()) };
                let notice = Notice::new(format!("invitation:{inviter}"), NoticeKind::Invitation);
                self.intake
                    .store([Event::new(
                        address,
                        Sender::new(&*inviter, ""),
                        Timestamp::now(),
                        notice,
                    )])
                    .await;
                continue;
            }
            // One room, which may be on a server that is down, must not hold up all the others.
            match account
                .api
                .patiently(Method::POST, &account.api.url("join/{}", &[room]), &json!({}))
                .await
            {
                Ok(_) => tracing::info!(account = %account.id, room, %inviter, "joined a room"),
                Err(failure @ Failure::RateLimited(_)) => return Err(failure),
                Err(failure) => {
                    let detail = format!(
                        "the invitation to {room} could not be accepted, so invite the bot anew: {failure}"
                    );
                    self.intake.inbox().bad_input(BadInput::Unknown, &detail);
                }
            }
        }
        Ok(())
    }

    fn may_invite(&self, user: &str) -> bool {
        let Some(server) = server_of(user) else { return false };
        match &self.account.inviters {
            Some(inviters) => {
                inviters.iter().any(|entry| [user, server, "*"].contains(&entry.as_str()))
            }
            None => server_of(self.bot.as_str()) == Some(server),
        }
    }
}
