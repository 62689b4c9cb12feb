# Turns the trials that `--tune=time --print=candidates` lists into a row for each region: the speed-ups
# of the chosen and of the best candidate over the original, and the chosen one's time over the best's.
/^timed / {
  split($0, part, ": ")
  region = part[1]
  time = part[2] + 0
  if (!count[region]++) regions[++total] = region
  if (!(region in best) || time < best[region]) best[region] = time
  if (part[2] ~ /--auto/) chosen[region] = time
  if (part[3] == "the original") original[region] = time
}

END {
  for (at = 1; at <= total; at++) {
    region = regions[at]
    printf "| %s | %d | %.2f | %.2f | %.2f |\n", name, count[region], original[region] / chosen[region],
      original[region] / best[region], chosen[region] / best[region]
  }
}
