//! Keccak-256 of one message, or of many with a message in each lane.

use super::lanes::{Bitwise, Lanes64};
use crate::kernels::unrolled;

/// The bytes absorbed for each permutation: 17 of the state's 25 words.
const RATE: usize = 136;

pub type Hash = [u8; 32];

/// A message, and where its hash goes.
pub type Hashing<'a> = (&'a [u8], &'a mut Hash);

/// Continues from a state in which whole blocks were absorbed, with the rest of the message.
pub type Finish = fn(&[u64; 25], &[u8]) -> Hash;

/// Iota's constants, from the shift register of FIPS 202, section 3.2.5.
const ROUND_CONSTANTS: [u64; 24] = {
    let (mut constants, mut register, mut step) = ([0; 24], 1u8, 0);
    while step < 24 * 7 {
        constants[step / 7] |= (register as u64 & 1) << ((1 << (step % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        step += 1;
    }
    constants
};

/// Rho's rotation of the word at `x + 5y`, from section 3.2.2.
const ROTATIONS: [u32; 25] = {
    let (mut rotations, mut x, mut y, mut t) = ([0; 25], 1, 0, 0);
    while t < 24 {
        rotations[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
        (x, y) = (y, (2 * x + 3 * y) % 5);
        t += 1;
    }
    rotations
};

/// FIPS 202, section 3.3.
#[inline(always)]
fn round<V: Bitwise>(from: &[V; 25], to: &mut [V; 25], constant: u64) {
    let mut parity = [from[0]; 5];
    let mut rotated = parity;
    unrolled!(X in [0, 1, 2, 3, 4] {
        parity[X] = from[X].xor3(from[X + 5], from[X + 10]).xor3(from[X + 15], from[X + 20]);
        rotated[X] = parity[X].rotate(1);
    });
    unrolled!(Y in [0, 1, 2, 3, 4] {
        let mut row = parity;
        unrolled!(X in [0, 1, 2, 3, 4] {
            // Pi brings the word at (X + 3Y, X) to (X, Y).
            const COLUMN: usize = (X + 3 * Y) % 5;
            const AT: usize = COLUMN + 5 * X;
            let theta = from[AT].xor3(parity[(COLUMN + 4) % 5], rotated[(COLUMN + 1) % 5]);
            row[X] = theta.rotate(ROTATIONS[AT]);
        });
        unrolled!(X in [0, 1, 2, 3, 4] {
            to[X + 5 * Y] = row[X].chi(row[(X + 1) % 5], row[(X + 2) % 5]);
        });
    });
    to[0] = to[0].xor(V::splat(constant));
}

#[inline(always)]
fn permute<V: Bitwise>(state: &mut [V; 25]) {
    let mut other = *state;
    for &[even, odd] in ROUND_CONSTANTS.as_chunks().0 {
        round(state, &mut other, even);
        round(&other, state, odd);
    }
}

/// Takes the next block from `rest`. The last is padded in `spare`, and leaves `None` in `rest`.
#[inline(always)]
fn next_block<'m: 'b, 'b>(
    rest: &mut Option<&'m [u8]>,
    spare: &'b mut [u8; RATE],
) -> &'b [u8; RATE] {
    let Some(message) = rest.take() else { return spare };
    if let Some((block, after)) = message.split_first_chunk() {
        *rest = Some(after);
        return block;
    }
    *spare = [0; RATE];
    spare[..message.len()].copy_from_slice(message);
    spare[message.len()] = 1;
    spare[RATE - 1] |= 0x80;
    spare
}

#[inline(always)]
fn word(block: &[u8; RATE], index: usize) -> u64 {
    u64::from_le_bytes(block.as_chunks().0[index])
}

/// A [`Finish`] that computes in the first lane of `V`.
#[inline(always)]
pub fn finish<V: Bitwise>(start: &[u64; 25], message: &[u8]) -> Hash {
    let mut state = [V::splat(0); 25];
    for i in 0..25 {
        state[i] = V::splat(start[i]);
    }
    let (mut rest, mut spare) = (Some(message), [0; RATE]);
    while rest.is_some() {
        let block = next_block(&mut rest, &mut spare);
        for (i, lanes) in state[..RATE / 8].iter_mut().enumerate() {
            *lanes = lanes.xor(V::splat(word(block, i)));
        }
        permute(&mut state);
    }
    let mut hash = Hash::default();
    for (bytes, lanes) in hash.as_chunks_mut().0.iter_mut().zip(&state) {
        *bytes = lanes.first().to_le_bytes();
    }
    hash
}

#[inline(always)]
fn absorb<V: Lanes64<N>, const N: usize>(state: &mut [V; 25], blocks: &[&[u8; RATE]; N]) {
    for first in (0..16).step_by(N) {
        let mut rows = [V::splat(0); N];
        for lane in 0..N {
            rows[lane] = V::load(&blocks[lane][8 * first..]);
        }
        let columns = V::transpose(rows);
        for i in 0..N {
            state[first + i] = state[first + i].xor(columns[i]);
        }
    }
    let mut last = [0; N];
    for lane in 0..N {
        last[lane] = word(blocks[lane], 16);
    }
    state[16] = state[16].xor(V::from_words(last));
}

/// The first `COUNT` words of every lane's state.
#[inline(always)]
fn spill<V: Lanes64<N>, const N: usize, const COUNT: usize>(state: &[V; 25]) -> [[u64; N]; COUNT] {
    let mut words = [[0; N]; COUNT];
    for i in 0..COUNT {
        words[i] = state[i].to_words();
    }
    words
}

/// A lane whose message ends takes the next one. Two busy lanes already beat one stream, so only
/// the very last message is handed to `alone`.
#[inline(always)]
pub fn hash_many<V: Lanes64<N>, const N: usize>(
    batch: &mut dyn Iterator<Item = Hashing<'_>>,
    alone: Finish,
) {
    let mut state = [V::splat(0); 25];
    let mut rests = [None; N];
    let mut hashes = [const { None }; N];
    let mut spares = [[0; RATE]; N];
    loop {
        let mut keep = [u64::MAX; N];
        for lane in 0..N {
            if rests[lane].is_none() {
                (rests[lane], hashes[lane]) = batch.next().unzip();
                keep[lane] = 0;
            }
        }
        let keep = V::from_words(keep);
        for lanes in &mut state {
            *lanes = lanes.and(keep);
        }
        let busy = rests.iter().flatten().count();
        if busy < 2 {
            break;
        }
        while rests.iter().flatten().count() == busy {
            let mut blocks = [&[0; RATE]; N];
            for (lane, spare) in spares.iter_mut().enumerate() {
                blocks[lane] = next_block(&mut rests[lane], spare);
            }
            absorb(&mut state, &blocks);
            permute(&mut state);
        }
        let words: [_; 4] = spill(&state);
        for lane in 0..N {
            if let (None, Some(hash)) = (rests[lane], &mut hashes[lane]) {
                for (bytes, lanes) in hash.as_chunks_mut().0.iter_mut().zip(&words) {
                    *bytes = lanes[lane].to_le_bytes();
                }
            }
        }
    }
    for lane in 0..N {
        if let (Some(rest), Some(hash)) = (rests[lane], hashes[lane].take()) {
            *hash = alone(&spill(&state).map(|lanes| lanes[lane]), rest);
        }
    }
}
