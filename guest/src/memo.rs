//! Values that are computed once in a call.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

type Key = (TypeId, String);

#[derive(Debug, Default)]
pub struct Memos(RefCell<BTreeMap<Key, Rc<dyn Any>>>);

impl Memos {
    pub fn once<T: 'static>(&self, key: &str, compute: impl FnOnce() -> T) -> Rc<T> {
        let key = (TypeId::of::<T>(), key.to_owned());
        let known = self.0.borrow().get(&key).cloned();
        if let Some(value) = known.and_then(|value| value.downcast::<T>().ok()) {
            return value;
        }
        let value = Rc::new(compute());
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}
