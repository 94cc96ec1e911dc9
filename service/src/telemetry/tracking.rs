//! Values that their owners update and others read, and that go away with their owners.

use std::sync::{Arc, Mutex, Weak};

pub struct Tracker<T>(Mutex<Vec<Weak<Mutex<T>>>>);

/// Its tracker sees it until it is dropped.
pub struct Tracked<T>(Arc<Mutex<T>>);

impl<T> Tracker<T> {
    pub const fn new() -> Self {
        Tracker(Mutex::new(Vec::new()))
    }

    pub fn track(&self, value: T) -> Tracked<T> {
        let (value, mut values) = (Arc::new(Mutex::new(value)), self.0.lock().unwrap());
        values.retain(|value| value.strong_count() > 0);
        values.push(Arc::downgrade(&value));
        Tracked(value)
    }

    pub fn read(&self, mut look: impl FnMut(&T)) {
        self.0.lock().unwrap().iter().filter_map(Weak::upgrade).for_each(|value| look(&value.lock().unwrap()));
    }
}

impl<T> Tracked<T> {
    pub fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.0.lock().unwrap());
    }
}
