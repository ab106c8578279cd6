#pragma once

#include <shapeproof/session.hpp>
#include <string>

#include "engine/cli/arguments.h"

namespace shapeproof::cli {

// Times the session, and returns what `bench` prints.
std::string BenchReport(const api::Session& session, const api::Tensors& inputs,
                        const Arguments& arguments);

}  // namespace shapeproof::cli
