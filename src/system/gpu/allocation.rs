//! Which of the GPUs that a container sees were allocated to it. Pure.

use super::telemetry::ListedGpu;
use crate::api::status::GpuDevice;

#[derive(Debug)]
pub enum Allocation {
    /// It sees just its own. Of a divided GPU, those are the slices.
    All(Vec<GpuDevice>),
    /// It sees more, as a privileged container does, and the device plugin has named its own.
    Named(Vec<ListedGpu>),
    /// It sees this many, which is too many, and nothing says which are its own.
    Unknown(usize),
    /// It sees only this many, as it does if two of its time slices are on one GPU.
    Fewer(usize),
}

/// `named` is the device plugin's list of UUIDs or indexes.
pub fn find(seen: Vec<ListedGpu>, count: usize, named: Option<&str>) -> Allocation {
    let parts = |gpu: &ListedGpu| gpu.slices.clone().unwrap_or_else(|| vec![gpu.device.clone()]);
    let devices = Vec::from_iter(seen.iter().flat_map(parts));
    if devices.len() <= count {
        return if devices.len() == count {
            Allocation::All(devices)
        } else {
            Allocation::Fewer(devices.len())
        };
    }
    let names = Vec::from_iter(named.unwrap_or_default().split(',').map(str::trim));
    let is_named = |gpu: &ListedGpu| {
        gpu.slices.is_none()
            && names.iter().any(|name| *name == gpu.device.uuid || *name == gpu.index.to_string())
    };
    match Vec::from_iter(seen.into_iter().filter(is_named)) {
        own if own.len() == count => Allocation::Named(own),
        _ => Allocation::Unknown(devices.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(slices: [usize; 3], count: usize, named: Option<&str>) -> String {
        let device = |uuid: String| GpuDevice { uuid, ..GpuDevice::default() };
        let gpu = |(index, slices): (u32, usize)| ListedGpu {
            index,
            bus_index: index,
            device: device(format!("GPU-{index}")),
            slices: (slices > 0)
                .then(|| (0..slices).map(|it| device(format!("MIG-{index}{it}"))).collect()),
        };
        match find((0..).zip(slices).map(gpu).collect(), count, named) {
            Allocation::All(all) => Vec::from_iter(all.into_iter().map(|it| it.uuid)).join(" "),
            Allocation::Named(own) => {
                format!("only {:?}", Vec::from_iter(own.iter().map(|it| it.index)))
            }
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_container_that_sees_too_many_gpus_uses_those_that_the_plugin_named() {
        assert_eq!(found([0; 3], 3, Some("void")), "GPU-0 GPU-1 GPU-2");
        assert_eq!(found([0; 3], 2, Some("GPU-2,1")), "only [1, 2]");
        for named in [None, Some("all"), Some("GPU-2"), Some("0,1,2")] {
            assert_eq!(found([0; 3], 2, named), "Unknown(3)");
        }
        assert_eq!(found([0; 3], 4, None), "Fewer(3)");
        assert_eq!(found([2, 0, 0], 4, None), "MIG-00 MIG-01 GPU-1 GPU-2");
    }
}
