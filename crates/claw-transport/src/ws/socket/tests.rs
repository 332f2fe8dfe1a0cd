//! Sockets that are joined in memory, on a paused clock.

use super::*;

async fn pair(options: SocketOptions) -> (Socket, Socket) {
    let (server, client) = tokio::io::duplex(1024);
    let client = Socket::new(client, Role::Client, SocketOptions::default()).await;
    (Socket::new(server, Role::Server, options).await, client)
}

fn keep_polling(mut socket: Socket) -> Sender {
    let sender = socket.sender();
    tokio::spawn(async move { while socket.recv().await.is_ok() {} });
    sender
}

#[tokio::test(start_paused = true)]
async fn an_oversized_message_costs_no_other_until_the_hard_limit() {
    let options = SocketOptions { drop_over: 4, close_over: 8, ..Default::default() };
    let (mut server, client) = pair(options).await;
    let client = keep_polling(client);
    for text in ["12345", "1234", "123456789"] {
        client.text(text.into()).unwrap();
    }
    assert_eq!(server.recv().await, Ok(Incoming::Oversized(5)));
    assert_eq!(server.recv().await, Ok(Incoming::Message("1234".into())));
    assert_eq!(server.recv().await, Err(Closed::Oversized(8)));
}

#[tokio::test(start_paused = true)]
async fn long_messages_cross_in_both_directions_at_once() {
    let (mut server, mut client) = pair(SocketOptions::default()).await;
    let long = "字".repeat(FRAGMENT_BYTES);
    server.sender().text(long.clone()).unwrap();
    client.sender().binary(long.clone().into()).unwrap();
    let mut received = Vec::new();
    while received.len() < 2 {
        received.push(tokio::select! {
            incoming = server.recv() => incoming,
            incoming = client.recv() => incoming,
        });
    }
    assert!(
        received.iter().all(|incoming| *incoming == Ok(Incoming::Message(long.clone().into())))
    );
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_answers_no_ping_is_dead() {
    let (mut server, _far) = pair(SocketOptions::default()).await;
    assert_eq!(server.recv().await, Err(Closed::Silent(Duration::from_secs(60))));
}

#[tokio::test(start_paused = true)]
async fn pongs_keep_a_quiet_peer_alive_unless_it_promised_heartbeats() {
    let (mut server, client) = pair(SocketOptions::default()).await;
    keep_polling(client);
    assert!(tokio::time::timeout(Duration::from_secs(600), server.recv()).await.is_err());
    server.expect_messages_within(Duration::from_secs(90));
    assert_eq!(server.recv().await, Err(Closed::Silent(Duration::from_secs(90))));
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_bounded_and_is_written_before_closing() {
    let (server, mut client) = pair(SocketOptions { queue: 1, ..Default::default() }).await;
    let sender = server.sender();
    sender.text("last".into()).unwrap();
    assert_eq!(sender.text("more".into()), Err(NotQueued::Full));
    server.close().await;
    assert_eq!(sender.text("late".into()), Err(NotQueued::Closed));
    assert_eq!(client.recv().await, Ok(Incoming::Message("last".into())));
    assert_eq!(client.recv().await, Err(Closed::ByPeer));
}

#[tokio::test(start_paused = true)]
async fn pings_and_fragments_can_be_turned_off() {
    let (server, mut client) = tokio::io::duplex(4 * FRAGMENT_BYTES);
    let options = SocketOptions { pings: false, fragments: false, ..Default::default() };
    let mut server = Socket::new(server, Role::Server, options).await;
    server.sender().binary(vec![0; 2 * FRAGMENT_BYTES]).unwrap();
    assert_eq!(server.recv().await, Err(Closed::Silent(options.dead_after)));
    drop(server);

    let mut written = Vec::new();
    tokio::io::AsyncReadExt::read_to_end(&mut client, &mut written).await.unwrap();
    // All of it is one final binary frame, whose header has ten bytes.
    assert_eq!(written[0], 0x82);
    assert_eq!(written.len(), 10 + 2 * FRAGMENT_BYTES);
}
