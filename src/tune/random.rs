//! Random changes to a list of fetches, for annealing.

/// The odds against taking a change that adds one fault.
const ODDS: usize = 40;

/// SplitMix64. It is written out because the chosen schedule must not change with a crate's version.
pub struct Random(pub u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (((bits >> 32) * limit as u64) >> 32) as usize
    }

    /// Whether to take a change that adds this many faults: for each, with odds of 1 in `ODDS`.
    pub fn accepts(&mut self, worse: i32) -> bool {
        (0..worse).all(|_| self.below(ODDS) == 0)
    }

    /// Moves some fetches, or puts another of this many lines in the place of one.
    pub fn change(&mut self, fetches: &mut [usize], lines: usize) {
        let (a, b) = (self.below(fetches.len()), self.below(fetches.len()));
        match self.below(8) {
            6 => fetches[a] = self.below(lines),
            7 => {
                fetches[a] = self.below(lines);
                fetches.swap(a, b);
            }
            way => self.permute(fetches, [a, b], way),
        }
    }

    /// Only moves some fetches.
    pub fn reorder(&mut self, fetches: &mut [usize]) {
        let (ends, way) = ([self.below(fetches.len()), self.below(fetches.len())], self.below(6));
        self.permute(fetches, ends, way);
    }

    fn permute(&mut self, fetches: &mut [usize], [a, b]: [usize; 2], way: usize) {
        let stretch = &mut fetches[a.min(b)..=a.max(b)];
        match way {
            0 | 1 => stretch.rotate_left(1),
            2 | 3 => stretch.rotate_right(1),
            4 => stretch.rotate_left(self.below(stretch.len())),
            _ => fetches.swap(a, b),
        }
    }
}
