//! Names in place of ids.

use claw_discord::stand_in::{CHANNEL, THREAD, role};
use claw_protocol::{Chat, readable};

use crate::{BOT, connected};

#[tokio::test]
async fn emoji_channels_and_quoted_roles_arrive_as_names() {
    let (server, adapter, inbox) = connected().await;
    let quoted = server.message(CHANNEL, &format!("ask <@&{}>", role(BOT)));
    server.deliver(&quoted);
    let mut wire =
        server.message(CHANNEL, &format!("<:tea:12><a:wave_2:34> <:x:> <#{THREAD}> <#5>"));
    wire["referenced_message"] = quoted;
    let id = server.deliver(&wire);
    let event = inbox.event(|event| event.message_id().as_str() == id).await;
    let mut message = event.message().unwrap().clone();
    adapter.complete(&event.address.chat, &mut message).await.unwrap();
    assert_eq!(message.text(), ":tea::wave_2: <:x:> #oolong <#5>");
    assert_eq!(readable(&message.quote.unwrap().segments), "ask @claw");
}

#[tokio::test]
async fn a_thread_has_its_own_name_and_a_member_their_nickname() {
    let (_server, adapter, _inbox) = connected().await;
    let thread = Chat::group(CHANNEL).in_thread(THREAD);
    assert_eq!(adapter.chat_name(&thread).await, Ok(Some("oolong".into())));
    assert_eq!(adapter.member_name(&thread, &BOT.into()).await, Ok(Some("Butler".into())));
    assert_eq!(adapter.member_name(&thread, &"5".into()).await, Ok(None));
}
