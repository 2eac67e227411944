//! A vector of secrets that is wiped on drop, a block at a time rather than a byte at a time.

use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

/// It must not outgrow its first capacity, which would leave a copy behind.
pub struct Wiped<T: Copy>(Vec<T>);

impl<T: Copy> Wiped<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }
}

/// For iterators that know their length.
impl<T: Copy> FromIterator<T> for Wiped<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(Vec::from_iter(items))
    }
}

impl<T: Copy> Deref for Wiped<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T: Copy> DerefMut for Wiped<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

#[cfg(test)]
impl<T: Copy> AsMut<[T]> for Wiped<T> {
    fn as_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Copy> Drop for Wiped<T> {
    fn drop(&mut self) {
        self.0.clear();
        let memory = self.0.spare_capacity_mut();
        memory.fill_with(MaybeUninit::zeroed);
        zeroize::optimization_barrier(memory);
    }
}
