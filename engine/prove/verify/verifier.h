#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/analysis.h"
#include "engine/prove/verify/domain.h"

namespace shapeproof {

class Z3Backend;

struct VerifyOptions {
  DomainFlags domain = {};
  // For all of the solver's work together. What it leaves undecided is unknown, and is checked.
  absl::Duration solver_time = absl::Seconds(20);
  // A caller that only runs the graph can do without.
  bool shorten_contract = true;
  // The dtypes of the inputs that will be fed, which pick one of the choices that --dtype allows.
  DTypeChoice fed = {};
  // Whether Analysis::obligations lists the proved ones too.
  bool keep_proofs = false;
  // Told, as the analysis goes, how many of the graph's nodes are done.
  std::function<void(size_t done)> progress = nullptr;
  Coverage coverage = {};
  // Without this, the analysis only finds what must be checked. Its counterexamples are neither
  // least nor confirmed, and of its verdicts only `proved` and `invalid` can be relied on.
  bool gives_verdict = true;
  // Gives up on the rest of the graph at the first size whose formula grows out of hand.
  bool keeps_formulas_small = false;
  // Without a verdict, relies on no result of arithmetic on f16 or bf16, on which runtimes differ.
  bool forgets_half_arithmetic = false;
  // A counterexample with no dim this large is not confirmed, and so not given.
  Wide least_size_of_interest = 0;
};

// Decides every obligation of the graph over the domain. A fault of the graph is a verdict; only a
// bad or empty domain, or a constant that cannot be read, is an error.
absl::StatusOr<Analysis> Verify(const Graph& graph, const VerifyOptions& options);
// Spends the time that `z3` has left, in place of `options.solver_time`.
absl::StatusOr<Analysis> Verify(const Graph& graph, const VerifyOptions& options, Z3Backend& z3);

// With no verdict, and a small fixed amount of the solver's work: the rest is left to be checked.
absl::StatusOr<Analysis> VerifyBriefly(const Graph& graph, VerifyOptions options);
// What a session opens with. That is about the usual feeds, unless none of those can run.
absl::StatusOr<Analysis> VerifyForSession(const Graph& graph, VerifyOptions options);

// Applies the rules where every dim is a concrete number, so that no simplification can mislead
// them. `general` is the analysis over all shapes, if there is one.
absl::StatusOr<Analysis> Replay(const Graph& graph, const DomainFlags& flags,
                                const DomainPart& point, Z3Backend& z3,
                                const Analysis* general = nullptr);

}  // namespace shapeproof
