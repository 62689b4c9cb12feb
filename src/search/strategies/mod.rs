//! The strategies of `--auto`. Each is one file, and one line in [`STAGES`].

mod beside_order;
mod borders;
mod chains;
mod collapse;
mod crossing;
mod diagonals;
mod dot_products;
pub mod fission;
mod fusion;
mod inner_vectors;
pub mod interchange;
mod jam;
mod kernel;
mod outer_vectors;
mod read_ahead;
mod rebuild;
mod records;
mod scatter;
mod scratch_lines;
mod shared_calls;
mod skipped_zeros;
mod spmd;
mod streams;
mod systems;
mod time;
mod wavefront;

use super::site::Strategy;

/// A stage works on the best results of those before it. Within a stage, order means nothing.
pub const STAGES: &[&[Strategy]] = &[
    // The order of the loops.
    &[kernel::propose, interchange::propose, skipped_zeros::propose],
    // What an innermost loop holds.
    &[fission::propose, read_ahead::propose],
    // Locality.
    &[crossing::propose, fusion::propose, streams::propose, time::propose],
    // Registers and lanes.
    &[
        chains::propose,
        collapse::propose,
        diagonals::propose,
        dot_products::propose,
        inner_vectors::propose,
        jam::propose,
        outer_vectors::propose,
        records::propose,
        scatter::propose,
        scratch_lines::propose,
        shared_calls::propose,
        spmd::propose,
        systems::propose,
        wavefront::propose,
    ],
    // The ends of rows.
    &[borders::propose],
    // What the guard gains by itself.
    &[rebuild::propose],
    // Statements split in two. This stays last, so that all else is tried on whole ones.
    &[beside_order::propose],
];
