// RUN: irkit-opt --split-input-file --verify-diagnostics %s

hal.interface @io {
  // expected-error @+1 {{the set must not be negative}}
  hal.interface.binding @a, set=-1, binding=0, type="StorageBuffer", access="Read"
}

// -----

hal.interface @io {
  // expected-error @+1 {{the binding must not be negative}}
  hal.interface.binding @a, set=0, binding=-1, type="StorageBuffer", access="Read"
}

// -----

hal.interface @io {
  // expected-error @+1 {{not 'Texture'}}
  hal.interface.binding @a, set=0, binding=0, type="Texture", access="Read"
}

// -----

hal.interface @io {
  // expected-error @+1 {{not 'Erase'}}
  hal.interface.binding @a, set=0, binding=0, type="StorageBuffer", access="Read|Erase"
}

// -----

// expected-error @+1 {{the set and binding (0, 1) is used twice}}
hal.interface @io {
  hal.interface.binding @a, set=0, binding=1, type="StorageBuffer", access="Read"
  hal.interface.binding @b, set=0, binding=1, type="StorageBuffer", access="Read"
}

// -----

// expected-error @+1 {{it may hold only bindings}}
hal.interface @io { hal.interface @inner {} }

// -----

// expected-error @+1 {{expects parent op 'hal.interface'}}
hal.interface.binding @a, set=0, binding=0, type="StorageBuffer", access="Read"
