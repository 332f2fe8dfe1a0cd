//! Tests of a command's own loopback, and of calls that ask for the network.

use claw_protocol::tool::Reach;
use serde_json::json;

use super::*;

/// Listens on a free port of the loopback, and connects to it.
const TALK_TO_ITSELF: &str = "perl -MSocket -e 'socket(S, AF_INET, SOCK_STREAM, 0) or die $!;
    bind(S, pack_sockaddr_in(0, INADDR_LOOPBACK)) && listen(S, 1) or die $!;
    socket(C, AF_INET, SOCK_STREAM, 0) && connect(C, getsockname(S)) or die $!; print q(connected)'";

fn connect_to(listener: &TcpListener) -> String {
    let port = listener.local_addr().unwrap().port();
    format!(
        "perl -MSocket -e 'socket(C, AF_INET, SOCK_STREAM, 0)
         && connect(C, pack_sockaddr_in({port}, INADDR_LOOPBACK)) or die $!; print q(connected)'"
    )
}

#[tokio::test]
async fn a_command_has_a_loopback_that_is_not_the_machines() {
    if is_skipped("a_command_has_a_loopback_that_is_not_the_machines", SandboxGap::Loopback) {
        return;
    }
    let home = Home::new();
    assert_eq!(run(&home, TALK_TO_ITSELF).await, format!("connected\n{SUCCESS}"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let output = run(&home, &connect_to(&listener)).await;
    assert!(
        output.starts_with("Connection refused") && output.contains("network: true"),
        "{output}"
    );
}

#[tokio::test]
async fn without_a_network_namespace_no_socket_opens_and_the_model_is_told() {
    let output = run_under(policy_with(Namespaces::None), &Home::new(), TALK_TO_ITSELF).await;
    assert!(output.starts_with("Operation not permitted"), "{output}");
    assert!(output.contains("denies network namespaces"), "{output}");
}

#[tokio::test]
async fn the_network_is_given_to_one_approved_call() {
    let home = Home::new();
    let approved = home.caller.clone().with_is_approved(true);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = connect_to(&listener);
    let tool = crate::execute(&settings(), &[]);
    let online = json!({ "command": command, "network": true });

    let refusal = tool.call(online.clone(), &home.caller).await.unwrap_err();
    assert!(refusal.to_string().contains("needs an admin's approval"));
    assert_eq!(tool.call(online, &approved).await.unwrap(), format!("connected\n{SUCCESS}"));
    let offline = tool.call(json!({ "command": command }), &approved).await.unwrap();
    assert!(!offline.ends_with(SUCCESS), "{offline}");
}

#[tokio::test]
async fn reach_and_call_read_the_arguments_alike() {
    let home = Home::new();
    let tool = crate::execute(&settings(), &[]);
    for (arguments, reach, result) in [
        (json!({ "command": "true" }), Reach::Confined, SUCCESS),
        (json!({ "command": "true", "network": false }), Reach::Confined, SUCCESS),
        (json!({ "command": "true", "network": null }), Reach::Confined, SUCCESS),
        (json!({ "command": "true", "network": "true" }), Reach::Confined, "bad arguments"),
        (json!({ "network": true }), Reach::Confined, "bad arguments"),
        (json!({ "command": "true", "network": true }), Reach::Escalated, "approval"),
        (json!(["true", true]), Reach::Escalated, "approval"),
    ] {
        assert_eq!(tool.reach(&arguments, &home.caller), reach, "{arguments}");
        let output =
            tool.call(arguments, &home.caller).await.unwrap_or_else(|error| error.to_string());
        assert!(output.contains(result), "{output}");
    }

    let mut without_landlock = policy_with(Namespaces::None);
    without_landlock.support.landlock_version = -1;
    assert_eq!(without_landlock.reach(false), Reach::Unconfined);
}
