# The results of scripts/bench as an SVG chart: a row for each kernel and a bar for each build,
# growing from 1× on a logarithmic scale. bench-table.awk describes the input.

function escaped(text) {
  gsub(/&/, "\\&amp;", text)
  gsub(/</, "\\&lt;", text)
  return text
}

function x(speedup) { return LEFT + PLOT * log(speedup / low) / log(high / low) }

function colour(build) { return build == last ? "#2f7de1" : PEERS[build - 2] }

function label(at, y, anchor, text) {
  printf "<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", at, y, anchor, escaped(text)
}

function bar(from, to, y, build) {
  printf "<rect x='%.1f' y='%d' width='%.1f' height='%d' fill='%s'/>\n",
    from < to ? from : to, y, 1 + (from < to ? to - from : from - to), BAR - 1, colour(build)
}

BEGIN {
  LEFT = 130; PLOT = 570; TOP = 56; BAR = 8; GAP = 9
  split("#e69f00 #999999 #cc79a7 #009e73", PEERS, " ")
  low = 0.5; high = 2
}

NR == 1 { last = split($0, builds, FS); next }

{
  names[++rows] = $1
  for (i = 3; i <= last; i++) {
    speedups[rows, i] = $2 / $i
    logs[i] += log($2 / $i)
    while ($2 / $i < low) low /= 2
    while ($2 / $i > high) high *= 2
  }
}

END {
  for (i = 3; i <= last; i++) speedups[rows + 1, i] = exp(logs[i] / rows)
  names[++rows] = "geometric mean"
  pitch = (last - 2) * BAR + GAP
  bottom = TOP + rows * pitch
  printf "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 760 %d' width='760'>\n", bottom + 24
  print "<title>Speed-up over clang -O3</title>"
  print "<style>text { font: 12px sans-serif; fill: #222 }</style>"
  print "<rect width='100%' height='100%' rx='6' fill='#fff'/>"
  label(LEFT, 20, "start", "Speed-up over clang -O3, on a logarithmic scale")
  for (i = 3; i <= last; i++) {
    at = LEFT + (i - 3) * 115
    bar(at, at + 12, 33, i)
    label(at + 18, 41, "start", builds[i])
  }
  for (tick = low; tick <= high; tick *= 2) {
    printf "<path d='M%.1f %dV%d' stroke='%s'/>\n", x(tick), TOP - 4, bottom, tick == 1 ? "#444" : "#ddd"
    label(x(tick), bottom + 15, "middle", tick "×")
  }
  for (row = 1; row <= rows; row++) {
    y = TOP + (row - 1) * pitch
    label(LEFT - 10, y + pitch / 2, "end", names[row])
    for (i = 3; i <= last; i++) bar(x(1), x(speedups[row, i]), y + (i - 3) * BAR, i)
    ours = speedups[row, last]
    label(x(ours > 1 ? ours : 1) + 5, y + (last - 2) * BAR + 1, "start", sprintf("%.1f×", ours))
  }
  print "</svg>"
}
