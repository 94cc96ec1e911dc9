//! Values that threads put up for others to read, and that go away with their owners.

use std::sync::{Arc, Mutex, Weak};

pub struct Board<T>(Mutex<Vec<Weak<Mutex<T>>>>);

/// It is on its board until it is dropped.
pub struct Notice<T>(Arc<Mutex<T>>);

impl<T> Board<T> {
    pub const fn new() -> Self {
        Board(Mutex::new(Vec::new()))
    }

    pub fn post(&self, value: T) -> Notice<T> {
        let (notice, mut notices) = (Arc::new(Mutex::new(value)), self.0.lock().unwrap());
        notices.retain(|notice| notice.strong_count() > 0);
        notices.push(Arc::downgrade(&notice));
        Notice(notice)
    }

    pub fn read(&self, mut reader: impl FnMut(&T)) {
        self.0.lock().unwrap().iter().filter_map(Weak::upgrade).for_each(|notice| reader(&notice.lock().unwrap()));
    }
}

impl<T> Notice<T> {
    pub fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.0.lock().unwrap());
    }
}
