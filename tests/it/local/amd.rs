//! AMD's GPUs, in a folder that is laid out as the amdgpu driver lays out sysfs.

use std::fs;

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// Four MI300X, whose render nodes are in the opposite order to ROCm's. The third cannot be opened.
fn machine() -> Machine {
    let machine = Machine::new();
    let write = |path: String, text: &str| {
        fs::create_dir_all(machine.path(&path).parent().unwrap()).unwrap();
        fs::write(machine.path(&path), format!("{text}\n")).unwrap();
    };
    write(
        "sys/class/kfd/kfd/topology/nodes/0/properties".into(),
        "cpu_cores_count 96\ndrm_render_minor 0",
    );
    for index in 0..4 {
        let minor = 131 - index;
        write(
            format!("sys/class/kfd/kfd/topology/nodes/{}/properties", index + 8),
            &format!("simd_count 1216\ndrm_render_minor {minor}"),
        );
        for (file, text) in [
            ("unique_id", &*format!("abc{index}")),
            ("product_name", "AMD Instinct MI300X"),
            ("current_compute_partition", "SPX"),
            ("mem_info_vram_total", "206141652992"),
            ("mem_info_vram_used", "297771008"),
            ("gpu_busy_percent", "90"),
            ("hwmon/hwmon3/power1_input", "600000000"),
            ("hwmon/hwmon3/power1_cap", "750000000"),
            ("hwmon/hwmon3/temp2_label", "junction"),
            ("hwmon/hwmon3/temp2_input", "71000"),
            ("hwmon/hwmon3/temp3_label", "mem"),
            ("hwmon/hwmon3/temp3_input", "55000"),
        ] {
            write(format!("sys/class/drm/renderD{minor}/device/{file}"), text);
        }
        if index != 2 {
            write(format!("dev/dri/renderD{minor}"), "");
        }
    }
    let root = machine.path("");
    machine.env("GPUSWEEP_AMD_ROOT", root.display())
}

/// One replica of two GPUs, whose server runs `script` first.
fn serving(script: &str) -> Value {
    let mut sweep = sweep(
        "{resource: amd.com/gpu, layouts: [{tp: 2}], workload: {requests: null, duration: 2s},
        server: {engine: custom, args: null, stop: {releaseTimeout: 500ms}}}",
    );
    let line = format!("{script}; exec \"$0\" simulate --load-time=0s --port=$(SWEEP_PORT)");
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", line, binary()]);
    sweep
}

#[test]
fn a_sweep_on_amd_gpus_is_confined_checked_and_measured() {
    let machine = machine().env("ROCR_VISIBLE_DEVICES", "2,0,1").env("HIP_VISIBLE_DEVICES", "0,2");
    let run = machine.run(&serving(
        "echo $ROCR_VISIBLE_DEVICES $HIP_VISIBLE_DEVICES $CUDA_VISIBLE_DEVICES >seen",
    ));
    assert_eq!(machine.read("seen"), "GPU-000000000000abc3,GPU-000000000000abc1 0,1 0,1\n");
    let (replica, point) = (&run.trial()["replicas"][0], run.point());
    assert_eq!([&replica["gpusWereFree"], &replica["gpusReleased"]], [true, true]);
    let device = json!({"uuid": "GPU-000000000000abc3", "model": "AMD Instinct MI300X", "powerLimitWatts": 750.0, "memoryBytes": 206_141_652_992_u64});
    assert_eq!(replica["devices"][0], device);
    let gpu = &point["gpus"][1];
    assert_eq!(
        ["utilizationPercent", "powerWatts", "temperatureCelsius"]
            .map(|name| number(&gpu[name]["peak"])),
        [90.0, 600.0, 71.0]
    );
    let watts = number(&point["energyJoules"]) / number(&point["durationSeconds"]);
    assert!((watts - 1200.0).abs() < 1.0 && gpu["energyFromPower"] == true, "{point}");
}

#[test]
fn memory_that_stays_on_an_amd_gpu_is_found() {
    let machine = machine();
    let run = machine
        .run(&serving("echo 9000000000 >sys/class/drm/renderD130/device/mem_info_vram_used"));
    assert_mentions(
        &run.failure("GpuNotReleased")["message"],
        &["GPU-000000000000abc1 has 8583 MiB"],
    );
    let seen = succeed(machine.gpusweep().arg("doctor"));
    assert_mentions(
        &seen,
        &[
            "3 GPU(s)",
            "MI300X (GPU-000000000000abc0), free",
            "(GPU-000000000000abc1), busy",
            "600 W",
            "71 °C",
            "amd.com/gpu",
        ],
    );

    fs::write(machine.path("sys/class/drm/renderD131/device/current_compute_partition"), "CPX\n")
        .unwrap();
    assert_mentions(
        &text(&machine.gpusweep().arg("doctor").output().unwrap().stderr),
        &["partitioned"],
    );
}
