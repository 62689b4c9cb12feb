// Remarks name functions and variables as the source does, even without debug information.
// holds: lxform c++ -O2 -Rpass-missed=interchange -c $FILE 2>&1 | grep -qF 'it calls `grid::visit(int)`'
// holds: LXFORM_FLAGS=--interchange lxform c++ -O2 -Rpass-analysis=interchange -c $FILE 2>&1 | grep -q 'writes cells\['
namespace grid {
void visit(int);
double cells[256][256];
}

void calls() {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i < 256; i++)
      grid::visit(i + j);
}

void depends() {
  for (int j = 1; j < 256; j++)
    for (int i = 0; i < 255; i++)
      grid::cells[i][j] = grid::cells[i + 1][j - 1];
}
