// Each strip first reads the cells further down, which later iterations overwrite.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}detach S1; tile L1={{[0-9]+}}; distribute L1

void add_item(int room, int weight, int value, int *best) {
  for (int w = room; w >= weight; w--)
    best[w] = best[w] > best[w - weight] + value ? best[w] : best[w - weight] + value;
}
