use std::{
    fs,
    path::{Path, PathBuf},
};

use super::*;
use crate::{
    api::{spec::Engine, status::Reason},
    protocol::CacheVolumes,
};

/// A pod's files, with a home folder and a volume.
struct Pod(tempfile::TempDir);

impl Pod {
    fn new() -> Self {
        let pod = Self(tempfile::tempdir().unwrap());
        fs::create_dir(pod.path("volume")).unwrap();
        pod
    }

    fn path(&self, below: &str) -> PathBuf {
        self.0.path().join(below)
    }

    fn write(&self, file: impl AsRef<Path>) {
        let file = self.0.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }

    fn given(&self) -> CacheVolumes {
        CacheVolumes { given: Some(self.path("volume")), ..CacheVolumes::default() }
    }

    /// The values of `variables` are paths in the pod.
    fn try_start(
        &self,
        engine: Engine,
        volumes: Option<CacheVolumes>,
        variables: &[(&str, &str)],
    ) -> Result<Caches, Failure> {
        let all = variables.iter().chain(&[("HOME", "home")]);
        let all = all.map(|(name, path)| ((*name).into(), self.path(path).display().to_string()));
        let config = CacheConfig { engine, model: Some("org/model".into()), volumes };
        Caches::prepare(&config, all.collect(), &[])
    }

    fn start(&self, volumes: Option<CacheVolumes>, variables: &[(&str, &str)]) -> Caches {
        self.try_start(Engine::Vllm, volumes, variables).unwrap()
    }
}

fn names(caches: &Caches) -> String {
    let mut names = Vec::from_iter(caches.variables.keys().map(String::as_str));
    names.sort();
    names.join(" ")
}

#[test]
fn a_given_volume_gets_every_cache_that_the_user_and_the_image_have_left_alone() {
    let pod = Pod::new();
    let all = pod.start(Some(pod.given()), &[]);
    assert_eq!(
        names(&all),
        "CUDA_CACHE_PATH FLASHINFER_WORKSPACE_BASE HF_HUB_CACHE TORCHINDUCTOR_CACHE_DIR TRITON_CACHE_DIR VLLM_CACHE_ROOT"
    );
    assert_eq!(Path::new(&all.variables["HF_HUB_CACHE"]), pod.path("volume/weights"));

    pod.write("home/.cache/flashinfer/built-into-the-image.so");
    let volumes = CacheVolumes { lasting: vec![pod.path("home/.triton")], ..pod.given() };
    let rest = pod.start(Some(volumes), &[("HF_HOME", "theirs"), ("XDG_CACHE_HOME", "theirs")]);
    assert_eq!(names(&rest), "CUDA_CACHE_PATH TORCHINDUCTOR_CACHE_DIR");
}

#[test]
fn no_two_running_servers_and_no_two_images_share_a_folder_of_kernels() {
    let pod = Pod::new();
    let folder = |caches: &Caches| caches.variables["VLLM_CACHE_ROOT"].clone();
    let [first, second] = [(); 2].map(|()| pod.start(Some(pod.given()), &[]));
    assert!(folder(&first).ends_with("/0/vllm") && folder(&second).ends_with("/1/vllm"));
    assert_eq!(first.variables["HF_HUB_CACHE"], second.variables["HF_HUB_CACHE"]);

    let other = pod.start(Some(CacheVolumes { image: "other".into(), ..pod.given() }), &[]);
    assert!(folder(&other).ends_with("/0/vllm") && folder(&other) != folder(&first));
}

#[test]
fn by_default_only_kernels_move_and_only_to_a_claim_that_has_a_cache_or_the_output() {
    let pod = Pod::new();
    let claim = || vec![pod.path("volume")];
    let volumes = CacheVolumes { claims: claim(), lasting: claim(), ..CacheVolumes::default() };
    assert_eq!(names(&pod.start(Some(volumes.clone()), &[])), "");

    let beside_weights = pod.start(Some(volumes.clone()), &[("HF_HOME", "volume/hub")]);
    let on_output = CacheVolumes { output: Some(pod.path("volume")), ..volumes };
    for caches in [beside_weights, pod.start(Some(on_output), &[])] {
        let folder = caches.variables.get("TRITON_CACHE_DIR");
        let folder = Path::new(folder.unwrap_or_else(|| panic!("{:?}", caches.note)));
        assert!(folder.starts_with(pod.path("volume/gpusweep-cache")), "{folder:?}");
        assert!(!caches.variables.contains_key("HF_HUB_CACHE"));
    }
}

#[test]
fn a_volume_that_cannot_be_written_fails_the_server_only_if_it_was_given_for_caches() {
    let pod = Pod::new();
    pod.write("file");
    let given = CacheVolumes { given: Some(pod.path("file")), ..CacheVolumes::default() };
    let failure = pod.try_start(Engine::Vllm, Some(given), &[]).err().unwrap();
    assert!(failure.reason == Reason::LaunchFailed && failure.hint.contains("fsGroup"));

    let output = CacheVolumes { output: Some(pod.path("file")), ..CacheVolumes::default() };
    let caches = pod.start(Some(output), &[]);
    assert!(caches.variables.is_empty() && caches.note.unwrap().starts_with("not keeping"));
}

#[test]
fn a_start_is_warm_if_its_caches_had_files_and_gained_none() {
    let pod = Pod::new();
    let start = |written: &[&str]| {
        let caches = pod.start(None, &[]);
        written.iter().for_each(|file| pod.write(format!("home/.cache/{file}")));
        let Warmth { was_warm, filled } = caches.warmth();
        (was_warm, filled.join(" "))
    };
    // Another model's weights say nothing of this one.
    pod.write("home/.cache/huggingface/hub/models--org--other/blobs/a");
    assert_eq!(start(&[]), (None, "".into()));
    let cold = start(&["huggingface/hub/models--org--model/blobs/a", "vllm/tp1/graph.py"]);
    assert_eq!(cold, (Some(false), "vllm weights".into()));
    assert_eq!(start(&["vllm/tp1/graph.py", "flashinfer/jit.log"]), (Some(true), "".into()));
    assert_eq!(start(&["vllm/tp2/graph.py"]), (Some(false), "vllm".into()));
}

#[test]
fn files_that_an_unknown_engine_may_never_read_do_not_make_its_start_warm() {
    let pod = Pod::new();
    pod.write("home/.triton/cache/kernel.so");
    let was_warm = |variables: &[(&str, &str)]| {
        pod.try_start(Engine::Custom, None, variables).unwrap().warmth().was_warm
    };
    assert_eq!(was_warm(&[]), None);
    assert_eq!(was_warm(&[("TRITON_CACHE_DIR", "home/.triton/cache")]), Some(true));
}
