//! A scenario's prompts over all its classes. Without `workload.mix` there is one class.

use super::{
    batch,
    class_order::ClassOrder,
    source::{FIRST_WARMUP_NUMBER, Outline, Prompts},
};
use crate::{
    api::status::Sizing,
    protocol::{JobId, Lane, Length, RequestShape},
    worker::client::api::Prepared,
};

/// More than any file has.
const MAX_PROMPTS: u64 = 1 << 40;

pub struct Mix {
    /// The scenario's, for what its classes have in common.
    pub shape: RequestShape,
    /// At least one.
    pub classes: Vec<Prompts>,
    /// None if each prompt's number is simply that in its only class.
    order: Option<ClassOrder>,
}

impl Mix {
    pub fn new(shape: RequestShape, classes: Vec<Prompts>, lane: &Lane) -> Self {
        let order = (!shape.mix.is_empty() || shape.inputs_per_request() > 1)
            .then(|| ClassOrder::new(&shape, lane));
        Self { shape, classes, order }
    }

    /// The same prompts for a lane whose length has changed.
    pub fn for_lane(self, lane: &Lane) -> Self {
        Self::new(self.shape, self.classes, lane)
    }

    /// A prompt's class, and its number there. A batch has the number of its first input.
    fn place(&self, number: u64) -> Option<(usize, u64)> {
        let order = self.order.as_ref()?;
        Some(if number >= FIRST_WARMUP_NUMBER {
            (order.draw(number), number)
        } else if self.classes[0].job == JobId::Warmup {
            // In turn, so that each replica sees every class before anything is measured.
            ((number % self.classes.len() as u64) as usize, number)
        } else {
            let place = order.place(number);
            (place.class, place.nth)
        })
    }

    /// None without a mix.
    pub fn class_of(&self, number: u64) -> Option<u32> {
        self.place(number).filter(|_| !self.shape.mix.is_empty()).map(|(class, _)| class as u32)
    }

    /// The prompts that this one is among, and its number there.
    pub fn of(&self, number: u64) -> (&Prompts, u64) {
        let (class, number) = self.place(number).unwrap_or((0, number));
        (&self.classes[class], number)
    }

    pub fn outline(&self, number: u64) -> Option<Outline> {
        let (prompts, number) = self.of(number);
        if !self.shape.api.counts_inputs() {
            return prompts.outline(number);
        }
        // A file must have the whole batch. Of a conversation, only the opening is embedded.
        let last = prompts.outline(batch::numbers(prompts, number).next_back()?)?;
        Some(Outline { turns: 1, ..last })
    }

    /// The request that follows these replies.
    pub fn request(&self, number: u64, replies: &[String]) -> Result<Prepared, String> {
        let (prompts, number) = self.of(number);
        if prompts.shape.inputs_per_request() > 1 {
            return batch::request(prompts, number);
        }
        prompts.request(number, replies.len() as u32, replies)
    }

    pub fn sizing(&self) -> Option<Sizing> {
        self.classes.iter().filter_map(|class| class.sizing).max()
    }

    /// The longest point that its files can supply; none if they cannot run out.
    pub fn prompts_left(&self) -> Option<u64> {
        let Some(order) = &self.order else { return self.classes[0].prompts_left() };
        let left = Vec::from_iter(self.classes.iter().map(Prompts::prompts_left));
        left.iter().find(|left| left.is_some())?;
        let fits = |prompts: u64| {
            let mut each = order.needed(prompts).into_iter().zip(&left);
            each.all(|(needed, left)| left.is_none_or(|left| needed <= left))
        };
        let (mut most, mut too_many) = (0, MAX_PROMPTS);
        while too_many - most > 1 {
            let middle = most.midpoint(too_many);
            if fits(middle) { most = middle } else { too_many = middle }
        }
        Some(most)
    }

    /// In a mix, a conversation counts as one request here.
    pub fn requests_left_after(&self, prompts: u64) -> Option<u64> {
        match self.order {
            Some(_) => Some(self.prompts_left()?.saturating_sub(prompts)),
            None => self.classes[0].requests_left_after(prompts),
        }
    }

    /// For each class, how many of its file's prompts are used once the point has taken `prompts`.
    pub fn used_after(&self, prompts: u64) -> Vec<Option<u64>> {
        let taken = self.order.as_ref().map_or(vec![prompts], |order| order.taken(prompts));
        let used =
            |(class, taken): (&Prompts, u64)| class.dataset.as_ref().map(|_| class.used + taken);
        self.classes.iter().zip(taken).map(used).collect()
    }

    /// The requests in a length that counts prompts, if conversations may make them differ.
    pub fn requests_in(&self, length: Length) -> Option<u64> {
        match self.order {
            _ if self.shape.api.counts_inputs() => None,
            Some(_) => Some(self.requests_by_class(length.requests()?).iter().sum()),
            None => self.classes[0].requests_in(length),
        }
    }

    /// The requests of each class in the first `prompts`, with every conversation sent whole.
    pub fn requests_by_class(&self, prompts: u32) -> Vec<u64> {
        let mut requests = vec![0; self.classes.len()];
        for number in 0..prompts.into() {
            let Some(outline) = self.outline(number) else { break };
            requests[self.class_of(number).unwrap_or(0) as usize] += u64::from(outline.turns);
        }
        requests
    }

    /// Why a file cannot supply a point of this many requests, if one cannot.
    pub fn shortage(&self, requests: Option<u32>) -> Option<String> {
        let Some((order, requests)) = self.order.as_ref().zip(requests) else {
            return self.classes.iter().find_map(|class| class.shortage(requests));
        };
        let mut needs = self.classes.iter().zip(order.needed(requests.into()));
        needs
            .find_map(|(class, needed)| class.shortage(Some(needed.try_into().unwrap_or(u32::MAX))))
    }
}
