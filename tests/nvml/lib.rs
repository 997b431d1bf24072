//! A stand-in for `libnvidia-ml.so.1`, so that tests take the real nvml-wrapper path without a GPU.
//!
//! This file is NVML's C interface; `machine.rs` decides what the GPUs read.
#![allow(non_snake_case, clippy::missing_safety_doc)]

mod machine;

use std::ffi::{CStr, c_char};

use machine::{Gpu, quirk};

const INVALID_ARGUMENT: u32 = 2;
const NOT_SUPPORTED: u32 = 3;
const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;
const DRIVER_NOT_LOADED: u32 = 9;
const TIMEOUT: u32 = 10;
const GPU_IS_LOST: u32 = 15;
const UNKNOWN: u32 = 999;
const CRITICAL_XID: u64 = 0x8;

/// A handle is the GPU's CUDA number plus one, since null is no handle.
type Handle = usize;
/// Added to a handle, for that of the GPU's one MIG slice.
const SLICE: Handle = 1000;

#[repr(C)]
pub struct Memory {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
pub struct Process {
    pid: u32,
    memory: u64,
    instances: [u32; 2],
}

#[repr(C)]
pub struct Event {
    device: Handle,
    kind: u64,
    data: u64,
    instances: [u32; 2],
}

#[repr(C)]
pub struct Pci {
    legacy_id: [u8; 16],
    domain: u32,
    bus: u32,
    rest: [u32; 3],
    id: [u8; 32],
}

unsafe fn put<T>(out: *mut T, value: T) -> u32 {
    unsafe { out.write(value) };
    0
}

unsafe fn put_text(out: *mut c_char, room: u32, text: &str) -> u32 {
    if text.len() >= room as usize {
        return INSUFFICIENT_SIZE;
    }
    unsafe {
        out.copy_from(text.as_ptr().cast(), text.len());
        put(out.add(text.len()), 0)
    }
}

fn uuid_of(handle: Handle) -> String {
    format!("{}-test-{}", if handle > SLICE { "MIG" } else { "GPU" }, (handle - 1) % SLICE)
}

/// A reading, unless the quirk `no-NAME` withholds it or the GPU has failed.
unsafe fn read<T>(handle: Handle, name: &str, out: *mut T, value: impl FnOnce(Gpu) -> T) -> u32 {
    match (handle - 1) % SLICE {
        gpu if quirk("lost") == Some(gpu as u64) => GPU_IS_LOST,
        _ if quirk("broken").is_some() => UNKNOWN,
        _ if quirk(&format!("no-{name}")).is_some() => NOT_SUPPORTED,
        gpu => unsafe { put(out, value(machine::gpu(gpu))) },
    }
}

macro_rules! export {
    ($($name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            unsafe { $body }
        }
    )*};
}

