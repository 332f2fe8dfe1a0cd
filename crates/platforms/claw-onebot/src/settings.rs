//! An account's settings, and their validation.

use std::net::SocketAddr;

use claw_adapter::{MAX_GAPS, settings::http};
use claw_protocol::{
    Secret, UserId,
    adapter::{AccountSettings, SettingsError},
};
use claw_transport::{http::Http, ws};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    connection::Role,
    wire::{
        emoji::{APPROVE, ApprovalEmoji, REJECT, is_emoji_id},
        qq_number,
    },
};

/// One QQ account, behind a OneBot v11 implementation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "OneBotSettings")]
pub(crate) struct Settings {
    /// The address that the implementation dials (reverse WebSocket). Without `url`, it is `127.0.0.1:6700`.
    listen: Option<String>,
    /// The path that the implementation dials. The default is `/ws`.
    path: Option<String>,
    /// The implementation's `ws://` or `wss://` URL, to dial it instead (forward WebSocket).
    url: Option<String>,
    /// A second URL to dial for events, when `url` carries only actions.
    event_url: Option<String>,
    /// The bot's QQ number. It is learnt on connecting if left out, but accounts that share a path must give it.
    self_id: Option<UserId>,
    /// The token that is also set in the implementation. A listener beyond loopback needs one.
    access_token: Option<Secret>,
    /// An HTTP or SOCKS5 proxy for dialling and for downloads.
    proxy: Option<Secret>,
    /// How many recently active chats are checked for missed messages on each connect. The default is 200.
    #[schemars(range(max = MAX_GAPS))]
    backfill_chats: Option<usize>,
    /// The reactions that count as ✅, by QQ face id or decimal code point. The bot shows ✅ as the first.
    approve_emoji_ids: Option<Vec<u32>>,
    /// The reactions that count as ❌, besides ❌ itself.
    reject_emoji_ids: Option<Vec<u32>>,
}

/// Settings that have passed validation, with the defaults filled in.
pub(crate) struct ValidSettings {
    pub endpoint: Endpoint,
    pub self_id: Option<i64>,
    pub token: Option<Secret>,
    pub http: Http,
    pub backfill_chats: usize,
    pub approval_emoji: ApprovalEmoji,
}

#[derive(Eq, PartialEq)]
pub(crate) enum Endpoint {
    /// Listen for the implementation. The path has no trailing slash.
    Listen { address: SocketAddr, path: String },
    /// Dial the implementation at these URLs.
    Dial(Vec<(Role, String)>),
}

/// Checks each account, and that no connection could belong to two of them.
pub(crate) fn check_accounts(accounts: &[AccountSettings]) -> Result<(), SettingsError> {
    let mut earlier: Vec<(&AccountSettings, ValidSettings)> = Vec::new();
    for account in accounts {
        let current = ValidSettings::new(account)?;
        for (other_account, other) in &earlier {
            let name = other_account.id().name();
            if current.self_id.is_some() && current.self_id == other.self_id {
                return Err(
                    account.error("self_id", format!("the account `{name}` has the same self_id"))
                );
            }
            match (&current.endpoint, &other.endpoint) {
                (endpoint, other_endpoint) if endpoint != other_endpoint => {}
                (Endpoint::Dial(_), _) => {
                    return Err(
                        account.error("url", format!("the account `{name}` dials the same url"))
                    );
                }
                _ if current.self_id.is_some() && other.self_id.is_some() => {}
                _ => {
                    let without_id =
                        if current.self_id.is_none() { account } else { other_account };
                    return Err(without_id.error(
                        "self_id",
                        "accounts that share a listener and a path each need a self_id",
                    ));
                }
            }
        }
        earlier.push((account, current));
    }
    Ok(())
}

impl ValidSettings {
    pub(crate) fn new(account: &AccountSettings) -> Result<Self, SettingsError> {
        let mut settings: Settings = account.parse()?;
        // Implementations write "no token" as an empty one.
        settings.access_token.take_if(|token| token.expose().is_empty());
        let is_malformed = |token: &str| token.trim() != token || token.contains(char::is_control);
        if settings.access_token.as_ref().map(Secret::expose).is_some_and(is_malformed) {
            return Err(account.error(
                "access_token",
                "access_token has a line break in it, or a space at one end",
            ));
        }
        let self_id = settings.self_id.as_ref().map(|id| {
            qq_number(id.as_str())
                .ok_or_else(|| account.error("self_id", "self_id must be the bot's QQ number"))
        });
        let backfill_chats = settings.backfill_chats.unwrap_or(200);
        if backfill_chats > MAX_GAPS {
            let message = format!("backfill_chats can be at most {MAX_GAPS}");
            return Err(account.error("backfill_chats", message));
        }
        Ok(Self {
            endpoint: settings.endpoint().map_err(|(key, message)| account.error(key, message))?,
            approval_emoji: settings
                .approval_emoji()
                .map_err(|(key, message)| account.error(key, message))?,
            self_id: self_id.transpose()?,
            token: settings.access_token,
            http: http(account, settings.proxy.as_ref())?,
            backfill_chats,
        })
    }
}

