//! The times of a run. Inside the propagator every time is a reading of this clock.

/// From a start this large, the clock counts from the start. At 1.7e9 s, doubles are 0.2 µs apart, which is too coarse for
/// a contact.
const LARGE_START: f64 = 1e7;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    /// The time at which it reads 0.
    pub origin: f64,
    /// Its readings at the run's two ends.
    pub start: f64,
    pub end: f64,
    /// +1 forward, −1 backward.
    pub direction: f64,
    end_time: f64,
}

impl Clock {
    pub fn new(start: f64, end: f64, direction: f64) -> Self {
        Self::with_origin(if start.abs() >= LARGE_START { start } else { 0.0 }, start, end, direction)
    }

    pub fn with_origin(origin: f64, start: f64, end: f64, direction: f64) -> Self {
        Self { origin, start: start - origin, end: end - origin, direction, end_time: end }
    }

    /// The same clock, for a run that ends at this reading.
    pub fn until(&self, end: f64) -> Self {
        Self { end, end_time: self.time_of(end), ..*self }
    }

    pub fn reading_at(&self, time: f64) -> f64 {
        time - self.origin
    }

    #[inline(always)]
    pub fn time_of(&self, reading: f64) -> f64 {
        if self.origin == 0.0 {
            reading
        } else if reading == self.end {
            self.end_time
        } else {
            self.origin + reading
        }
    }

    pub fn length(&self) -> f64 {
        (self.end - self.start).abs()
    }

    /// Whether `a` comes strictly before `b`, in the order of the run.
    #[inline(always)]
    pub fn is_before(&self, a: f64, b: f64) -> bool {
        (b - a) * self.direction > 0.0
    }

    #[inline(always)]
    pub fn earlier(&self, a: f64, b: f64) -> f64 {
        if self.is_before(b, a) { b } else { a }
    }

    /// How far rounding may have put a reading from the time that was meant.
    pub fn rounding(&self, reading: f64) -> f64 {
        4.0 * f64::EPSILON * reading.abs().max(self.start.abs()) + f64::EPSILON * self.origin.abs()
    }
}
