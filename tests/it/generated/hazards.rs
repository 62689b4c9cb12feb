//! Shapes in which a fault shows only under one plan, and in few of their forms.
//!
//! The cost model seldom picks that plan at these sizes, so each shape comes with its steps. Both
//! are written as [idioms](super::idioms) are, and the first of each choice is the most hazardous.

/// A nest, and steps for it.
pub type Hazard = (&'static str, &'static str);

const SWAP: &str = "<<interchange L2 L1|tile L2=4>>";

pub const HAZARDS: &[Hazard] = &[
    // Sizes and pointers that the loops overwrite.
    (
        "FOR(j, 0, m) FOR(i, 0, box->n_) {
           box->counts[i][0] = <<0|j % 2|i>>; <<|C(i, j) += A(i, j);>>
         }",
        SWAP,
    ),
    (
        "<<FOR(k, 0, 1) *box->size = 0, *box->slot = 0;|FOR(k, 0, m) *box->size = k % 3;|>>
         FOR(j, 0, m) FOR(i, 0, box->n_) {
           C(i, j) += ((T *)box->a)[i * ld + j];
           <<|if (i == 4) *box->size = 2;|*box->slot = j % 2 ? a : b;|*(byte *)box->size = j % 7;>>
         }",
        "tile L2=4",
    ),
    (
        "FOR(k, 0, m) { <<*box->size|B(0, k) = 1; *box->size>> = 0; }
         FOR(j, 0, box->n_) FOR(i, 0, *box->other_size) C(i, j) += A(i, j);",
        "<<interchange L3 L2|tile L3=4>>",
    ),
    // A local array, and a pointer from memory that may lead to it.
    (
        "T line[120] = {0}, *volatile held = <<line + 1|a|line|b>>, *from = held;
         FOR(j, 0, m) FOR(i, 0, n) C(i, j) = line[i] = MIX(from[i], <<A(i, j)|line[i]>>);",
        SWAP,
    ),
    // Packed rows with others between them.
    (
        "FOR(i, 0, n) FOR(j, 0, m)
           C(i, j) = a[<<(2 * j + 1) * ld + i|(2 * i + 1) * ld + j|(2 * j + m % 2) * ld + i|(2 * (m - j) + 1) * ld + i>>];",
        "tile L1=<<4|8>> L2=<<8|3>>; pack L2t S1.1<<|; vectorize L2=4>>",
    ),
    // Several versions, with results.
    (
        "FOR(i, 0, n) FOR(j, 0, m) { s0 = MIX(<<s0|s1|B(i, 0)>>, A(i, j)); C(i, j) <<=|+=>> s0; <<|s1 += s0;>> }",
        "specialize L1 L2=<<3|9|7>>; otherwise L1; <<specialize L1 L1=9; otherwise L1;|>> cutoff L2=<<8|14>>; tile L2=4",
    ),
    // Cells that a counter in memory chooses.
    (
        "for (j = 0; j < m; j++) for (i = 0; i < n; i++)
           <<C(i, j) += WAVE(A(j, 0))|C(i, j) += WAVE(A(i, 0))|if (C(i, 0) > B(0, 0)) C(i, j + 1) += 1>>;",
        "tile L2=4",
    ),
    // Divisions that only a test keeps from trapping.
    (
        "FOR(i, 0, n) FOR(j, 0, m) {
           int by = <<indices[j] % 3|j - i|indices[(i + j) / 2] & 1>>;
           if (by) C(i, j) <<=|+=>> (T)(<<100 / by|100 % by|(i + j) / by>> & 63) + OVER(A(i, j), B(i, j));
         }",
        "vectorize L2=<<8|4|6>>",
    ),
    // Calls in place, with work that leaves its loop.
    (
        "FOR(i, 0, n) FOR(j, 0, <<m|n>>)
           <<c[i]|b[i]|c[i * ld + j]|c[j]>> <<+=|=>> MIX(<<WAVE(a[i])|ROOT(a[i])|WAVE(a[j])|WAVE(a[0])>>, (T)j);",
        "<<unroll-jam L1=2|tile L2=4>>",
    ),
    // Ordered sums under tests of counters and of data.
    (
        "FOR(i, 0, n) FOR(j, 0, m)
           if (<<j == i|j > 2 && A(i, j) < 0|i + j < 9>> || <<B(i, j) * B(i, j) > (T)0.03|A(i, j) - B(i, j) < 1>>)
             C(0, i) += OVER(<<A(i, j)|A(i, j) * A(i, j)>>, B(j, 1));",
        "detach S1; vectorize L2=<<8|4>> except S1",
    ),
    // Searches that start at different places.
    (
        "FOR(j, 0, m) {
           int at;
           for (at = <<j; at < n; at++|n - j; at > 0; at--|j / 2; at < m; at += 2|0; at < j; at++>>)
             if (<<A(at, j) > B(0, j)|A(at, j) > A(j, at)|indices[at] < j>>) break;
           C(0, j) = (T)at;
         }",
        "<<vectorize L1=8|unroll-jam L1=2>>",
    ),
    // Lanes that run on alone.
    (
        "FOR(j, 0, m) {
           int at = 0, most = <<j % 7 == 3 ? 70 : j % 3|indices[j]|j % 16 == 9 ? n : 0>>;
           s0 = A(0, j);
           while (at < <<75|n>> && at != most) { s0 = MIX(s0, <<A(at, j)|(T)at|B(0, j)>>); <<|C(at, j) = s0;>> at++; }
           B(1, j) = MIX(s0, (T)at);
         }",
        "vectorize L1=<<8|4|16|6>>",
    ),
    // Stores in branches, in rows that take turns.
    (
        "FOR(i, 0, n) FOR(j, 1, m) {
           T *now = c + i % 2 * 100, *last = c + (i + 1) % 2 * 100;
           if (A(0, i) < B(0, j)) <<now[j] = last[j - 1];|{ now[j] = last[j - 1]; B(1, j) = now[j]; }>>
           <<else|else if (last[j] > 0) now[j] = last[j]; else|else if (last[j] > 0)>> now[j] = MIX(last[j], now[j - 1]);
         }",
        "roll L2 c=500",
    ),
    // Indices in a scratch line.
    (
        "FOR(j, 0, m) {
           FOR(i, 0, n) line[i] = indices[i] + (A(i, j) > A(j, i));
           FOR(i, 1, n) C(i, j) = MIX(<<C(i - 1, j)|A(i, j)>>, (T)indices[line[i] + <<j|0>>]);
         }",
        "privatize L1 line=500; peel L1=-1; vectorize L1=<<4|8>>",
    ),
    // Multiply-adds whose operands become constants only in the new loops.
    (
        "FOR(j, 0, <<24|7|12>>) FOR(i, 0, n)
           C(i, j) = <<(T)j * (T)0.1 - 1|(T)(j + 3) * (T)1.3 + (T)0.7|A(i, j) * (T)(j * 0.7 - 2.1 + 9)>>;",
        "<<interchange L2 L1|unroll-jam L1=24>>",
    ),
    // Recurrences in rows that are jammed.
    (
        "FOR(i, 1, n) FOR(j, 1, m) {
           C(i, j) = MIX(C(i, j - 1), <<A(i, j)|C(i - 1, j)|C(i - 1, j - 1)|C(i, j + 1)>>);
           <<|C(i, j - 1) = B(i, j);|A(i, j) = MIX(A(i, j - 1), C(i, j - 1));|if (B(i, j) > 0) C(i, j) = 1;>>
         }",
        "unroll-jam L1=<<4|2|3>>",
    ),
    // Integers that are also read as floats, under a test that never passes.
    (
        "FOR(j, 0, m) FOR(i, 0, <<n|5>>)
           if (ld < 0 && ((float *)marks[i])[7] > 0 || marks[i][7] > 0) marks[i][j] = <<-1 - j|j % 2 - 1>>;",
        SWAP,
    ),
];
