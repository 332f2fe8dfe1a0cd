//! Webhook mode: who may post, and to which account.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use aes::cipher::{BlockDecryptMut as _, KeyIvInit as _, block_padding::Pkcs7};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_protocol::{Secret, adapter::json};
use claw_transport::{
    hook::{Hook, Post},
    ws::{Listener, Refusal, same_token},
};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{
    intake::{Intake, Outcome},
    lock,
    settings::Endpoint,
    text,
};

pub(crate) struct Webhook {
    pub listener: Arc<Listener<Routes>>,
    pub endpoint: Endpoint,
}

/// The running accounts of one listener, by path.
#[derive(Default)]
pub(crate) struct Routes(Mutex<HashMap<String, Weak<Route>>>);

pub(crate) struct Route {
    keys: Keys,
    intake: Arc<Intake>,
}

/// At least one is set.
#[derive(Clone)]
pub(crate) struct Keys {
    pub token: Option<Secret>,
    pub key: Option<Secret>,
}

impl Webhook {
    /// Takes the account's events until the route is dropped.
    pub(crate) fn serve(&self, intake: Arc<Intake>) -> Arc<Route> {
        let route = Arc::new(Route { keys: self.endpoint.keys.clone(), intake });
        let mut routes = lock(&self.listener.gate().0);
        routes.retain(|_, route| route.strong_count() > 0);
        routes.insert(self.endpoint.path.clone(), Arc::downgrade(&route));
        self.listener.serve_hook();
        route
    }
}

impl Hook for Routes {
    async fn answer(&self, post: Post) -> Result<String, Refusal> {
        let route = lock(&self.0).get(post.path().trim_end_matches('/')).and_then(Weak::upgrade);
        let route = route.ok_or_else(|| Refusal::new(404, "no Feishu account has this path"))?;
        // One answer for every failure, so that nobody learns whether a forged body's padding was right.
        let event = route.keys.open(&post).ok_or_else(|| {
            Refusal::new(
                401,
                "the request does not match the account's verification_token and encrypt_key",
            )
        })?;
        if is_challenge(&event) {
            return Ok(json!({ "challenge": event["challenge"] }).to_string());
        }
        if text(&event["header"]["app_id"]).is_some_and(|id| id != route.intake.app.api.app_id) {
            return Err(Refusal::new(403, "the event is for another app; check its request URL"));
        }
        match route.intake.take(event).await {
            Outcome::Done => Ok("{}".into()),
            Outcome::Answer(answer) => Ok(answer.into()),
            Outcome::Again => Err(Refusal::new(503, "the event could not be stored")),
        }
    }
}

impl Keys {
    /// Returns the event, if it is Feishu's.
    fn open(&self, post: &Post) -> Option<Value> {
        let mut event = json::parse(post.body())?;
        if let Some(key) = self.key.as_ref().map(Secret::expose) {
            let offered = post.header("x-lark-signature");
            if let Some(offered) = offered {
                let digest = Sha256::new()
                    .chain_update(post.header("x-lark-request-timestamp")?)
                    .chain_update(post.header("x-lark-request-nonce")?)
                    .chain_update(key)
                    .chain_update(post.body());
                same_token(offered, &format!("{:x}", digest.finalize())).then_some(())?;
            }
            event = json::parse(&decrypt(key, text(&event["encrypt"])?)?)?;
            // Only the challenge comes unsigned.
            (offered.is_some() || is_challenge(&event)).then_some(())?;
        }
        let offered = text(&event["header"]["token"]).or(text(&event["token"])).unwrap_or_default();
        self.token.as_ref().is_none_or(|token| same_token(offered, token.expose())).then_some(event)
    }
}

fn is_challenge(event: &Value) -> bool {
    event["type"] == "url_verification"
}

fn decrypt(key: &str, encrypted: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD.decode(encrypted).ok()?;
    let (iv, blocks) = bytes.split_at_checked(16)?;
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&Sha256::digest(key), iv).ok()?;
    cipher.decrypt_padded_vec_mut::<Pkcs7>(blocks).ok()
}
