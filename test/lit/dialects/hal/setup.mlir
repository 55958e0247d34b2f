// RUN: ROUNDTRIP

hal.executable @e {}
// CHECK: hal.variable @loaded mutable : !hal.executable
hal.variable @loaded mutable : !hal.executable

func @load() {
  // CHECK: %d = hal.ex.shared_device : !hal.device
  %d = hal.ex.shared_device : !hal.device
  // CHECK-NEXT: %m = hal.device.match.id %d, pattern = ["cpu*"] : (!hal.device) -> i1
  %m = hal.device.match.id %d, pattern = ["cpu*"] : (!hal.device) -> i1
  // CHECK-NEXT: %d, "Immutable", bindings = [#hal.descriptor_set_layout_binding<4, "UniformBuffer", "Read">] : !hal.descriptor_set_layout
  %s = hal.descriptor_set_layout.create %d, "Immutable", bindings = [#hal.descriptor_set_layout_binding<4, "UniformBuffer", "Read">] : !hal.descriptor_set_layout
  // CHECK-NEXT: %d, set_layouts = [%s, %s], push_constants = 2 : !hal.executable_layout
  %l = hal.executable_layout.create %d, set_layouts = [%s, %s], push_constants = 2 : !hal.executable_layout
  // CHECK-NEXT: %d, set_layouts = [] : !hal.executable_layout
  %n = hal.executable_layout.create %d, set_layouts = [] : !hal.executable_layout
  // CHECK-NEXT: %c = hal.executable_cache.create %d, identifier = "mine" : !hal.executable_cache
  %c = hal.executable_cache.create %d, identifier = "mine" : !hal.executable_cache
  // CHECK-NEXT: prepare %c, layout = %l, caching_mode = "EnableDebugging", @e : !hal.executable
  %e = hal.executable_cache.prepare %c, layout = %l, caching_mode = "EnableDebugging", @e : !hal.executable
  // CHECK-NEXT: hal.variable.store %e, @loaded : !hal.executable
  hal.variable.store %e, @loaded : !hal.executable
  // CHECK-NEXT: %again = hal.variable.load @loaded : !hal.executable
  %again = hal.variable.load @loaded : !hal.executable
  return
}
