//! What `spec.gpus` counts.

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceRequest {
    /// GPUs that a device plugin offers under this name, such as `nvidia.com/gpu`.
    ExtendedResource(String),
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

    /// The name under which a pod asks for them, and a node offers them.
    pub fn resource(&self) -> &str {
        match self {
            Self::ExtendedResource(name) => name,
            Self::Cores => "cpu",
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
            Self::ExtendedResource(_) => "GPU",
        }
    }
}
