// RUN: irkit-opt --split-input-file --verify-diagnostics %s

// expected-error @+1 {{should be of base attribute hal.device}}
%d = hal.ex.shared_device : i32

// -----

%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{i1 but got i32}}
%m = "hal.device.match.id"(%d) {pattern = "cpu"} : (!hal.device) -> i32

// -----

%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{not 'Sometimes'}}
%s = hal.descriptor_set_layout.create %d, "Sometimes", bindings = [] : !hal.descriptor_set_layout

// -----

%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{not 'Erase'}}
%s = hal.descriptor_set_layout.create %d, "PushOnly", bindings = [#hal.descriptor_set_layout_binding<0, "StorageBuffer", "Erase">] : !hal.descriptor_set_layout

// -----

%d = hal.ex.shared_device : !hal.device
#b = #hal.descriptor_set_layout_binding<0, "StorageBuffer", "Read">
// expected-error @+1 {{each binding must have its own number}}
%s = hal.descriptor_set_layout.create %d, "PushOnly", bindings = [#b, #b] : !hal.descriptor_set_layout

// -----

%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{push constants must not be negative}}
%l = hal.executable_layout.create %d, set_layouts = [], push_constants = -1 : !hal.executable_layout

// -----

%d = hal.ex.shared_device : !hal.device
// expected-error @+1 {{should be of base attribute hal.executable_cache}}
%c = hal.executable_cache.create %d, identifier = "c" : !hal.device

// -----

%d = hal.ex.shared_device : !hal.device
%l = hal.executable_layout.create %d, set_layouts = [] : !hal.executable_layout
%c = hal.executable_cache.create %d, identifier = "c" : !hal.executable_cache
// expected-error @+1 {{not 'Fast'}}
%e = hal.executable_cache.prepare %c, layout = %l, caching_mode = "Fast", @e : !hal.executable

// -----

hal.variable @e : !hal.executable
%d = hal.ex.shared_device : !hal.device
%l = hal.executable_layout.create %d, set_layouts = [] : !hal.executable_layout
%c = hal.executable_cache.create %d, identifier = "c" : !hal.executable_cache
// expected-error @+1 {{@e is a hal.variable, not a hal.executable}}
%e = hal.executable_cache.prepare %c, layout = %l, caching_mode = "None", @e : !hal.executable
