//! A profile in Chrome's trace format, which Perfetto opens.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::Profile;
use super::timeline::Span;
use crate::cost::Activity;
use crate::support::error::Result;
use crate::support::files::write_atomically;

impl Profile {
    /// Writes a trace with a track for each activity of each IPU. All executions of a step in a loop are one event.
    pub fn to_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let ipus = |span: &Span| (span.first_ipu, span.num_ipus);
        let mut processes: BTreeMap<_, usize> = self.timeline.iter().map(|span| (ipus(span), 0)).collect();
        let mut events = Vec::new();
        for (number, (&(first, count), pid)) in processes.iter_mut().enumerate() {
            *pid = number;
            let name = if count == 1 {
                format!("IPU {first}")
            } else {
                format!("IPUs {first} to {}", first + count - 1)
            };
            events.push(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}));
            for &activity in Activity::ALL {
                let args = json!({"name": activity.name()});
                events.push(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": activity as usize, "args": args}));
            }
        }
        for span in &self.timeline {
            let (step, pid) = (&self.steps[span.step], processes[&ipus(span)]);
            let mut work = self.event(span, pid, step.kind.activity(), span.cycles);
            work["cat"] = step.kind.name().into();
            work["args"] = json!({
                "count": span.count,
                "cycles": span.cycles,
                "estimate": step.estimate_source.name(),
                "source": step.source_line.as_ref().map(|_| step.source_lines.join(", ")),
            });
            events.push(work);
            // A sync step is on the track of waiting already.
            if span.sync > 0 && step.kind.activity() != Activity::Sync {
                events.push(self.event(span, pid, Activity::Sync, span.sync));
            }
        }
        write_atomically(path.as_ref(), &json!({"traceEvents": events, "displayTimeUnit": "ns"}).to_string())
    }

    /// A slice over the first `cycles` of a span.
    fn event(&self, span: &Span, pid: usize, track: Activity, cycles: u64) -> Value {
        // Perfetto keeps whole nanoseconds, and drops a slice that its own rounding makes overlap the one before.
        let nanoseconds = |cycles: u64| (1e9 * cycles as f64 / self.machine.clock_frequency).round();
        let (start, end) = (nanoseconds(span.start), nanoseconds(span.start.saturating_add(cycles)));
        let name = &self.steps[span.step].name;
        json!({
            "ph": "X", "name": name, "cat": track.name(), "pid": pid, "tid": track as usize,
            "ts": start / 1e3, "dur": (end - start) / 1e3,
        })
    }
}
