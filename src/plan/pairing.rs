//! The candidates of one layout and one variant.

use std::{ops::Range, sync::Arc};

use k8s_openapi::api::core::v1::EnvVar;

use super::{
    Candidate, RouterPlan, arguments,
    variants::{self, Common, VariantPlan},
};
use crate::api::{spec::Axis, status::Layout};

/// A candidate's place in its space: by layout, then by variant, and the last axis changing fastest.
pub type CandidateId = usize;

/// One layout with one variant. Its candidates differ only in their matrix values.
#[derive(Debug)]
pub struct Pairing {
    pub layout: Layout,
    /// The layout's place in `spec.layouts`, or among the default ones.
    pub layout_index: usize,
    pub variant: Arc<VariantPlan>,
    pub(super) router: Option<Arc<RouterPlan>>,
    pub(super) retry_key: String,
    pub(super) first: CandidateId,
    /// The matrix cells that are not excluded, in order, each by its number among all cells.
    pub(super) cells: Vec<u32>,
}

impl Pairing {
    pub fn ids(&self) -> Range<CandidateId> {
        self.first..self.first + self.cells.len()
    }

    pub fn axes(&self) -> &[Axis] {
        &self.variant.matrix
    }

    /// For each axis, the index of the candidate's value.
    pub fn values(&self, id: CandidateId) -> Vec<usize> {
        values_of_cell(self.axes(), self.cells[id - self.first] as usize)
    }

    /// None if those values are excluded.
    pub fn find(&self, values: &[usize]) -> Option<CandidateId> {
        let each = self.axes().iter().zip(values);
        let cell = each.fold(0, |cell, (axis, value)| cell * axis.values.len() + value);
        Some(self.first + self.cells.binary_search(&u32::try_from(cell).ok()?).ok()?)
    }
}

pub(super) fn values_of_cell(axes: &[Axis], mut cell: usize) -> Vec<usize> {
    let mut values = vec![0; axes.len()];
    for (value, axis) in values.iter_mut().zip(axes).rev() {
        (*value, cell) = (cell % axis.values.len(), cell / axis.values.len());
    }
    values
}

impl Candidate {
    pub(super) fn new(common: &Arc<Common>, pairing: &Pairing, values: &[usize]) -> Self {
        let (spec, Pairing { layout, layout_index, variant, .. }) = (&common.spec, pairing);
        let each = pairing.axes().iter().zip(values);
        let cell = Vec::from_iter(each.map(|(axis, value)| (axis, &axis.values[*value])));
        let mut env = Vec::new();
        let mut name = if spec.variants.is_empty() {
            layout.name.clone()
        } else {
            format!("{}/{}", variant.name, layout.name)
        };
        for (axis, value) in &cell {
            name += &format!("/{}={value}", axis.key().trim_start_matches('-'));
            env.extend(axis.env.clone().map(|name| EnvVar {
                name,
                value: Some(value.to_string()),
                value_from: None,
            }));
        }
        Self {
            name,
            layout: layout.clone(),
            topology: layout.topology(),
            variant: variant.clone(),
            router: pairing.router.clone(),
            layout_index: *layout_index,
            matrix: cell
                .iter()
                .map(|(axis, value)| (axis.key().into(), value.to_string()))
                .collect(),
            common: common.clone(),
            retry_key: pairing.retry_key.clone(),
            screened_for: None,
            setup_key: Default::default(),
            cell: 0,
            parts: arguments::compose(spec, (*layout_index, layout), variant, &cell),
            env: variants::overlaid(&variant.env, &env, |variable| &variable.name),
        }
    }
}
