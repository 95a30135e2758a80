//! The floating-point control: how built-in operations round, and what stops them.

/// Some settings of the floating-point control. One that is `None` stays as it is. At first none is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FloatingPointBehaviour {
    /// Whether a NaN that comes from numbers, as that of `0 / 0` does, fails the vertex.
    pub invalid: Option<bool>,
    /// Whether an infinity that comes from a zero, as that of `1 / 0` or `log(0)` does, fails the vertex.
    pub divide_by_zero: Option<bool>,
    /// Whether a result that is too large for its type fails the vertex.
    pub overflow: Option<bool>,
    /// Whether halves and quarters round up or down at random, the more likely the nearer.
    pub stochastic_rounding: Option<bool>,
    /// Whether a half or a quarter that is too large becomes a NaN, or else the largest number. Until this is set, a
    /// quarter becomes a NaN, and a half follows the device's `accurate_half`.
    pub nan_on_overflow: Option<bool>,
}

impl FloatingPointBehaviour {
    fn settings(&mut self) -> [&mut Option<bool>; 5] {
        let FloatingPointBehaviour {
            invalid,
            divide_by_zero,
            overflow,
            stochastic_rounding,
            nan_on_overflow,
        } = self;
        [invalid, divide_by_zero, overflow, stochastic_rounding, nan_on_overflow]
    }

    /// Two bits for each setting: whether it is given, and whether it is on.
    pub(crate) fn to_bits(mut self) -> u32 {
        self.settings()
            .into_iter()
            .fold(0, |bits, setting| bits << 2 | setting.map_or(0, |is_on| 2 | u32::from(is_on)))
    }

    #[inline]
    pub(crate) fn from_bits(bits: u32) -> FloatingPointBehaviour {
        let mut behaviour = FloatingPointBehaviour::default();
        for (place, setting) in behaviour.settings().into_iter().rev().enumerate() {
            *setting = (bits >> (2 * place) & 2 != 0).then_some(bits >> (2 * place) & 1 != 0);
        }
        behaviour
    }

    pub(crate) fn changed_by(mut self, mut changes: FloatingPointBehaviour) -> FloatingPointBehaviour {
        self.settings().into_iter().zip(changes.settings()).for_each(|(old, new)| *old = new.or(*old));
        self
    }

    #[inline]
    pub(crate) fn has_traps(self) -> bool {
        [self.invalid, self.divide_by_zero, self.overflow].contains(&Some(true))
    }

    /// Whether any result may differ from what it is at first.
    #[inline]
    pub(crate) fn is_unusual(self) -> bool {
        self.has_traps() || self.stochastic_rounding == Some(true) || self.nan_on_overflow.is_some()
    }
}
