// Only the iteration `j == k` writes what the others read. Split there, the rest are independent.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}split L3

void shortest_paths(int n, int d[][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (d[i][k] + d[k][j] < d[i][j])
          d[i][j] = d[i][k] + d[k][j];
}
