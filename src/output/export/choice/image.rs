//! The image that an export names, so that it runs the engine that was measured.

use crate::engines;

/// `written` with the digest that ran, or else as it is with a note of why. `ran` are the image ids.
pub fn pinned(written: &str, ran: &[&str]) -> (String, Option<String>) {
    let tagged = written.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let repository = tagged.map_or(written, |(repository, _)| repository);
    // An image that was loaded into its node has an id that no registry knows.
    let digest = |id: &str| {
        let (from, digest) = id.split_once('@')?;
        (from == repository || from.ends_with(&format!("/{repository}"))).then(|| digest.to_owned())
    };
    let note = match ran {
        [] => "No image was recorded as measured; a sweep on one machine runs without one.".into(),
        _ if written.contains('@') => return (written.into(), None),
        [id] => match digest(id) {
            Some(digest) => return (format!("{written}@{digest}"), None),
            None => format!("The image is not pinned: it was measured as {id}."),
        },
        ids => format!("The image is not pinned: its tag meant {}.", ids.join(" and ")),
    };
    (written.into(), Some(note))
}

/// The image for an engine of this version that ran without one, and a note on it.
pub fn image_of(version: &str, written: &str) -> (String, String) {
    let (repository, tag) = written.rsplit_once(':').unwrap_or((written, ""));
    // What follows a `+` names a build of the release.
    let release = version.split('+').next().unwrap_or(version);
    let is_release = release.split('.').all(|part| part.parse::<u32>().is_ok());
    let tagged_by_version = engines::of_any(|engine| engine.release_repositories);
    let is_known = tagged_by_version.contains(&repository.trim_start_matches("docker.io/"));
    let ran = format!("The sweep ran version {version} of the engine, without an image");
    let names_it = tag.split('-').any(|part| part.trim_start_matches('v') == release);
    if is_release && is_known && !names_it {
        (format!("{repository}:v{release}"), format!("{ran}, so the tag is that release's."))
    } else {
        (written.into(), format!("{ran}. Check that this image has it, or add --image."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_pinned_only_to_a_digest_of_its_own_repository() {
        for (written, ran, image, noted) in [
            ("a/b:1", &["docker.io/a/b@sha256:9"][..], "a/b:1@sha256:9", false),
            ("host:5000/b", &["host:5000/b@sha256:9"], "host:5000/b@sha256:9", false),
            ("a/b:1", &["docker-pullable://a/b@sha256:9"], "a/b:1@sha256:9", false),
            ("a/b@sha256:8", &["docker.io/a/b@sha256:8"], "a/b@sha256:8", false),
            ("a/b:1", &["sha256:9"], "a/b:1", true),
            ("a/b:1", &["docker.io/library/import-1@sha256:9"], "a/b:1", true),
            ("a/b:1", &["a/b@sha256:8", "a/b@sha256:9"], "a/b:1", true),
            ("a/b:1", &[], "a/b:1", true),
        ] {
            let (pinned, note) = pinned(written, ran);
            assert_eq!((pinned.as_str(), note.is_some()), (image, noted), "{ran:?}");
        }
    }

    #[test]
    fn only_an_official_image_is_retagged_and_only_to_a_release() {
        for (version, written, image) in [
            ("0.32.0+cpu", "vllm/vllm-openai:v0.11.0", "vllm/vllm-openai:v0.32.0"),
            ("0.5.3", "docker.io/lmsysorg/sglang", "docker.io/lmsysorg/sglang:v0.5.3"),
            ("0.5.3", "lmsysorg/sglang:v0.5.3-cu129", "lmsysorg/sglang:v0.5.3-cu129"),
            ("0.33.0.dev7+g12ab", "vllm/vllm-openai:latest", "vllm/vllm-openai:latest"),
            ("0.32.0", "host:5000/ours:7", "host:5000/ours:7"),
        ] {
            let (chosen, note) = image_of(version, written);
            assert_eq!((chosen.as_str(), note.contains(version)), (image, true));
        }
    }
}
