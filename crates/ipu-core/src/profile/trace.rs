//! A profile in Chrome's trace format, which Perfetto opens.

use std::path::Path;

use serde_json::json;

use super::Profile;
use crate::cost::Activity;
use crate::error::Result;
use crate::files::write_atomically;

impl Profile {
    /// Writes a trace with a track for each activity. All executions of a step in a loop are one event.
    pub fn to_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let microseconds = |cycles: u64| 1e6 * cycles as f64 / self.machine.clock_frequency;
        let track = |&activity: &Activity| json!({"ph": "M", "name": "thread_name", "pid": 0, "tid": activity as usize, "args": {"name": activity.name()}});
        let (mut events, mut start): (Vec<_>, u64) = (Activity::ALL.iter().map(track).collect(), 0);
        for span in &self.timeline {
            let step = &self.steps[span.step];
            let args = json!({"count": span.count, "cycles": span.cycles, "estimate": step.estimate_source.name(), "source": step.source_line});
            let track = step.kind.activity() as usize;
            let ts = microseconds(start);
            let dur = microseconds(span.cycles);
            events.push(json!({"ph": "X", "name": step.name, "cat": step.kind.name(), "pid": 0, "tid": track, "ts": ts, "dur": dur, "args": args}));
            if span.sync > 0 {
                events.push(json!({"ph": "X", "name": step.name, "cat": "sync", "pid": 0, "tid": Activity::Sync as usize, "ts": ts, "dur": microseconds(span.sync)}));
            }
            start = start.saturating_add(span.cycles);
        }
        write_atomically(path.as_ref(), &json!({"traceEvents": events, "displayTimeUnit": "ns"}).to_string())
    }
}
