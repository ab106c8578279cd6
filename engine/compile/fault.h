// What went wrong in a run, as data that travels with its error. No caller need read the message.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "ops/types/tensor.h"

namespace shapeproof {

struct Fault {
  struct Element {
    std::string tensor;
    Shape position;
    std::string value;
  };

  // These three are empty if it is the domain that the inputs lie outside of.
  std::string node = {};
  std::string op = {};  // After its domain and a dot, if it has a domain.
  std::string constraint = {};

  std::string why = {};
  std::optional<Element> element = {};
};

// `position` is row-major.
Fault::Element ElementOf(std::string tensor, const Shape& shape, int64_t position,
                         std::string value);

absl::Status WithFault(absl::Status error, const Fault& fault);
// All is empty if the error has none.
Fault FaultOf(const absl::Status& error);

}  // namespace shapeproof
