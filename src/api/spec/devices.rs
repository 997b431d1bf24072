//! What `spec.gpus` counts.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceRequest {
    /// GPUs that a device plugin offers under this name, such as `nvidia.com/gpu`.
    ExtendedResource(String),
    /// GPUs of this DeviceClass, which pods claim through Dynamic Resource Allocation.
    Class(String),
    /// CPU cores, in place of GPUs.
    Cores,
}

impl DeviceRequest {
    /// The resource in the results of a `bench` that was not told its server's GPUs. The whole
    /// deployment then counts as one.
    pub const WHOLE_DEPLOYMENT: &str = "gpusweep.dev/deployment";
    /// Its [`Self::unit`].
    pub const DEPLOYMENT_UNIT: &str = "deployment";

    /// From the value of a `resource` field.
    pub fn of_resource(name: &str) -> Self {
        match name {
            "cpu" => Self::Cores,
            name => Self::ExtendedResource(name.into()),
        }
    }

    /// The resource or the class, as it is written in a sweep.
    pub fn name(&self) -> &str {
        match self {
            Self::ExtendedResource(name) | Self::Class(name) => name,
            Self::Cores => "cpu",
        }
    }

    pub fn class(&self) -> Option<&str> {
        matches!(self, Self::Class(_)).then(|| self.name())
    }

    pub fn vendor(&self) -> Vendor {
        let domain = self.name().split('/').next().unwrap_or_default();
        if domain == "amd.com" || domain.ends_with(".amd.com") {
            Vendor::Amd
        } else {
            Vendor::Nvidia
        }
    }

    pub fn is_cores(&self) -> bool {
        *self == Self::Cores
    }

    /// What messages call one of them.
    pub fn unit(&self) -> &'static str {
        match self {
            Self::Cores => "core",
            Self::ExtendedResource(name) if name == Self::WHOLE_DEPLOYMENT => Self::DEPLOYMENT_UNIT,
            Self::ExtendedResource(_) | Self::Class(_) => "GPU",
        }
    }
}

/// Whose driver is asked about the GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    #[default]
    Nvidia,
    Amd,
}

impl Vendor {
    /// The variables that choose a process's GPUs, in the order in which they are applied.
    pub const fn visibility_variables(self) -> &'static [&'static str] {
        match self {
            Self::Nvidia => &["CUDA_VISIBLE_DEVICES"],
            Self::Amd => &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"],
        }
    }

    pub fn any_chooses_gpus_by(variable: &str) -> bool {
        [Self::Nvidia, Self::Amd].iter().any(|own| own.visibility_variables().contains(&variable))
    }
}
