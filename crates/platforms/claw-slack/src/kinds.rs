//! The kinds of events and messages that need no answer. See <https://docs.slack.dev/reference/events>.

/// The prefixes of the message subtypes that are notices: edits, deletions, changes to a channel, pins, huddles and the
/// like.
const NOTICE_PREFIXES: &[&str] = &[
    "app_conversation_",
    "assistant_app_thread",
    "bot_add",
    "bot_disable",
    "bot_enable",
    "bot_remove",
    "channel_",
    "group_",
    "huddle_",
    "joiner_notification",
    "message_changed",
    "message_deleted",
    "message_replied",
    "pinned_item",
    "reminder_add",
    "sh_room_",
    "tabbed_canvas_updated",
    "tombstone",
    "unpinned_item",
];

/// The prefixes of routine event types. An app gets these events if it subscribes to more than claw needs.
const ROUTINE_EVENT_PREFIXES: &[&str] = &[
    "agent_session_",
    "app_context_",
    "app_home_",
    "app_installed",
    "app_requested",
    "assistant_thread_",
    "call_",
    "channel_",
    "dnd_",
    "email_domain_",
    "emoji_",
    "file_",
    "grid_migration_",
    "group_",
    "im_",
    "invite_requested",
    "link_shared",
    "member_",
    "message_metadata_",
    "pin_",
    "shared_channel_",
    "star_",
    "subteam_",
    "team_",
    "user_",
    "workflow_published",
    "workflow_unpublished",
    "workflow_deleted",
];

/// Returns whether a message of this subtype is a notice. An unknown subtype is not one, so that its text is still
/// delivered.
pub(crate) fn is_notice(subtype: &str) -> bool {
    NOTICE_PREFIXES.iter().any(|prefix| subtype.starts_with(prefix))
}

/// Returns whether an event of this type needs neither an answer nor the operator's attention.
pub(crate) fn is_routine(event: &str) -> bool {
    ROUTINE_EVENT_PREFIXES.iter().any(|prefix| event.starts_with(prefix))
}
