//! The claw binary: a gateway that puts LLM agents into chats.
