//! The fields of updates and messages that carry nothing for the model, as of Bot API 10.3.

use serde_json::Value;

/// Kinds of update that are not a new message. claw asks for none of them, but some may have been queued before it said
/// which kinds it wants.
const ROUTINE_UPDATES: &[&str] = &[
    "business_connection",
    "chat_boost",
    "chat_join_request",
    "chat_member",
    "chosen_inline_result",
    "deleted_business_messages",
    "edited_business_message",
    "edited_channel_post",
    "managed_bot",
    "message_reaction_count",
    "my_chat_member",
    "poll",
    "poll_answer",
    "removed_chat_boost",
    "stopped_message_generation",
    "subscription",
];

/// Service messages, which report a change to the chat and contain nothing that a person wrote.
const NOTICES: &[&str] = &[
    "boost_added",
    "channel_chat_created",
    "chat_background_set",
    "chat_owner_changed",
    "chat_owner_left",
    "checklist_tasks_done",
    "community_chat_added",
    "community_chat_joined",
    "community_chat_removed",
    "connected_website",
    "delete_chat_photo",
    "direct_message_price_changed",
    "forum_topic_closed",
    "forum_topic_created",
    "forum_topic_edited",
    "forum_topic_reopened",
    "general_forum_topic_hidden",
    "general_forum_topic_unhidden",
    "giveaway_completed",
    "giveaway_created",
    "group_chat_created",
    "left_chat_member",
    "managed_bot_created",
    "message_auto_delete_timer_changed",
    "migrate_from_chat_id",
    "migrate_to_chat_id",
    "new_chat_members",
    "new_chat_photo",
    "new_chat_title",
    "paid_message_price_changed",
    "pinned_message",
    "poll_option_deleted",
    "proximity_alert_triggered",
    "suggested_post_approval_failed",
    "suggested_post_approved",
    "suggested_post_declined",
    "suggested_post_paid",
    "suggested_post_refunded",
    "supergroup_chat_created",
    "video_chat_ended",
    "video_chat_participants_invited",
    "video_chat_scheduled",
    "video_chat_started",
    "write_access_allowed",
];

/// Fields that describe a message, and so do not name its kind.
const DESCRIPTIVE: &[&str] = &[
    "author_signature",
    "business_connection_id",
    "caption",
    "caption_entities",
    "chat",
    "date",
    "direct_messages_topic",
    "edit_date",
    "effect_id",
    "entities",
    "ephemeral_message_id",
    "external_reply",
    "from",
    "link_preview_options",
    "media_group_id",
    "message_id",
    "message_thread_id",
    "origin",
    "paid_star_count",
    "quote",
    "receiver_user",
    "reply_markup",
    "show_caption_above_media",
    "suggested_post_info",
    "via_bot",
];
const DESCRIPTIVE_PREFIXES: &[&str] =
    &["forward_", "guest_", "has_", "is_", "reply_to_", "sender_"];

/// Returns the kind of `update` if it needs no answer.
pub(crate) fn routine_update(update: &Value) -> Option<&str> {
    filled_keys(update).find(|key| ROUTINE_UPDATES.contains(key))
}

/// Returns the kind of `message` if it is a notice about the chat.
pub(crate) fn notice(message: &Value) -> Option<&str> {
    if !message["text"].as_str().unwrap_or_default().is_empty() {
        return None;
    }
    filled_keys(message).find(|key| NOTICES.contains(key))
}

/// Returns the name of the field that holds the content of `message`. Content is usually an object, so a field with an
/// object is preferred.
pub(crate) fn content(message: &Value) -> Option<&str> {
    let is_descriptive = |key: &str| {
        DESCRIPTIVE.contains(&key)
            || DESCRIPTIVE_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
    };
    filled_keys(message)
        .filter(|key| !is_descriptive(key))
        .min_by_key(|&key| !message[key].is_object())
}

/// Returns the names of the fields that are not `null`, `false`, an empty string or an empty list.
pub(crate) fn filled_keys(object: &Value) -> impl Iterator<Item = &str> {
    let fields = object.as_object().into_iter().flatten();
    let is_blank = |value: &Value| match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    };
    fields.filter(move |(_, value)| !is_blank(value)).map(|(key, _)| key.as_str())
}
