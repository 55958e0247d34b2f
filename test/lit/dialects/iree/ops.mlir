// RUN: ROUNDTRIP

// CHECK: %x = iree.unfoldable_constant dense<[1, 2]> : tensor<2xi32>
%x = iree.unfoldable_constant dense<[1, 2]> : tensor<2xi32>
// CHECK-NEXT: %n = iree.unfoldable_constant {note} 3 : i8
%n = iree.unfoldable_constant {note} 3 : i8
// CHECK-NEXT: %0:2 = iree.do_not_optimize(%x, %n) : tensor<2xi32>, i8
%0:2 = iree.do_not_optimize(%x, %n) : tensor<2xi32>, i8
// CHECK-NEXT: iree.do_not_optimize(){{$}}
iree.do_not_optimize()
