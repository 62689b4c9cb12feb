//! The loop order with the smallest strides innermost, with whatever distribution that takes.

use crate::isl;
use crate::search::order::Aim;
use crate::search::reorder;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    reorder::propose(site, proposals, Aim::Strides, |_| Ok(())).map(drop)
}
