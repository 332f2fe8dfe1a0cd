//! An imitation of one Feishu tenant on loopback, for tests.
//!
//! Tests refer to apps and people by name, and each app knows everyone by a different open id. All apps are in
//! [`StandIn::GROUP`], where they receive every message, including each other's.
//!
//! Events come in several parts, and one that was not acknowledged comes again on the next connection. A button press
//! comes in a frame of the type `card`. A card of schema 2.0 reads "please upgrade" unless its original is fetched.
//!
//! Its waits have no deadline, and it panics where a test has misused it.
//!
//! This module is for tests, and promises nothing: it may change in any release.

mod message;
mod rest;
mod socket;
mod state;
mod view;

use std::net::{Ipv4Addr, SocketAddr};

use claw_adapter::stand_in::{Servers, Shared};
use claw_transport::ws::Listener;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

pub use self::message::{Posted, Say};
use self::{
    socket::SocketGate,
    state::{App, TenantState, now},
};

/// The tenant. Dropping it closes its ports and connections.
pub struct StandIn {
    url: String,
    state: Shared<TenantState>,
    _servers: Servers,
    _sockets: Listener<SocketGate>,
}

struct Page {
    token: String,
    parent: String,
    title: String,
    text: String,
}

impl StandIn {
    /// The group that all apps and people are in.
    pub const GROUP: &str = "oc_test_team";
    /// Every app's secret.
    pub const SECRET: &str = "test-key";

    /// Starts a tenant with an app for each name, which is also its bot's name.
    pub async fn start(apps: &[&str]) -> Self {
        let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let apps = apps.iter().map(|&name| (name.into(), App::default())).collect();
        let state = Shared::new(TenantState { apps, ..TenantState::default() });
        let sockets = Listener::bind(loopback, SocketGate(state.clone())).expect("a free port");
        sockets.serve();
        state.change(|state| state.socket_url = format!("ws://{}/ws", sockets.address()));
        let mut servers = Servers::default();
        let url = servers.http(31 << 20, state.responder(rest::answer)).await.expect("a free port");
        Self { url, state, _servers: servers, _sockets: sockets }
    }

    /// Returns an app's `app_id`.
    pub fn app_id(app: &str) -> String {
        format!("cli_000000{:.10x}", Sha256::digest(app))
    }

    /// Returns the open id by which `app` knows a person or a bot.
    pub fn open_id(app: &str, who: &str) -> String {
        format!("ou_test_{app}_{who}")
    }

    /// Returns the id by which all apps know a person.
    pub fn union_id(who: &str) -> String {
        format!("on_test_{who}")
    }

    /// Returns the id of a person's private chat with `app`.
    pub fn private_chat(app: &str, who: &str) -> String {
        format!("oc_test_p2p_{app}_{who}")
    }

    /// Returns the value for `api_base`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns the keys of an account for `app`.
    pub fn settings(&self, app: &str) -> Value {
        json!({ "app_id": Self::app_id(app), "app_secret": Self::SECRET, "api_base": self.url })
    }

    /// Waits until `app` has a long connection.
    pub async fn connected(&self, app: &str) {
        self.state.find(|state| state.apps[app].connection.as_ref().map(drop)).await;
    }

    /// Has a person write, and returns the message's id. An app that is away gets it when it connects.
    pub fn say(&self, say: Say) -> String {
        self.state.change(|state| {
            let id = state.store(&say.from.clone(), say);
            state.announce(&id);
            id
        })
    }

    /// Has a person react with one of Feishu's names, such as `THUMBSUP`. Returns an id for [`Self::acknowledged`].
    pub fn react(&self, who: &str, message: &str, name: &str) -> String {
        self.reaction("im.message.reaction.created_v1", who, message, name)
    }

    /// Has a person take a reaction back.
    pub fn unreact(&self, who: &str, message: &str, name: &str) -> String {
        self.reaction("im.message.reaction.deleted_v1", who, message, name)
    }

    /// Has a person press the button at `index` of a card. Returns an id for [`Self::acknowledged`].
    pub fn click(&self, who: &str, message: &str, index: usize) -> String {
        let card = self
            .posted()
            .into_iter()
            .find(|posted| posted.id == message)
            .expect("no bot posted it");
        self.click_on(who, &card, index)
    }

    /// Has a person press a button of `card` as it was when the test read it. This imitates a client that still shows
    /// the buttons of a closed card. Returns an id for [`Self::acknowledged`].
    pub fn click_on(&self, who: &str, card: &Posted, index: usize) -> String {
        self.state.change(|state| {
            let event = json!({
                "operator": state.ids(&card.app, who), "token": "c-test", "host": "im_message",
                "action": { "tag": "button", "value": card.buttons[index] },
                "context": { "open_message_id": card.id, "open_chat_id": card.chat },
            });
            let id = state.next_event_id();
            state.deliver(&card.app, &id, "card.action.trigger", event);
            id
        })
    }

    /// Delivers an event of any `kind` to `app`. Returns an id for [`Self::acknowledged`].
    pub fn send_event(&self, app: &str, kind: &str, event: Value) -> String {
        self.state.change(|state| {
            let id = state.next_event_id();
            state.deliver(app, &id, kind, event);
            id
        })
    }

    /// Delivers a message again to all its apps, under a new event id.
    pub fn redeliver(&self, message: &str) {
        self.state.change(|state| state.announce(message));
    }

