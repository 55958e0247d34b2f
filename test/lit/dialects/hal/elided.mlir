// RUN: irkit-opt --elide-elementsattrs-if-larger 2 %s | irkit-report - | FileCheck %s

// Elided binaries keep their sizes, and cannot be told to be duplicates.
// CHECK: Distinct 2
// CHECK: Binaries 8 B
hal.executable @a {
  hal.executable.binary attributes {data = dense<"0x007F80FF"> : vector<4xi8>, format = 7 : i32} {
  }
}
hal.executable @b {
  hal.executable.binary attributes {data = dense<"0x007F80FF"> : vector<4xi8>, format = 7 : i32} {
  }
}
