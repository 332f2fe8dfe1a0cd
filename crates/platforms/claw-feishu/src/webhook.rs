//! Webhook mode. It verifies that a request comes from Feishu, and routes it to its account.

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
    lock,
    receive::{Outcome, Receiver},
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
    receiver: Arc<Receiver>,
}

/// The Verification Token and the Encrypt Key. At least one of them is set.
#[derive(Clone)]
pub(crate) struct Keys {
    pub token: Option<Secret>,
    pub key: Option<Secret>,
}

impl Webhook {
    /// Starts receiving the account's events, and goes on until the returned route is dropped.
    pub(crate) fn serve(&self, receiver: Arc<Receiver>) -> Arc<Route> {
        let route = Arc::new(Route { keys: self.endpoint.keys.clone(), receiver });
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
        // Every failure gets the same response, so that an attacker cannot learn whether a forged body had valid
        // padding.
        let event = route.keys.verify(&post).ok_or_else(|| {
            Refusal::new(
                401,
                "the request does not match the account's verification_token and encrypt_key",
            )
        })?;
        if is_challenge(&event) {
            return Ok(json!({ "challenge": event["challenge"] }).to_string());
        }
        if text(&event["header"]["app_id"]).is_some_and(|id| id != route.receiver.app.api.app_id) {
            return Err(Refusal::new(403, "the event is for another app; check its request URL"));
        }
        match route.receiver.handle(event).await {
            Outcome::Done => Ok("{}".into()),
            Outcome::Answer(answer) => Ok(answer.into()),
            Outcome::Redeliver => Err(Refusal::new(503, "the event could not be stored")),
        }
    }
}

impl Keys {
    /// Checks the signature and the token, and decrypts the body. Returns the event only if it comes from Feishu.
    fn verify(&self, post: &Post) -> Option<Value> {
        let mut event = json::parse(post.body())?;
        if let Some(key) = self.key.as_ref().map(Secret::expose) {
            let offered = post.header("x-lark-signature");
            if let Some(offered) = offered {
                let digest = Sha256::new()
                    .chain_update(post.header("x-lark-request-timestamp")?)
                    .chain_update(post.header("x-lark-request-nonce")?)
                    .chain_update(key)
                    .chain_update(post.body());
                if !same_token(offered, &format!("{:x}", digest.finalize())) {
                    return None;
                }
            }
            let decrypted = decrypt(key, text(&event["encrypt"])?)?;
            event = json::parse(&decrypted)?;
            // Only the challenge comes unsigned.
            if offered.is_none() && !is_challenge(&event) {
                return None;
            }
        }
        let offered = text(&event["header"]["token"]).or(text(&event["token"])).unwrap_or_default();
        self.token.as_ref().is_none_or(|token| same_token(offered, token.expose())).then_some(event)
    }
}

fn is_challenge(event: &Value) -> bool {
    event["type"] == "url_verification"
}

/// Decrypts Base64 of AES-256-CBC, whose first 16 bytes are the IV. The cipher's key is the SHA-256 of `key`.
fn decrypt(key: &str, encrypted: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD.decode(encrypted).ok()?;
    let (iv, blocks) = bytes.split_at_checked(16)?;
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&Sha256::digest(key), iv).ok()?;
    cipher.decrypt_padded_vec_mut::<Pkcs7>(blocks).ok()
}