    /// Recalls a message, and tells the apps in its chat. Calling it again delivers that event again.
    pub fn recall(&self, message: &str) {
        self.state.change(|state| {
            state.recall(message);
            let id = state.next_event_id();
            let chat = &state.find(message).expect("there is no such message").say.chat;
            let event = json!({
                "message_id": message, "chat_id": chat, "recall_time": now(), "recall_type": "message_owner",
            });
            for app in state.audience(message) {
                state.deliver(&app, &id, "im.message.recalled_v1", event.clone());
            }
        });
    }

    /// Returns whether every delivery of a message, a reaction or a click has been acknowledged.
    pub fn is_acknowledged(&self, id: &str) -> bool {
        let state = self.state.borrow();
        state
            .deliveries
            .iter()
            .filter(|delivery| delivery.about == id)
            .all(|delivery| delivery.is_acknowledged())
    }

    /// Waits until every delivery of a message, a reaction or a click has been acknowledged.
    pub async fn acknowledged(&self, id: &str) {
        let is_done = |state: &TenantState| {
            state
                .deliveries
                .iter()
                .all(|delivery| delivery.about != id || delivery.is_acknowledged())
        };
        self.state.find(|state| is_done(state).then_some(())).await;
    }

    /// Waits for the app's answer to the first delivery of `id`, whether or not it is an acknowledgement.
    pub async fn answer_to(&self, id: &str) -> Value {
        self.state
            .find(|state| {
                state.deliveries.iter().find(|delivery| delivery.about == id)?.answer.clone()
            })
            .await
    }

    /// Returns all that the bots have posted and not recalled, in order.
    pub fn posted(&self) -> Vec<Posted> {
        self.state.borrow().posted.clone()
    }

    /// Waits for a bot's message that passes `test`, and returns the first.
    pub async fn post(&self, test: impl Fn(&Posted) -> bool) -> Posted {
        self.state.find(|state| state.posted.iter().find(|posted| test(posted)).cloned()).await
    }

    /// Waits until `message` has been rewritten and has no buttons, and returns it. Its last line is the result.
    pub async fn closed(&self, message: &str) -> Posted {
        self.post(|posted| posted.id == message && posted.edits > 0 && posted.buttons.is_empty())
            .await
    }

    /// Waits until `app` has reacted to `message`, and returns the name of its first reaction.
    pub async fn reaction_on(&self, app: &str, message: &str) -> String {
        self.state
            .find(|state| {
                let mut reactions = state.reactions.iter();
                reactions
                    .find(|(by, on, _)| by == app && on == message)
                    .map(|(.., name)| name.clone())
            })
            .await
    }

    /// Returns the calls so far, such as `GET bot/v3/info`.
    pub fn calls(&self) -> Vec<String> {
        self.state.borrow().calls.clone()
    }

    /// Answers the next send with one of Feishu's codes. With 500 it is posted, and then answered with HTTP 500.
    pub fn fail_next_send(&self, code: i64) {
        self.state.change(|state| state.faults.push_back(code));
    }

    /// Makes every token that was given out invalid.
    pub fn revoke_tokens(&self) {
        self.state.change(|state| state.token_epoch += 1);
    }

    /// From now on, calls whose path starts with `path`, such as `contact/`, fail for lack of a scope.
    pub fn withhold_scope(&self, path: &str) {
        self.state.change(|state| state.withheld_paths.push(path.into()));
    }

    /// From now on, mentions say whether they are of a bot.
    pub fn mark_bots(&self) {
        self.state.change(|state| state.marks_bots = true);
    }

    /// Stores a file, and returns its key for [`Say::with_content`].
    pub fn upload(&self, bytes: &[u8]) -> String {
        self.state.change(|state| state.add_file("file", bytes))
    }

    /// Adds a wiki page under `parent`, or at the top if that is empty, and returns its token.
    pub fn add_page(&self, parent: &str, title: &str, text: &str) -> String {
        self.state.change(|state| {
            let token = format!("wiktest{}", state.pages.len());
            state.pages.push(Page {
                token: token.clone(),
                parent: parent.into(),
                title: title.into(),
                text: text.into(),
            });
            token
        })
    }

    /// Writes `bytes` as they are on the long connection of `app`.
    pub async fn send_raw(&self, app: &str, bytes: &[u8]) {
        let sender =
            self.state.find(|state| Some(state.apps[app].connection.as_ref()?.0.clone())).await;
        sender.binary(bytes.into()).expect("it is connected");
    }

    /// Drops the long connection of `app` without a close frame, and waits until the app has reconnected.
    pub async fn hang_up(&self, app: &str) {
        self.connected(app).await;
        let before = self.state.change(|state| {
            let app = state.apps.get_mut(app).expect("there is no such app");
            if let Some((_, task)) = app.connection.take() {
                task.abort();
            }
            app.connections
        });
        self.state.find(|state| (state.apps[app].connections > before).then_some(())).await;
    }

    fn reaction(&self, kind: &str, who: &str, message: &str, name: &str) -> String {
        self.state.change(|state| {
            let id = state.next_event_id();
            for app in state.audience(message) {
                let event = json!({
                    "message_id": message,
                    "reaction_type": { "emoji_type": name },
                    "operator_type": "user",
                    "user_id": state.ids(&app, who),
                    "action_time": now(),
                });
                state.deliver(&app, &id, kind, event);
            }
            id
        })
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        for app in self.state.borrow().apps.values() {
            if let Some((_, task)) = &app.connection {
                task.abort();
            }
        }
    }
}
