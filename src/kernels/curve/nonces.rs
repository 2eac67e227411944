//! The first candidate of RFC 6979, section 3.2, with a digest in each 32-bit half of each lane.

use crypto_bigint::U256;

use super::Wiped;
use super::lanes::{Lanes, Line, MOST_LANES};

/// Eight big-endian 32-bit words of each stream: a digest, a key or the state of a hash.
type Octet<L> = [L; 8];

/// The first 32 bits of the fractions of the `degree`th roots of the first primes (FIPS 180-4).
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut found, mut candidate) = ([0; N], 0, 2u128);
    while found < N {
        let mut divisor = 2;
        while candidate % divisor != 0 {
            divisor += 1;
        }
        if divisor == candidate {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit != 0 {
                if (root | bit).pow(degree) <= candidate << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        candidate += 1;
    }
    fractions
}

const INITIAL_STATE: [u32; 8] = root_fractions(2);
static ROUND_CONSTANTS: [u32; 64] = root_fractions(3);

#[inline(always)]
fn all<L: Lanes>(word: u32) -> L {
    L::splat(u64::from(word) << 32 | u64::from(word))
}

#[inline(always)]
fn all_of<L: Lanes>(words: [u32; 8]) -> Octet<L> {
    let mut octet = [all(0); 8];
    for i in 0..8 {
        octet[i] = all(words[i]);
    }
    octet
}

#[inline(always)]
fn shift_right<L: Lanes>(word: L, count: u32) -> L {
    word.rotate_halves(count) & all(u32::MAX >> count)
}

/// SHA-256's compression of the block `first` ‖ `second` (FIPS 180-4, section 6.2.2).
#[inline(never)]
fn compress<L: Lanes>(state: &Octet<L>, first: &Octet<L>, second: &Octet<L>) -> Octet<L> {
    L::enter(
        #[inline(always)]
        || {
            let (mut schedule, mut working) = ([*first, *second], *state);
            let w = schedule.as_flattened_mut();
            for (pass, constants) in ROUND_CONSTANTS.as_chunks::<16>().0.iter().enumerate() {
                // Written out, so that the schedule stays in registers.
                macro_rules! rounds {
                    ($($i:literal)+) => {
                        if pass > 0 {
                            $(extend(w, $i);)+
                        }
                        $(round(&mut working, w[$i].add_halves(all(constants[$i])));)+
                    };
                }
                rounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            }
            for i in 0..8 {
                working[i] = working[i].add_halves(state[i]);
            }
            working
        },
    )
}

/// Replaces word `i` of the schedule with the one sixteen places on.
#[inline(always)]
fn extend<L: Lanes>(w: &mut [L], i: usize) {
    let (a, b) = (w[(i + 1) % 16], w[(i + 14) % 16]);
    let a = a.rotate_halves(7) ^ a.rotate_halves(18) ^ shift_right(a, 3);
    let b = b.rotate_halves(17) ^ b.rotate_halves(19) ^ shift_right(b, 10);
    w[i] = w[i].add_halves(a).add_halves(w[(i + 9) % 16]).add_halves(b);
}

#[inline(always)]
fn round<L: Lanes>(state: &mut Octet<L>, input: L) {
    let [a, b, c, d, e, f, g, h] = *state;
    let from_e = e.rotate_halves(6) ^ e.rotate_halves(11) ^ e.rotate_halves(25);
    let from_a = a.rotate_halves(2) ^ a.rotate_halves(13) ^ a.rotate_halves(22);
    let (choice, majority) = (g ^ (e & (f ^ g)), (a & b) | (c & (a | b)));
    let sum = h.add_halves(input).add_halves(choice).add_halves(from_e);
    *state = [sum.add_halves(majority).add_halves(from_a), a, b, c, d.add_halves(sum), e, f, g];
}

/// HMAC (RFC 2104) under a 32-byte key: the states after the inner and the outer pad.
struct Hmac<L>([Octet<L>; 2]);

impl<L: Lanes> Hmac<L> {
    #[inline(always)]
    fn new(key: &Octet<L>) -> Self {
        let mut states = [all_of(INITIAL_STATE); 2];
        for (state, pad) in states.iter_mut().zip([0x3636_3636, 0x5c5c_5c5c]) {
            let mut padded = *key;
            for word in &mut padded {
                *word = *word ^ all(pad);
            }
            *state = compress(state, &padded, &[all(pad); 8]);
        }
        Self(states)
    }

    /// Ends a hash of one block and 32 more bytes.
    #[inline(always)]
    fn finish(state: &Octet<L>, last: &Octet<L>) -> Octet<L> {
        compress(state, last, &all_of([1 << 31, 0, 0, 0, 0, 0, 0, 8 * 96]))
    }

    #[inline(always)]
    fn of(&self, v: &Octet<L>) -> Octet<L> {
        Self::finish(&self.0[1], &Self::finish(&self.0[0], v))
    }

    /// The MAC of `v` ‖ `separator` ‖ `seed`. The one byte pushes the seed off its word boundaries.
    #[inline(always)]
    fn of_seed(&self, v: &Octet<L>, separator: u32, seed: &[Octet<L>; 2]) -> Octet<L> {
        let mut rest = [seed[0], seed[1], all_of([1 << 31, 0, 0, 0, 0, 0, 0, 0])];
        let mut spill = all::<L>(separator << 24);
        for word in rest.as_flattened_mut() {
            let rotated = word.rotate_halves(8);
            (*word, spill) = (spill | rotated & all(0x00ff_ffff), rotated & all(0xff00_0000));
        }
        rest[2][7] = all(8 * (64 + 97));
        let inner = compress(&compress(&self.0[0], v, &rest[0]), &rest[1], &rest[2]);
        Self::finish(&self.0[1], &inner)
    }
}

#[inline(always)]
fn load<L: Lanes>(numbers: &[U256]) -> Octet<L> {
    let mut words = [Line::default(); 8];
    for (stream, number) in numbers.iter().enumerate() {
        for (word, bytes) in words.iter_mut().zip(number.to_be_bytes().as_chunks().0) {
            word.0[stream / 2] |= u64::from(u32::from_be_bytes(*bytes)) << (stream % 2 * 32);
        }
    }
    let mut octet = [all(0); 8];
    for i in 0..8 {
        octet[i] = L::load(&words[i], 64);
    }
    octet
}

#[inline(always)]
fn store<L: Lanes>(octet: Octet<L>, count: usize, numbers: &mut Wiped<U256>) {
    let mut words = [Line::default(); 8];
    for i in 0..8 {
        words[i] = octet[i].store();
    }
    for stream in 0..count {
        let half = |word: &Line| (word.0[stream / 2] >> (stream % 2 * 32)) as u32;
        let bytes = words.each_ref().map(|word| half(word).to_be_bytes());
        numbers.push(U256::from_be_slice(bytes.as_flattened()));
    }
}

/// The digests are already reduced modulo the order of the group.
pub fn derive<L: Lanes>(key: &U256, digests: &[U256]) -> Wiped<U256> {
    L::enter(
        #[inline(always)]
        || {
            let mut nonces = Wiped::with_capacity(digests.len());
            let (key, unkeyed) = (load::<L>(&[*key; 2 * MOST_LANES]), Hmac::new(&[all(0); 8]));
            for digests in digests.chunks(2 * L::COUNT) {
                let (seed, v) = ([key, load(digests)], [all(0x0101_0101); 8]);
                let k = Hmac::new(&unkeyed.of_seed(&v, 0, &seed));
                let v = k.of(&v);
                let k = Hmac::new(&k.of_seed(&v, 1, &seed));
                store(k.of(&k.of(&v)), digests.len(), &mut nonces);
            }
            nonces
        },
    )
}
