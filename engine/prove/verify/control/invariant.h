#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ops/types/tensor_info.h"
#include "solver/prover.h"

namespace shapeproof {

// A guess at the type of a loop-carried value in every iteration. It starts as "nothing changes",
// and is weakened until induction proves it: it holds in iteration 0, and the body keeps it.
class Invariant {
 public:
  // `iteration` is a symbol. Any symbol made after it is the body's own.
  Invariant(TensorInfo initial, const Expr& iteration);

  // The value on entering iteration `index`. `anything` makes a symbol in a range.
  TensorInfo At(const Expr& index, const std::function<Expr(const Interval&)>& anything) const;

  // `next` is what the body gives for At(iteration). Returns false, and weakens the guess, unless
  // that is At(iteration + 1).
  bool Survives(const TensorInfo& next, Prover& prover);

 private:
  // One dim, element or length.
  struct Quantity {
    // The guesses, from the strongest down.
    enum class Form : uint8_t { kFixed, kGrows, kSettles, kAnything };

    Expr initial = 0;
    Form form = Form::kFixed;
    Expr formula = 0;  // Over the iteration.
    Expr second = 0;   // What the body gave for `initial`.
  };
  using Quantities = std::optional<std::vector<Quantity>>;

  static Quantities Fixed(const std::optional<Exprs>& values);
  bool Survives(Quantities& guesses, const std::optional<Exprs>& next, Prover& prover) const;
  bool Survives(Quantity& guess, const Expr& next, Prover& prover) const;

  TensorInfo initial_;
  Expr iteration_;
  Quantities shape_;
  Quantities elements_;
  Quantities length_;
  Quantities has_value_;
  // An empty sequence or optional takes its shape from what the body first puts in it.
  bool shape_is_open_;
};

// Whether `expr` has a symbol that is newer than `iteration`, or with `or_itself` that one.
bool IsLocal(const Expr& expr, const Expr& iteration, bool or_itself);

}  // namespace shapeproof
