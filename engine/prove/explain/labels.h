#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// Other dims for the inputs whose labels keep the model from running at ordinary sizes.
struct Relabelling {
  std::vector<std::string> shapes;  // What --shape takes.
  std::string note;
};

std::optional<Relabelling> MendLabels(const Inquiry& inquiry);

}  // namespace shapeproof
