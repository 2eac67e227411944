//! Charging a chat reply, and auditing what workers report about theirs.