export! {
    nvmlInit_v2() { if std::env::var_os("GPUSWEEP_GPU_LEDGER").is_some() { 0 } else { DRIVER_NOT_LOADED } }
    nvmlShutdown() { 0 }
    nvmlSystemGetDriverVersion(out: *mut c_char, room: u32) { put_text(out, room, "999.0.test") }
    nvmlDeviceGetCount_v2(out: *mut u32) { put(out, machine::visible().len() as u32) }
    nvmlDeviceGetHandleByIndex_v2(index: u32, out: *mut Handle) {
        machine::visible().get(index as usize).map_or(INVALID_ARGUMENT, |gpu| put(out, gpu + 1))
    }
    nvmlDeviceGetHandleByUUID(uuid: *const c_char, out: *mut Handle) {
        let matches = |handle: &Handle| uuid_of(*handle).as_bytes() == CStr::from_ptr(uuid).to_bytes();
        let mut handles = machine::visible().into_iter().flat_map(|gpu| [gpu + 1, gpu + 1 + SLICE]);
        handles.find(matches).map_or(NOT_FOUND, |handle| put(out, handle))
    }
    nvmlDeviceGetUUID(handle: Handle, out: *mut c_char, room: u32) { put_text(out, room, &uuid_of(handle)) }
    nvmlDeviceGetName(handle: Handle, out: *mut c_char, room: u32) {
        put_text(out, room, if handle > SLICE { "Simulated GPU MIG 1g.10gb" } else { "Simulated GPU" })
    }
    nvmlDeviceGetMigMode(handle: Handle, current: *mut u32, _: *mut u32) {
        if handle > SLICE { NOT_SUPPORTED } else { put(current, quirk("mig").is_some().into()) }
    }
    nvmlDeviceGetMaxMigDeviceCount(_: Handle, out: *mut u32) { put(out, 7) }
    nvmlDeviceGetMigDeviceHandleByIndex(handle: Handle, index: u32, out: *mut Handle) {
        if index == 0 { put(out, handle + SLICE) } else { NOT_FOUND }
    }
    nvmlDeviceIsMigDeviceHandle(handle: Handle, out: *mut u32) { put(out, (handle > SLICE).into()) }
    nvmlDeviceGetNumaNodeId(_: Handle, out: *mut u32) { quirk("numa").map_or(NOT_SUPPORTED, |_| put(out, 1)) }
    nvmlDeviceGetPciInfo_v3(handle: Handle, out: *mut Pci) {
        put(out, Pci { legacy_id: [0; 16], domain: 0, bus: handle as u32, rest: [0; 3], id: [0; 32] })
    }
    nvmlDeviceGetEnforcedPowerLimit(handle: Handle, out: *mut u32) { read(handle, "power", out, |_| 700_000) }
    nvmlDeviceGetMemoryInfo_v2(handle: Handle, out: *mut Memory) {
        let (total, reserved) = (80 << 30, 500 << 20);
        read(handle, "memory", out, |Gpu { used, .. }| Memory { version: 0x0200_0028, total, reserved, free: total - reserved - used, used })
    }
    nvmlDeviceGetUtilizationRates(handle: Handle, out: *mut [u32; 2]) {
        read(handle, "utilization", out, |gpu| [95.0, 40.0].map({
            let share = machine::busy_share(handle - 1, &gpu);
            move |most: f64| (most * share).round() as u32
        }))
    }
    nvmlDeviceGetPowerUsage(handle: Handle, out: *mut u32) { read(handle, "power", out, |gpu| gpu.watts * 1000) }
    nvmlDeviceGetTotalEnergyConsumption(handle: Handle, out: *mut u64) { read(handle, "energy", out, |gpu| (gpu.joules * 1e3) as u64) }
    nvmlDeviceGetTemperature(handle: Handle, _: u32, out: *mut u32) { read(handle, "temperature", out, |gpu| 30 + gpu.watts / 10) }
    nvmlDeviceGetClockInfo(handle: Handle, clock: u32, out: *mut u32) { read(handle, "clocks", out, |_| if clock == 2 { 2600 } else { 1900 }) }
    nvmlDeviceGetCurrentClocksThrottleReasons(handle: Handle, out: *mut u64) {
        let hot = quirk("hot") == Some(handle as u64 - 1);
        read(handle, "throttle", out, |gpu| if hot { 0x40 } else if gpu.busy { 0x4 } else { 0x1 })
    }
    nvmlDeviceGetTotalEccErrors(handle: Handle, _: u32, _: u32, out: *mut u64) { read(handle, "ecc", out, |_| 0) }
    nvmlDeviceGetComputeRunningProcesses_v3(handle: Handle, count: *mut u32, out: *mut Process) {
        let (room, mut pid) = (*count, None);
        let code = read(handle, "processes", count, |gpu| {
            pid = gpu.process;
            pid.is_some().into()
        });
        // The first call has no room, and success there would mean that there is no process.
        match pid {
            Some(_) if room == 0 => INSUFFICIENT_SIZE,
            Some(pid) => put(out, Process { pid, memory: 1 << 30, instances: [u32::MAX; 2] }),
            None => code,
        }
    }
    nvmlEventSetCreate(out: *mut usize) { put(out, 1) }
    nvmlEventSetFree(_: usize) { 0 }
    nvmlDeviceGetSupportedEventTypes(_: Handle, out: *mut u64) { put(out, CRITICAL_XID) }
    nvmlDeviceRegisterEvents(handle: Handle, _: u64, _: usize) {
        machine::register(handle - 1);
        0
    }
    nvmlEventSetWait_v2(_: usize, out: *mut Event, _: u32) {
        machine::next_xid().map_or(TIMEOUT, |(gpu, data)| put(out, Event { device: gpu + 1, kind: CRITICAL_XID, data, instances: [u32::MAX; 2] }))
    }
}
