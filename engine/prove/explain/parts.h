#pragma once

// The parts of an explanation, each in a file of its own.

#include <optional>
#include <string>
#include <vector>

#include "engine/prove/explain/inquiry.h"

namespace shapeproof {

// The findings, one for each cause, with `finding` and `repeats` filled in.
std::vector<Diagnostic> GroupByCause(const Inquiry& inquiry);

// For each operand that a finding is about, how it came to be that way.
std::vector<Trace> TracesOf(const Inquiry& inquiry, const Finding& finding);

// For an invalid graph: an unsat core of the flags and earlier constraints that leave its last
// obligation no way to hold. Empty if it needs none of them to fail.
std::vector<std::string> Clashes(const Inquiry& inquiry);

// The working shape closest to a counterexample, and the closest on its other side.
std::vector<DimSizes> NearestWorking(const Inquiry& inquiry, const DimSizes& failing);
// A sentence for each dim that may vary, but works at only one size.
std::vector<std::string> StuckDims(const Inquiry& inquiry);

// Warnings for working shapes that pass only because a size which varies happens to be 1. The
// model runs there, but seldom computes what its author meant.
std::vector<Diagnostic> LuckyBroadcasts(const Inquiry& inquiry);

// Warnings of faults that start only beyond the default range of a dim.
std::vector<Diagnostic> FarLimits(const Inquiry& inquiry);

// Other dims for the inputs whose labels keep the model from running at ordinary sizes.
struct Relabelling {
  std::vector<std::string> shapes;  // What --shape takes.
  std::string note;
};
std::optional<Relabelling> MendLabels(const Inquiry& inquiry);

// Flags that admit the model's normal use, and under which it is proved or, failing that, no longer
// refuted. They are guessed, and then the graph is verified with them. `shapes` are for --shape.
std::optional<Suggestion> Suggest(const Inquiry& inquiry, const std::vector<std::string>& shapes);

// The fewest TOSA profiles and extensions that meet every rule. Empty unless the graph is TOSA,
// was checked with all of them on, and can run.
std::optional<tosa::Features> LeastTarget(const Graph& graph, const Analysis& analysis);

}  // namespace shapeproof
