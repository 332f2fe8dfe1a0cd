use super::*;

async fn pair(options: SocketOptions) -> (Socket, Socket) {
    let (near, far) = tokio::io::duplex(1024);
    let far = Socket::new(far, Role::Client, SocketOptions::default()).await;
    (Socket::new(near, Role::Server, options).await, far)
}

fn keep_polling(mut socket: Socket) -> Sender {
    let sender = socket.sender();
    tokio::spawn(async move { while socket.recv().await.is_ok() {} });
    sender
}

#[tokio::test(start_paused = true)]
async fn an_oversized_message_costs_no_other_until_the_hard_limit() {
    let (mut near, far) =
        pair(SocketOptions { drop_over: 4, close_over: 8, ..Default::default() }).await;
    let far = keep_polling(far);
    for text in ["12345", "1234", "123456789"] {
        far.text(text.into()).unwrap();
    }
    assert_eq!(near.recv().await, Ok(Incoming::Oversized(5)));
    assert_eq!(near.recv().await, Ok(Incoming::Message("1234".into())));
    assert_eq!(near.recv().await, Err(Closed::Oversized(8)));
}

#[tokio::test(start_paused = true)]
async fn long_messages_cross_in_both_directions_at_once() {
    let (mut near, mut far) = pair(SocketOptions::default()).await;
    let long = "字".repeat(FRAGMENT);
    near.sender().text(long.clone()).unwrap();
    far.sender().binary(long.clone().into()).unwrap();
    let mut heard = Vec::new();
    while heard.len() < 2 {
        heard.push(tokio::select! { it = near.recv() => it, it = far.recv() => it });
    }
    assert!(heard.iter().all(|it| *it == Ok(Incoming::Message(long.clone().into()))));
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_answers_no_ping_is_dead() {
    let (mut near, _far) = pair(SocketOptions::default()).await;
    assert_eq!(near.recv().await, Err(Closed::Silent(Duration::from_secs(60))));
}

#[tokio::test(start_paused = true)]
async fn pongs_keep_a_quiet_peer_alive_unless_it_promised_heartbeats() {
    let (mut near, far) = pair(SocketOptions::default()).await;
    keep_polling(far);
    assert!(tokio::time::timeout(Duration::from_secs(600), near.recv()).await.is_err());
    near.expect_messages_within(Duration::from_secs(90));
    assert_eq!(near.recv().await, Err(Closed::Silent(Duration::from_secs(90))));
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_bounded_and_is_written_before_closing() {
    let (near, mut far) = pair(SocketOptions { queue: 1, ..Default::default() }).await;
    let sender = near.sender();
    sender.text("last".into()).unwrap();
    assert_eq!(sender.text("more".into()), Err(NotQueued::Full));
    near.close().await;
    assert_eq!(sender.text("late".into()), Err(NotQueued::Closed));
    assert_eq!(far.recv().await, Ok(Incoming::Message("last".into())));
    assert_eq!(far.recv().await, Err(Closed::ByPeer));
}

#[tokio::test(start_paused = true)]
async fn pings_and_fragments_can_be_turned_off() {
    let (near, mut far) = tokio::io::duplex(4 * FRAGMENT);
    let options = SocketOptions { pings: false, fragments: false, ..Default::default() };
    let mut near = Socket::new(near, Role::Server, options).await;
    near.sender().binary(vec![0; 2 * FRAGMENT]).unwrap();
    assert_eq!(near.recv().await, Err(Closed::Silent(options.dead_after)));
    drop(near);

    let mut written = Vec::new();
    tokio::io::AsyncReadExt::read_to_end(&mut far, &mut written).await.unwrap();
    // All of it is one final binary frame, whose header has ten bytes.
    assert_eq!(written[0], 0x82);
    assert_eq!(written.len(), 10 + 2 * FRAGMENT);
}
