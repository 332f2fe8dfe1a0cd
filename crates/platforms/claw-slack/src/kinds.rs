//! The kinds of events and messages in which nobody says anything. See <https://docs.slack.dev/reference/events>.

/// How the subtypes of notices begin: edits and deletions, changes to a channel, pins, huddles and the like.
const NOTICES: &[&str] = &[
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

/// How the types of routine events begin. An app gets them if it subscribes to more than claw needs.
const ROUTINE_EVENTS: &[&str] = &[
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

/// Returns whether a message of this subtype is a notice. An unknown subtype is not, so that its words are heard.
pub(crate) fn is_notice(subtype: &str) -> bool {
    NOTICES.iter().any(|start| subtype.starts_with(start))
}

/// Returns whether an event of this type needs neither an answer nor the operator's attention.
pub(crate) fn is_routine(event: &str) -> bool {
    ROUTINE_EVENTS.iter().any(|start| event.starts_with(start))
}
