//! The shapes that `--auto` has mechanisms for, each with near misses that forbid them.
//!
//! `<<a|b>>` is a choice. `FOR(i, first, end)` counts up. No subscript is negative or exceeds the
//! greater size by more than 8; one into `a` or `c` itself stays below 20,000.

use super::kernel::Pick;

pub const IDIOMS: &[&str] = &[
    // Products.
    "<<FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, n)|FOR(i, 0, n) FOR(k, 0, m) FOR(j, 0, m)
      |FOR(k, 0, n) FOR(j, 0, m) FOR(i, 1, n)|FOR(i, 0, n) FOR(j, 0, i + 1) FOR(k, 0, m)
      |FOR(i, 0, n) FOR(j, 0, m) FOR(k, i, n)|FOR(i, 0, n) FOR(j, 0, m) DOWN(k, 0, m)
      |FOR(i, 0, n) DOWN(j, 0, m) FOR(k, 0, j)|FOR(i, 0, n) FOR(j, 0, 5) FOR(k, 0, m)>>
       <<|||if (A(i, k) < B(k, j))|if (i != j)|if (A(i, k) < A(k, i))>>
       C(i, j) <<+=|-=>> <<A(i, k)|A(k, i)|HALF * A(i, k)|A(0, k)|C(i, k)>>
         * <<B(k, j)|B(j, k)|A(j, k)|B(k, j + 1)|A(k, j)|C(k, j)|(T)(j + k)>>;",
    "FOR(i, 0, n) FOR(j, <<0|i>>, m) {
       s0 = <<0|C(i, j)|B(0, j)|HALF * C(i, j)>>;
       FOR(k, 0, <<n|m|i|j|7>>) s0 += <<A(i, k)|A(k, i)>> * <<B(k, j)|B(j, k)|A(k, j)>>;
       <<C(i, j) = s0|C(i, j) += s0|C(i, j) = s0 < 1 ? s0 : 1|C(i, j) = C(j, i) = s0
        |if (s0 < 1) C(i, j) = s0|s1 += s0>>;
     }",
    "FOR(i, 0, n) {
       FOR(j, 0, <<m|i + 1>>) C(i, j) <<*= HALF|= 0|= B(i, j)>>;
       FOR(k, 0, n) { s1 = A(i, k); FOR(j, 0, <<m|i + 1>>) C(i, j) += s1 * <<B(k, j)|A(j, k)>>; }
     }
     <<|FOR(i, 0, n) FOR(j, 0, m) { A(i, j) = 0; FOR(k, 0, m) A(i, j) += C(i, k) * B(k, j); }>>",
    "FOR(i, 0, n) FOR(j, 0, m) {
       s0 = s1 = 0;
       FOR(k, 0, m) { s0 += A(i, k) * B(k, j); s1 <<+=|-=>> A(i, k) * <<B(k + 1, j)|s0>>; }
       C(i, j) = MIX(s0, s1);
     }",
    "FOR(i, 0, n) { <<|C(0, i) = 0;>> FOR(j, 0, m) C(0, i) += <<A(i, j)|A(j, i)>> * B(0, j);
       <<|FOR(j, 0, m) <<C(1, j)|B(1, j)>> += A(i, j) * C(0, i);>> }",
    "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, <<n|5>>)
       c[i * 240 + <<j|2 * j|3 * j + 1>>] += a[i * 100 + k] * b[k * 240 + <<2 * j|3 * j + 2|2 * j + k % 2|230 - 2 * j>>];",
    "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, 4) FOR(l, 0, 3)
       c[i * 100 + j] += a[i * 16 + 4 * k + l] * b[k * 240 + <<2|3>> * j + l];",
    "<<FOR|DOWN>>(i, 0, n) <<FOR|DOWN>>(k, 0, <<m|4>>)
       c[<<i + k|i - k + 80|160 - i - k>>] += a[i] * <<b[k]|c[k]|B(k, i)>>;",
    "FOR(i, 0, n) FOR(k, 0, m) if (A(i, k) <<!= 0|!= A(0, 0)|< B(0, 0)>>) FOR(j, 0, <<m|n|k>>)
       <<C|C|C|A>>(i, j) += A(i, k) * B(k, j);",
    // Pixels whose number of channels is known only at run time.
    "int depth = n % 3 + <<2|3>>, rows = n < 20 ? n : 20;
     FOR(i, 0, rows) FOR(j, 1, m) FOR(k, 0, depth) {
       s0 = <<0|b[k]>>;
       FOR(l, 0, 3) s0 += <<a|a|c>>[((i + <<l|0>>) * m + j + l - 1) * depth + k];
       <<c[(i * m + j) * depth + k] =|c[(k * rows + i) * m + j] =|c[i * m + j] +=|s1 +=>> s0;
     }",
    // Scratch lines.
    "FOR(j, 0, m) {
       FOR(i, <<0|0|1>>, <<n|n|j + 1>>) <<||if (B(i, j) < 0)>> c[i] = <<A(i, j)|MIX(A(i, j), B(i, j))|c[i] + A(i, j)>>;
       s0 = 0;
       <<FOR|DOWN>>(i, 1, n) { s0 = MIX(s0, c[<<i|i - 1|i + 1>>]); <<|c[i] = s0;>> A(i, j) = s0; }
     }",
    // Dynamic programs in one row, in rows that take turns, and in a whole table.
    "FOR(i, 0, n) {
       s0 = c[0]; <<|c[0] = A(i, 0);>>
       FOR(j, 1, m) { s1 = c[j]; c[j] = MIX(MIX(s0, s1), c[j - <<1|1|2 * (j > 1)>>]) + b[j]; s0 = s1; }
       <<|A(i, 1) = c[m];>>
     }",
    "T *u = a, *v = <<b|b|a + 1>>, *old;
     FOR(i, 0, n) {
       <<|v[0] = (T)i;>>
       <<FOR|FOR|DOWN>>(j, 1, m) v[j] = MIX(MIX(u[j], u[j <<- 1|+ 1>>]), v[j <<- 1|+ 1>>]) + c[<<i|j>>];
       old = u, u = v, v = old;
     }",
    "<<FOR(i, 1, n) FOR(j, 1, m)|FOR(i, 1, n) FOR(j, i, m)|FOR(i, 1, n) FOR(j, 1, i)>>
       C(i, j) = a[i] < b[j] ? C(i - 1, j - 1) : MIX(C(i - 1, j), C(i, j - 1));",
    // Tables of neighbours, and windows with holes.
    "FOR(i, 0, n) FOR(j, 0, m)
       <<c|c|a>>[i * 100 + j] = OVER(a[i * 100 + <<indices[j]|(indices[j] > 90 ? 0 : j + 1)>>], a[indices[i] * 100 + j]);",
    "FOR(i, 1, n - 1) FOR(j, 1, m - 1) {
       s0 = 0;
       FOR(k, -1, 2) FOR(l, -1, 2) if (<<k * k + l * l|k != l|k != l && j + l < n>>) s0 = MIX(s0, A(i + k, j + l));
       <<C|C|A>>(i, j) = s0;
     }",
    "FOR(i, 0, n) { int by = indices[i] - <<0|3>>, worth = indices[i + 1]; T *p = c + 8;
       <<for (int w = m; w >= by; w--)|for (int w = by; w < m; w++)|for (int w = m; w >= 0 && by < 5; w--)>>
         <<if (p[w - by] + worth > p[w]) p[w] = p[w - by] + worth|p[w] = MIX(p[w], p[w - by])>>;
     }",
    // Square roots that may set errno.
    "FOR(j, 0, m) FOR(i, 0, <<n|n - (ERRNO != 0)>>) C(i, j) = (T)(sqrt(A(i, j) + 0.3) > 0.5) <<+ ERRNO|>>;",
    "<<FOR(i, 0, n) FOR(j, 0, m)|FOR(j, 0, m) FOR(i, 0, n)|FOR(i, 0, n) FOR(j, i, m)>>
       <<|if (A(i, j) > 0)|if (i + j == 40)>> C(i, j) = (T)sqrt(<<A(i, j)|A(i, j) + 0.333|fabs(A(i, j))>>);",
    "FOR(i, 0, n) {
       s0 = 0;
       FOR(j, 0, m) s0 += (T)sqrt(<<fabs(A(0, i) - B(0, j))|A(0, i) + B(0, j) + 0.6|i + j - 1 + n>>);
       C(0, i) = s0;
     }",
    // Factorisations, solves and closures.
    "FOR(k, 0, n) FOR(i, k + 1, n) {
       s0 = OVER(A(i, k), A(k, k));
       FOR(j, <<k|k + 1|0>>, n) A(i, j) -= s0 * A(k, j);
       <<|B(0, i) -= s0 * B(0, k);|A(i, k) = s0;>>
     }",
    "FOR(k, 0, n) {
       FOR(i, k + 1, n) A(i, k) = <<OVER(A(i, k), A(k, k))|HALF * A(i, k)>>;
       <<FOR(i, k + 1, n) FOR(j, k + 1, n)|FOR(j, k + 1, m) FOR(i, k + 1, n)
        |FOR(i, k + 1, n) FOR(j, k + 1, i + 1)>> A(i, j) -= A(i, k) * <<A(k, j)|A(j, k)>>;
     }",
    "FOR(i, 0, n) {
       FOR(j, 0, i) {
         FOR(k, 0, j) A(i, j) -= A(i, k) * <<A(j, k)|A(k, j)>>;
         A(i, j) = OVER(A(i, j), A(j, j));
       }
       <<FOR(k, 0, i) A(i, i) -= A(i, k) * A(i, k); A(i, i) = ROOT(A(i, i));
        |FOR(j, i, n) FOR(k, 0, i) A(i, j) -= A(i, k) * A(k, j);>>
     }",
    "FOR(i, 0, n) FOR(j, 0, i + 1) {
       s0 = A(i, j);
       FOR(k, 0, j) s0 -= B(i, k) * B(j, k);
       if (i == j) B(i, j) = ROOT(s0); else B(i, j) = OVER(s0, B(j, j));
     }",
    "FOR(j, 0, m) <<FOR(i, 0, n) { s0 = B(i, j); FOR(k, 0, i)|DOWN(i, 0, n) { s0 = B(i, j); FOR(k, i + 1, n)>>
       s0 -= A(i, k) * <<B(k, j)|C(k, j)>>; <<B(i, j)|C(i, j)>> = OVER(s0, A(i, i)); }",
    "FOR(k, 0, n) FOR(i, 0, n) FOR(j, 0, <<n|m>>) {
       s0 = A(i, k) + <<A(k, j)|B(k, j)>>;
       <<if (s0 < A(i, j)) A(i, j) = s0;|A(i, j) = s0 < A(i, j) ? s0 : A(i, j);
        |if (s0 < C(i, j)) { C(i, j) = s0; B(i, j) = (T)k; }>>
     }",
    // Stencils.
    "FOR(t, 0, <<m|5|n>>) {
       FOR(i, 1, n - 1) FOR(j, 1, m - 1)
         B(i, j) = MIX(MIX(A(i - 1, j), A(i + <<1|2>>, j)), MIX(A(i, j - 1), A(<<i|i + 1>>, j + 1)));
       <<|FOR(i, 0, n) B(i, 0) = B(i, 1);|B(1, 1) = (T)t;>>
       FOR(i, 1, n - 1) FOR(j, 1, m - 1)
         A(i, j) = <<MIX(MIX(B(i - 1, j), B(i + 1, j)), MIX(B(i, j - 1), B(i, j + 1)))|B(i, j)>>;
     }",
    "<<FOR(t, 0, m)|FOR(t, 0, 3)|>> <<FOR(i, 1, n - 1) FOR(j, 1, m - 1)|FOR(j, 1, m) FOR(i, 1, n)
      |DOWN(i, 1, n) DOWN(j, 1, m)|FOR(i, 1, n) FOR(j, i, m)>>
       A(i, j) = MIX(MIX(A(i - 1, <<j|j + 1|j - 1|j + 3>>), A(i, j - 1)), <<A(i + 1, j)|A(i, j + 1)|B(i, j)|A(i + 1, j - 1)>>);",
    "FOR(t, 0, n) {
       FOR(i, 1, m - 1) B(0, i) = MIX(A(0, i - 1), A(0, i + <<1|3>>));
       FOR(i, 1, m - 1) A(0, i) = MIX(B(0, i - 1), B(<<0|t>>, i + 1));
     }",
    "FOR(i, 0, n) FOR(j, 0, m) {
       s0 = 0;
       FOR(k, 0, <<3|5>>) FOR(l, 0, <<3|4|k + 1>>) s0 += A(i + k, j + l) * B(k, l);
       <<C(i, j)|C(j, i)|A(i, j)>> = s0;
     }",
    "FOR(i, 0, n) FOR(j, 0, m) B(i, j) = MIX(A(i, j), A(i, j + 1));
     FOR(i, <<0|1>>, n) FOR(j, 0, <<m|m - 2|n>>) C(i, j) = MIX(B(i, j), B(<<i|i + 1|i + 2>>, <<j|j + 1>>));
     <<|FOR(i, 0, n) FOR(j, 0, m) A(i, j) = C(i, j) - A(i, j);>>",
    "T *u = a, *v = <<b|b|a + 1>>, *w = c, *old;
     FOR(t, 0, <<m|5>>) {
       FOR(i, 1, n - 1) <<FOR(j, 1, m - 1)|for (int j = 1; j < 2; j++)>>
         v[i * ld + j] = MIX(MIX(u[(i - 1) * ld + j], u[(i + 1) * ld + j]), <<u[i * ld + j + 1]|w[i * ld + j]>>);
       <<old = u, u = v, v = old|old = w, w = u, u = v, v = old>>;
     }
     <<|s0 = u[0];>>",
    "FOR(t, 0, <<m|5>>) FOR(i, 1, n - 1) FOR(j, 1, m - 1)
       c[(t + 1) % <<2|3>> * 6500 + i * 80 + j]
         = MIX(c[t % 2 * 6500 + (i - 1) * 80 + j], c[t % 2 * 6500 + (i + 1) * 80 + j + 1]);",
    "FOR(i, 0, <<m|n>>) B(0, i) = MIX(A(0, i), A(1, i));
     <<FOR|DOWN>>(i, 1, m) C(0, i) = MIX(B(0, i - 1), B(0, i + <<1|5>>));
     <<|FOR(i, 0, m) A(0, i) = C(0, i + 2);|FOR(i, 0, m) s0 += C(0, i);>>",
    "FOR(j, 1, m) FOR(i, 0, n) A(i, j) = MIX(A(i + <<1|2>>, j - 1), <<B(i, j)|A(i + 1, j)|A(i, j + 1)>>);",
    "FOR(i, 0, n) {
       int q = 0;
       FOR(k, 0, <<4|m % 8>>) q += __builtin_abs(indices[i + k] - indices[k]);
       C(0, i) = (T)q;
     }",
    // Borders that are clamped, mirrored or periodic.
    "<<|FOR(t, 0, 3)>> <<FOR(i, 0, n) FOR(j, 0, m)|FOR(j, 0, m) FOR(i, 0, n)|FOR(i, 0, n) DOWN(j, 0, m)
      |FOR(i, 0, n) FOR(j, 0, m + 3 * (m > 0))>>
       <<C|C|A>>(i, j) = MIX(MIX(A(<<(i + 1) % n|(i + n - 1) % n|i|(i ? i - 1 : n - 1)>>, j),
         A(i, <<(j + 1) % m|(j + 3) % m|(j + 1) % 32|CLAMP(j + 2, m)|(j + 1 == m ? 0 : j + 1)>>)),
         A(i, <<(j + m - 1) % m|(j + 2 * m - 2) % m|CLAMP(j - 1, m)|mirror(j - 1, m)|(unsigned)(j + m + i) % m>>));",
    "FOR(i, 0, n) FOR(j, 0, m) {
       s0 = 0;
       FOR(k, -1, 2) FOR(l, <<-1, 2|-2, 3|0, n / 8|-(n / 16), 2>>) <<|if (k * 8 + l)>>
         s0 += A(<<CLAMP(i + k, n)|(i + k + n) % n|mirror(i + k, n)>>,
                 <<CLAMP(j + l, m)|(j + l + 4 * m) % m|mirror(j + l, m)|(j + l + 64) % 64>>) <<* B(k + 1, l + 4)|>>;
       <<C(i, j)|C(i, j)|A(i, j)|C(i, (j + 1) % m)>> = s0;
     }",
    "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, <<n|m>>)
       C(i, j) += A(i, k) * B(<<k|(k + 1) % m|CLAMP(k - 1, n)>>, <<(j + 1) % m|(j - k + 80 * m) % m|CLAMP(j + k - 2, m)|j>>);",
    "FOR(i, 0, n) FOR(j, 0, m) FOR(l, <<0, 3|0, 2|1, 3|0, j % 3>>) {
       s0 = <<0|B(0, l)|s0>>;
       FOR(k, 0, <<3|5|n / 8>>) s0 += a[(i + <<k|0>>) * 240 + (<<j + k|CLAMP(j + k - 1, m)|j>>) * 3 + l] * B(0, <<k|l>>);
       <<c|c|a>>[i * 240 + <<3|2>> * j + l] = <<s0|OVER(s0, B(1, 1))>>;
     }",
    // Flat counters and flat neighbours.
    "<<FOR(q, 0, n * m)|FOR(q, 0, n * m - 3)|for (unsigned q = 0; q < (n > 0) * (m > 0) * n * m; q++)>> {
       if (m <= 0) <<break|continue>>;
       int i = q / m, j = <<q % m|q - i * m>>;
       C(i, j) += A(j, i);
     }",
    "if (m > 0) FOR(q, 0, <<n * m|n * m - 3|n>>) {
       int i = q / <<m|m|(m + 1)>>, j = <<q % m|q % (m + 1)|q - q / m * m>>;
       <<C(i, j) = MIX(A(j, i), C(i, j + 1))|c[q] = j > 0 ? c[q - 1] + B(i, 0) : A(i, j)|s0 = MIX(s0, A(i, j))
        |s0 = 0; FOR(k, 0, m) s0 += A(i, k) * B(k, j); C(i, j) = s0>>;
     }",
    "if (m > 3 && n > 3) FOR(q, 0, n / 4 * (m / 4) * <<5|3 + 1>>) {
       int x = m / 4, y = n / 4, k = q / (x * y), i = <<q / x % y|q % (x * y) / x>>, j = q % x;
       c[q] = MIX(A(i + k, j), <<B(k, i)|c[q + x]>>);
     }",
    "FOR(j, 0, m) FOR(i, 0, n) {
       int q = i * ld + j;
       <<c|a>>[q] = MIX(a[<<i > 0 ? q - ld : q|q - (i > 0) * ld|j > 0 ? q + ld : q>>],
                        a[<<j + 1 < m ? q + 1 : q|i + 1 < n ? q + ld : j|j > 0 ? q - 1 : q + m>>]);
     }",
    // Counters in memory, small arrays, and calls that repeat.
    "int *i = box->spare, *j = box->spare + 1;
     <<|*i = 0;>>
     for (*j = 0; *j < m; ++*j) for (*i = <<0|*j>>; *i < n; *i += <<1|2>>) {
       C(*i, *j) = MIX(<<A|C>>(*j, *i), (T)*i); <<|box->spare[2] = *i;|box->spare[*j % 2 * 2] += 1;>>
     }
     results[2] = (T)(*j + box->spare[2]);",
    "FOR(j, 0, m) FOR(i, 0, n) {
       const int count = 3; T v[<<count|3>>];
       FOR(l, 0, count) v[l] = <<0|B(l, j)>>;
       FOR(k, 0, <<m|2>>) FOR(l, 0, count) v[l] += A(i + l, k) * B(k, j);
       C(i, j) = MIX(v[<<0|i % 3>>], v[2] - v[1]);
     }",
    "FOR(i, 0, n) FOR(j, <<0|i>>, m) <<|if (A(i, j) < 1)|if (box->a)>>
       C(i, j) += ROOT(<<A(i, 0)|C(i, 0)|(T)n|B(0, j)>>) + <<1|ROOT(A(i, j))>>;",
    // Tables and histograms.
    "FOR(j, 0, m) FOR(i, 0, n) {
       unsigned char v = indices[i] * 11 + j;
       <<c[i * ld + j] = b[v]|c[v] += a[i * ld + j]|c[v / 4 + 64 * j] += 1|c[i * ld + j] = c[v]
        |c[v] += 1, c[j] += 2|c[v] = MIX(c[v], b[j])|c[i * ld + j] = b[300 - 2 * (v & 15) + i]
        |c[v] += 1, c[v / 2] <<+=|*=>> 3|c[i * ld + j] = b[128 + (signed char)v]>>;
     }",
    // Sizes that an earlier loop sets, and checks that end the program.
    "int *sizes = <<box->spare|box->spare + 1>>;
     FOR(k, 0, <<4|n % 4>>) box->spare[k] = <<k + 1|(k + m + 3) % 3 + 3|1>>;
     FOR(j, 0, m) {
       <<|if (j >= ld) stop();|if (sizes[0] == 0) stop();>>
       FOR(i, 0, <<sizes[1]|(sizes[1] ? n / sizes[1] : 3)|sizes[sizes[0] % 2]>>) C(i, j) += A(i, j);
       <<|if (j == sizes[2]) break;|sizes[1] = j % 5;>>
     }",
    // Transposes, copies and fills.
    "FOR(i, 0, n) FOR(j, 0, m) <<B(j, i) = A(i, j)|B(i, j) = A(j, i)|B(i, j) += A(j, i)|B(j, i) = 0
      |B(j, i) = A(j, i)|A(j, i) = A(j + 1, i)|A(i, j) = A(i, j + 2)|B(m - 1 - j, i) = A(i, j)>>;",
    "FOR(i, 0, n) FOR(j, <<i + 1, n|0, i|0, m>>) { s0 = A(i, j); A(i, j) = A(j, i); A(j, i) = s0; }",
    // Recurrences and column statistics.
    "FOR(i, 0, n) {
       s0 = <<0|B(0, i)>>; s1 = 0;
       <<FOR|DOWN>>(j, 0, m) { s2 = MIX(s0, <<A(i, j)|A(j, i)>>) <<|- s1>>; s1 = s0; <<C(i, j)|C(j, i)>> = s0 = s2; }
       <<|B(1, i) = s0;>>
     }",
    "<<FOR(t, 0, 3)|>> FOR(i, 1, m) {
       A(0, i) = MIX(A(0, i - 1), B(0, i));
       <<C(0, i) = A(0, i) * B(1, i)|B(0, i + 1) = C(0, i)|C(0, i) = 0|C(0, i) = MIX(C(0, <<0|7|m - 1>>), B(1, i))>>;
     }",
    "FOR(j, 0, m) {
       s0 = 0; FOR(i, 0, n) s0 += A(i, j);
       s0 *= HALF; s1 = 0;
       FOR(i, 0, n) s1 += (T)(A(i, j) - s0) * (T)(A(i, j) - s0);
       s1 = <<ROOT(s1)|s1>>;
       FOR(i, 0, n) <<A|B>>(i, j) = OVER((T)(A(i, j) - s0), s1);
     }",
    // Sliding sums, and sums of integers beside the data.
    "FOR(i, 0, n) {
       s0 = 0; FOR(k, 0, <<4|m>>) s0 += A(i, k);
       FOR(j, 0, m) { <<C(i, j)|C(j, i)>> = HALF * s0; s0 += A(i, j + 4) - <<A(i, j)|C(i, j)>>; }
     }",
    "<<int|long|short|unsigned>> q = <<0|7>>;
     FOR(j, 0, m) { <<|q = j;>> FOR(i, <<0|j>>, n) {
       int v = indices[i] - indices[j] + (A(i, j) < B(i, j));
       <<q += v % 3|q = v > q ? v : q|if (v < q) q = v|q ^= v|q = v - q|if (A(i, j) < 1) q++
        |if (v > q) q = v, s1 = A(i, j)|if (v == 3) q = i>>;
       <<|C(i, j) = (T)v;|C(i, j) = (T)q;>>
     } <<|C(0, j) = (T)q;>> }
     results[2] = (T)q;",
    // Variables that trade values, are left unset, or cross from one nest to the next.
    "FOR(j, 0, m) {
       <<|s0 = A(0, j), s1 = B(0, j);>>
       FOR(i, 0, n) { s2 = s0; s0 = <<s1|MIX(s1, A(i, j))>>; s1 = <<s2|MIX(s2, s0)>>; C(i, j) = <<s0|s2>>; }
     }",
    "int k = <<0|2>>;
     FOR(j, 0, m / 2) FOR(i, 0, <<n / 2|j % 3>>) { B(i, j) = A(i, j); <<k = i + j|if (A(i, j) < 1) k = i|k = j>>; }
     <<|s0 = B(k, 0);>>
     FOR(j, <<0|k>>, m) FOR(i, 0, <<k|n>>) C(i, j) = MIX(s0, B(<<i|k>>, j));",
    "T *p = c <<|+ 3>>; long k = 0;
     FOR(j, 0, m) { FOR(i, <<0|1|j>>, n) <<*p++|c[k++]|*(p += 2)>> = A(i, j); <<|p++, k++;|p -= p > c;>> }
     results[2] = (T)(p - c + k);",
    // Control flow that is more than an `if`.
    "FOR(j, 0, m) FOR(i, 0, n) {
       switch (<<i % 4|indices[i] % 4|j|n - i>>) {
         case 0: C(i, j) = A(i, j); <<break;|>>
         case 1: case 3: s0 = B(i, j); <<break|continue>>;
         default: <<s0 = 1|C(i, j) = 1|C(i + 1, j) = 1>>;
       }
       <<|B(i, j) = s0;>>
     }",
    "FOR(j, 0, m) {
       FOR(i, 0, n) {
         if (<<i > j|i + j > 20|A(i, j) < B(0, 0)|i == m|n == 9>>) <<break|goto next|goto done|return>>;
         C(i, j) = MIX(C(i, j), B(i, j));
       }
       B(1, j) = 1;
       next:;
     }
     done:;",
    "for (<<int|unsigned char|long>> j = 0; j < m && <<j < 30|j != n|2 * j < n>>; j++)
       for (int i = <<0|j / 2|j % 2>>, k = n - 1; i < <<k|n>> && k >= 0; i++, k--)
         C(i, j) = MIX(<<A|C>>(k, j), (T)k);",
    // Loops that data ends.
    "FOR(i, 0, n) FOR(j, 0, m) <<|if (B(i, j) > 0)>> {
       T x = A(i, j); int k = <<0|0|j % 3>>;
       <<while (k < <<9|m|j>> && x < 1) { x = MIX(x, B(i, j)) + x; k++; }
        |do x = MIX(x, A(k, j)); while (++k < <<n|4>> && x != B(k, j));
        |for (; k < 12; k++) { if (x < B(k, j)) <<break|continue>>; x = MIX(x, (T)k); if (x > A(i, k)) break; }
        |for (int v = (i + 1) * (x > 0 ? j + 1 : 3); v > 1; v /= <<2|3>>) x = MIX(x, (T)k++);>>
       <<C(i, j) = MIX(x, (T)k)|C(i, j) = (T)k|A(i, j + 1) = x|s0 += x|if (k == 9) C(i, j) = x>>;
     }",
    "FOR(j, 0, m) {
       T x = <<0|s0>>;
       <<FOR|DOWN>>(i, 0, n) {
         T y = A(i, j);
         <<|if (y < 0) continue;|if (i == j) break;>>
         x = MIX(x, y); <<|B(i, j) = x;|A(i, j + 1) = x;|FOR(k, 0, 3) x = MIX(x, B(k, j));>>
         if (<<x > B(i, j)|x > y && i > 2|y < B(0, 0)>>) { <<|C(1, j) = (T)i;|s1 = x;>> break; }
       }
       <<C(0, j)|s0>> = x;
     }",
    // Work beside an ordered sum or an arg-min, and records against a table.
    "FOR(i, 0, n) FOR(j, <<0|i + 1>>, m) {
       T d = OVER(<<A(i, j)|A(0, i) - A(0, j)>>, B(i, j));
       <<s0 += d * d;|s0 += OVER(d, A(j, i));|if (d < s0) s0 = d, s1 = (T)j;|if (d > 0) s0 -= ROOT(d);
        |C(0, i) += d; C(0, j) -= d;|s0 = MIX(s0, d); C(i, j) = OVER(s0, d);|B(i, j + 1) = d; s0 += d;>>
     }",
    "FOR(i, 0, n) {
       T least = 100; int best = 0;
       FOR(j, 0, <<m|5>>) {
         T gap = 0;
         FOR(k, 0, <<m|3|n>>) gap += MIX(A(i, k), <<B(j, k)|A(j, k)|B(k, j)>>);
         if (<<gap < least|gap <= least>>) least = gap, best = j;
       }
       <<C(0, i) = (T)best|A(i, 0) = least|s0 += least|C(0, best) += least>>;
     }",
    // Rows that data chooses.
    "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, <<5|n>>) <<|if (B(i, j) > 0)>>
       C(i, j) += <<A|C>>((B(i, k) > 0) + (B(k, i) > 0), <<j|m - j|(B(k, j) > 0)>>);",
    "FOR(i, 0, n) FOR(j, 0, m) {
       s2 = (T)(indices[j] + i % 3); <<|B(i, j) = s2;|if (A(i, j) > 0) B(i, j) = 1;>>
       <<|if (B(j, i) > 0)|if (j > 2)>> C(i, j) = a[<<(int)s2 + j|(unsigned)(indices[i] + j)|(int)s2>>];
     }",
    // Searches that end before an unreadable page.
    "T *cells = box->last_cells;
     FOR(i, 0, n) FOR(j, 0, <<m|m + 9>>) {
       int at = <<j|0>>;
       <<while (at < m && cells[at] < A(i, j)) at++;
        |for (;; at++) if (at >= m) break; else if (cells[at] > A(i, j)) break;
        |if (indices[j] + j < m) s0 = cells[j]; else s0 = 1; B(i, j) = s0;>>
       C(i, j) = (T)at;
     }",
    // Indices, lengths and tables that end at an unreadable page.
    "int *at = box->last_indices;
     FOR(j, 0, m) FOR(i, 0, <<n|n - 1|n + 5>>) if (<<i < n|i < n|indices[i] + i < n>>)
       c[i * ld + j] <<=|+=>> <<a[at[i]]|a[at[i] * ld + j]|b[at[i] + at[n - 1 - i]]|a[50 - 2 * at[i] + j]>>;",
    "struct ragged *rows = box->last_rows;
     <<FOR(i, 0, n) FOR(j, 0, rows[i].length)|FOR(j, 0, m - 1) FOR(i, 0, n)
      |FOR(i, 1, n) FOR(j, 1, rows[i - 1].length - 1)|FOR(t, 0, 3) DOWN(i, 0, n) FOR(j, 0, rows[i].length)>> {
       <<|if (j >= rows[i].length) stop();|if (j + 1 >= rows[i].length) stop();>>
       ((T *)rows[i].cells)[j] += <<A(j, i)|MIX(A(j, i), ((T *)rows[<<0|i / 2>>].cells)[j])>>;
     }",
    // Iterators over rows, some of which are short or end before they begin.
    "struct { T *begin, *end; } rows[SIDE];
     FOR(i, 0, n) rows[i].begin = a + 1 + i * 100, rows[i].end = rows[i].begin + (m > 0) * <<m|m|(m - (i == 5))|(i % 7)>>;
     FOR(i, 0, n) {
       s0 = 0;
       for (T *p = rows[i].begin; <<p != rows[i].end; p++|p < rows[i].end; p++|p < rows[i].end; p += 2
         |rows[i].end - p >= 3; p += 3>>) s0 = MIX(s0, *p);
       c[i] = s0; <<||if (i + 1 < n && i == 2) rows[i + 1].end = rows[i + 1].begin;>>
     }
     FOR(i, 0, n) if (i % 3 == <<3|1>>) rows[i].end = rows[i].begin - 1;
     FOR(i, 0, n) for (T *p = rows[i].begin; p < rows[i].end; p++) b[i] = MIX(b[i], *p);",
    // The greater of two elements by its address, and the fields of pairs.
    "FOR(j, 0, m) FOR(i, 0, n) {
       T *first = &C(0, j), *second = &A(i, j), *greater = *first < *second ? second : first;
       <<||*second = B(i, j);|A(0, j) = 1;>> C(0, j) = *greater;
     }",
    "FOR(j, 0, m / 2) FOR(i, 0, n) {
       s0 = c[i * 100 + 2 * j]; s1 = c[i * 100 + <<2 * j + 1|2 * j + 2|j + 1|2 * j>>];
       c[i * 100 + <<2 * j|2 * j + 2|j>>] = MIX(s0, B(i, j)); c[i * 100 + 2 * j + 1] = MIX(s1, A(i, j));
     }",
    // Complex products.
    "FOR(i, 0, n) FOR(j, 0, m) {
       double _Complex sum = 0;
       FOR(k, 0, <<n|5>>) {
         double _Complex left = {A(i, k), A(k, i)}, right = {B(k, j), <<A(k, j)|B(k, j + 1)|0.5>>};
         sum = <<sum + left * right|sum + left * right|left * right - sum / 2|right * right - sum>>;
       }
       C(i, j) = (T)(cos(__real__ sum) < <<cos(__imag__ sum)|0>>);
     }",
    // Calls that leave their loops, and may set errno.
    "FOR(j, 0, m) FOR(i, 0, n) {
       s0 = (T)(log(<<A(0, j)|A(0, 0)|n - 9|A(0, j) + 1>>) > -2); <<|s1 = WAVE(B(i, j));|s1 = (T)(log(j) > 1);>>
       C(i, j) += s0 + s1;
     }",
    // Multiply-adds whose operands become constants once the loops are unrolled.
    "static const T weights[] = {0.1, 1.3, 2.7, 0.9, 3.1};
     FOR(j, 0, m) FOR(i, 0, n) {
       s0 = <<(T)1.7|A(i, j)>>;
       FOR(k, 0, <<3|5>>) s0 += weights[k] * <<weights[4 - k]|(T)(k + 2)|A(i + k, j)>>;
       C(i, j) += s0;
     }",
    // A thread's chunks of collapsed loops. With one thread and `monotonic` their order is known.
    "_Pragma(\"omp parallel for num_threads(1) <<collapse(2)|>> schedule(<<static, 37|monotonic: dynamic, 50|static>>)\")
     for (int j = <<0|1>>; j < m; j++) for (int i = <<0|2>>; i < n; i += <<1|1|2>>)
       <<C(i, j) = MIX(C(i + 1, j), A(j, i))|FOR(k, 0, m) C(i, j) += A(i, k) * B(k, j)>>;
     ERRNO = 0;",
    // Cells that are read and written as two types.
    "FOR(j, 0, m) FOR(i, 0, n) {
       <<*(byte *)&C(i, j) ^= 5|*(word *)&C(i, 4 * j / 3) &= 0xfffff0f0|B(i, j) = (T)*(byte *)&C(i + 1, j)>>;
       <<A(i, j) = C(i, j)|C(i, j) = MIX(C(i, j + 1), A(i, j))|A(i, j) = (T)(*(word *)&C(i, j) & 127)>>;
     }",
    "FOR(i, 0, n) FOR(j, 0, m) c[<<j|i|indices[j]>>] += WAVE(<<c|a>>[indices[<<i|0|j>>]]) * B(40, j);",
    // Scratch lines, dynamic programs, tables of neighbours, and windows with a hole.
    "FOR(j, 0, m) {
       FOR(i, <<0|0|1>>, n) B(0, i) = <<A(i, j)|MIX(A(i, j), A(i + 1, j))|(T)(indices[i] + j % 3)>>;
       <<|DOWN(i, 0, n - 1) B(0, i) = MIX(B(0, i), B(0, i + 1));|FOR(i, 1, n) if (A(i, j) > 0) B(0, i) = 1;>>
       FOR(i, 0, <<n|n - 1|n + 1>>) <<C|A>>(i, j) = MIX(B(0, i), B(0, <<0|i / 2|n - i>>));
     }",
    "FOR(i, 1, n) {
       <<|C(i, 0) = (T)i;>>
       <<FOR(j, 1, m)|FOR(j, 1, i)|FOR(j, i, m)|DOWN(j, 1, m)>> {
         T up = C(i - 1, j) + 1, corner = C(i - 1, j - 1) + (A(0, i) < B(0, j)), left = C(i, j - <<1|1|0>>) + 1;
         T least = <<up < left ? up : left|MIX(up, left)>>;
         C(i, j) = least < corner ? least : <<corner|MIX(corner, C(i - 1, j + 1))>>;
         <<|if (least > s0) s0 = least;|B(1, j) = least;>>
       }
     }",
    "FOR(i, 1, n) {
       T *now = c + i % 2 * 100, *last = c + (i + 1) % 2 * 100;
       now[0] = (T)i;
       FOR(j, 1, m) {
         T least = last[j] < now[j - 1] ? last[j] : now[j - 1], corner = last[j - <<1|1|0>>] + (a[i] < b[j]);
         now[j] = <<least + 1 < corner ? least + 1 : corner|MIX(least, corner)>>;
       }
     }",
    "int next[88];
     FOR(j, 0, m) next[j] = <<(j + 1) % m|j + indices[j] / 21|j > 0 ? j - 1 : 0>>;
     FOR(i, 0, n) FOR(j, 0, m) C(i, j) = MIX(<<A|C>>(i, next[j]), <<B(i, j)|A(i + 1, next[j] + 1)>>);",
    "FOR(i, 1, n) FOR(j, 1, m) {
       s0 = 0;
       FOR(k, -1, 2) FOR(l, -1, 2) if (<<k != 0 ? 1 : l|k != l|k * l == 0>>) s0 += <<A|C>>(i + k, j + l);
       C(i, j) = <<HALF * s0|MIX(s0, b[i * 300 + 3 * j + 1])>>;
     }",
    // Calls that may set errno, and that an outer loop repeats.
    "<<FOR(i, 0, n) FOR(j, 0, m)|FOR(i, 0, n) FOR(j, i, m)|FOR(i, 0, n) DOWN(j, 0, m)>> <<||if (A(i, j) > 0)>>
       <<C|C|B>>(i, j) = MIX(A(i, j), (T)(log(<<B(0, j)|j - 3|j % 5|B(i, j)|i - j>>) > <<0|log(j % 4)|cos(j)>>));",
    // Sums of narrow products.
    "FOR(i, 0, n) FOR(j, 0, m) {
       unsigned sum = <<0|j>>;
       FOR(k, 0, <<m|n|70|i>>) <<||if (k != j)>>
         sum <<+=|-=>> <<((byte *)&A(i, 0))[k]|(signed char)((byte *)&A(i, 0))[k]|(short)(indices[k] * 700)|(unsigned short)(indices[k] * 700)>>
           * <<(signed char)((byte *)&B(j, 0))[k]|(((byte *)&B(j, 0))[k] - 128)|(signed char)((byte *)&C(j, 0))[k]>>;
       C(i, j) = (T)(sum % 251);
     }",
    // A load in a loop that data ends, of a cell that may have been read before it.
    "FOR(i, 0, n) {
       s0 = <<A(0, i)|A(0, i + 1)|HALF>>;
       FOR(k, 0, m) { <<|if (s0 > 9) break;>> s0 = MIX(s0, A(0, i)); if (s0 < B(0, i)) break; }
       C(0, i) = s0;
     }",
    // The greatest magnitude so far.
    "double most = <<0|0|-1|s0>>;
     <<FOR(i, 0, n) FOR(j, 0, m)|FOR(j, 0, m) FOR(i, 0, n)>> {
       double term = <<fabs((double)A(i, j) - B(i, j))|(double)A(i, j) * A(i, j)|(double)A(i, j) - B(i, j)>>;
       <<if (term > most) most = term;|most = most < term ? term : most;|most = most > term ? most : term;>>
       <<|C(i, j) = MIX(A(i, j), B(i, j));|C(i, j) = most > 0.5;>>
     }
     s1 = most > 1 ? 1 : (T)(100 * fabs(most));",
    // Grids that trade places through a struct, with edges to set.
    "static struct { T *now, *next; } plate, *p = &plate;
     p->now = a, p->next = <<b|b|a + 1>>;
     FOR(t, 0, <<m|5>>) {
       FOR(i, 1, n - 1) FOR(j, 1, m - 1)
         p->next[i * 100 + j] = MIX(p->now[(i - 1) * 100 + j], p->now[(i + 1) * 100 + j + 1]);
       <<|FOR(i, 1, n - 1) p->next[i * 100] = p->next[i * 100 + 1];>>
       <<|FOR(j, 0, m) p->next[j] = p->next[<<100|n * 100>> + j];|p->next[<<101|n * 100>>] = (T)t;>>
       <<||if (t % 3)>> { T *old = p->now; p->now = p->next, p->next = old; }
     }",
    // Subscripts that data chooses within bounds.
    "<<FOR(i, 0, n) FOR(j, 0, m)|FOR(j, 0, m) FOR(i, 0, n)>> {
       int at = indices[i] * 3 - indices[j];
       <<c|c|a>>[i * 100 + j] = <<at >= 0 && at < m ? a[i * 100 + at] : 1|a[CLAMP(at, m) * 100 + j]
         |at < 0 ? 1 : b[at]|at > 0 && at <= n ? c[at - 1] : 2>>;
     }",
    // The place of a minimum as a subscript.
    "FOR(i, 0, n) { int at = <<0|0|2|indices[i]>>; s1 = 99;
       FOR(k, 0, m) {
         s0 = 0;
         FOR(j, 0, <<m / 4|5>>) s0 += MIX(A(i, j), B(k, j));
         if (<<s0 < s1|s0 >= s1>>) s1 = s0, at = <<k|k|k + 1|i>>;
       }
       <<line[i] = at;|c[at + 9000] += 1;|>>
       FOR(j, 0, m / 4) <<c|c|a|b>>[at * 100 + j] += HALF * A(i, j);
     }",
    // Windows with a stride and padding.
    "int by = <<ld % 3|1 + n % 2>>, pad = m % 3;
     FOR(i, 0, n / 2) FOR(j, 0, m / 2) { s0 = 0;
       FOR(k, 0, <<3|n / 16>>) FOR(l, 0, 3) {
         int y = i * by + k - pad, x = j * <<by|by|2>> + l - pad;
         if (y >= 0 && y < n && x >= 0 && x < m) s0 += A(y, x) * B(k, l);
       }
       <<C|C|A>>(i, j) = s0;
     }",
    // A counter that runs on through planes.
    "int at = <<0|3>>, side = ld % 4;
     FOR(k, 0, 3) for (int y = 0; y <= n / 2 - side; y++) for (int x = 0; x <= m / 2 - side; x++)
       <<c|c|a>>[at++] <<=|+=>> MIX(A(x, y), B(k, x));",
    // Packed triangles, by a formula or by a running counter.
    "int at = <<0|3>>; T *p = <<c|c|a>>;
     FOR(i, <<0|0|1>>, n) FOR(j, <<0, i + 1|0, i|i, n|i + 1, n|0, i + 2|0, m>>) {
       s0 = 0;
       <<FOR(k, 0, m) s0 += A(k, i) * B(k, j)|FOR(k, 0, j) s0 += HALF * c[j * (j + 1) / 2 + k] / (m * m + 99)|s0 = A(j, i)>>;
       <<c[at++]|*p++|c[i * (i + 1) / 2 + j]|c[i * (i - 1) / 2 + j]|c[n * i - i * (i + 1) / 2 + j]
        |c[4000 - (n - i) * (n - i - 1) / 2 + j]|c[i * i + j]|c[at += 2]>> <<=|+=>> s0;
     }
     <<|results[2] = (T)(at % 100);>>",
    // Dynamic programs that branch, or that note their best cell.
    "T *u = a, *v = <<b|b|a + 1>>, *old;
     FOR(i, 0, n) {
       <<|v[0] = (T)i;>>
       FOR(j, 1, m) {
         if (C(0, i) < C(1, j)) v[j] = HALF * u[j - 1];
         <<else|else|else if (u[j] < v[j - 1]) v[j] = v[j - 1]; else|else if (indices[j] & 1)|if (indices[j] & 1)>>
           v[j] = MIX(u[j], v[<<j - 1|j>>]);
       }
       <<old = u, u = v, v = old|old = u, u = v, v = old|u = v>>;
     }",
    "int best = <<0|20|-1>>, best_i = 0, best_j = 0;
     FOR(i, 0, n) FOR(j, 1, m) {
       int score = line[j] = (line[j - 1] + line[j] + indices[i]) % 37;
       if (<<score > best|best < score|score >= best|score < best>>) best = score, best_i = i, best_j = <<j|best_j + 1|best>>;
       <<||C(i, j) = (T)best_j;>>
     }
     results[2] = (T)((best + 3 * best_i + 7 * best_j) % 101);",
    // Lines that a loop declares, windows around the counters, coordinates that step, and strides.
    "FOR(j, 0, m) { T w[<<(n > 0 ? n : 0) + 1|90 + j>>];
       FOR(i, 0, n) w[i] = A(i, j);
       FOR(i, 1, n) <<A|C>>(i, j) = MIX(w[i], w[<<i - 1|n - i>>]);
     }",
    "FOR(i, 0, n) FOR(j, 0, m) {
       s0 = 0;
       for (int y = i - 1; <<y <= i + 1|y < i + 2|y < i>>; y++) for (int x = j - <<1|2>>; x <= j + 1; x++)
         s0 = MIX(s0, A((y + n) % n, (x + 2 * m) % m));
       <<C|C|A>>(i, j) = s0;
     }",
    "s1 = 0;
     FOR(j, 0, m) { <<|s1 += HALF;>> FOR(i, 0, n) C(i, j) = MIX(C(i, j), s1); s1 <<+=|-=>> <<HALF|s0|A(0, j)>>; }",
    "int by = ld % 3;
     FOR(i, 0, n / 2) FOR(j, 0, m / 2) FOR(k, 0, <<3|n / 16>>) FOR(l, 0, 3)
       <<c|c|a>>[i * 100 + j] += HALF * a[(i * by + k) * (m + 3) + j * by + l] * B(k, l);",
    // Local arrays, and views of another rank or type.
    "FOR(j, 0, m) { T w[88] <<|= {0}>>;
       FOR(i, 0, n) w[i] = A(i, j);
       FOR(i, 1, n) <<A|C>>(i, j) = MIX(w[i], w[<<i - 1|n - i|0>>]);
     }",
    "FOR(k, 0, <<m / 4|6>>) FOR(j, 0, n / 4) FOR(i, 0, <<5|n / 8>>)
       c[<<(i * (n / 4) + j) * (m / 4) + k|i * 400 + j * 20 + k|(i * 8 + j) * 8 + k>>]
         += <<a[(i * 20 + j) * (ld / 8) + k]|c[i * 400 + j * 20 + k + 19]|c[(i * 8 + j) * 8 + k + 7]>>;",
    "FOR(j, 0, m) FOR(i, 0, n) {
       <<memcpy(&C(i, j), &s0, sizeof s0)|memset(&C(i, j), <<0|1>>, <<1|sizeof s0|2 * sizeof s0>>)
        |memcpy(&s0, &B(i, j), sizeof s0)|*(char *)&C(i, j) = i + j>>;
       <<A(i, j) = C(i, j)|s0 = A(i, j)|A(i, j) = C(i + 1, j + 1)|C(i, j) = s0>>;
     }",
];

/// The text with each choice made, inner ones first.
pub fn choose(idiom: &str, picks: &[Pick]) -> String {
    let (mut text, mut picks) = (idiom.to_owned(), picks.iter());
    while let Some(end) = text.find(">>") {
        let start = text[..end].rfind("<<").unwrap();
        let choices: Vec<_> = text[start + 2..end].split('|').collect();
        let chosen = choices[picks.next().unwrap_or(&0) % choices.len()].trim().to_owned();
        text.replace_range(start..end + 2, &chosen);
    }
    text
}
