//! claw's durable state: the journal, sessions and the outbox, behind one atomic commit.
