//! Fixed-base multiplication on secp256k1 and Curve25519, in eight lanes.