/// The key that is wrong, and what is wrong with it.
type KeyError = (&'static str, String);

impl Settings {
    fn approval_emoji(&self) -> Result<ApprovalEmoji, KeyError> {
        let read = |key, given: &Option<Vec<u32>>, default: &[u32]| {
            let ids = given.as_deref().unwrap_or(default);
            match ids.iter().find(|&&id| !is_emoji_id(id)) {
                Some(id) => {
                    Err((key, format!("{id} is neither a QQ face nor an emoji's code point")))
                }
                None => Ok(ids.to_vec()),
            }
        };
        let approve = read("approve_emoji_ids", &self.approve_emoji_ids, &APPROVE)?;
        let reject = read("reject_emoji_ids", &self.reject_emoji_ids, &REJECT)?;
        let conflict = approve.iter().find(|&&id| id == u32::from('❌') || reject.contains(&id));
        let conflict = conflict.or(reject.iter().find(|&&id| id == u32::from('✅')));
        if let Some(id) = conflict {
            let key = if self.reject_emoji_ids.is_some() {
                "reject_emoji_ids"
            } else {
                "approve_emoji_ids"
            };
            return Err((key, format!("{id} would both approve and reject")));
        }
        Ok(ApprovalEmoji { approve, reject })
    }

    fn endpoint(&self) -> Result<Endpoint, KeyError> {
        let Some(url) = &self.url else {
            if self.event_url.is_some() {
                return Err(("event_url", "event_url needs a url for actions".into()));
            }
            return self.listen();
        };
        if self.listen.is_some() {
            let message = "set either listen (the implementation dials claw) or url (claw dials it), not both";
            return Err(("url", message.into()));
        }
        if self.path.is_some() {
            return Err(("path", "path goes with listen; with url, write it in the URL".into()));
        }
        self.dial(url)
    }

    fn dial(&self, url: &str) -> Result<Endpoint, KeyError> {
        let has_path = |key, url, path| match ws::parse_url(url) {
            Ok(url) => Ok(url.path().trim_end_matches('/') == path),
            Err(error) => Err((key, error.to_string())),
        };
        if has_path("url", url, "/event")? {
            return Err((
                "url",
                "/event takes no actions; dial / instead, or /api with /event as event_url".into(),
            ));
        }
        Ok(Endpoint::Dial(match &self.event_url {
            Some(events) if has_path("event_url", events, "/api")? => {
                return Err(("event_url", "/api carries no events; dial /event instead".into()));
            }
            Some(events) => vec![(Role::Api, url.into()), (Role::Event, events.clone())],
            None if has_path("url", url, "/api")? => {
                return Err((
                    "url",
                    "/api carries no events; dial / instead, or add event_url".into(),
                ));
            }
            None => vec![(Role::Universal, url.into())],
        }))
    }

    fn listen(&self) -> Result<Endpoint, KeyError> {
        let listen = self.listen.as_deref().unwrap_or("127.0.0.1:6700");
        let Ok(address) = listen.replace("localhost:", "127.0.0.1:").parse::<SocketAddr>() else {
            return Err((
                "listen",
                "listen must be an IP address and a port, such as 127.0.0.1:6700".into(),
            ));
        };
        if self.access_token.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err((
                "listen",
                format!("other machines can reach {address}, so it needs an access_token"),
            ));
        }
        let path = self.path.as_deref().unwrap_or("/ws");
        if !path.starts_with('/')
            || path.contains(|c: char| !c.is_ascii_graphic() || "?#".contains(c))
        {
            return Err((
                "path",
                "path must start with / and be plain ASCII without a query, such as /ws".into(),
            ));
        }
        Ok(Endpoint::Listen { address, path: path.trim_end_matches('/').into() })
    }
}
