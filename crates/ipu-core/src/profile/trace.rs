//! A profile in Chrome's trace format, which Perfetto opens.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::Profile;
use super::timeline::Span;
use crate::cost::Activity;
use crate::support::error::Result;
use crate::support::files::write_atomically;

/// Below this many ticks, a time survives the trip through microseconds in floating point.
const MOST_TICKS: f64 = (1u64 << 46) as f64;

/// Puts times on a grid that Perfetto reads back exactly.
///
/// Perfetto rounds the start and the length of a slice to nanoseconds separately, and drops a slice that then
/// overlaps the one before. A tick is a nanosecond or, for a run of many hours, a power of two of microseconds.
struct TraceClock {
    cycles_per_microsecond: f64,
    ticks_per_microsecond: f64,
}

impl TraceClock {
    fn of(profile: &Profile) -> TraceClock {
        let cycles_per_microsecond = profile.machine.clock_frequency / 1e6;
        let ends = profile.traced_spans().iter().map(|span| span.start.saturating_add(span.cycles));
        let microseconds = ends.max().unwrap_or(0) as f64 / cycles_per_microsecond;
        let mut ticks_per_microsecond = 1e3;
        while microseconds * ticks_per_microsecond > MOST_TICKS {
            ticks_per_microsecond = (ticks_per_microsecond / 2.0).min(1.0);
        }
        TraceClock { cycles_per_microsecond, ticks_per_microsecond }
    }

    fn ticks(&self, cycles: u64) -> f64 {
        (cycles as f64 / self.cycles_per_microsecond * self.ticks_per_microsecond).round()
    }
}

/// The number of a track. As on a host, no two processes share one.
fn thread(pid: usize, activity: Activity) -> usize {
    pid * Activity::ALL.len() + activity as usize
}

impl Profile {
    fn traced_spans(&self) -> &[Span] {
        self.executions.as_ref().map_or(&self.timeline, |executions| &executions.spans)
    }

    /// Writes a trace with a track for each activity of each IPU.
    ///
    /// With the Engine's option `trace`, each execution of a step is an event. Without it, all executions of a step in
    /// a loop are one event, and IPUs that go in step share their tracks.
    pub fn to_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let ipus = |span: &Span| (span.first_ipu, span.num_ipus);
        let mut processes: BTreeMap<_, usize> =
            self.traced_spans().iter().map(|span| (ipus(span), 0)).collect();
        let mut events = Vec::new();
        // Perfetto keeps process 0 and thread 0 for the kernel's idle task.
        for ((&(first, count), pid), number) in processes.iter_mut().zip(1..) {
            *pid = number;
            let name = if count == 1 {
                format!("IPU {first}")
            } else {
                format!("IPUs {first} to {}", first + count - 1)
            };
            events.push(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}));
            for &activity in Activity::ALL {
                let args = json!({"name": activity.name()});
                events.push(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": thread(*pid, activity), "args": args}));
            }
        }
        let clock = TraceClock::of(self);
        for span in self.traced_spans() {
            let (step, pid) = (&self.steps[span.step], processes[&ipus(span)]);
            let mut work = self.event(&clock, span, pid, step.kind.activity(), span.cycles);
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
                events.push(self.event(&clock, span, pid, Activity::Sync, span.sync.min(span.cycles)));
            }
        }
        if self.executions.as_ref().is_some_and(|executions| executions.is_cut_short) {
            let end = self.traced_spans().last().map_or(0, |span| span.start.saturating_add(span.cycles));
            let at = clock.ticks(end) / clock.ticks_per_microsecond;
            events.push(
                json!({"ph": "i", "s": "g", "name": "The trace is full, and the run goes on", "ts": at}),
            );
        }
        write_atomically(path.as_ref(), &json!({"traceEvents": events, "displayTimeUnit": "ns"}).to_string())
    }

    /// A slice over the first `cycles` of a span.
    fn event(&self, clock: &TraceClock, span: &Span, pid: usize, track: Activity, cycles: u64) -> Value {
        let (start, end) = (clock.ticks(span.start), clock.ticks(span.start.saturating_add(cycles)));
        let name = &self.steps[span.step].name;
        json!({
            "ph": "X", "name": name, "cat": track.name(), "pid": pid, "tid": thread(pid, track),
            "ts": start / clock.ticks_per_microsecond, "dur": (end - start) / clock.ticks_per_microsecond,
        })
    }
}
