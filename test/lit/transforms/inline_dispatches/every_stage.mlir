// RUN: irkit-opt %s > %t
// RUN: irkit-opt -p form-dispatch-regions,inline-dispatches %s | cmp %t -
// RUN: irkit-opt -p form-dispatch-regions,outline-dispatch-regions,form-streams,inline-dispatches %s | cmp %t -

!t = tensor<2xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %0 = stablehlo.abs %x : !t
  %1 = stablehlo.add %0, %x : !t
  return %0, %1 : !t, !t
}
