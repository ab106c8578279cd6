#pragma once

// Wording that several formats share. Names in it are as the model has them, not yet escaped.

#include <string>

#include "engine/prove/report/report.h"

namespace shapeproof {

const char* VerdictMeaning(const Report& report);
// "10 confirmed by cvc5, 0 undecided, 0 contradicted"
std::string AuditText(const Audit& audit);

// "x as f16, y as f32"
std::string ChoiceText(const DTypeChoice& choice);

// A value's role in the graph, if no node makes it: "input" or "constant".
const char* SourceKind(const Value& value);

}  // namespace shapeproof
