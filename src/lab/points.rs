//! The points that a number of misses earns.

use super::harness::Shape;

/// A size that is graded: full points up to `low` misses, and none from `high` on.
#[derive(Debug, Clone, Copy)]
pub struct Graded {
    pub shape: Shape,
    pub max_points: u32,
    pub low: u64,
    high: u64,
}

pub const GRADED: [Graded; 3] = [
    Graded { shape: Shape { m: 32, n: 32 }, max_points: 8, low: 300, high: 600 },
    Graded { shape: Shape { m: 64, n: 64 }, max_points: 8, low: 1300, high: 2000 },
    Graded { shape: Shape { m: 61, n: 67 }, max_points: 10, low: 2000, high: 3000 },
];

impl Graded {
    /// In tenths of a point. The arithmetic is the driver's, so that ties round the same way.
    pub fn tenths(&self, misses: u64) -> u32 {
        let over = misses.clamp(self.low, self.high) - self.low;
        let points =
            (1.0 - over as f64 / (self.high - self.low) as f64) * f64::from(self.max_points);
        // Python 2 rounds the exact value, halves up; `points * 10.0` alone would round twice.
        let nearest = (points * 10.0).round();
        nearest as u32 - u32::from(points.mul_add(10.0, 0.5 - nearest) < 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_fall_in_a_line_between_the_thresholds() {
        let tenths = [0, 300, 343, 450, 599, 600, u64::MAX].map(|misses| GRADED[0].tenths(misses));
        assert_eq!(tenths, [80, 80, 69, 40, 0, 0, 0]);
    }

    #[test]
    fn ties_round_as_in_the_driver() {
        // 9.95 is a little less in binary, and 1.25 is exact.
        assert_eq!([2005, 2875].map(|misses| GRADED[2].tenths(misses)), [99, 13]);
    }
}
