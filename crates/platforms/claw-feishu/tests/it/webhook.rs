//! Webhook mode: signatures, encryption, routing and settings.

use aes::cipher::{BlockEncryptMut as _, KeyIvInit as _, block_padding::Pkcs7};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use claw_feishu::{Feishu, stand_in::StandIn};
use claw_protocol::adapter::{Platform as _, Refused};
use claw_transport::{
    hook::{MAX_BODY, MAX_HEAD},
    http::{Http, HttpOptions, Method},
};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::TcpStream,
};

use crate::{GROUP, account, run};

const KEY: &str = "claw-test-key";
/// A challenge and its signature that the official Python SDK accepts.
const CHALLENGE: &str = r#"{"encrypt":"AAECAwQFBgcICQoLDA0ODxMomhjit3LfDr6BUezO+MnsmSJpKZXGQcdyySh9tSsBCKOR75OHeGLj+4k1eSoXqoR9r0Q/ac5xjps+tjFc7K0="}"#;
const SIGNATURE: &str = "87062a817a464f801c4931e8cdd9273dc86d8ca5daa5f99fb5f5db56bf4ccd29";

fn keys(key: Option<&str>) -> Value {
    json!({
        "mode": "webhook",
        "listen": "127.0.0.1:0",
        "verification_token": "vt",
        "encrypt_key": key,
    })
}

fn event(app: &str, token: &str) -> String {
    let header = json!({
        "event_id": "e",
        "event_type": "im.message.receive_v1",
        "token": token,
        "app_id": StandIn::app_id(app),
    });
    let message = json!({
        "message_id": "om_test",
        "chat_id": GROUP,
        "message_type": "text",
        "content": r#"{"text":"hi"}"#,
    });
    let event = json!({ "sender": { "sender_id": { "open_id": "ou_test" } }, "message": message });
    json!({ "schema": "2.0", "header": header, "event": event }).to_string()
}

async fn post(feishu: &Feishu, app: &str, body: &str, signature: Option<&str>) -> (u16, String) {
    let url = format!("http://{}/feishu/{app}", feishu.addresses()[0]);
    let mut request =
        Http::new(HttpOptions::default()).unwrap().request(Method::POST, &url).unwrap();
    if let Some(signature) = signature {
        request = request
            .header("X-Lark-Request-Timestamp", "1790000000")
            .header("X-Lark-Request-Nonce", "n1")
            .header("X-Lark-Signature", signature);
    }
    let response = request.body(body.to_owned()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn two_accounts_share_a_listener_and_take_only_their_own_events() {
    let tenant = StandIn::start(&["lead", "backend"]).await;
    let feishu = Feishu::default();
    let (_lead, lead) = run(&feishu, account(&tenant, "lead", keys(Some(KEY)))).await;
    let (_backend, backend) = run(&feishu, account(&tenant, "backend", keys(None))).await;
    assert_eq!(feishu.addresses().len(), 1);
    for signature in [Some(SIGNATURE), None] {
        assert_eq!(
            post(&feishu, "lead", CHALLENGE, signature).await,
            (200, r#"{"challenge":"c1"}"#.into())
        );
    }

    let cipher = cbc::Encryptor::<aes::Aes256>::new(&Sha256::digest(KEY), &[7; 16].into());
    let encrypted =
        [vec![7; 16], cipher.encrypt_padded_vec_mut::<Pkcs7>(event("lead", "vt").as_bytes())];
    let encrypted = json!({ "encrypt": BASE64_STANDARD.encode(encrypted.concat()) }).to_string();
    let signature = format!("{:x}", Sha256::digest(format!("1790000000n1{KEY}{encrypted}")));
    for (app, body, signature, status) in [
        ("lead", &encrypted, None, 401),
        ("lead", &encrypted, Some(SIGNATURE), 401),
        ("lead", &event("lead", "vt"), None, 401),
        ("lead", &encrypted, Some(&signature), 200),
        ("backend", &event("backend", ""), None, 401),
        ("backend", &event("lead", "vt"), None, 403),
        ("backend", &event("backend", "vt"), None, 200),
        ("nobody", &encrypted, None, 404),
    ] {
        assert_eq!(post(&feishu, app, body, signature).await.0, status, "{app} {body}");
    }
    assert_eq!(lead.events().len(), 1);
    assert_eq!(backend.events().len(), 1);
    backend.refuse(Some(Refused::Store));
    assert_eq!(post(&feishu, "backend", &event("backend", "vt"), None).await.0, 503);

    let start = "POST /feishu/lead HTTP/1.1\r\nContent-Length: ";
    for (head, status) in
        [(format!("{start}{}\r\n\r\n", MAX_BODY + 1), 413), (format!("{start:0<MAX_HEAD$}"), 431)]
    {
        let mut stream = TcpStream::connect(feishu.addresses()[0]).await.unwrap();
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    }
}

#[tokio::test]
async fn settings_that_cannot_work_name_their_key() {
    let tenant = StandIn::start(&[]).await;
    let shared = json!({ "mode": "webhook", "encrypt_key": KEY, "path": "/events" });
    for (overrides, key) in [
        (json!({ "mode": "webhook", "verification_token": "" }), "mode"),
        (json!({ "listen": "127.0.0.1:0" }), "mode"),
        (json!({ "api_base": "example.com" }), "api_base"),
        (json!({ "app_id": "cli_test" }), "app_id"),
        (shared, "path"),
    ] {
        let accounts = ["lead", "backend"].map(|app| account(&tenant, app, overrides.clone()));
        assert_eq!(Feishu::default().check(&accounts).unwrap_err().key, Some(key));
    }
}
