//! Logging in by a QR code.

use claw_protocol::{
    AccountId,
    adapter::{AccountSettings, Credentials, Login, LoginStep, Platform as _},
};
use claw_weixin::{
    Weixin,
    stand_in::{DIGITS, OWNER, StandIn, TOKEN},
};
use serde_json::{Value, json};

/// Begins a login whose first code is being shown.
async fn begin(answers: impl IntoIterator<Item = Value>) -> (StandIn, Box<dyn Login>) {
    let server = StandIn::start().await.unwrap();
    server.script_login(answers);
    let account = AccountSettings::new(
        AccountId::new("weixin", "default"),
        json!({ "api_base": server.settings()["api_base"] }),
    );
    let mut login = Weixin::default().login(&account).unwrap();
    assert!(
        matches!(login.next(None).await, Ok(LoginStep::Scan(link)) if link.starts_with("https://"))
    );
    (server, login)
}

fn status(name: &str) -> Value {
    json!({ "status": name })
}

#[tokio::test]
async fn a_login_outlasts_an_expired_code_and_wrong_digits() {
    let (server, mut login) =
        begin(["wait", "expired", "scaned", "need_verifycode", "confirmed"].map(status)).await;
    assert!(matches!(login.next(None).await, Ok(LoginStep::Wait(what)) if what.contains("Scan")));
    assert!(matches!(login.next(None).await, Ok(LoginStep::Scan(_))));
    assert!(
        matches!(login.next(None).await, Ok(LoginStep::Wait(what)) if what.contains("Confirm"))
    );
    assert!(matches!(login.next(None).await, Ok(LoginStep::Ask(_))));
    assert!(
        matches!(login.next(Some("0000")).await, Ok(LoginStep::Ask(what)) if what.contains("wrong"))
    );
    assert!(matches!(login.next(Some(DIGITS)).await, Ok(LoginStep::Wait(_))));
    let base = server.settings()["api_base"].as_str().unwrap().to_owned();
    let credentials = Credentials::default()
        .with_answer("token", TOKEN)
        .with_answer("api_base", base)
        .with_owner(OWNER);
    assert_eq!(login.next(None).await, Ok(LoginStep::Done(credentials)));
}

#[tokio::test]
async fn a_login_ends_after_three_codes_or_at_a_host_that_is_not_wechat_s() {
    for (answers, why) in [
        (vec![status("expired"); 3], "none of 3"),
        (
            vec![json!({ "status": "confirmed", "baseurl": "https://weixin.qq.com.example.com" })],
            "not WeChat's",
        ),
        (
            vec![json!({ "status": "scaned_but_redirect", "redirect_host": "example.com" })],
            "not WeChat's",
        ),
        (vec![status("something_new")], "something_new"),
    ] {
        let (_server, mut login) = begin(answers.clone()).await;
        for _ in 1..answers.len() {
            login.next(None).await.unwrap();
        }
        assert!(login.next(None).await.unwrap_err().to_string().contains(why), "{answers:?}");
    }
}
