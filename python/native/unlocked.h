#pragma once

#include <nanobind/nanobind.h>

namespace shapeproof::python {

// For a binding that runs without the GIL.
using Unlocked = nanobind::call_guard<nanobind::gil_scoped_release>;

}  // namespace shapeproof::python
