//! Loops over iterators. Each kernel sweeps an array against the grain.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_zip(sums: &mut [f64], a: &[f64], x: &[f64], m: usize) {
    for (j, sum) in sums.iter_mut().enumerate() {
        *sum = a.chunks_exact(m).zip(x).map(|(row, x)| row[j] * x).sum();
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_chunks(a: &mut [f64], m: usize) {
    for j in 0..m {
        for (i, row) in a.chunks_exact_mut(m).enumerate() {
            row[j] = row[j] * 0.5 + i as f64;
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_inclusive(a: &mut [f64], n: usize, m: usize) {
    for j in 1..=m {
        for i in (0..n).rev() {
            a[i * m + j - 1] += j as f64;
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_step(a: &mut [f64], m: usize, columns: usize) {
    for j in 0..columns {
        for cell in a.iter_mut().skip(j).step_by(m) {
            *cell = *cell * 0.5 + j as f64;
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_step_sum(sums: &mut [f64], a: &[f64], m: usize) {
    for (j, sum) in sums.iter_mut().enumerate() {
        *sum += a.iter().skip(j).step_by(m).sum::<f64>();
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_skip(rows: &mut [Vec<f64>], n: usize, m: usize) {
    for j in 0..m {
        for (i, row) in rows.iter_mut().enumerate().take(n).skip(j) {
            row[j] += i as f64;
        }
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn kernel_rows(c: &mut [Vec<f64>], a: &[Vec<f64>], b: &[Vec<f64>]) {
    for (i, factors) in a.iter().enumerate() {
        for (j, cell) in c[i].iter_mut().enumerate() {
            *cell += factors.iter().zip(b).map(|(x, row)| x * row[j]).sum::<f64>();
        }
    }
}

/// The last chunk may be short.
#[inline(never)]
fn by_chunks(a: &[f64], x: &[f64]) -> Vec<f64> {
    let dot = |row: &[f64]| row.iter().zip(x).map(|(a, x)| a * x).sum();
    let mut sums: Vec<f64> = a.chunks_exact(x.len()).map(dot).collect();
    sums.push(0.0);
    for (i, row) in a.chunks(x.len()).enumerate() {
        sums[i] += dot(row);
    }
    sums
}

/// Ranges that end at the type's greatest value.
#[inline(never)]
fn to_the_top(a: &mut [f64; 256], from: u8, last: usize) {
    for j in from..=u8::MAX {
        for i in usize::MAX - 2..=last {
            a[j as usize] += (usize::MAX - i) as f64;
        }
    }
}

fn main() {
    set_hook(Box::new(|_| {}));
    for (n, m) in black_box([(0, 5), (1, 1), (33, 17), (131, 135)]) {
        let mut a: Vec<f64> = (0..n * m + m / 2).map(|at| 1.0 / (at + 1) as f64).collect();
        let (mut sums, x, mut table) = (vec![0.0; m], a[..n].to_vec(), [0.0; 256]);
        kernel_chunks(&mut a, m);
        kernel_inclusive(&mut a, n, m);
        kernel_zip(&mut sums, &a, &x, m);
        to_the_top(&mut table, n as u8, black_box(usize::MAX));
        // One column too many: the stores before the panic, and no others, must happen.
        let mut more = vec![0.0; m + 1];
        let overrun = AssertUnwindSafe(|| kernel_zip(&mut more, &a, &x, m));
        let panicked = n < 100 && catch_unwind(overrun).is_err();

        let mut rows: Vec<_> = a.chunks_exact(m).map(<[f64]>::to_vec).collect();
        let mut few: Vec<_> = rows.iter().take(4).cloned().collect();
        kernel_step(&mut a[..n * m], m, m);
        kernel_step_sum(&mut sums, &a[..n * m], m);
        kernel_skip(&mut rows, n, m);
        kernel_rows(&mut few, &rows[..n.min(4)], &rows);
        more.extend(by_chunks(&a[..n * m], &sums));
        if n < 100 {
            // A last row that is not whole, columns past the first row, and a row that is too short.
            kernel_step(&mut a, m, m);
            kernel_step(&mut a[..n * m], m, m + 2);
            kernel_step_sum(&mut more, &a, m);
            more.extend(by_chunks(&a, &sums));
            rows.iter_mut().skip(n / 2).for_each(|row| row.truncate(m / 2));
            let overrun = AssertUnwindSafe(|| kernel_skip(&mut rows, n, m));
            assert_eq!(catch_unwind(overrun).is_err(), n > 0);
        }
        let cells = a.iter().chain(&sums).chain(&more).chain(&table);
        let cells = cells.chain(rows.iter().chain(&few).flatten());
        let hash = cells.fold(0u64, |hash, cell| hash.wrapping_mul(31) ^ cell.to_bits());
        println!("{panicked} {hash:016x}");
    }
}
