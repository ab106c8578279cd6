#pragma once

// Wording that several formats share. Names in it are as the model has them, not yet escaped.

#include <string>

#include "engine/explain/explanation.h"

namespace shapeproof {

const char* VerdictMeaning(Verdict verdict);

// "batch = 1, seq = 513"
std::string DimsText(const DimSizes& dims);
// "x as f16, y as f32"
std::string ChoiceText(const DTypeChoice& choice);

// A value's role in the graph, if no node makes it: "input" or "constant".
const char* SourceKind(const Value& value);

}  // namespace shapeproof
