//! The one loop in which both sides of a stream wait.

use std::time::{Duration, Instant};

use super::states::Obstacle;
use crate::support::error::Result;
use crate::support::observer::Watch;

/// How long a wait outlasts an obstacle that another thread could still remove. A program that runs again straight
/// after a failure thus keeps the threads that fill and drain its streams.
pub(super) const GRACE: Duration = Duration::from_millis(750);

/// Waits until `ready`, in slices between which the observer can interrupt. Returns why it gave up, if it did.
///
/// `obstacle` is asked before `ready`, so whatever came before the obstacle is still seen.
pub(super) fn wait(
    watch: &Watch,
    mut ready: impl FnMut(Duration) -> bool,
    obstacle: impl Fn() -> Option<Obstacle>,
    timeout: Option<Duration>,
) -> Result<Option<Obstacle>> {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let mut doubtful_since = None;
    loop {
        let left =
            deadline.map_or(Watch::INTERVAL, |deadline| deadline.saturating_duration_since(Instant::now()));
        let obstacle = obstacle();
        doubtful_since = obstacle.as_ref().map(|_| doubtful_since.unwrap_or_else(Instant::now));
        let is_out_of_grace = doubtful_since.is_some_and(|since| since.elapsed() >= GRACE);
        // A call with no time to wait is only asking whether the ring is ready.
        let has_waited_in_vain = left.is_zero() && timeout != Some(Duration::ZERO);
        let verdict = obstacle
            .filter(|obstacle| obstacle.is_final() || is_out_of_grace || has_waited_in_vain)
            .or_else(|| timeout.filter(|_| left.is_zero()).map(Obstacle::TimedOut));
        if ready(if verdict.is_some() { Duration::ZERO } else { left.min(Watch::INTERVAL) }) {
            return Ok(None);
        }
        if verdict.is_some() {
            return Ok(verdict);
        }
        watch.check()?;
    }
}
