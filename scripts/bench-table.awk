# The results of scripts/bench as a Markdown table.
# The first line names the builds, clang first. Each other line has a kernel, each build's
# seconds, lxform's own seconds, and its code size relative to clang's.

NR == 1 {
  last = NF
  printf "| Kernel | clang (s) |"
  for (i = 3; i <= last; i++) printf " %s |", $i
  printf " lxform's own time (s) | Code size |\n|---|"
  for (i = 2; i <= last + 2; i++) printf "--:|"
  print ""
  next
}

{
  printf "| %s | %.3f |", $1, $2
  for (i = 3; i <= last; i++) {
    printf " %.2f |", $2 / $i
    logs[i] += log($2 / $i)
  }
  printf " %.2f | %.1f× |\n", $(last + 1), $(last + 2)
  sizes += log($(last + 2))
}

END {
  printf "| **Geometric mean** | |"
  for (i = 3; i <= last; i++) printf " **%.2f** |", exp(logs[i] / (NR - 1))
  printf " | **%.1f×** |\n", exp(sizes / (NR - 1))
}
