//! Salsa20 and HSalsa20 with a block in each lane. Lanes need not share a key.
//!
//! Bernstein defines them in "Salsa20 specification" and "Extending the Salsa20 nonce".

use super::lanes::Lanes32;
use crate::kernels::unrolled;

const BLOCK: usize = 64;

type Block = [u8; BLOCK];

/// `data` is to be XORed with the key stream, from the start of block number `counter`.
pub struct Stream<'a> {
    pub key: &'a [u8; 32],
    pub nonce: &'a [u8; 8],
    pub counter: u64,
    pub data: &'a mut [u8],
}

/// `derived` is to be set to the HSalsa20 of `key` and `input`.
pub struct Deriving<'a> {
    pub key: &'a [u8; 32],
    pub input: &'a [u8; 16],
    pub derived: &'a mut [u8; 32],
}

/// Lays out a block's input: the constant on the diagonal, and the rest between.
#[inline(always)]
fn set_input(block: &mut Block, key: &[u8; 32], input: &[u8; 16]) {
    for (i, word) in b"expand 32-byte k".chunks_exact(4).enumerate() {
        block[20 * i..][..4].copy_from_slice(word);
    }
    block[4..20].copy_from_slice(&key[..16]);
    block[24..40].copy_from_slice(input);
    block[44..60].copy_from_slice(&key[16..]);
}

#[inline(always)]
fn position(nonce: &[u8; 8], counter: u64) -> [u8; 16] {
    (u128::from(counter) << 64 | u128::from(u64::from_le_bytes(*nonce))).to_le_bytes()
}

/// Four quarter-rounds, a step of each in turn, so that no instruction waits for the one before.
#[inline(always)]
fn round<V: Lanes32<N>, const N: usize>(x: &mut [V; 16], quarters: [[usize; 4]; 4]) {
    unrolled!(STEP in [0, 1, 2, 3] {
        unrolled!(QUARTER in [0, 1, 2, 3] {
            let at = quarters[QUARTER];
            let (before, this, next) = (at[(STEP + 3) % 4], at[STEP], at[(STEP + 1) % 4]);
            x[next] = x[next].xor(x[this].add(x[before]).rotate([7, 9, 13, 18][STEP]));
        });
    });
}

/// The twenty rounds. Salsa20 then adds its input, and HSalsa20 does not.
#[inline(always)]
fn core<V: Lanes32<N>, const N: usize>(input: &[V; 16], add_input: bool) -> [V; 16] {
    let mut x = *input;
    for _ in 0..10 {
        round(&mut x, [[0, 4, 8, 12], [5, 9, 13, 1], [10, 14, 2, 6], [15, 3, 7, 11]]);
        round(&mut x, [[0, 1, 2, 3], [5, 6, 7, 4], [10, 11, 8, 9], [15, 12, 13, 14]]);
    }
    if add_input {
        for i in 0..16 {
            x[i] = x[i].add(input[i]);
        }
    }
    x
}

/// Writes each lane of `words` to its block, or XORs it in.
#[inline(always)]
fn write<V: Lanes32<N>, const N: usize>(words: &[V; 16], blocks: &mut [Block; N], xor: bool) {
    unrolled!(PART in [0, 1] {
        if let Some(&columns) = words.as_chunks::<N>().0.get(PART) {
            let rows = V::transpose(columns);
            for lane in 0..N {
                let bytes = &mut blocks[lane][4 * N * PART..];
                let row = if xor { rows[lane].xor(V::load(bytes)) } else { rows[lane] };
                row.store(bytes);
            }
        }
    });
}

/// Replaces `N` unrelated inputs with their outputs.
#[inline(always)]
fn transform<V: Lanes32<N>, const N: usize>(blocks: &mut [Block; N], add_input: bool) {
    const { assert!(N == 8 || N == 16) };
    let mut input = [V::from_words([0; N]); 16];
    for (part, words) in input.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        for lane in 0..N {
            words[lane] = V::load(&blocks[lane][4 * N * part..]);
        }
        *words = V::transpose(*words);
    }
    write(&core(&input, add_input), blocks, false);
}

