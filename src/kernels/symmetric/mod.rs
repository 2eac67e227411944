//! Keccak and Salsa20, on several messages or blocks at once.
