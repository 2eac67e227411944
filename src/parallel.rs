//! An ordered map over scoped threads. No pool outlives a call, so a process may fork at any time.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// The most items in a chunk: enough to share an inversion widely, few enough to stay in cache.
pub const CHUNK: usize = 256;

/// How many threads to use: as asked, or one for each core that the process may run on.
pub fn thread_count(asked: Option<NonZeroUsize>) -> usize {
    asked.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
}

/// Runs `work` on chunks of `items` and joins what it returns, in the order of the items.
pub fn map_chunks<T: Send, R: Send>(
    items: &mut [T],
    threads: usize,
    work: impl Fn(&mut [T]) -> Vec<R> + Sync,
) -> Vec<R> {
    let total = items.len();
    let threads = threads.min(total);
    if threads <= 1 {
        return items.chunks_mut(CHUNK).flat_map(work).collect();
    }
    let queue = Mutex::new(items.chunks_mut(chunk_size(total, threads)).enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || -> Vec<_> {
        std::iter::from_fn(next).map(|(place, chunk)| (place, work(chunk))).collect()
    };
    let mut done = thread::scope(|scope| {
        // A thread that the system refuses leaves its share to the others.
        let helpers: Vec<_> = (1..threads)
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, drain).ok())
            .collect();
        let mut done = drain();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(place, _)| *place);
    let mut results = Vec::with_capacity(total);
    results.extend(done.into_iter().flat_map(|(_, chunk)| chunk));
    results
}

/// Aims at four chunks a thread, to even out their loads, and at whole vectors of eight.
fn chunk_size(total: usize, threads: usize) -> usize {
    let whole_vectors = total.div_ceil(4 * threads).next_multiple_of(8);
    whole_vectors.min(total.div_ceil(threads)).min(CHUNK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_the_items() {
        for total in [0, 1, 7, 8, 9, 255, 256, 257, 5000] {
            for threads in [1, 2, 3, 64] {
                let mut items: Vec<usize> = (0..total).collect();
                let doubled =
                    map_chunks(&mut items, threads, |chunk| chunk.iter().map(|n| n * 2).collect());
                assert!(doubled.into_iter().eq((0..total).map(|item| item * 2)));
            }
        }
    }
}
