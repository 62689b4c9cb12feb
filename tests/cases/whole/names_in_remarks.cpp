// Remarks name fields as the source does, and `lxform` selects all of lxform's remarks and none of LLVM's.
// holds: $CXX -O2 -g -c $FILE -Rpass-missed=lxform 2>&1 | grep -F '`mesh.heights` has a subscript' | grep -Fq '`view->cells`'
// holds: $CXX -O2 -c $FILE -Rpass-missed=lxform 2>&1 | grep -F 'has a subscript' | grep -Fq '`cells`'
// holds: $CXX -O2 -c $FILE -Rpass=lxform 2>&1 | grep 'remark:' > said && grep -q 'Loop interchanged' said && ! grep -v 'Rpass=lxform]' said && ! grep -q 'interleaved\|inlined' said
// holds: $CXX -O2 -c $FILE -fsave-optimization-record -foptimization-record-passes=lxform && grep -q Interchanged *.yaml && ! grep '^Pass:' *.yaml | grep -v lxform
#include <vector>

struct Mesh {
  int count;
  std::vector<double> heights;
  std::vector<long> nodes;
};
struct View {
  long stride;
  double *cells;
};

void gather(const Mesh &mesh, View *view, int n) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) view->cells[i * 512 + j] = mesh.heights[mesh.nodes[i] * mesh.nodes[j]];
}

float a[512][512];
void sweep() {
  for (int j = 0; j < 512; j++)
    for (int i = 0; i < 512; i++) a[i][j] += 1;
}