/// Encrypts runs of `N` blocks of one stream, which need no transposing on the way in. `first` is
/// the input of any block of that stream.
#[inline(always)]
fn xor_runs<V: Lanes32<N>, const N: usize>(
    first: &Block,
    counter: &mut u64,
    runs: &mut [[Block; N]],
) {
    let mut input = [V::from_words([0; N]); 16];
    for (lanes, &word) in input.iter_mut().zip(first.as_chunks().0) {
        *lanes = V::from_words([u32::from_le_bytes(word); N]);
    }
    for run in runs {
        let (mut low, mut high) = ([0; N], [0; N]);
        for lane in 0..N {
            let number = counter.wrapping_add(lane as u64);
            (low[lane], high[lane]) = (number as u32, (number >> 32) as u32);
        }
        (input[8], input[9]) = (V::from_words(low), V::from_words(high));
        write(&core(&input, true), run, true);
        *counter = counter.wrapping_add(N as u64);
    }
}

/// XORs `data` with the start of `stream`, which is at least as long.
#[inline(always)]
pub fn xor_into<const LEN: usize>(data: &mut [u8], stream: &[u8; LEN]) {
    let (words, bytes) = data.as_chunks_mut::<16>();
    for (word, &with) in words.iter_mut().zip(stream.as_chunks().0) {
        *word = (u128::from_ne_bytes(*word) ^ u128::from_ne_bytes(with)).to_ne_bytes();
    }
    for (byte, with) in bytes.iter_mut().zip(&stream[16 * words.len()..]) {
        *byte ^= with;
    }
}

/// Blocks that do not fill a run wait for those of later streams, so that few lanes are idle.
#[inline(always)]
pub fn xor_streams<V: Lanes32<N>, const N: usize>(batch: &mut dyn Iterator<Item = Stream<'_>>) {
    let mut blocks = [[0; BLOCK]; N];
    let mut targets: [&mut [u8]; N] = std::array::from_fn(|_| Default::default());
    let mut current = Stream { key: &[0; 32], nonce: &[0; 8], counter: 0, data: &mut [] };
    let mut waiting = N;
    while waiting == N {
        waiting = 0;
        while waiting < N {
            if current.data.is_empty() {
                let Some(next) = batch.next() else { break };
                current = next;
                continue;
            }
            let Stream { key, nonce, counter, data } = &mut current;
            set_input(&mut blocks[waiting], key, &position(nonce, *counter));
            let in_runs = data.len() - data.len() % (N * BLOCK);
            if in_runs > 0 {
                let runs;
                (runs, *data) = std::mem::take(data).split_at_mut(in_runs);
                xor_runs::<V, N>(
                    &blocks[waiting],
                    counter,
                    runs.as_chunks_mut().0.as_chunks_mut().0,
                );
            } else {
                let length = data.len().min(BLOCK);
                (targets[waiting], *data) = std::mem::take(data).split_at_mut(length);
                *counter = counter.wrapping_add(1);
                waiting += 1;
            }
        }
        if waiting > 0 {
            transform::<V, N>(&mut blocks, true);
            for (target, block) in targets[..waiting].iter_mut().zip(&blocks) {
                xor_into(target, block);
            }
        }
    }
}

#[inline(always)]
pub fn derive_keys<V: Lanes32<N>, const N: usize>(batch: &mut dyn Iterator<Item = Deriving<'_>>) {
    let mut blocks = [[0; BLOCK]; N];
    loop {
        let mut targets = [const { None }; N];
        for (lane, Deriving { key, input, derived }) in batch.take(N).enumerate() {
            set_input(&mut blocks[lane], key, input);
            targets[lane] = Some(derived);
        }
        if targets[0].is_none() {
            return;
        }
        transform::<V, N>(&mut blocks, false);
        for (derived, block) in targets.into_iter().flatten().zip(&blocks) {
            for i in 0..4 {
                derived[4 * i..][..4].copy_from_slice(&block[20 * i..][..4]);
            }
            derived[16..].copy_from_slice(&block[24..40]);
        }
    }
}
