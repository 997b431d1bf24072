//! Copies what the agents report into the trial's status, and announces each step that it shows.

use super::attempt::Attempt;
use crate::{
    api::status::{EngineInfo, Phase, Replica, Signal, server_name},
    controller::{NodePool, Role, Severity},
};

impl Attempt<'_> {
    pub fn record_replicas(&mut self) {
        // Until the servers start, a replica may still land elsewhere.
        if self.status.phase == Phase::Placing {
            return;
        }
        if let Some(worker) = self.workers.router()
            && let Some(new) = self.workers.described(worker, &NodePool::default())
        {
            let old = self.status.router.replace(new.clone()).unwrap_or_default();
            self.note_steps(&old, &new);
        }
        for worker in self.workers.of(Role::Server) {
            let Some((agent, new)) = worker.agent().zip(self.workers.described(worker, self.pool))
            else {
                continue;
            };
            let Some(stored) = self.status.replicas.get_mut(worker.id.index as usize) else {
                continue;
            };
            let old = stored.clone();
            // A node that is cordoned in mid-trial is no longer described.
            *stored = Replica {
                image_id: new.image_id.clone().or(old.image_id.clone()),
                gpu_model: old.gpu_model.clone().or(new.gpu_model.clone()),
                gpus_shared: old.gpus_shared,
                ..new
            };
            self.status.simulated |= agent.simulated;
            if worker.id.index == 0 && agent.facts.model.is_some() {
                self.status.model_files.clone_from(&agent.facts.model);
            }
            if worker.id.index == 0 && agent.engine != EngineInfo::default() {
                // An attempt that dies while loading says nothing of the points before it.
                let earlier = self.status.engine.take().and_then(|engine| engine.version);
                let version = agent.engine.version.clone().or(earlier);
                self.status.engine = Some(EngineInfo { version, ..agent.engine.clone() });
            }
            self.note_steps(&old, &agent.replica);
        }
    }

    fn note_steps(&mut self, old: &Replica, new: &Replica) {
        if let (None, Some(seconds)) = (old.startup_seconds, new.startup_seconds) {
            let replica = server_name(new.role, new.index, None);
            let start = match new.warm_start {
                Some(true) => " (warm start)".into(),
                Some(false) => format!(" (cold start: {})", new.caches_filled.join(", ")),
                None => String::new(),
            };
            self.note(
                Severity::Detail,
                "Healthy",
                format!("{replica} healthy after {seconds:.1} s{start}"),
            );
        }
        let name = new.name();
        if let Some(signal) = new
            .stopped_by
            .filter(|signal| *signal > Signal::Interrupt && old.stopped_by != Some(*signal))
        {
            self.note(
                Severity::Warning,
                "Escalated",
                format!("{name} still has processes; escalating to {signal}"),
            );
        }
        if let (None, Some(seconds), Some(signal)) =
            (old.stop_seconds, new.stop_seconds, new.stopped_by)
        {
            self.note(
                Severity::Detail,
                "Stopped",
                format!("{name} stopped by {signal} after {seconds:.1} s"),
            );
        }
        if let (None, Some(seconds)) = (old.release_seconds, new.release_seconds) {
            self.note(
                Severity::Detail,
                "GpusReleased",
                format!("{name} GPU memory back at baseline after {seconds:.1} s"),
            );
        }
    }
}
