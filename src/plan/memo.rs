//! Keeps the result of a costly pure function of a plan, while its other inputs stay the same.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::Arc,
};

use parking_lot::Mutex;

type Kept = (u64, Arc<dyn Any + Send + Sync>);

/// Holds the latest value of each type.
#[derive(Debug, Default)]
pub struct Memo(Mutex<HashMap<TypeId, Kept>>);

impl Memo {
    /// `inputs` is a hash of all that `compute` reads besides the plan.
    pub fn get<T: Any + Send + Sync>(&self, inputs: u64, compute: impl FnOnce() -> T) -> Arc<T> {
        let kept = self.0.lock().get(&TypeId::of::<T>()).filter(|kept| kept.0 == inputs).cloned();
        kept.and_then(|(_, value)| value.downcast().ok()).unwrap_or_else(|| {
            let value = Arc::new(compute());
            self.0.lock().insert(TypeId::of::<T>(), (inputs, value.clone()));
            value
        })
    }
}
