// What the C++ API throws.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

namespace shapeproof::api {

// A size for each input dim, by name.
using DimSizes = std::map<std::string, int64_t>;

// A wrong call, or a file or a device that cannot be used. A fault of a model is not an error, but
// a finding in its report.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The inputs of a run broke a constraint, or lie outside the domain.
class CheckFailure : public Error {
 public:
  using Error::Error;

  std::string node;        // Empty for the domain.
  std::string constraint;  // "Gather.index_in_bounds", or "domain".
  // With the actual values: "every element of ids must lie in -4..3, but the one at [1] is 9".
  std::string message;
  DimSizes dims;
};

}  // namespace shapeproof::api
